"""What traces are compared by. See docs/cluster.md."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.shared.trace_scan import TraceScan
from junctura.analyses.shared.tunnelling_filter import filter_traces, sources_of
from junctura.core.errors import InputError
from junctura.learning.clustering.finding import Points
from junctura.learning.clustering.number import Measures
from junctura.learning.components import Floats, Mask, Rows
from junctura.learning.gaps import blur_matrix, gaussian_smoother
from junctura.traces.descriptors import bridged, describe_plateaus
from junctura.traces.interpolation import interpolate
from junctura.traces.traceset import TraceSet

if TYPE_CHECKING:
    from junctura.analyses.cluster import ClusterParameters, Features

_BLUR_DECADES = 0.1
# By the tunnelling filter.
_LIKELY_PLATEAU = 0.8
_IMAGE_SIDE, _POINTS_PER_COLUMN = 28, 4
_TRACE_POINTS = _IMAGE_SIDE * _POINTS_PER_COLUMN


def plateaus_of(scan: TraceScan) -> NDArray[Any]:
    """A record of `descriptors.PLATEAU` for each trace."""
    in_nm = scan.histograms.distance_unit == "nm"
    return describe_plateaus(scan.traces, scan.found.marks, _junction_range(scan), in_nm)


def comparable(scan: TraceScan, features: "Features") -> Mask:
    """The traces that have these features: some count distance from the alignment point."""
    aligned = scan.found.marks["zero"] > 0
    return scan.usable & (aligned | (features in ("plateau", "histogram")))


def points_of(
    scan: TraceScan, plateaus: NDArray[Any], rows: Rows, parameters: "ClusterParameters"
) -> Points:
    features = parameters.features
    values = plateau_measures(scan, plateaus, rows)[rows]
    vague = _without_plateau(scan)[rows] if parameters.clusters == "auto" else None
    measures = Measures(values, aids=1, vague=vague)
    if features == "plateau":
        return Points(len(rows), values.__getitem__, measures)
    makers: dict[str, Callable[[Rows], Floats]] = {
        "histogram": partial(histogram_features, scan),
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


def _without_plateau(scan: TraceScan) -> Mask:
    """Their measures describe whatever stretch comes nearest to one, and jump about."""
    try:
        filtered = filter_traces(scan.traces, device="cpu", sources=sources_of(scan))
    except InputError:
        return np.zeros(len(scan.traces), bool)
    return filtered.probability < _LIKELY_PLATEAU


def _junction_range(scan: TraceScan) -> tuple[float, float]:
    """In log G, under the contact: its steps come in whole atoms, and would make classes."""
    low, high = scan.log_g_edges[[0, -1]].tolist()
    contact = float(np.log10(scan.levels.contact_g0))
    return low, min(high, contact) if contact > low + 0.5 else high


def plateau_measures(scan: TraceScan, plateaus: NDArray[Any], typical: Rows) -> Floats:
    """Of every trace, each in units of the least difference that can make a class.

    Lengths are relative to those of the `typical` traces, so their unit does not matter. The last
    column is the gold step, which may help to tell classes apart but makes none by itself.
    """
    gold_lengths = scan.found.marks["gold_length"]

    def relative(lengths: Floats) -> Floats:
        return lengths / (np.median(lengths[typical]) or lengths[typical].mean() or 1)

    columns = [
        plateaus["level_log_g0"] / 0.05,
        np.arcsinh(plateaus["fall_decades"]) / 0.08,
        np.arcsinh(plateaus["start_decades"]) / 0.12,
        np.log10(relative(plateaus["dwell"]) + 0.1) / 0.05,
        np.log10(relative(plateaus["reach"]) + 0.1) / 0.03,
        np.log10(relative(plateaus["last_dwell"]) + 0.1) / 0.05,
        plateaus["share_below"] / 0.04,
        np.sqrt(relative(np.nan_to_num(gold_lengths)).clip(0.4, 5)) / 0.08,
    ]
    return np.column_stack(columns).astype(np.float32)


def histogram_features(scan: TraceScan, rows: Rows) -> Floats:
    """Roots, so that long plateaus do not outweigh all else."""
    log_g = scan.log_g_centers
    below = log_g <= max(_junction_range(scan)[1], log_g[1])
    return np.sqrt(
        scan.counts[rows][:, below] @ blur_matrix(log_g[below], _BLUR_DECADES).astype(np.float32)
    )


def _heights(scan: TraceScan, rows: Rows) -> Floats:
    """log G over the floor, at even distances. A record that stops short keeps its last value."""
    traces, far = scan.traces.take(rows), float(scan.histograms.distance_edges[-1])
    if scan.histograms.distance_unit != "nm":
        blocks = (replace(b, step_nm=np.ones(len(b)), distance_nm=None) for b in traces.blocks)
        traces = TraceSet(tuple(blocks))
    distances = np.linspace(0, far, _TRACE_POINTS)
    heights = interpolate(
        traces, scan.found.marks[rows], distances, _junction_range(scan), scan.levels.end_at_floor
    ).heights_decades
    return bridged(heights)


def _images(scan: TraceScan, rows: Rows) -> Floats:
    heights, (low, high) = _heights(scan, rows), _junction_range(scan)
    levels = (heights * (_IMAGE_SIDE / (high - low))).astype(np.intp).clip(0, _IMAGE_SIDE - 1)
    columns = np.arange(heights.size).reshape(heights.shape) // _POINTS_PER_COLUMN
    cells = (columns * _IMAGE_SIDE + levels)[heights > 0]
    counts = np.bincount(cells, minlength=len(rows) * _IMAGE_SIDE**2).astype(np.float32)
    # Blurred in log G, so that plateaus in neighbouring rows are alike.
    blurred = counts.reshape(-1, _IMAGE_SIDE) @ gaussian_smoother(_IMAGE_SIDE, 0.8).astype("f4")
    return np.sqrt(blurred).reshape(len(rows), -1)
