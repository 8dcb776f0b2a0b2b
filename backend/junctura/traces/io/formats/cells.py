"""Lists of arrays, each a trace with or without x values: MATLAB's cell arrays and their kin."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.traces.io.formats import shapes
from junctura.traces.io.formats.base import Bias, InputFile, Part, UnclearLayout
from junctura.traces.io.formats.bias import unnamed_bias
from junctura.traces.io.formats.names import UNCLEAR, axis_unit_named, unit_named

_EMPTY = np.empty(0)


def cell_part(cells: Sequence[Any], file: InputFile) -> Part:
    """An empty cell keeps its place, as a trace with no samples."""
    for number, cell in enumerate(cells, 1):
        is_array = isinstance(cell, np.ndarray)
        if not is_array or (cell.size and (cell.dtype.kind not in "fiu" or cell.ndim > 2)):
            raise InputError(f"cell {number} holds neither a vector nor a matrix of numbers.")
    filled = [np.atleast_2d(cell) for cell in cells if cell.size]
    if not filled:
        raise InputError("all of its cells are empty.")
    largest = max(filled, key=np.size)
    down = largest.shape[0] >= largest.shape[1]
    width = min(largest.shape)
    if width == 1:
        if any(min(cell.shape) > 1 for cell in filled):
            raise InputError("its cells mix vectors and matrices. Save one kind.")
        return Part([cell.ravel() if cell.size else _EMPTY for cell in cells], "a cell per trace")
    tables = [np.atleast_2d(cell) if down else np.atleast_2d(cell).T for cell in cells]
    if any(table.size and table.shape[1] != width for table in tables):
        raise InputError("its cells differ in their number of columns. Save one kind.")
    x, y = _x_and_y(largest if down else largest.T, file)
    part = Part([table[:, y] if table.size else _EMPTY for table in tables], "a cell per trace")
    if width == 2 and unnamed_bias(largest.T if down else largest, file, may_guess=False):
        part.traces = [table[:, 1] if table.size else _EMPTY for table in tables]
        part.bias = Bias([table[:, 0] if table.size else _EMPTY for table in tables])
        part.unit = UNCLEAR
    elif x is not None:
        part.axis = [table[:, x] if table.size else _EMPTY for table in tables]
        part.axis_is_distance = True
    return part


def _x_and_y(table: NDArray[Any], file: InputFile) -> tuple[int | None, int]:
    width = table.shape[1]
    axes = [i for i in range(min(width, 8)) if shapes.is_axis(shapes.head_of(table[:, i]))]
    channel = file.options.channel or ""
    if channel in map(str, range(1, min(width, 100) + 1)):
        return next((i for i in axes if i != int(channel) - 1), None), int(channel) - 1
    if width == 2:
        return (1, 0) if axes == [1] and table[-1, 1] > table[0, 1] else (0, 1)
    if len(axes) == width - 1:
        return axes[0], next(i for i in range(width) if i not in axes)
    raise UnclearLayout(
        f"its cells have {width} columns. Set `channel` to the number of the signal.", ["channel"]
    )


def with_toolbox_settings(
    part: Part, name: str, settings: Mapping[str, Any], has_labels: bool
) -> None:
    """Applies what the MATLAB toolboxes of the field mean by their variables' names."""
    if part.axis is None or isinstance(part.traces, np.ndarray):
        return
    if name == "Data_A":
        part.axis_unit = "s"
    elif name == "Data" and has_labels and _goes_negative(part):
        part.unit, part.axis_unit = part.unit or "log10_g0", "nm"
    elif re.fullmatch(r"[^/]+/Trace(s|#|1)", name):  # SMAUG
        unit = unit_named(str(settings.get("y_units", "G_0")))
        if _is_set(settings, "y_Log", _goes_negative(part)):
            unit = "log10_g0" if unit == "g0" else None
        # Unless stated, the toolbox's default is the logarithm; other data must prove its unit.
        part.unit = unit if "y_Log" in settings or _goes_negative(part) else None
        part.axis_unit = axis_unit_named(str(settings.get("x_units", "nm")))
        part.axis_is_distance = False
        if _is_set(settings, "x_Log", False):
            part.axis = [10.0**axis for axis in part.axis]


def _is_set(settings: Mapping[str, Any], name: str, default: bool) -> bool:
    return bool(settings.get(name, default))


def _goes_negative(part: Part) -> bool:
    return any((trace < -1).mean() > 0.1 for trace in part.traces[:100] if len(trace))
