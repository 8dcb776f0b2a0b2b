"""Writes traces in formats that other programs open, and that Junctura reads back unchanged."""

import json
import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.spreadsheets import without_formulas
from junctura.traces.importing.spool import CHUNK_VALUES, release
from junctura.traces.readers.exported import CHANNELS, CSV_MARK, EXPORT_FORMAT, FORMAT_KEY
from junctura.traces.traceset import TraceSet

ExportFormat = Literal["csv", "npz", "mat", "h5"]
EXPORT_FORMATS: tuple[ExportFormat, ...] = ("csv", "npz", "mat", "h5")

_MAX_PADDING = 50
_MAX_MATLAB_BYTES = 2**30
_OWN_NAMES = (FORMAT_KEY, *CHANNELS, "samples", "step_nm", "columns_json")


def export_traces(
    traces: TraceSet, columns: pl.DataFrame, format: ExportFormat, path: Path
) -> None:
    """One trace per row, padded; `columns` has a row for each, or no columns at all."""
    if format not in EXPORT_FORMATS:
        raise InputError(f"Unknown export format `{format}`. Known: {', '.join(EXPORT_FORMATS)}.")
    if not len(traces):
        raise InputError("There are no traces to export.")
    if columns.width and len(columns) != len(traces):
        raise InputError(f"There are {len(columns):,} rows of columns for {len(traces):,} traces.")
    if len(traces) * _width(traces) > max(2**27, _MAX_PADDING * int(traces.lengths.sum())):
        raise InputError(
            f"One trace has {_width(traces):,} samples, and padding the others to that length "
            "would make a huge file. Leave the longest traces out."
        )
    _WRITERS[format](traces, columns.drop("samples", "step_nm", strict=False), path)


def _width(traces: TraceSet) -> int:
    return max(1, int(traces.lengths.max()))


def _channels(traces: TraceSet) -> list[str]:
    uneven = any(block.distance_nm is not None for block in traces.blocks)
    biased = any(np.isfinite(block.ends_v).any() for block in traces.blocks)
    return list(compress(CHANNELS, (True, uneven, biased)))


def _padded(traces: TraceSet, channel: str) -> Iterator[NDArray[np.float32]]:
    """The matrix of one channel, a few rows at a time."""
    width = _width(traces)
    step = max(1, CHUNK_VALUES // width)
    for start in range(0, len(traces), step):
        rows = np.full((min(step, len(traces) - start), width), np.nan, "<f4")
        for offset, row in enumerate(rows):
            if (values := getattr(traces[start + offset], CHANNELS[channel])) is not None:
                row[: len(values)] = values
        for block in traces.blocks[:64]:
            release(block.conductance_g0)
        yield rows


def _small_arrays(traces: TraceSet, columns: pl.DataFrame) -> dict[str, NDArray[Any]]:
    """Everything but the samples, under names that MATLAB accepts."""
    arrays = {
        FORMAT_KEY: np.array(EXPORT_FORMAT),
        "samples": traces.lengths,
        "step_nm": traces.step_nm,
    }
    described = []
    for number, column in enumerate(columns):
        key = re.sub(r"[^A-Za-z0-9]+", "_", column.name).strip("_")[:30]
        if not key[:1].isalpha() or key in arrays or key in _OWN_NAMES or key.startswith("column_"):
            key = f"column_{number}"
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            kind = "whole" if column.dtype.is_integer() else "number"
            kind = "flag" if column.dtype == pl.Boolean else kind
            exact = kind != "number" and not column.null_count()
            arrays[key] = column.cast(pl.Int64 if exact else pl.Float64).to_numpy()
        else:
            kind = "text"
            arrays[key] = np.array(column.cast(pl.String).fill_null("").to_list(), dtype=object)
        described.append((column.name, key, kind))
    return arrays | {"columns_json": np.array([json.dumps(described)], dtype=object)}


def _write_npz(traces: TraceSet, columns: pl.DataFrame, path: Path) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(traces), _width(traces))}
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in _small_arrays(traces, columns).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                plain = array.astype(str) if array.dtype == object else array
                np.save(member, plain, allow_pickle=False)
        for channel in _channels(traces):
            with archive.open(f"{channel}.npy", "w", force_zip64=True) as member:
                npy_format.write_array_header_1_0(member, header)
                for rows in _padded(traces, channel):
                    member.write(rows.tobytes())


def _write_h5(traces: TraceSet, columns: pl.DataFrame, path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        for name, array in _small_arrays(traces, columns).items():
            dtype = h5py.string_dtype() if array.dtype == object else None
            file.create_dataset(name, data=array, dtype=dtype)
        for channel in _channels(traces):
            dataset, start = file.create_dataset(channel, (len(traces), _width(traces)), "<f4"), 0
            for rows in _padded(traces, channel):
                dataset[start : start + len(rows)] = rows
                start += len(rows)


def _write_mat(traces: TraceSet, columns: pl.DataFrame, path: Path) -> None:
    from scipy.io import savemat

    if 4 * len(traces) * _width(traces) * len(_channels(traces)) > _MAX_MATLAB_BYTES:
        raise InputError(
            "That is over 1 GiB, too much for a .mat. Use h5, which MATLAB also reads."
        )
    matrices = {name: np.concatenate(list(_padded(traces, name))) for name in _channels(traces)}
    with path.open("wb") as file:
        savemat(file, _small_arrays(traces, columns) | matrices, oned_as="column")


def _write_csv(traces: TraceSet, columns: pl.DataFrame, path: Path) -> None:
    width, channels = _width(traces), _channels(traces)
    own = {CSV_MARK[0]: traces.lengths, CSV_MARK[1]: pl.Series(traces.step_nm, nan_to_null=True)}
    leading = without_formulas(pl.DataFrame([*columns, *pl.DataFrame(own)]))
    # A trace stays on one line.
    leading = leading.with_columns(pl.col(pl.String).str.replace_all(r"[\r\n]+", " "))
    leading = leading.rename(lambda name: re.sub(r"[\r\n]+", " ", name))
    header, *starts = leading.write_csv().split("\n")[:-1]
    names = ",".join(f"{channel}[{i}]" for channel in channels for i in range(width))
    blocks = zip(*(_padded(traces, channel) for channel in channels), strict=True)
    rows = (row for block in blocks for row in zip(*block, strict=True))
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"{header},{names}\n")
        for start, length, row in zip(starts, traces.lengths, rows, strict=True):
            texts = (pl.Series(values[:length]).cast(pl.String).str.join(",")[0] for values in row)
            padding = "," * (width - max(1, length))
            file.write(",".join([start, *(text + padding for text in texts)]) + "\n")


_WRITERS: dict[str, Callable[[TraceSet, pl.DataFrame, Path], None]] = {
    "csv": _write_csv,
    "npz": _write_npz,
    "mat": _write_mat,
    "h5": _write_h5,
}
