"""The compiled pass over a sweep's samples, which averages them into a few points."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

POINTS = 96

# At its limit an amplifier stays this close to one value, over this last share of the bias.
_RAIL_TOLERANCE = 0.002
_RAIL_SPAN = 0.02


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Mapped and ordinary arrays then share one compiled loop."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@njit(error_model="numpy")
def _top(g: Any, bias: Any, side: float) -> float:
    top = 0.0
    for i in range(len(g)):
        if side * bias[i] > 0 and g[i] * bias[i] * side > top:
            top = g[i] * bias[i] * side
    return top


@njit(error_model="numpy")
def _is_clipped(g: Any, bias: Any, side: float, top: float) -> bool:
    """A resonance also levels the current off, but gently; a rail is met at full slope."""
    inner, outer, at_rail = np.inf, 0.0, 0
    for i in range(len(g)):
        if top and side * g[i] * bias[i] > top * (1 - _RAIL_TOLERANCE):
            inner, outer = min(inner, side * bias[i]), max(outer, side * bias[i])
            at_rail += 1
    reach = max(side * bias[0], side * bias[-1])
    if at_rail < 3 or outer - inner < _RAIL_SPAN * reach or outer < (1 - _RAIL_SPAN) * reach:
        return False
    among, nearest, before = 0, 0.0, 0.0
    for i in range(len(g)):
        among += inner <= side * bias[i] <= outer
        if nearest < side * bias[i] < 0.95 * inner:
            nearest, before = side * bias[i], side * g[i] * bias[i]
    return at_rail > 0.7 * among and not 1 - before / top < 0.3 * (1 - nearest / inner)


@njit(cache=True, nogil=True, error_model="numpy")
def average_sweeps(
    conductance_g0: Any,
    bias_v: Any,
    starts: Any,
    stops: Any,
    biases: Any,
    currents: Any,
    points: Any,
    tops: Any,
    clipped: Any,
) -> None:
    """Each row gets up to `POINTS` means of consecutive samples, by rising bias, in G0·V.

    `tops` and `clipped` tell of its largest sample at negative and at positive bias.
    """
    for row in range(len(starts)):
        g, bias = conductance_g0[starts[row] : stops[row]], bias_v[starts[row] : stops[row]]
        count, groups = len(g), min(len(g), POINTS)
        falls = count > 1 and bias[count // 4] > bias[3 * count // 4]
        filled = 0
        for place in range(groups):
            group = groups - 1 - place if falls else place
            volts, current, samples = 0.0, 0.0, 0
            for i in range(group * count // groups, (group + 1) * count // groups):
                if abs(g[i] * bias[i]) < np.inf:
                    volts, current, samples = volts + bias[i], current + g[i] * bias[i], samples + 1
            if samples:
                biases[row, filled], currents[row, filled] = volts / samples, current / samples
                filled += 1
        points[row] = filled
        for polarity in range(2):
            side = 2.0 * polarity - 1
            tops[row, polarity] = _top(g, bias, side)
            clipped[row, polarity] = _is_clipped(g, bias, side, tops[row, polarity])


@njit(cache=True, nogil=True, error_model="numpy")
def resample(biases: Any, currents: Any, points: Any, grid_v: Any, out: Any) -> None:
    """Linearly, and up to one spacing beyond a row's ends; the rest of `out` is left as it is."""
    for row in range(len(points)):
        bias, current, last = biases[row], currents[row], points[row] - 1
        if last < 1:
            continue
        spacing, i = (bias[last] - bias[0]) / last, 0
        for column, at in enumerate(grid_v):
            while i < last - 1 and bias[i + 1] < at:
                i += 1
            if bias[0] - spacing <= at <= bias[last] + spacing:
                share = (at - bias[i]) / max(bias[i + 1] - bias[i], spacing / 4)
                out[row, column] = current[i] + share * (current[i + 1] - current[i])
