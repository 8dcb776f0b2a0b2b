"""What traces are compared by. See docs/cluster.md."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.shared.classes import Classes, class_rows
from junctura.analyses.shared.curves import heights_at
from junctura.analyses.shared.plateau_measures import (
    RESOLUTIONS,
    fill_missing,
    log_lengths,
    typical_length,
)
from junctura.analyses.shared.scan import TraceScan
from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.learning.clustering.pipeline import Points
from junctura.learning.preprocessing import blur_matrix, gaussian_kernel_matrix
from junctura.learning.separation.splits import Measures

if TYPE_CHECKING:
    from junctura.analyses.cluster import Features


_BLUR_DECADES = 0.1
# In units of resolution: having a plateau weighs as much as a decade in level.
_PLATEAU_WEIGHT = 20
_IMAGE_SIDE, _POINTS_PER_COLUMN = 28, 4
_TRACE_POINTS = _IMAGE_SIDE * _POINTS_PER_COLUMN


def comparable(scan: TraceScan, features: "Features") -> BoolArray:
    """The traces that have these features: some count distance from the alignment point."""
    aligned = scan.found.marks["zero"] > 0
    return scan.usable & (aligned | (features in ("plateau", "histogram")))


def points_of(scan: TraceScan, measures: Measures, rows: IntArray, features: "Features") -> Points:
    """`measures` are those of `rows`."""
    if features == "plateau":
        values = np.column_stack([measures.values, _PLATEAU_WEIGHT * measures.detected])
        return Points(len(rows), values.astype(np.float32).__getitem__, measures)
    makers: dict[str, Callable[[IntArray], FloatArray]] = {
        "histogram": partial(_histograms, scan),
        "image": partial(_images, scan),
        "trace": partial(_heights, scan),
    }
    if features == "both":
        # Each half weighs as much as the other.
        typical = rows[:: 1 + len(rows) // 500]
        halves = makers["histogram"], makers["image"]
        spreads = [np.sqrt(make(typical).var(axis=0).sum()) or 1 for make in halves]
        makers["both"] = lambda some: np.hstack(
            [make(some) / spread for make, spread in zip(halves, spreads, strict=True)]
        )
    return Points(len(rows), lambda places: makers[features](rows[places]), measures)


def _junction_range(scan: TraceScan) -> tuple[float, float]:
    """In log G, under the contact: its steps come in whole atoms, and would make classes."""
    low, high = scan.log_g_edges[[0, -1]].tolist()
    contact = float(np.log10(scan.levels.contact_g0))
    return low, min(high, contact) if contact > low + 0.5 else high


def _histograms(scan: TraceScan, rows: IntArray) -> FloatArray:
    """Roots, so that long plateaus do not outweigh all else."""
    log_g = scan.log_g_centers
    below = log_g <= max(_junction_range(scan)[1], log_g[1])
    return np.sqrt(
        scan.counts[rows][:, below] @ blur_matrix(log_g[below], _BLUR_DECADES).astype(np.float32)
    )


def _heights(scan: TraceScan, rows: IntArray) -> FloatArray:
    """log G over the floor, at even distances. A record that stops short keeps its last value."""
    distances = np.linspace(0, scan.histograms.distance_edges[-1], _TRACE_POINTS)
    return fill_missing(heights_at(scan, rows, distances, _junction_range(scan)))


def _images(scan: TraceScan, rows: IntArray) -> FloatArray:
    heights, (low, high) = _heights(scan, rows), _junction_range(scan)
    levels = (heights * (_IMAGE_SIDE / (high - low))).astype(np.intp).clip(0, _IMAGE_SIDE - 1)
    columns = np.arange(heights.size).reshape(heights.shape) // _POINTS_PER_COLUMN
    cells = (columns * _IMAGE_SIDE + levels)[heights > 0]
    counts = np.bincount(cells, minlength=len(rows) * _IMAGE_SIDE**2).astype(np.float32)
    # Blurred in log G, so that plateaus in neighbouring rows are alike.
    blurred = counts.reshape(-1, _IMAGE_SIDE) @ gaussian_kernel_matrix(_IMAGE_SIDE, 0.8).astype(
        "f4"
    )
    return np.sqrt(blurred).reshape(len(rows), -1)


def plateau_points(plateaus: NDArray[Any], sample_lengths: FloatArray) -> Points:
    """From `PLATEAU` records, and the distance between the samples of each one's trace."""
    usual = typical_length(plateaus["length"])
    columns = {
        "log_length": log_lengths(plateaus["length"], sample_lengths, usual),
        "level_log_g0": plateaus["level_log_g0"],
        "fall_decades": plateaus["slope"] * usual,
        # An aid: every first plateau starts at the rupture, and no later one does.
        "relative_start": plateaus["start"] / usual,
    }
    values = np.column_stack([each / RESOLUTIONS[name] for name, each in columns.items()])
    values = values.astype(np.float32)
    return Points(len(values), values.__getitem__, Measures(values, auxiliary=1))


def plateau_class_rows(classes: Classes, plateaus: NDArray[Any], unit: str) -> list[dict[str, Any]]:
    rows = class_rows(classes, "plateaus")
    for number, row in enumerate(rows):
        if len(own := plateaus[classes.numbers == number]):
            medians = {
                f"slope_decades_per_{unit.removesuffix('s')}": own["slope"],
                f"start_{unit}": own["start"],
                f"length_{unit}": own["length"],
            }
            row["level_log_g0"] = round(float(own["level_log_g0"].mean()), 3)  # type: ignore[typeddict-unknown-key]
            row |= {name: float(f"{np.median(values):.3g}") for name, values in medians.items()}  # type: ignore[typeddict-item]
    return rows  # type: ignore[return-value]
