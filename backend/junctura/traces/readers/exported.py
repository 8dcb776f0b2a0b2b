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
from junctura.traces.readers.base import Bias, InputFile, Part, damage_reported

EXPORT_FORMAT = 1
FORMAT_KEY = "junctura_format"
# In a CSV, the columns between the traces' own values and their samples.
CSV_MARK = ("samples", "step_nm", "conductance_g0[0]")
# Each matrix's name, and the field of `Trace` that it holds. A column may be called `bias_v`.
CHANNELS = {
    "conductance_g0": "conductance_g0",
    "distance_nm": "distance_nm",
    "bias_channel_v": "bias_v",
}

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
        matrices = {name: arrays[name] for name in CHANNELS if name in arrays}
        for matrix in matrices.values():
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
        channels = {
            name: [row[:n] for row, n in zip(matrix, lengths, strict=True)]
            for name, matrix in matrices.items()
        }
        return [_part(channels, steps, {str(k): v for k, v in columns.items()})]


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
    present = (name for name in CHANNELS if f"{name}[".encode() in header[mark.start() :].lower())
    spools = {name: Spool(np.float32, file.scratch) for name in present}
    field = rb'(?: *"(?:[^"]|"")*+" *|[^%b]*+)%b' % (separator, separator)
    leading = re.compile(rb"(?:%b){%d}" % (field, len(names)))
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
        values = np.r_[values, np.full(2 + len(spools) * width, np.nan)]
        for place, spool in enumerate(spools.values()):
            spool.append(values[2 + place * width :][:length].astype(np.float32))
        rows.append(_cells(line[:start], separator, number))
        lengths.append(length)
        steps.append(values[1])
        if file.most_values and spools["conductance_g0"].size > file.most_values:
            file.clipped = True
            break
    if not rows or {len(row) for row in rows} != {len(names)}:
        raise InputError("it is truncated or damaged: its rows do not fit its header.")
    columns = {
        name or f"column {i + 1}": _csv_column([row[i] or None for row in rows])
        for i, name in enumerate(names)
    }
    ends = np.cumsum(lengths)[:-1]
    channels = {name: np.split(spool.finish(), ends) for name, spool in spools.items()}
    return [_part(channels, np.array(steps), columns)]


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
    channels: Mapping[str, Sequence[NDArray[Any]]],
    step_nm: NDArray[np.float64],
    columns: dict[str, Any],
) -> Part:
    traces, axes = channels["conductance_g0"], channels.get("distance_nm")
    part = Part(traces, "a Junctura export", "g0", axes, step_nm, "nm", columns=columns, exact=True)
    if "bias_channel_v" in channels:
        part.bias = Bias(channels["bias_channel_v"])
    return part
