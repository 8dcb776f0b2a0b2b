"""The figures of docs/flicker-noise.md. With `--coverage`, those of 200 sets for each exponent."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal

import junctura
from benchmarks.common import best_seconds
from junctura.traces.noise.simulator import simulate_noise

RATE_HZ = 20_000
READ = {"unit": "g0", "sample_rate_hz": RATE_HZ}


def scipy_loop(path):
    """One spectrum for each whole record, with no search for plateaus, switches or breaks."""
    rows = []
    for trace in np.load(path):
        hz, density = signal.periodogram(trace, RATE_HZ, window="hann", detrend="linear")
        inside = (hz >= 100) & (hz <= 1000)
        rows.append((trace.mean(), np.trapezoid(density[inside], hz[inside])))
    return np.polyfit(*np.log10(rows).T, 1)[0]


def speed(path):
    np.save(path, simulate_noise(10_000, 1.5, unsteady_share=0).conductance_g0)
    ours = best_seconds(lambda: junctura.run("flicker-noise", path, read=READ), 4)
    theirs = best_seconds(lambda: scipy_loop(path), 2)
    print(f"10,000 x 3,000 samples: {ours:.2f} s against {theirs:.1f} s, {theirs / ours:.1f}x")


def coverage(path):
    kinds = [{}, {"pulled": True}, {"unsteady_share": 0}]
    for exponent in (1.0, 1.5, 2.0):
        errors, covered = [], []
        for number in range(200):
            seed = round(1000 * exponent) + number
            sets = simulate_noise(1500, exponent, seed=seed, **kinds[number % 3])
            np.save(path, sets.conductance_g0)
            summary = junctura.run("flicker-noise", path, read=READ).summary
            low, high = summary["exponent_95_percent_interval"]
            errors.append(summary["exponent"] - exponent)
            covered.append(low <= exponent <= high)
        print(
            f"n = {exponent}: mean error {np.mean(errors):+.3f}, deviation {np.std(errors):.3f}, "
            f"within 0.05 in {np.mean(np.abs(errors) <= 0.05):.1%}, covered {np.mean(covered):.1%}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (coverage if "--coverage" in sys.argv else speed)(Path(scratch) / "traces.npy")
