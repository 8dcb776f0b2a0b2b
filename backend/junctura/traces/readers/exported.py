"""Junctura's own exports, which are read back as they are, with nothing inferred."""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.core.columns import typed
from junctura.core.errors import InputError
from junctura.core.text import decode
from junctura.traces.importing.spool import Spool
from junctura.traces.readers.base import InputFile, Part, damage_reported

EXPORT_FORMAT = 1
FORMAT_KEY = "junctura_format"
# In a CSV, the columns between the traces' own values and their samples.
CSV_MARK = ("samples", "step_nm", "conductance_g0[0]")

_CSV_HEADER = re.compile(
    rb'"?samples"? *([,;\t]) *"?step_nm"? *\1 *"?conductance_g0\[0\]', re.IGNORECASE
)


def is_exported_csv(first_chunk: bytes) -> bool:
    return b"_" in first_chunk[:2048] and bool(_CSV_HEADER.search(first_chunk, 0, 2**17))


def read_exported_arrays(arrays: Mapping[str, Any]) -> list[Part]:
    with damage_reported("export"):
        version = int(np.ravel(arrays[FORMAT_KEY])[0])
        if version > EXPORT_FORMAT:
            raise InputError(
                f"it is in export format {version}, and this Junctura reads up to format "
                f"{EXPORT_FORMAT}. Upgrade Junctura."
            )
        lengths = np.ravel(arrays["samples"]).astype(np.int64)
        matrices = [arrays[name] for name in ("conductance_g0", "distance_nm") if name in arrays]
        for matrix in matrices:
            fits = matrix.ndim == 2 and len(matrix) == len(lengths) and matrix.dtype.kind == "f"
            if not fits or not ((lengths >= 0) & (lengths <= matrix.shape[1])).all():
                raise ValueError("`samples` does not fit the matrix")
        columns = {
            name: _column(arrays[key], kind)
            for name, key, kind in json.loads(_texts(arrays["columns_json"])[0])
        }
        steps = np.ravel(arrays["step_nm"]).astype(np.float64)
        if {len(steps), *map(len, columns.values())} != {len(lengths)}:
            raise ValueError("its columns differ in length")
        g, *x = ([row[:n] for row, n in zip(m, lengths, strict=True)] for m in matrices)
        return [_part(g, x[0] if x else None, steps, {str(k): v for k, v in columns.items()})]


def _texts(values: Any) -> list[str]:
    cells = values if isinstance(values, list) else np.ravel(values)
    items = (np.ravel(cell)[0] if np.size(cell) else "" for cell in cells)
    return [decode(item) if isinstance(item, bytes) else str(item) for item in items]


def _column(values: Any, kind: str) -> pl.Series:
    if kind == "text":
        return pl.Series(_texts(values), dtype=pl.String).replace("", None)
    numbers = pl.Series(np.ravel(values))
    numbers = numbers.fill_nan(None) if numbers.dtype.is_float() else numbers
    return numbers.cast({"whole": pl.Int64, "number": pl.Float64, "flag": pl.Boolean}[kind])


def read_exported_csv(chunks: Iterator[bytes], file: InputFile) -> list[Part]:
    from junctura.traces.readers.scanner import TEXT, scan

    lines = enumerate((line for chunk in chunks for line in chunk.splitlines()), 1)
    number, header = next((n, line) for n, line in lines if _CSV_HEADER.search(line))
    mark = _CSV_HEADER.search(header)
    assert mark is not None
    separator = mark[1]
    names = _cells(header[: mark.start()], separator, number)
    width = header.lower().count(b"conductance_g0[")
    has_distance = b"distance_nm[" in header.lower()
    field = rb'(?: *"(?:[^"]|"")*+" *|[^%b]*+)%b' % (separator, separator)
    leading = re.compile(rb"(?:%b){%d}" % (field, len(names)))
    g, x = Spool(np.float32, file.scratch), Spool(np.float32, file.scratch)
    rows, lengths, steps = [], [], []
    for number, line in lines:
        if not line.strip(b' \t;,"`'):
            continue
        start = found.end() if (found := leading.match(line)) else len(line)
        decimal = "," if separator != b"," and b"," in line[start:] else "."
        values, runs, _ = scan(line[start:] + b"\n", ord(separator), ord(decimal))
        if not len(runs) or runs[0, TEXT] or not 0 <= values[0] <= min(width, len(values) - 1):
            raise InputError(f"line {number} is truncated, or holds text among its samples.")
        length = int(values[0])
        values = np.r_[values, np.full(2 + has_distance * (width + length), np.nan)]
        g.append(values[2 : 2 + length].astype(np.float32))
        x.append(values[2 + width : 2 + width + length * has_distance].astype(np.float32))
        rows.append(_cells(line[:start], separator, number))
        lengths.append(length)
        steps.append(values[1])
        if file.most_values and g.size > file.most_values:
            file.clipped = True
            break
    if not rows or {len(row) for row in rows} != {len(names)}:
        raise InputError("it is truncated or damaged: its rows do not fit its header.")
    columns = {
        name or f"column {i + 1}": _csv_column([row[i] or None for row in rows])
        for i, name in enumerate(names)
    }
    ends = np.cumsum(lengths)[:-1]
    axes = np.split(x.finish(), ends) if has_distance else None
    return [_part(np.split(g.finish(), ends), axes, np.array(steps), columns)]


def _csv_column(cells: list[str | None]) -> pl.Series:
    texts = pl.Series(cells, dtype=pl.String)
    return texts == "true" if any(cells) and {*cells} <= {"true", "false", None} else typed(texts)


def _cells(text: bytes, separator: bytes, line: int) -> list[str]:
    """The cells before a last separator, less the apostrophes that kept formulas from running."""
    try:
        reader = csv.reader([decode(text)], delimiter=separator.decode(), skipinitialspace=True)
        return [re.sub(r"^'(?=[-=+@\t\r])", "", cell) for cell in next(reader)[:-1]]
    except csv.Error as error:
        raise InputError(f"line {line}: {error}.") from None


def _part(
    traces: Sequence[NDArray[Any]],
    axes: Sequence[NDArray[Any]] | None,
    step_nm: NDArray[np.float64],
    columns: dict[str, Any],
) -> Part:
    return Part(traces, "a Junctura export", "g0", axes, step_nm, "nm", columns=columns, exact=True)
