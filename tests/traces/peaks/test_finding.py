from functools import lru_cache

import numpy as np
import pytest

from harness.traces.plain import plain_traces
from harness.traces.scans import histograms_result, peaks, scanned
from junctura.traces.peaks.finding import find_peaks
from junctura.traces.simulator import Amplifier, Junction, Molecule, simulate_traces
from junctura.traces.traceset import TraceSet

# Tunnelling starts well below the plateau, so the histogram peaks at the molecule's own level.
CLEAR = Junction(snap_back_log_g0=-4.5, pull_nm=1.3)
STRAIGHT = Junction(curvature_per_nm=0)


@lru_cache(maxsize=3)
def simulated(n_traces, molecules, junction, amplifier, seed):
    return simulate_traces(n_traces, molecules, junction, amplifier, 0.01, seed=seed).traces


def summary(n_traces, molecules, junction=CLEAR, amplifier=None, seed=0, **parameters):
    traces = simulated(n_traces, tuple(molecules), junction, amplifier or Amplifier(), seed)
    return histograms_result(traces, **parameters).summary


def fitted_peaks(traces, kind="molecular"):
    """Of the histogram alone, without the step model and the filter that the analysis adds."""
    found = scanned(traces)
    return [peak for peak in find_peaks(found.found, found.instrument)[0] if peak.kind == kind]


def test_centre_width_and_traces():
    found = summary(1000, [Molecule(share=0.5, log_g0=-2.5, spread_decades=0.3)])
    [peak], [gold] = peaks(found), peaks(found, "gold")
    assert abs(peak["center_log_g0"] + 2.5) < 3 * peak["center_stderr_decades"]
    # No estimate can beat 0.3 / sqrt(500), and a much larger error would excuse any bias.
    assert 0.8 < peak["center_stderr_decades"] / (0.3 / 500**0.5) < 2.2
    assert peak["width_decades"] == pytest.approx(np.hypot(0.3, 0.1), rel=0.15)
    assert peak["effective_traces"] == pytest.approx(470, rel=0.15)
    assert gold["conductance_g0"] == pytest.approx(0.98, abs=0.01)


def test_interval_covers_the_truth_under_drift():
    drifting = Junction(snap_back_log_g0=-4.5, pull_nm=1.3, drift_decades=0.2, drift_traces=6)
    molecule = Molecule(share=0.8, log_g0=-2.5, spread_decades=0.15)
    sets = (simulated(480, (molecule,), drifting, Amplifier(), seed) for seed in range(60))
    fitted = [fitted_peaks(traces)[0] for traces in sets]
    scores = np.array([(p.center_log_g0 + 2.5) / p.center_stderr_decades for p in fitted])
    assert np.mean(np.abs(scores) < 1.96) >= 0.88
    assert 0.75 < scores.std() < 1.25


def test_double_plateau_gives_two_peaks():
    double = Molecule(share=0.9, log_g0=-2, second_log_g0=-2.9, length_nm=0.8)
    centers = sorted(peak["center_log_g0"] for peak in peaks(summary(1500, [double])))
    assert centers == pytest.approx([-2.9, -2], abs=0.06)


@pytest.mark.parametrize(("shape", "levels"), [("tail", [-3.5]), ("ramp", [-3.9, -3])])
def test_errors_are_right_for_plain_traces(shape, levels):
    scores = []
    for seed in range(40 // len(levels)):
        fitted = fitted_peaks(plain_traces(shape, levels, 500 * len(levels), seed=seed))
        pairs = zip(sorted(fitted, key=lambda peak: peak.center_log_g0), levels, strict=True)
        scores += [(p.center_log_g0 - level) / p.center_stderr_decades for p, level in pairs]
    assert abs(np.mean(scores)) < 0.5
    assert 0.65 < np.std(scores) < 1.25


def test_the_level_stands_beside_a_peak_that_tunnelling_raises():
    found = summary(3000, [Molecule(log_g0=-3.5, length_nm=0.8)], Junction())
    [peak], [level] = peaks(found), found["levels"]
    assert 0.03 < peak["center_log_g0"] + 3.5 < 0.11
    assert peak["level_log_g0"] == level["log_g0"] == pytest.approx(-3.5, abs=0.03)
    assert "level at log(G/G0) = −3." in found["headline"]
    assert "histogram peak at −3.4" in found["headline"]


def test_making_traces_give_the_same_peak_and_level():
    traces = simulate_traces(400, samples=600).conductance_g0
    both = (
        peaks(histograms_result(TraceSet.from_arrays(g, 0.005)).summary)
        for g in (traces, traces[:, ::-1])
    )
    [breaking], [making] = both
    assert breaking["level_log_g0"] is not None
    assert making == pytest.approx(breaking, abs=0.005)


@pytest.mark.parametrize("asked", [{}, {"peaks": 1}])
def test_a_peak_a_decade_above_the_noise(asked):
    molecule = Molecule(share=0.5, log_g0=-5, length_nm=1.2)
    [peak] = peaks(summary(1000, [molecule], STRAIGHT, Amplifier(1e-6), **asked))
    assert peak["center_log_g0"] == pytest.approx(-5, abs=0.1)
    assert peak["supported"]


@pytest.mark.parametrize(
    "asked",
    [
        {"peaks": 1},
        {"peaks": 6},
        {"fit_log_g_min": -4, "fit_log_g_max": -3.8},
        {"peaks": 2, "fit_log_g_max": -3},
    ],
)
def test_a_directed_fit_of_a_blank_returns_marked(asked):
    found = summary(500, [], Junction(), **asked)
    assert [peak["supported"] for peak in peaks(found)] == [False] * asked.get("peaks", 1)
    assert "(unsupported)" in found["headline"] and "no molecule" in found["headline"]
    assert "support none" in found["notes"][0]


def test_the_top_of_tunnelling_does_not_pull_a_rare_molecule():
    [peak] = peaks(summary(6000, [Molecule(share=0.08)], Junction()))
    assert peak["center_log_g0"] == pytest.approx(-3.5, abs=0.15)
    assert peak["width_decades"] < 0.35


def test_a_shoulder_is_fitted_on_request():
    molecules = [Molecule("low", 0.75, -2.8), Molecule("high", 0.22, -2.15)]
    assert len(peaks(summary(4000, molecules))) == 1
    for asked in ({"peaks": 2}, {"peaks": 2, "fit_log_g_min": -3.6, "fit_log_g_max": -1.3}):
        found = summary(4000, molecules, **asked)
        main, shoulder = peaks(found)
        assert [main["center_log_g0"], shoulder["center_log_g0"]] == pytest.approx(
            [-2.8, -2.15], abs=0.08
        )
        assert shoulder["shoulder"] and "shoulder" not in main
        assert main["supported"] and shoulder["supported"]
    too_many = [peak["supported"] for peak in peaks(summary(4000, molecules, peaks=3))]
    assert len(too_many) == 3 and not all(too_many)


@pytest.mark.parametrize(
    ("asked", "center"),
    [
        ({"peaks": 1}, -2),
        ({"fit_log_g_max": -2.6}, -3.2),
        ({"peaks": 1, "fit_log_g_min": -2.6}, -2),
    ],
)
def test_a_chosen_peak_among_two(asked, center):
    molecules = [Molecule("high", 0.6, -2), Molecule("low", 0.4, -3.2)]
    [peak] = peaks(summary(1500, molecules, **asked))
    assert peak["center_log_g0"] == pytest.approx(center, abs=0.06)


@pytest.mark.parametrize(
    "settings", [{}, {"peaks": 2}, {"log_g_min": -10, "log_g_max": 2, "end_at_floor": False}]
)
@pytest.mark.parametrize(
    ("junction", "amplifier"),
    [
        pytest.param(Junction(), Amplifier(undershoot=0.3), id="curved"),
        pytest.param(STRAIGHT, Amplifier(bandwidth_samples=4), id="slow amplifier"),
        pytest.param(Junction(pull_nm=0.5), Amplifier(), id="short records"),
        pytest.param(STRAIGHT, Amplifier(1e-5, -1e-4, 1e-4), id="ripple on a negative offset"),
        pytest.param(STRAIGHT, Amplifier(1e-6, 1e-4, 1e-4, rectifies=True), id="rectified ripple"),
        pytest.param(STRAIGHT, Amplifier(3e-7, digitiser_g0=2e-6), id="digitiser"),
        pytest.param(Junction(closing_share=0.3), Amplifier(saturation_g0=0.007), id="saturation"),
        pytest.param(CLEAR, Amplifier(2e-8, tail_g0=2e-5, tail_samples=10), id="tail"),
    ],
)
def test_no_peak_in_a_blank(junction, amplifier, settings):
    for seed, n_traces in enumerate([40, 300, 3000]):
        found = summary(n_traces, [], junction, amplifier, seed, **settings)
        assert not any(peak["supported"] for peak in peaks(found))
        assert found["levels"] == []


def test_a_few_long_plateaus_are_no_peak():
    rare = Molecule(share=0.02, log_g0=-2.5, spread_decades=0.05, length_nm=1)
    assert peaks(summary(200, [rare])) == []


def test_gold_peak_on_a_rising_background():
    rng, found = np.random.default_rng(0), []
    for _ in range(20):
        levels = 10 ** rng.normal(np.log10(0.93), 0.02, (100, 1))
        parts = [
            np.linspace(3, 0.6, 150) ** np.ones((100, 1)),
            levels * rng.normal(1, 0.01, (100, 15)),
        ]
        traces = TraceSet.from_arrays(np.hstack([*parts, rng.normal(0, 1e-6, (100, 60))]))
        found += [10**peak.center_log_g0 for peak in fitted_peaks(traces, "gold")]
    assert len(found) == 20
    assert np.mean(found) == pytest.approx(0.93, abs=0.005)


def test_a_flank_lost_to_saturation_is_noted():
    molecule = Molecule(share=0.8, log_g0=-2.5)
    for saturation_g0, noted in [(0.01, True), (5, False)]:
        found = summary(800, [molecule], amplifier=Amplifier(saturation_g0=saturation_g0))
        assert peaks(found)[0]["center_log_g0"] == pytest.approx(-2.5, abs=0.1)
        assert ("cuts off a flank" in " ".join(found["notes"])) == noted


def test_saturation_near_1_g0_is_no_gold_peak():
    assert summary(300, [], amplifier=Amplifier(saturation_g0=0.85))["peaks"] == []


@pytest.mark.parametrize("noise_g0", [3e-7, 1e-6, 1e-5])
@pytest.mark.parametrize("rectifies", [False, True])
def test_a_floor_that_grows_louder_is_no_peak(noise_g0, rectifies):
    amplifiers = {900: Amplifier(1e-7), 400: Amplifier(noise_g0, rectifies=rectifies)}
    sets = [simulate_traces(n, [], STRAIGHT, each, 0.01).traces for n, each in amplifiers.items()]
    assert peaks(histograms_result(TraceSet.join(sets)).summary) == []
