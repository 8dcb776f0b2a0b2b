"""Times jobs with each hand-written routine of `junctura.traces`, and with SciPy's in its place.

python -m benchmarks.trace_routines [ANALYSIS ...] [--count N]

A routine is kept only where users would wait a fifth longer without it. Times are CPU times, in a
warm process and as a command. SciPy is imported where it is used, so that a command pays for that.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

import junctura

REPEATS = 5


def scipy_fit_sweeps(biases, currents, points, noises, starts, thermal, fits):
    """One fit of each sweep, of the two to four that `fit_sweeps` makes: a lower bound."""
    from scipy.optimize import least_squares

    from junctura.traces.sweeps.single_level import evaluate_model

    def residuals(model, bias, current, sigma, out):
        evaluate_model(model, bias, thermal, out)
        return (out[:, 4] - current) / sigma

    def jacobian(model, bias, current, sigma, out):
        evaluate_model(model, bias, thermal, out)
        return out[:, :4] / sigma[:, None]

    for row, (level, asymmetry, conductance) in enumerate(starts):
        bias, current = biases[row, : points[row]], currents[row, : points[row]]
        couplings = np.log(level * np.sqrt(conductance)) + np.arctanh([asymmetry, -asymmetry])
        given = bias, current, np.hypot(noises[row], 0.05 * current), np.zeros((len(bias), 5))
        start = [np.log(level), *couplings, 0]
        found = least_squares(residuals, start, jacobian, method="lm", ftol=1e-5, args=given)
        fits[row] = found.x, 0.01, 0.01, 0.01


def scipy_welch_spectra(batch, frequencies):
    """Segments of one length are transformed together."""
    from scipy.signal import welch

    from junctura.traces.noise.spectra import Spectra, _window_and_weights

    window, weights = _window_and_weights(frequencies, batch.rate_hz)
    weights = weights[::2] * (batch.rate_hz * np.sum(window**2) / 2)
    block, lengths = batch.block, batch.block.stops - batch.block.starts
    means, values = np.empty(len(block)), np.empty((len(block), weights.shape[1]))
    for length in np.unique(lengths):
        rows = lengths == length
        samples = block.conductance_g0[block.starts[rows, None] + np.arange(length)]
        density = welch(samples, batch.rate_hz, window, detrend="linear")[1]
        means[rows], values[rows] = samples.mean(axis=1), density @ weights
    return Spectra(means, values[:, 0], values[:, 1:].astype(np.float32))


# For each analysis: its input in `benchmarks.speed.inputs`, the read options, and what is replaced.
JOBS = {
    "iv-curves": ("sweeps", {}, "sweeps.measuring.fit_sweeps", scipy_fit_sweeps),
    "flicker-noise": (
        "holds",
        {"unit": "g0", "sample_rate_hz": 20_000},
        "noise.measuring.welch_spectra",
        scipy_welch_spectra,
    ),
}
COMMAND = """
import sys, time
from benchmarks.trace_routines import routine
from junctura.cli.main import app
with routine(sys.argv[3], sys.argv.pop(1) == "True"):
    app(standalone_mode=False)
print(time.process_time())
"""


def routine(analysis, by_scipy):
    name, replacement = JOBS[analysis][2:]
    return patch(f"junctura.traces.{name}", replacement) if by_scipy else nullcontext()


def warm_seconds(analysis, dataset, by_scipy):
    with routine(analysis, by_scipy):
        start = time.process_time()
        junctura.run(analysis, dataset)
        return time.process_time() - start


def command_seconds(analysis, path, by_scipy):
    read = [f"--read={name}={value}" for name, value in JOBS[analysis][1].items()]
    with tempfile.TemporaryDirectory() as out:
        arguments = [str(by_scipy), "run", analysis, path, *read, "--out", out]
        printed = subprocess.check_output([sys.executable, "-c", COMMAND, *arguments])
    return float(printed.split()[-1])


def compare(seconds, analysis, given):
    """The two take turns, so that a change in the machine's load meets both."""
    times = [[seconds(analysis, given, each) for each in (False, True)] for _ in range(REPEATS)]
    ours, scipy = np.min(times, axis=0)
    return f"{ours:.3f} s, with SciPy {scipy:.3f} s ({scipy / ours - 1:+.0%})"


def main():
    # Not at the top: it imports SciPy, which the timed commands must do for themselves.
    from benchmarks.speed import inputs

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("analyses", nargs="*", default=list(JOBS))
    parser.add_argument("--count", type=int, default=2000, help="sweeps or holds")
    options = parser.parse_args()
    for analysis in options.analyses:
        kind, read, *_ = JOBS[analysis]
        with tempfile.TemporaryDirectory() as folder:
            path = getattr(inputs, kind)(Path(folder), options.count, seed=0)
            warm = compare(warm_seconds, analysis, junctura.read_traces(path, **read))
            command = compare(command_seconds, analysis, path)
        print(f"{analysis}: warm {warm}; command {command}", flush=True)


if __name__ == "__main__":
    main()
