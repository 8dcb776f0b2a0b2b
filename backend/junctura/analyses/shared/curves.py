"""A few single traces, side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.shared.scan import TraceScan
from junctura.core.arrays import FloatArray, IntArray
from junctura.traces.histograms.features import interpolate
from junctura.traces.histograms.instrument import sample_rows
from junctura.traces.histograms.records import align_trace, decimation_indices
from junctura.traces.peaks.fit import GaussianFit
from junctura.traces.traceset import TraceSet

if TYPE_CHECKING:
    from junctura.analyses.shared.scan import TraceScan


def heights_at(
    scan: TraceScan, rows: IntArray, distances: FloatArray, log_g_range: tuple[float, float]
) -> FloatArray:
    """log G above the range's lower end, or NaN. Distances are in the unit of the scan."""
    traces = scan.traces.take(rows)
    if scan.histograms.distance_unit != "nm":
        blocks = (replace(b, step_nm=np.ones(len(b)), distance_nm=None) for b in traces.blocks)
        traces = TraceSet(tuple(blocks))
    marks, end_at_floor = scan.found.marks[rows], scan.levels.end_at_floor
    return interpolate(traces, marks, distances, log_g_range, end_at_floor).heights_decades


def fit_arrays(fits: Sequence[GaussianFit]) -> dict[str, NDArray[Any]]:
    """The fitted curves end to end, with a gap after each."""
    curves = [np.array([fit.log_g, fit.total, fit.background]) for fit in fits]
    parts = [np.array([f.log_g, part]) for f in fits if len(f.centers) > 1 for part in f.gaussians]
    return {"fit_curves": _end_to_end(curves, 3), "fit_gaussians": _end_to_end(parts, 2)}


def _end_to_end(curves: list[NDArray[np.float64]], rows: int) -> NDArray[np.float64]:
    gap = np.full((rows, 1), np.nan)
    return np.hstack([gap, *(part for curve in curves for part in (curve, gap))])


_KEPT = 24
_POINTS = 600


def example_arrays(scan: "TraceScan") -> dict[str, NDArray[Any]]:
    """What `traces_figure` needs of a few traces: the part near the rupture, thinned."""
    rows = sample_rows(scan.traces, _KEPT)
    near, far = scan.histograms.distance_edges[[0, -1]]
    distances, conductances = np.full((2, len(rows), _POINTS), np.nan, np.float32)
    for number, row in enumerate(rows):
        in_nm = scan.histograms.distance_unit == "nm"
        distance, conductance = align_trace(scan.traces[row], scan.found.marks[row], in_nm)
        shown = np.flatnonzero((distance >= near) & (distance <= far))
        shown = shown[decimation_indices(conductance[shown], _POINTS)]
        distances[number, : len(shown)] = distance[shown]
        conductances[number, : len(shown)] = conductance[shown]
    return {"example_rows": rows, "example_distance": distances, "example_g0": conductances}
