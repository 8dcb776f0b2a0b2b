"""What tests of every part share."""

import os
from pathlib import Path

import pytest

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
