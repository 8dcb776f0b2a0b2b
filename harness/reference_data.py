"""What tests of every part share."""

import os
from functools import cache
from pathlib import Path

import polars as pl
import pytest

import junctura

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def unavailable(reason):
    """Skips the test; in CI, where everything must be there, fails it."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(relative):
    """A file or folder of the reference data, which is kept beside the project."""
    path = SHARED / relative
    if not path.exists():
        unavailable(f"needs the reference data: put it in ../shared/{relative}")
    return path


@cache
def synthetic_traces(name, **read):
    """The traces of a synthetic reference set, and its table of truths."""
    traces = junctura.read_traces(shared(f"traces/synthetic/{name}.npz"), **read).traces
    return traces, pl.read_csv(shared(f"traces/synthetic/{name}.truth.csv"))
