"""The histograms of a set of traces, as they are stored and drawn."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Bins of the 1D histogram to each row of the 2D one. It is compiled into `kernels.py`, and numba
# notices a change only once that file is saved again.
FINE_PER_ROW = 4


@dataclass(frozen=True)
class Histograms:
    # Traces that added samples, and those among them that could be aligned for `image`.
    traces: int
    aligned_traces: int
    # Samples in fine, even bins of log G. Figures merge these to the width that is asked for.
    log_g_edges: NDArray[np.float64]
    counts: NDArray[np.int64]
    # Samples by log G (rows, over the same range) and distance from the alignment point.
    image: NDArray[np.int64]
    distance_edges: NDArray[np.float64]
    # "nm", or "samples" without a distance axis.
    distance_unit: str
    align_g0: float
    # As `counts`, for the samples within `initial_length` after the rupture; of so many traces.
    initial_counts: NDArray[np.int64]
    initial_length: float
    initial_traces: int
    # Of the 1 G0 step of each trace that shows a whole one, and the usual distance between samples.
    gold_lengths: NDArray[np.float32]
    step: float

    @property
    def image_log_g_edges(self) -> NDArray[np.float64]:
        return self.log_g_edges[::FINE_PER_ROW]

    def to_arrays(self, prefix: str = "") -> dict[str, NDArray[Any]]:
        return {prefix + name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str = "") -> "Histograms":
        stored = {field.name: arrays[prefix + field.name] for field in fields(cls)}
        values: dict[str, Any] = {k: v if v.ndim else v.item() for k, v in stored.items()}
        return cls(**values)


def centers(edges: NDArray[np.float64]) -> NDArray[np.float64]:
    return (edges[:-1] + edges[1:]) / 2


def correlation_map(counts: NDArray[np.float32], rows: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Pearson correlation between bins over the chosen traces; 0 for a bin that never varies."""
    bins = counts.shape[1]
    products, sums = np.zeros((bins, bins)), np.zeros(bins)
    chosen = np.flatnonzero(rows)
    # Centring on whole numbers keeps single precision exact, and a constant bin at zero.
    typical = np.round(counts[chosen[:256]].sum(axis=0) / max(len(chosen[:256]), 1))
    for start in range(0, len(chosen), 1024):
        part = counts.take(chosen[start : start + 1024], axis=0)
        part -= typical
        products += part.T @ part
        sums += np.ones(len(part), part.dtype) @ part
    covariance = products - np.outer(sums, sums) / max(len(chosen), 1)
    variance = np.diag(covariance)
    deviation = np.sqrt(np.where(variance > 0, variance, np.inf))
    return (covariance / np.outer(deviation, deviation)).clip(-1, 1)
