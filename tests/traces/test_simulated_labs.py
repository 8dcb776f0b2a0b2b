import numpy as np

from junctura.traces.simulated_labs import simulate_lab


def test_a_laboratory_repeats_and_its_blank_has_the_same_instrument():
    first, again, blank = simulate_lab(30, 4), simulate_lab(30, 4), simulate_lab(30, 4, blank=True)
    assert np.array_equal(first.conductance_g0, again.conductance_g0, equal_nan=True)
    assert blank.step_nm == first.step_nm != simulate_lab(30, 5).step_nm
    assert set(blank.truth["kind"]) == {"tunnelling"}
