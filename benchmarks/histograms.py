"""The figures of docs/histograms.md. With `--million`, also the memory for a 4 GB file."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import junctura
from benchmarks.common import best_seconds, load_baselines
from junctura.traces.simulator import Amplifier, Junction, Molecule, simulate_traces

SETS = 200
CLEAR = {"snap_back_log_g0": -4.5, "pull_nm": 1.2}
MIXTURES = {
    "plateau above the tunnelling": (400, Molecule(share=0.6, log_g0=-2.5), Junction(**CLEAR)),
    "the same, drifting over 10 traces": (
        800,
        Molecule(share=0.6, log_g0=-2.5),
        Junction(**CLEAR, drift_decades=0.15),
    ),
    "plateau that emerges from tunnelling": (400, Molecule(share=0.6, length_nm=0.8), Junction()),
}
AMPLIFIERS = [
    Amplifier(undershoot=0.3, bandwidth_samples=4),
    Amplifier(1e-5, offset_g0=-1e-4, ripple_g0=1e-4),
    Amplifier(1e-6, offset_g0=1e-4, ripple_g0=1e-4, rectifies=True),
    Amplifier(3e-7, digitiser_g0=2e-6, saturation_g0=0.007),
    Amplifier(2e-8, tail_g0=2e-5, tail_samples=30),
]


def molecular_peaks(simulated):
    peaks = junctura.run("histograms", simulated.traces).summary["peaks"]
    return [peak for peak in peaks if peak["kind"] == "molecular"]


def speed(folder):
    path = folder / "traces.npy"
    np.save(path, simulate_traces(10_000, step_nm=0.002, samples=2000).conductance_g0)
    ours = best_seconds(lambda: junctura.run("histograms", path, read={"step_nm": 0.002}), 6)
    theirs = best_seconds(lambda: load_baselines().histograms(path, 0.002), 2)
    print(
        f"10,000 x 2,000 samples, warm: {ours:.3f} s against {theirs:.2f} s, {theirs / ours:.0f}x"
    )


def coverage(name, n_traces, molecule, junction):
    sets = (
        simulate_traces(n_traces, [molecule], junction, step_nm=0.01, seed=s) for s in range(SETS)
    )
    found = [peaks[0] for peaks in map(molecular_peaks, sets) if peaks]
    centers = np.array([peak["center_log_g0"] for peak in found])
    reach = 1.96 * np.array([peak["center_stderr_decades"] for peak in found])
    many = simulate_traces(40_000, [molecule], junction, step_nm=0.01, seed=SETS)
    limit = molecular_peaks(many)[0]["center_log_g0"]
    print(
        f"{name}: found in {len(found)} of {SETS} sets; the 95% interval covers the molecule's "
        f"level in {np.sum(np.abs(centers - molecule.log_g0) < reach) / SETS:.1%} and the peak of "
        f"40,000 traces in {np.sum(np.abs(centers - limit) < reach) / SETS:.1%}; "
        f"bias {centers.mean() - molecule.log_g0:+.3f} decades"
    )


def blanks():
    false = 0
    for seed in range(SETS):
        junction = Junction(curvature_per_nm=0.4 * (seed % 3))
        amplifier = AMPLIFIERS[seed % len(AMPLIFIERS)]
        simulated = simulate_traces(100 << seed % 4, [], junction, amplifier, 0.01, seed=seed)
        false += bool(molecular_peaks(simulated))
    print(f"blanks with a molecular peak: {false} of {SETS}")


def memory(folder):
    some = simulate_traces(5000, step_nm=0.004, samples=1000).conductance_g0
    path = folder / "million.npy"
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (1_000_000, 1000)}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(200):
            some.tofile(file)
    code = (
        "import sys, time, pathlib, junctura; start = time.perf_counter();"
        "junctura.run('histograms', sys.argv[1], read={'step_nm': 0.004});"
        "peak = pathlib.Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0];"
        "print(f'1,000,000 x 1,000 samples: {time.perf_counter() - start:.1f} s,',"
        "f'{int(peak) / 1e6:.2f} GB at most')"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch))
        if "--million" in sys.argv:
            memory(Path(scratch))
    for name, mixture in MIXTURES.items():
        coverage(name, *mixture)
    blanks()
