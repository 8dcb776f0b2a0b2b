"""Traces as they lie in the 2D histogram, from their closed end, and thinned for drawing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.traces.traceset import Trace, TraceSet


def aligned(
    trace: Trace, mark: Any, in_nm: bool
) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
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


def samples_at(
    traces: TraceSet, places: NDArray[np.integer], making: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """A row of samples of each trace, at a row of places that count from its closed end."""
    last = traces.lengths[:, None] - 1
    places = places.clip(0, last)
    places = np.where(making[:, None], last - places, places)
    parts = np.split(places, np.cumsum([len(block) for block in traces.blocks])[:-1])
    pairs = zip(traces.blocks, parts, strict=True)
    found = [block.conductance_g0[block.starts[:, None] + part] for block, part in pairs]
    return np.concatenate(found).astype(np.float64)


def thinned(values: NDArray[np.floating], most: int) -> NDArray[np.intp]:
    """The places of the ends, and of each short stretch's lowest and highest: no spike is lost."""
    if len(values) <= most:
        return np.arange(len(values))
    width = -(-len(values) // (most // 2 - 1))
    stretches = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    missing = np.isnan(stretches)
    lowest = np.where(missing, np.inf, stretches).argmin(axis=1)
    highest = np.where(missing, -np.inf, stretches).argmax(axis=1)
    starts = width * np.arange(len(stretches))
    return np.unique(np.concatenate([[0, len(values) - 1], starts + lowest, starts + highest]))


def drawn_log_g(conductance_g0: NDArray[np.floating], log_g_min: float) -> NDArray[np.float64]:
    """Samples far below the histograms' range, and negative ones, lie a decade under it."""
    return np.log10(np.maximum(conductance_g0.astype(np.float64), 10 ** (log_g_min - 1))).round(3)
