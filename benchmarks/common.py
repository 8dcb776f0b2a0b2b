"""Timing and the baselines, for every benchmark."""

import importlib.util
import time
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"


def load_baselines():
    """The lab scripts that Junctura is measured against."""
    spec = importlib.util.spec_from_file_location("baselines", SHARED / "baselines.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def best_seconds(work, repeats=3):
    """The shortest wall time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
