"""Junctura from Python: `junctura.run("pca-nn", "last-night/").figure("swp").show()`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from junctura.local.runs import InputError, TraceSet, read_sequences, read_traces, run

__version__ = "0.1.0"
__all__ = ["InputError", "TraceSet", "read_sequences", "read_traces", "run"]


def __getattr__(name: str) -> Any:
    # On first use, so that `junctura --help` does not wait for NumPy and polars.
    if name in __all__:
        return getattr(import_module("junctura.local.runs"), name)
    raise AttributeError(f"module 'junctura' has no attribute {name!r}")
