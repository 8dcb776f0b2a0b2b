"""Whole commands on the largest inputs."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import SHARED, best_seconds
from benchmarks.speed import inputs, timing
from benchmarks.speed.jobs import PULLED


def whole_command(folder, seed):
    step_nm = inputs.STEP_NM / 2
    path, read = inputs.traces(folder, 100_000, seed, 2000, step_nm), {"step_nm": step_nm}
    script = [sys.executable, SHARED / "baselines.py", "histograms", path, str(step_nm)]
    theirs = best_seconds(lambda: subprocess.run(script, check=True), 1)
    ours = best_seconds(lambda: timing.command("histograms", path, folder / "out", read), 2)
    print(f"| `histograms` | 100,000 × 2,000 samples | {theirs:.1f} | {ours:.1f} | |")


def a_million_traces(folder, seed):
    path = inputs.traces(folder, 1_000_000, seed)
    for analysis in ("histograms", "pca-nn", "remove-tunnelling"):
        start = time.perf_counter()
        peak_gb = timing.command(analysis, path, folder / "out", PULLED)
        seconds = time.perf_counter() - start
        print(f"| `{analysis}` | 1,000,000 × 1,000 samples | | {seconds:.1f} | {peak_gb:.2f} |")


def main(seed):
    print(f"\n| Analysis | Input | Baseline | Command | Memory (GB) |\n{'| --- ' * 5}|")
    with tempfile.TemporaryDirectory() as folder:
        whole_command(Path(folder), seed)
        a_million_traces(Path(folder), seed)
