"""Finds the traces in a matrix of numbers, whichever container it came from."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.reading import CONVERTED_FINGERPRINT, FINGERPRINT
from junctura.core.spool import load_view
from junctura.traces.io.formats import shapes
from junctura.traces.io.formats.base import (
    MAX_TRACES,
    MIN_SAMPLES,
    AmbiguousLayoutError,
    CompanionFileError,
    InputFile,
    Layout,
    Part,
)
from junctura.traces.io.formats.channels import MAX_CHANNELS, line_parts
from junctura.traces.io.formats.names import (
    AMBIGUOUS_UNIT,
    header_settings,
    parse_name,
    stated_options,
)
from junctura.traces.io.formats.shapes import is_steady

_IGOR_TRAILER = 22
# Slots of that trailer, after its two rows of zeros.
_PULL_NM, _SPEED_NM_PER_S, _BIAS_MV = 2, 3, 12


def matrix_parts(matrix: NDArray[Any], file: InputFile, header: Sequence[str] = ()) -> list[Part]:
    """`header` names the columns, if the file does."""
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim == 3 and matrix.shape[2] == 2 and matrix.shape[1] >= MIN_SAMPLES:
        x, y = matrix[:, :, 0], matrix[:, :, 1]
        if len(x) and shapes.is_axis(shapes.head_of(x[0])):
            return [Part(y, Layout.XY_PER_SAMPLE, axis=x, axis_is_distance=True)]
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"it holds an array of shape {matrix.shape}, not a matrix of traces.")
    if not file.options.layout and max(matrix.shape) < MIN_SAMPLES:
        raise InputError(
            f"it holds only {matrix.shape[0]} by {matrix.shape[1]} numbers, too few for a trace."
        )
    header = [*header, *[""] * (matrix.shape[1] - len(header))][: matrix.shape[1]] if header else []
    if block := _igor_block(matrix.T):
        return [block]
    down = _runs_down(matrix, file, header)
    lines = matrix.T if down else matrix
    if len(lines) > MAX_TRACES:
        raise InputError(f"it would give over {MAX_TRACES:,} traces. Check `layout`, or split it.")
    lines, columns = _without_trace_numbers(lines, [] if down else header)
    if not down and header:
        lines, trailing = _without_last_columns(lines, header)
        columns, header = columns | trailing, header[: len(header) - len(trailing)]
    parts = line_parts(lines, header if down else [], file, in_columns=down)
    for part in parts:
        part.side_by_side = down and len(part.traces) > 1 and isinstance(part.traces, np.ndarray)
        if not down:
            part.columns |= {k: v[-len(part.traces) :] for k, v in columns.items()}
            part.unit = part.unit or (parse_name(header[-1]).unit if _is_signal(header) else None)
    return parts


def _is_signal(header: Sequence[str]) -> bool:
    return bool(header) and parse_name(header[-1]).role == "signal"


def _igor_block(lines: NDArray[Any]) -> Part | None:
    """Each pull of a Columbia-style block ends in two zeros and then its twenty settings."""
    samples = lines.shape[1] - _IGOR_TRAILER
    if samples < 100 or len(lines) > 10_000 or (np.abs(lines[0, samples:][:2]) > 0).any():
        return None
    trailers = load_view(lines[:, samples:]).astype(np.float64)
    written = np.nan_to_num(trailers[np.nan_to_num(trailers).any(axis=1)])
    if not len(written) or written[:, :2].any():
        return None
    # One pull with an odd setting must not turn every pull's settings into samples.
    usual = np.median(np.abs(written), axis=0)
    if usual[2:4].min() < 0.1 or usual[_BIAS_MV] < 0.1 or np.ptp(usual[2:]) == 0:
        return None
    trailers[~trailers.any(axis=1)] = np.nan
    return Part(
        lines[:, :samples],
        Layout.IGOR_BLOCK,
        unit="g0",
        axis_step=trailers[:, _PULL_NM] / samples,
        axis_unit="nm",
        columns={
            "bias_v": trailers[:, _BIAS_MV] / 1000,
            "sample_rate_hz": samples * trailers[:, _SPEED_NM_PER_S] / trailers[:, _PULL_NM],
        },
        side_by_side=True,
    )


def _runs_down(matrix: NDArray[Any], file: InputFile, header: Sequence[str]) -> bool:
    """Whether time runs down the columns."""
    layout, (rows, columns) = file.options.layout, matrix.shape
    if layout in ("rows", "columns"):
        return layout == "columns"
    if layout in ("stream", "one_per_file"):
        return rows >= columns
    roles = [parse_name(name).role for name in header[:MAX_CHANNELS]]
    per_trace = "number" in roles and not shapes.is_counter(
        shapes.head_of(matrix[:, roles.index("number")])
    )
    labelled = "label" in roles and "signal" not in roles
    if (per_trace or labelled) and (columns < 4 * MIN_SAMPLES and "signal" not in roles[2:]):
        raise CompanionFileError("a table of values for each trace; attach it as columns")
    if "signal" in roles and "axis" in roles and parse_name(header[0]).quantity != "index":
        return True
    if roles[:2] == ["bias", "signal"] and not is_steady(matrix[:, 0]) and rows > columns:
        return True
    if min(rows, columns) < MIN_SAMPLES:
        return rows > columns
    for down, lines in ((True, matrix.T), (False, matrix)):
        firsts = [shapes.is_axis(shapes.head_of(line[1:513])) for line in lines[:4]]
        if firsts == [True, False, True, False]:
            return down
    axis = shapes.time_axis(matrix[1:, 1:])
    if axis is None:
        raise AmbiguousLayoutError(
            f"neither its {rows:,} rows nor its {columns:,} columns look like traces. "
            "If they are, set `layout` to rows or columns.",
            ["layout"],
        )
    return axis == 0


def _without_trace_numbers(
    lines: NDArray[Any], header: Sequence[str]
) -> tuple[NDArray[Any], dict[str, Any]]:
    """Takes off what stands before each trace's samples: its number, label or time stamp."""
    columns = {}
    for place in range(MAX_CHANNELS):
        if lines.shape[1] <= MIN_SAMPLES:
            break
        name = header[place] if place < len(header) else ""
        role = parse_name(name).role
        is_named = role in ("number", "label", "other", "bias") or _stands_apart(name, header)
        # A glance at a few traces nearly always settles it.
        if not is_named and not (_is_no_sample(lines[:64]) and _is_no_sample(lines)):
            break
        values = load_view(lines[:, 0])
        if name and role != "number" and not np.isnan(values).all():
            columns[name] = values.astype(np.int64) if _all_whole(values) else values
        lines = lines[:, 1:]
    return lines, columns


def _without_last_columns(
    lines: NDArray[Any], header: Sequence[str]
) -> tuple[NDArray[Any], dict[str, Any]]:
    """Takes off named values that follow each trace's samples."""
    columns: dict[str, Any] = {}
    for name in header[: -MAX_CHANNELS - 1 : -1]:
        is_apart = _stands_apart(name, header[: len(header) // 2 + 2])
        if lines.shape[1] <= MIN_SAMPLES or name in columns or not is_apart:
            break
        values, lines = load_view(lines[:, -1]), lines[:, :-1]
        columns[name] = values.astype(np.int64) if _all_whole(values) else values
    return lines, columns


def _stands_apart(name: str, header: Sequence[str]) -> bool:
    """Whether a column is called otherwise than the samples, which differ only in a number."""
    stems = [re.sub(r"[-+0-9.,]", "", other) for other in (name, *header[-3:])]
    return bool(stems[0]) and len(set(stems[1:])) == 1 and stems[0] != stems[1]


def _all_whole(values: NDArray[Any]) -> bool:
    return bool((np.abs(values) < 2**53).all()) and shapes.is_whole(values)


def _is_no_sample(lines: NDArray[Any]) -> bool:
    first, second, third = load_view(lines[:, :3]).astype(np.float64).T
    if np.isnan(first).all():
        return len(first) > 1 and not np.isnan(second).all()
    # The corner of a table with both row and column numbers may hold anything.
    if len(first) > 2 and (np.isnan(first[0]) or shapes.is_axis(shapes.head_of(lines[0, 1:65]))):
        first, second, third = first[1:], second[1:], third[1:]
    elif len(first) == 2 and shapes.is_axis(shapes.head_of(lines[0, :64])):
        return False
    if len(first) < 2:
        return False
    moves = np.diff(first)
    if _all_whole(first) and moves.any() and np.mean(second == np.round(second)) < 0.5:
        return len(first) >= 6 or bool((moves == 1).all() and first[0] in (0, 1))
    if _all_whole(first) and (moves == 1).all():
        return not (np.diff(second) == 1).all()
    jump, usual = np.abs(first - second), np.abs(second - third)
    return len(first) >= 8 and bool((moves > 0).all() and jump.mean() > 20 * usual.mean() > 0)


def table_parts(
    matrix: NDArray[Any], header: Sequence[str], titles: list[str], file: InputFile
) -> list[Part]:
    """The same for a table, whose `titles` may state settings or the unit."""
    parts = matrix_parts(matrix, file, header)
    settings = header_settings(titles)
    stated = stated_options(settings)
    named = [parse_name(title.strip(" \t;,")) for title in titles[-3:] if len(title) < 40]
    units = {found.unit for found in named if found.role == "signal"} - {None, AMBIGUOUS_UNIT}
    for part in parts:
        if settings.get("x_dimension", "").lower().startswith("time"):  # LabVIEW
            part.axis_unit = part.axis_unit or "s"
        part.stated = stated | part.stated
        if not part.unit and not header and len(units) == 1:
            part.unit = next(iter(units))
    return parts


# Importing acts on these, so a file's own words must not pass for them.
_RESERVED = ("problem", "measurement", "junction", "continues", "sample_rate_hz", "direction")

_DIRECTIONS = {"making", "breaking", None}


def add_text_column(part: Part, name: str, texts: Sequence[str], file: InputFile) -> None:
    values = [text.strip() or None for text in texts]
    if parse_name(name).role == "bias":
        file.note(
            "ignored_column", f"`{name}` was left out: it holds text, where a bias is a number."
        )
        return
    is_direction = name == "direction" and set(values) <= _DIRECTIONS
    is_reserved = name in (*_RESERVED, FINGERPRINT, CONVERTED_FINGERPRINT) and not is_direction
    part.columns.pop(name, None)
    part.columns[f"source_{name}" if is_reserved else name] = values
