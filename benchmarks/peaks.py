"""The figures of docs/peaks.md. Any arguments pick cases by their first words."""

import sys
from functools import partial

import numpy as np

import junctura
from junctura.traces.simulator import Amplifier, Junction, Molecule, simulate_traces
from tests.histograms.generators import plain_traces

SETS = 200
CLEAR = {"snap_back_log_g0": -4.5, "pull_nm": 1.2}
AMPLIFIERS = [
    Amplifier(undershoot=0.3, bandwidth_samples=4),
    Amplifier(1e-5, offset_g0=-1e-4, ripple_g0=1e-4),
    Amplifier(1e-6, offset_g0=1e-4, ripple_g0=1e-4, rectifies=True),
    Amplifier(3e-7, digitiser_g0=2e-6, saturation_g0=0.007),
    Amplifier(2e-8, tail_g0=2e-5, tail_samples=30),
]


def simulated(n_traces, junction, seed, **molecule):
    molecules = [Molecule(share=0.6, **molecule)]
    return simulate_traces(n_traces, molecules, junction, step_nm=0.01, seed=seed).traces


def plain(shape, *levels):
    return levels, partial(plain_traces, shape, levels, 500 * len(levels))


CASES = {
    "clear": ([-2.5], partial(simulated, 400, Junction(**CLEAR), log_g0=-2.5)),
    "drift": ([-2.5], partial(simulated, 800, Junction(**CLEAR, drift_decades=0.15), log_g0=-2.5)),
    "jump": plain("jump", -3.5),
    "tail": plain("tail", -3.5),
    "ramp": plain("ramp", -3.5),
    "two, jump": plain("jump", -3.9, -3),
    "two, tail": plain("tail", -3.9, -3),
    "larger": plain("larger", -3.5),
    "sum": plain("sum", -3.5),
    "emerging": ([-3.5], partial(simulated, 400, Junction(), length_nm=0.8)),
    "sloping": (
        [-3.5],
        partial(simulated, 400, Junction(), length_nm=0.8, slope_decades_per_nm=0.6),
    ),
}


def molecular_peaks(traces):
    peaks = junctura.run("histograms", traces).summary["peaks"]
    return sorted((p for p in peaks if p["kind"] == "molecular"), key=lambda p: p["center_log_g0"])


def covered(sets, levels, center, error):
    """A set without the peak counts as a miss."""
    values = np.array([[(p[center], p[error]) for p in peaks] for peaks in sets], float)
    offsets = values[..., 0] - levels
    if np.isfinite(offsets).mean() < 0.5:
        return "mostly not reported"
    share = np.sum(np.abs(offsets) < 1.96 * values[..., 1]) / SETS / len(levels)
    return f"{share:.1%} (bias {np.nanmean(offsets):+.3f})"


def coverage(name, levels, make):
    sets = [molecular_peaks(make(seed=seed)) for seed in range(SETS)]
    sets = [peaks for peaks in sets if len(peaks) == len(levels)]
    centre = partial(covered, sets, center="center_log_g0", error="center_stderr_decades")
    late = covered(sets, levels, "late_center_log_g0", "late_stderr_decades")
    print(f"{name}: found in {len(sets)} of {SETS}; centre {centre(levels)}; late centre {late}")
    if name == "emerging":
        [many] = molecular_peaks(simulated(30_000, Junction(), SETS, length_nm=0.8))
        print(f"{name}, against the centre of 30,000 traces: {centre([many['center_log_g0']])}")


def blanks():
    false = 0
    for seed in range(SETS):
        junction = Junction(curvature_per_nm=0.4 * (seed % 3))
        amplifier = AMPLIFIERS[seed % len(AMPLIFIERS)]
        blank = simulate_traces(100 << seed % 4, [], junction, amplifier, 0.01, seed=seed)
        false += bool(molecular_peaks(blank.traces))
    print(f"blanks with a molecular peak: {false} of {SETS}")


if __name__ == "__main__":
    runs = {name: partial(coverage, name, *case) for name, case in CASES.items()}
    for name, run in (runs | {"blanks": blanks}).items():
        if name.startswith(tuple(sys.argv[1:]) or ""):
            run()
