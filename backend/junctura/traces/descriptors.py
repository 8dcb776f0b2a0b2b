"""A few plain measures of each trace's plateau. See docs/cluster.md."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.learning.gaps import blur_matrix
from junctura.traces.blocks import Arrays, map_blocks
from junctura.traces.histograms import centers
from junctura.traces.traceset import TraceSet

Matrix = NDArray[np.float32]

PLATEAU = np.dtype(
    [
        ("level_log_g0", "f4"),
        # From the plateau's first part to its last, and from just after the rupture to its level.
        ("fall_decades", "f4"),
        ("start_decades", "f4"),
        # In nm or samples: the distance spent on the plateau, and from the rupture to its end.
        ("dwell", "f4"),
        ("reach", "f4"),
        # The distance spent at the level where it ends.
        ("last_dwell", "f4"),
        # Of the way to its end, what is spent well under it: before a late jump, or switched off.
        ("share_below", "f4"),
    ]
)

# Each trace is looked at in so many places, evenly spread from its rupture to its end.
_POINTS = 128
_BIN_DECADES = 0.05
_BLUR_DECADES = 0.15
# Tunnelling is judged from this far under a level.
_CLEARANCE_BINS = 6
# A fall of these sizes within a few points is no break, and surely one. What follows counts less.
_BREAK_DECADES = (0.5, 0.9)
_BREAK_POINTS = 3
_AFTER_BREAK = 0.4
# It counts ever less within this of the floor, where the amplifier's tail lies.
_TAIL_DECADES = 1.5
# A plateau higher up has from so many times the dwell of the levels this far under it.
_ABOVE_TAIL_RATIOS, _ABOVE_TAIL_BINS = (1.1, 1.6), (8, 14)
# A level counts as plateau in no part, and in full, at these shares of the greatest dwell.
_PLATEAU_SHARES = (0.2, 0.6)
_BELOW_DECADES = 0.7
_NEAR_DECADES = 0.5
_TRACES_AT_ONCE = 512


def describe_plateaus(
    traces: TraceSet, marks: NDArray[Any], log_g_range: tuple[float, float], in_nm: bool
) -> NDArray[Any]:
    """A `PLATEAU` record for each trace; meaningless for one that is empty or never opens.

    `marks` are those of `scan`, and `log_g_range` is where a plateau may lie. A trace without a
    plateau is described by the stretch where it comes nearest to one.
    """
    found = np.zeros(len(traces), PLATEAU)
    steps = traces.step_nm if in_nm else np.ones(len(traces))
    edges = np.arange(log_g_range[0], log_g_range[1] + 2 * _BIN_DECADES, _BIN_DECADES)
    blur = blur_matrix(centers(edges), _BLUR_DECADES).astype(np.float32)

    def describe(arrays: Arrays, rows: slice) -> None:
        conductance_g0, distance, starts, stops = arrays
        filled = np.flatnonzero(stops > starts)
        for first in range(0, len(filled), _TRACES_AT_ONCE):
            part = filled[first : first + _TRACES_AT_ONCE]
            own = rows.start + part
            places, samples = _places(starts[part], stops[part], marks[own])
            widths = np.repeat((steps[own] * samples / _POINTS)[:, None], _POINTS, axis=1)
            if len(distance):
                widths = np.abs(np.gradient(distance[places], axis=1))
            widths = np.nan_to_num(widths.astype(np.float32), posinf=0) + np.float32(1e-12)
            log_g = np.log10(np.fmax(bridged(conductance_g0[places]), np.float32(1e-30)))
            closing = marks["closes_again"][own] & ~marks["rested"][own]
            log_g[closing] = _without_closing(log_g[closing])
            found[own] = _describe(log_g, widths, log_g_range, blur)

    map_blocks(describe, traces, in_nm)
    return found


def bridged(values: Matrix) -> Matrix:
    """A missing value becomes the last one before it in its row, or else zero."""
    if (known := np.isfinite(values)).all():
        return values
    places = np.maximum.accumulate(known * np.arange(values.shape[1]), axis=1)
    return np.take_along_axis(np.where(known, values, 0), places, axis=1)


def _places(
    starts: NDArray[np.int64], stops: NDArray[np.int64], marks: NDArray[Any]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where to look in the flat array, and how many samples that spans."""
    first = marks["rupture"].clip(0, stops - starts - 1)
    samples = (marks["end"] - first).clip(1)
    within = first[:, None] + samples[:, None] * np.arange(1, 2 * _POINTS, 2) // (2 * _POINTS)
    backwards = marks["making"][:, None]
    return np.where(backwards, stops[:, None] - 1 - within, starts[:, None] + within), samples


def _without_closing(log_g: Matrix) -> Matrix:
    """Ends each trace at the lowest point of its second half, from which it closes again."""
    lowest = _POINTS // 2 + np.argmin(log_g[:, _POINTS // 2 :], axis=1)[:, None]
    return np.where(np.arange(_POINTS) > lowest, np.float32(-30), log_g)


def _describe(
    log_g: Matrix, widths: Matrix, log_g_range: tuple[float, float], blur: Matrix
) -> NDArray[Any]:
    low, high = map(np.float32, log_g_range)
    log_g = log_g.clip(low, high)
    resolved = (log_g > low) & (log_g < high)
    bins = ((log_g - low) / _BIN_DECADES).astype(np.intp)
    cells = bins + len(blur) * np.arange(len(bins))[:, None]
    tail = _tail_chance(_dwell(cells, widths * resolved, blur))
    counted = resolved * _before_break(log_g, low, tail)
    on_plateau = _plateau_weights(_dwell(cells, widths * counted, blur), tail).ravel()[cells]
    lingering = widths * (on_plateau * resolved + 1e-5)
    weights = lingering * (counted**2 + np.float32(1e-5))
    passed = (np.cumsum(weights, axis=1) - weights / 2) / weights.sum(axis=1, keepdims=True)

    def mean(values: Matrix, by: Matrix) -> Matrix:
        return np.einsum("ij,ij->i", values, by) / (by.sum(axis=1) + np.float32(1e-30))

    found = np.empty(len(log_g), PLATEAU)
    level = found["level_log_g0"] = mean(log_g, weights)
    first, last = (mean(log_g, weights * (0.4 - part).clip(0)) for part in (passed, 1 - passed))
    way = widths * (passed < 0.95)
    found["fall_decades"], found["dwell"] = first - last, (lingering * (passed < 0.99)).sum(axis=1)
    reach = found["reach"] = way.sum(axis=1)
    along = (np.cumsum(widths, axis=1) - widths) / (reach[:, None] + 1e-12)
    # An undershoot after the rupture is the amplifier's, not the junction's.
    start = np.maximum(log_g, level[:, None] - np.float32(0.2))
    found["start_decades"] = mean(start, widths * (along < 0.2)) - level
    nearness = (1 - np.square((log_g - last[:, None]) / np.float32(_NEAR_DECADES))).clip(0)
    found["last_dwell"] = np.einsum("ij,ij->i", nearness * nearness, way)
    below = log_g < (np.minimum(level, last) - _BELOW_DECADES).clip(low + 1e-3)[:, None]
    found["share_below"] = mean(below.astype(np.float32), way)
    return found


def _dwell(cells: NDArray[np.intp], widths: Matrix, blur: Matrix) -> Matrix:
    """(traces, bins): the distance spent at each level."""
    dwell = np.bincount(cells.ravel(), widths.ravel(), len(cells) * len(blur)).astype(np.float32)
    return dwell.reshape(len(cells), -1) @ blur


def _tail_chance(dwell: Matrix) -> Matrix:
    """(traces, 1). Lingering near the floor is a tail after a higher plateau, and else is one."""
    near, far = _ABOVE_TAIL_BINS
    under = np.minimum(dwell[:, :-far], dwell[:, far - near : -near])
    under += 0.1 * dwell.max(axis=1, keepdims=True) + 1e-30
    ratios = (dwell[:, far:] / under).max(axis=1, keepdims=True, initial=0)
    none, sure = _ABOVE_TAIL_RATIOS
    return ((ratios - none) / (sure - none)).clip(0, 1)


def _before_break(log_g: Matrix, floor: np.float32, tail: Matrix) -> Matrix:
    """1 up to a trace's last sudden fall, and less after it, where only tunnelling is left."""
    padded = np.pad(log_g, ((0, 0), (0, _BREAK_POINTS)), constant_values=floor)
    # From the end backwards, the highest that the trace will yet be: dips do not show in it.
    highest = np.maximum.accumulate(padded[:, ::-1], axis=1)
    falls = highest[:, _BREAK_POINTS:] - highest[:, :-_BREAK_POINTS]
    none, sure = _BREAK_DECADES
    ahead = ((np.maximum.accumulate(falls, axis=1)[:, ::-1] - none) / (sure - none)).clip(0, 1)
    # Nor is the stretch before a late jump a plateau. A lone spike is no jump.
    held = np.minimum(np.minimum(padded[:, :-3], padded[:, 1:-2]), padded[:, 2:-1])
    ahead *= np.maximum.accumulate(held[:, ::-1], axis=1)[:, ::-1] < log_g + _BELOW_DECADES
    least = _AFTER_BREAK * ((log_g - floor) / _TAIL_DECADES).clip(0.15, 1) ** tail
    return least + (1 - least) * ahead


def _plateau_weights(dwell: Matrix, tail: Matrix) -> Matrix:
    """From 0 to 1 for each level: how far the trace lingers there, beyond tunnelling."""
    # Tunnelling only slows on its way down, so it is no more than the mean dwell below a level.
    # A plateau near the floor counts empty bins under that, or its own flank would be the mean.
    bins = np.arange(1, dwell.shape[1] + 1, dtype=np.float32) + 2 * _CLEARANCE_BINS * (1 - tail)
    below = np.cumsum(dwell, axis=1) / bins
    dwell[:, _CLEARANCE_BINS:] -= 0.9 * below[:, :-_CLEARANCE_BINS]
    dwell[:, :_CLEARANCE_BINS] *= 0.1**tail
    dwell /= dwell.max(axis=1, keepdims=True) + 1e-30
    none, full = _PLATEAU_SHARES
    return ((dwell - none) / (full - none)).clip(0, 1)
