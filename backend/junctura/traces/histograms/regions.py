"""How many of each trace's samples lie in a box on the 2D histogram."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from junctura.core.progress import Progress, no_progress
from junctura.traces.blocks import Arrays, map_blocks
from junctura.traces.traceset import TraceSet


def samples_in_box(
    traces: TraceSet,
    marks: NDArray[Any],
    distances: tuple[float, float],
    log_g: tuple[float, float],
    in_nm: bool,
    end_at_floor: bool = True,
    progress: Progress = no_progress,
) -> NDArray[np.int64]:
    """Samples lie where `aligned` puts them. A trace that cannot be aligned has none."""
    counts = np.zeros(len(traces), np.int64)
    steps = traces.step_nm if in_nm else np.ones(len(traces))
    ends = marks["end"] if end_at_floor else traces.lengths
    points = np.column_stack([marks["zero"], ends, marks["making"]])
    box = float(distances[0]), float(distances[1]), 10.0 ** log_g[0], 10.0 ** log_g[1]

    def count(arrays: Arrays, rows: slice) -> None:
        _count(*arrays, steps[rows], points[rows], box, counts[rows])

    map_blocks(count, traces, in_nm, progress, "Looking in the box")
    return counts


@njit(cache=True, nogil=True)
def _count(
    conductance_g0: NDArray[np.float32],
    distance: NDArray[np.float32],
    starts: NDArray[np.int64],
    stops: NDArray[np.int64],
    steps: NDArray[np.float64],
    points: NDArray[np.int64],
    box: tuple[float, float, float, float],
    counts: NDArray[np.int64],
) -> None:
    near, far, low_g0, high_g0 = box
    for row in range(len(starts)):
        zero, end, making = points[row, 0], points[row, 1], points[row, 2]
        if zero < 0:
            continue
        first, last = (stops[row] - 1, starts[row]) if making else (starts[row], stops[row] - 1)
        way = -1 if making else 1
        for i in range(end):
            if low_g0 <= conductance_g0[first + way * i] <= high_g0:
                at = (i - zero + 0.5) * steps[row]
                if len(distance):
                    moved = distance[first + way * i] - distance[first + way * (zero - 1)]
                    at = (moved if distance[last] > distance[first] else -moved) - steps[row] / 2
                counts[row] += near <= at <= far
