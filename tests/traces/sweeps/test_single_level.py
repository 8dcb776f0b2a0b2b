import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import expit

from junctura.traces.sweeps.simulator import single_level_current_a
from junctura.traces.sweeps.single_level import evaluate_model, thermal_width_ev
from junctura.traces.traceset import G0_SIEMENS


def test_the_model_is_the_landauer_integral():
    level, left, right, bias_v, kt = 0.4, 0.05, 0.02, 0.9, 8.617333262e-5 * 300
    shifted = level + (left - right) / (left + right) * bias_v / 2

    def integrand(energy):
        window = expit((bias_v / 2 - energy) / kt) - expit((-bias_v / 2 - energy) / kt)
        return left * right / ((energy - shifted) ** 2 + ((left + right) / 2) ** 2) * window

    expected_a = G0_SIEMENS * quad(integrand, -2, 2, points=[shifted], limit=200)[0]
    assert single_level_current_a(bias_v, level, left, right, 300) == pytest.approx(
        expected_a, 1e-6
    )


@given(
    logs=st.tuples(st.floats(-3, 1), st.floats(-7, 0), st.floats(-7, 0)),
    temperature_k=st.sampled_from([0, 4, 77, 300]),
)
def test_the_compiled_model_and_its_derivatives(logs, temperature_k):
    bias_v, out = np.linspace(-1.5, 1.5, 8), np.zeros((8, 5))
    evaluate_model(np.array([*logs, 0.0]), bias_v, thermal_width_ev(temperature_k), out)

    def current(logs):
        return single_level_current_a(bias_v, *np.exp(logs), temperature_k) / G0_SIEMENS

    np.testing.assert_allclose(out[:, 4], current(logs), rtol=1e-4)
    for place, step in enumerate(1e-6 * np.eye(3)):
        slope = (current(logs + step) - current(logs - step)) / 2e-6
        np.testing.assert_allclose(out[:, place], slope, 1e-3, 1e-3 * np.abs(out[:, 4]).max())
