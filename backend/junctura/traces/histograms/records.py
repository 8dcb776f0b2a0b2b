"""What a scan is given and finds, and single traces in the axes of its histograms.

Figures import this module, so it needs NumPy alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from junctura.core.arrays import (
    AnyArray,
    BoolArray,
    Float32Array,
    Float64Array,
    IntArray,
    NamedArrays,
)
from junctura.traces.traceset import Trace, TraceSet

# Bins of the 1D histogram to each row of the 2D one. It is compiled into `kernels.py`, and numba
# notices a change only once that file is saved again.
FINE_BINS_PER_ROW = 4

# What a scan finds in each trace. Samples count from the closed end; -1 is "none".
MARKS = np.dtype(
    [
        # The first sample after the last fall out of contact, and through the alignment level.
        ("rupture", "i8"),
        ("zero", "i8"),
        # The first sample at rest, or in contact for good; else the trace's length.
        ("end", "i8"),
        ("zeros", "i8"),
        ("negative", "i8"),
        ("missing", "i8"),
        # The rest are positive samples, each counted in one of the next four.
        ("after_end", "i8"),
        ("below_range", "i8"),
        ("above_range", "i8"),
        ("in_range", "i8"),
        # Of `after_end`, those between the floor and contact: what a histogram would have shown.
        ("after_end_resolved", "i8"),
        ("gold_samples", "i8"),
        # In nm or samples, as the scan was asked.
        ("length", "f4"),
        ("gold_length", "f4"),
        ("floor_g0", "f4"),
        ("making", "?"),
        ("closes", "?"),
        ("opens", "?"),
        ("rested", "?"),
        ("closes_again", "?"),
        # The contact was seen above the 1 G0 step, so the step was recorded from its start.
        ("whole_gold_step", "?"),
        # Enough of what lies above the floor is missing to change the trace's histogram.
        ("has_gaps", "?"),
    ],
    align=True,
)


class Levels(NamedTuple):
    """The thresholds at which traces are aligned and ended."""

    contact_g0: float
    align_g0: float
    # A trace rests once it has stayed under `floor_g0` for the distance `rest`.
    floor_g0: float
    rest: float
    end_at_floor: bool


class Grid(NamedTuple):
    """Even bins in log G, and in distance from the alignment point."""

    log_g_min: float
    log_g_max: float
    fine_bins: int
    distance_min: float
    distance_width: float
    distance_bins: int
    # The initial configuration is what lies within this distance after the rupture.
    initial_length: float = 0.0


@dataclass(frozen=True)
class Histograms:
    # Traces that added samples, and those among them that could be aligned for `image`.
    traces: int
    aligned_traces: int
    # Samples in fine, even bins of log G. Figures merge these to the width that is asked for.
    log_g_edges: Float64Array
    counts: IntArray
    # Samples by log G (rows, over the same range) and distance from the alignment point.
    image: IntArray
    distance_edges: Float64Array
    # "nm", or "samples" without a distance axis.
    distance_unit: str
    align_g0: float
    # As `counts`, for the samples within `initial_length` after the rupture; of so many traces.
    initial_counts: IntArray
    initial_length: float
    initial_traces: int
    # Of the 1 G0 step of each trace that shows a whole one, and the usual distance between samples.
    gold_lengths: Float32Array
    step: float

    @property
    def image_log_g_edges(self) -> Float64Array:
        return self.log_g_edges[::FINE_BINS_PER_ROW]

    def to_arrays(self, prefix: str = "") -> NamedArrays:
        return {prefix + name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, AnyArray], prefix: str = "") -> "Histograms":
        stored = {field.name: arrays[prefix + field.name] for field in fields(cls)}
        values: dict[str, Any] = {k: v if v.ndim else v.item() for k, v in stored.items()}
        return cls(**values)


def bin_centers(edges: AnyArray) -> Float64Array:
    return (edges[:-1] + edges[1:]) / 2


def correlation_map(counts: Float32Array, rows: BoolArray) -> Float64Array:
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


def align_trace(trace: Trace, mark: Any, in_nm: bool) -> tuple[Float64Array, Float32Array]:
    """Distance and conductance from the closed end. Without a fall, distance starts at zero."""
    order = slice(None, None, -1 if mark["making"] else 1)
    conductance_g0, zero = np.asarray(trace.conductance_g0)[order], int(mark["zero"])
    distance = np.arange(len(conductance_g0), dtype=np.float64)
    if len(distance) < 2:
        return distance, conductance_g0
    if in_nm and trace.distance_nm is not None:
        distance = trace.distance_nm[order].astype(np.float64)
        distance *= np.sign(distance[-1] - distance[0])
    if zero < 0:
        return distance - distance[0], conductance_g0
    # The fall happened somewhere between two samples.
    half_step = (distance[-1] - distance[0]) / (len(distance) - 1) / 2
    return distance - distance[zero - 1] - half_step, conductance_g0


def samples_at(traces: TraceSet, places: IntArray, making: BoolArray) -> Float64Array:
    """Each trace's samples at its row of `places`, which count from its closed end."""
    last = traces.lengths[:, None] - 1
    places = places.clip(0, last)
    places = np.where(making[:, None], last - places, places)
    parts = np.split(places, np.cumsum([len(block) for block in traces.blocks])[:-1])
    pairs = zip(traces.blocks, parts, strict=True)
    found = [block.conductance_g0[block.starts[:, None] + part] for block, part in pairs]
    return np.concatenate(found).astype(np.float64)


def decimation_indices(values: AnyArray, max_points: int) -> IntArray:
    """Min-max decimation, which loses no spike: the ends, and each window's extremes."""
    if len(values) <= max_points:
        return np.arange(len(values))
    width = -(-len(values) // (max_points // 2 - 1))
    windows = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    missing = np.isnan(windows)
    lowest = np.where(missing, np.inf, windows).argmin(axis=1)
    highest = np.where(missing, -np.inf, windows).argmax(axis=1)
    starts = width * np.arange(len(windows))
    return np.unique(np.concatenate([[0, len(values) - 1], starts + lowest, starts + highest]))


def clipped_log_g(conductance_g0: AnyArray, log_g_min: float) -> Float64Array:
    """Samples far below the histograms' range, and negative ones, lie a decade under it."""
    return np.log10(np.maximum(conductance_g0.astype(np.float64), 10 ** (log_g_min - 1))).round(3)
