"""Small runs that compile and import before a user has to wait.

`python -m junctura_worker.warm_up` compiles every kernel now, as when an image is built.
"""

import hashlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

import junctura
from junctura.analyses.registry import NAMES, get_analysis
from junctura.core.errors import InputError
from junctura_worker.processes import follow_parent

_TRACES = 200
# The quickest parameters that reach an analysis's kernels. Others run on their defaults.
_PARAMETERS: dict[str, list[dict[str, Any]]] = {
    "dna-conductance": [{"length": 3, "gamma_d_mev": [0, 1e-4, 10]}],
    "dna-predict": [{"length": 4}],
    "dna-train": [{"architecture": "nn-4", "lengths": "3-4"}],
    "dna-design": [{"pattern": "NNNN"}],
}
# What most people run first. A waiting process has these in memory.
_LOADED = ("histograms", "dna-conductance", "dna-predict", "pca-nn")

log = logging.getLogger(__name__)


def loading_steps() -> list[Callable[[], object]]:
    """For an idle job process: short steps, so that a real job can come between them."""
    steps: list[Callable[[], object]] = [partial(_load, name) for name in _LOADED]
    return [*steps, *(partial(get_analysis, name) for name in NAMES)]


def compile_all() -> None:
    """Fills numba's cache on disk, unless that has been done for this code and processor."""
    _stamp().parent.mkdir(parents=True, exist_ok=True)
    with FileLock(_stamp().with_name("warm-up.lock")):
        if not _stamp().exists():
            for name in sorted(NAMES, key=lambda name: name not in _LOADED):
                _try(name)
            _stamp().touch()


def compile_in_background() -> None:
    follow_parent()
    try:
        compile_all()
    except OSError as error:
        log.warning("Kernels cannot be kept; set NUMBA_CACHE_DIR", extra={"cause": str(error)})


def _load(name: str) -> None:
    # Compiling here would hold up a job that needs none of it.
    if _stamp().exists():
        _try(name)
    else:
        import_module("numba")


def _try(name: str) -> None:
    try:
        with tempfile.TemporaryDirectory() as folder:
            inputs = [_example(Path(folder))] if get_analysis(name).takes == "traces" else []
            for parameters in _PARAMETERS.get(name, [{}]):
                with suppress(InputError):
                    junctura.run(name, *inputs, **parameters)
    except Exception:
        log.exception("Warming up failed", extra={"analysis": name})


def _example(folder: Path) -> Path:
    from junctura.traces.simulator import simulate_traces

    np.save(folder / "traces.npy", simulate_traces(_TRACES, seed=0).conductance_g0)
    return folder / "traces.npy"


@cache
def _stamp() -> Path:
    """Beside numba's cache, and named after all that it depends on."""
    from llvmlite.binding import get_host_cpu_name

    package = Path(junctura.__file__).parent
    changed = max(file.stat().st_mtime for file in package.rglob("*.py"))
    identity = (package, changed, sys.version, version("numba"), get_host_cpu_name())
    name = f"warm-up-{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}"
    return Path(os.environ.get("NUMBA_CACHE_DIR") or package / "__pycache__") / name


if __name__ == "__main__":
    compile_all()
