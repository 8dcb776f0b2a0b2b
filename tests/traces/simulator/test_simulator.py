import numpy as np
import pytest

from junctura.core.errors import InputError
from junctura.traces.simulator import Amplifier, Junction, Molecule, example_traces, simulate_traces


def test_seed_repeats_a_set():
    first, again, other = (simulate_traces(20, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.conductance_g0, again.conductance_g0)
    assert first.truth.equals(again.truth)
    assert not first.truth.equals(other.truth)


def test_truth_describes_the_traces():
    molecules = [Molecule("high", 0.2, -2), Molecule("low", 0.5, -3.5)]
    simulated = simulate_traces(700, molecules, Junction(snap_back_log_g0=-6))
    shares = dict(simulated.truth["subclass"].value_counts(normalize=True).iter_rows())
    assert shares == pytest.approx({"high": 0.2, "low": 0.5, None: 0.3}, abs=0.05)
    for trace, truth in zip(simulated.conductance_g0, simulated.truth.to_dicts(), strict=True):
        rupture = truth["rupture_sample"]
        assert trace[rupture - 1] > 0.5 > trace[rupture]
        if truth["subclass"]:
            plateau = trace[rupture : rupture + int(truth["plateau_length_nm"] / 0.005)]
            assert np.log10(plateau).mean() == pytest.approx(truth["plateau_log_g0"], abs=0.15)


def test_plateau_under_the_tunnelling_current_is_unclear():
    hidden = Molecule(share=1, log_g0=-6, length_nm=0.2)
    assert set(simulate_traces(50, [hidden]).truth["kind"]) == {"unclear"}


def test_a_switching_plateau_hops_between_two_levels():
    molecule = Molecule(share=1, log_g0=-2, spread_decades=0, length_nm=2, switch_decades=1)
    simulated = simulate_traces(200, [molecule], Junction(snap_back_log_g0=-6))
    places = simulated.truth["rupture_sample"].to_numpy()[:, None] + np.arange(5, 185)
    low = np.take_along_axis(simulated.conductance_g0, places, axis=1) < 10**-2.5
    assert low.mean() == pytest.approx(0.5, abs=0.05)
    assert 0.005 / np.diff(low).mean() == pytest.approx(molecule.switch_stay_nm, rel=0.1)


def test_log_g_settles_with_the_lag():
    step = np.repeat(np.float32([[1e-2, 1e-4]]), 20, axis=1)
    amplifier = Amplifier(noise_g0=0, log_lag_samples=5)
    recorded = amplifier.record(step, np.arange(40)[None], np.random.default_rng(0))
    assert np.log10(recorded[0, 24]) == pytest.approx(-4 + 2 / np.e, abs=1e-3)


def test_double_plateau_has_two_levels():
    double = Molecule(share=1, log_g0=-2, second_log_g0=-3, spread_decades=0, length_nm=1)
    simulated = simulate_traces(50, [double], Junction(snap_back_log_g0=-6))
    rupture, length_nm = simulated.truth["rupture_sample", "plateau_length_nm"]
    for share, level in [(0.25, -2), (0.75, -3)]:
        at = (rupture + share * length_nm / 0.005).cast(int).to_numpy()
        log_g = np.log10(simulated.conductance_g0[np.arange(50), at])
        assert log_g.mean() == pytest.approx(level, abs=0.05)


def test_fixed_length_has_no_padding():
    simulated = simulate_traces(5, samples=300)
    assert simulated.traces.lengths.tolist() == [300] * 5


def test_example_is_a_mixture_with_a_distance_axis():
    example = example_traces()
    assert len(example.traces) == 2000
    assert (example.traces.step_nm == 0.005).all()
    assert (example.truth["kind"] == "molecular").mean() == pytest.approx(0.4, abs=0.04)


def test_undershoot_dips_and_recovers():
    simulated = simulate_traces(30, [], amplifier=Amplifier(undershoot=1))
    rupture = simulated.truth["rupture_sample"].to_numpy()
    assert (simulated.conductance_g0[np.arange(30), rupture] < 0).all()
    assert (simulated.conductance_g0[np.arange(30), rupture + 5] > 1e-5).all()


def test_shares_above_one_are_refused():
    with pytest.raises(InputError, match="shares"):
        simulate_traces(5, [Molecule(share=0.7), Molecule(share=0.7)])
