"""The figures of docs/histograms.md. With `--million`, also the memory for a 4 GB file."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import junctura
from benchmarks.common import best_seconds, load_baselines
from junctura.traces.simulator import simulate_traces


def speed(folder):
    path = folder / "traces.npy"
    np.save(path, simulate_traces(10_000, step_nm=0.002, samples=2000).conductance_g0)
    ours = best_seconds(lambda: junctura.run("histograms", path, read={"step_nm": 0.002}), 6)
    theirs = best_seconds(lambda: load_baselines().histograms(path, 0.002), 2)
    print(
        f"10,000 x 2,000 samples, warm: {ours:.3f} s against {theirs:.2f} s, {theirs / ours:.0f}x"
    )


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
