"""Conditional histograms: those of the traces that linger in a window of conductance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.shared.parameters import Window
from junctura.analyses.shared.scan import TraceScan
from junctura.core.errors import InputError
from junctura.traces.peaks.measures import Peak


@dataclass(frozen=True)
class Conditional:
    column: pl.Series
    summary: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def conditional(scan: TraceScan, molecular: list[Peak], given: Window) -> Conditional | None:
    """The window is that of the largest peak unless one is given, which adds a 2D histogram."""
    low, high = given
    if low is None or high is None:
        if not molecular:
            return None
        center, width = molecular[0].center_log_g0, molecular[0].width_decades
        low, high = center - width, center + width
    edges, usable = scan.log_g_edges, scan.usable
    if high <= edges[0] or low >= edges[-1]:
        raise InputError(
            "Set `condition_log_g_min` and `condition_log_g_max` within the histograms' range, "
            f"{edges[0]:.2f} to {edges[-1]:.2f}."
        )
    first = int(np.abs(edges[:-1] - low).argmin())
    last = max(int(np.abs(edges - high).argmin()), first + 1)
    samples = scan.counts[:, first:last].sum(axis=1, dtype=np.float64)
    mean = float(samples[usable].sum()) / max(int(usable.sum()), 1)
    meets = usable & (samples > mean)
    groups = np.array([meets, usable & ~meets], np.float32)
    # In pieces, so that single precision adds up whole numbers exactly.
    pieces = (slice(start, start + 1024) for start in range(0, len(meets), 1024))
    sums = np.sum([groups[:, p] @ scan.counts[p] for p in pieces], axis=0, dtype=np.float64)
    arrays: dict[str, Any] = {"conditional_sums": sums}
    if None not in given and meets.any():
        arrays |= scan.histograms_of(meets).to_arrays("condition_")
    summary = {
        "log_g_min": round(float(edges[first]), 4),
        "log_g_max": round(float(edges[last]), 4),
        "mean_samples": round(mean, 2),
        "traces": int(meets.sum()),
        "other_traces": int((usable & ~meets).sum()),
    }
    column = pl.Series("meets_condition", meets).scatter(np.flatnonzero(~usable), None)
    return Conditional(column, summary, arrays)
