"""Each trace's own 2D histogram, over the ranges of van Veen et al."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from junctura.traces.blocks import Arrays

ROWS, COLUMNS = 24, 32
LOG_G_RANGE = (-6.0, float(np.log10(0.5)))
DISTANCE_RANGE_NM = (-0.5, 3.0)


def images(
    arrays: Arrays,
    marks: NDArray[Any],
    steps: NDArray[np.float64],
    distance_range: tuple[float, float],
) -> NDArray[np.float32]:
    """(traces, ROWS, COLUMNS): the share of a column's distance that is spent in each bin.

    So the step length drops out. Distance counts from the rupture, and a trace ends at its rest.
    """
    found = np.zeros((len(marks), ROWS, COLUMNS), np.float32)
    _fill_images(*arrays, marks, steps, *distance_range, *LOG_G_RANGE, found)
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _fill_images(
    conductance_g0: NDArray[np.float32],
    distance: NDArray[np.float32],
    starts: NDArray[np.int64],
    stops: NDArray[np.int64],
    marks: NDArray[Any],
    steps: NDArray[np.float64],
    near: float,
    far: float,
    lowest: float,
    highest: float,
    found: NDArray[np.float32],
) -> None:
    width, height = (far - near) / COLUMNS, (highest - lowest) / ROWS
    for trace in range(len(starts)):
        mark, step = marks[trace], steps[trace]
        origin, way = (stops[trace] - 1, -1) if mark.making else (starts[trace], 1)
        zero = max(mark.rupture - 1, 0)
        for i in range(1, mark.end):
            at = origin + way * i
            place = (i - zero) * step
            if len(distance):
                place = np.sign(i - zero) * abs(distance[at] - distance[origin + way * zero])
                step = min(abs(distance[at] - distance[at - way]), width)
            row, column = (np.log10(conductance_g0[at]) - lowest) / height, (place - near) / width
            if 0 <= row < ROWS and 0 <= column < COLUMNS and step > 0:
                found[trace, int(row), int(column)] += step / width
