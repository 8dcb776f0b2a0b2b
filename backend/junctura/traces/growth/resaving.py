"""Whether a packed file that was saved again still holds its earlier traces.

Its bytes cannot show that, so both versions are unpacked. The server runs this as a program, which
ends with 0 if it does.
"""

import json
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.traces.growth.excerpts import StoredFile
from junctura.traces.options import ReadOptions
from junctura.traces.readers import is_no_data, may_be_notes, read_file, reader_of
from junctura.traces.readers.base import InputFile
from junctura.traces.readers.variables import Variable, trace_arrays

_VALUES_AT_ONCE = 2**22


def keeps_traces(earlier: StoredFile, later: Path, options: ReadOptions, scratch: Path) -> bool:
    """False in any doubt, since the later file is then kept beside the earlier."""
    paths = earlier.whole(scratch).path, later
    try:
        if earlier.name.lower().endswith(".zip"):
            return _members(paths[0]) <= _members(later)
        old, new = (_input(earlier.name, path, options, scratch) for path in paths)
        with _arrays(old) as then, _arrays(new) as now:
            return all(
                name in now and _is_within(then[name].load(None), now[name].load(None))
                for name in trace_arrays(then, old)
            )
    except (InputError, zipfile.BadZipFile):
        return False


def _members(path: Path) -> set[tuple[int, int]]:
    with zipfile.ZipFile(path) as archive:
        data = (m for m in archive.infolist() if not is_no_data(m.filename))
        return {(m.CRC, m.file_size) for m in data if not may_be_notes(m.filename)}


def _input(name: str, path: Path, options: ReadOptions, scratch: Path) -> InputFile:
    size = path.stat().st_size
    return InputFile(name, size, lambda: path.open("rb"), size, options.for_file(name), scratch)


@contextmanager
def _arrays(file: InputFile) -> Iterator[dict[str, Variable]]:
    if arrays := getattr(reader_of(file), "arrays", None):
        with arrays(file) as variables:
            yield variables
    else:
        yield {"traces": Variable.of([trace for part in read_file(file) for trace in part.traces])}


def _is_within(old: Any, new: Any) -> bool:
    """A cell array may have gained cells anywhere, and a matrix rows and columns at its end."""
    if isinstance(old, list):
        cells = new if isinstance(new, list) else []
        known = {hash(cell.tobytes()) for cell in filter(_has_numbers, cells)}
        return all(
            hash(cell.tobytes()) in known or (at < len(cells) and _is_within(cell, cells[at]))
            for at, cell in enumerate(old)
            if _has_numbers(cell)
        )
    if not _has_numbers(old) or not _has_numbers(new):
        return not _has_numbers(old)
    if old.ndim < new.ndim:
        return _is_corner(old[None], new) or _is_corner(old[..., None], new)
    return _is_corner(np.atleast_1d(old), np.atleast_1d(new))


def _has_numbers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.size > 0


def _is_corner(old: NDArray[Any], new: NDArray[Any]) -> bool:
    """Zeros and NaN are room that had been set aside, and may have been filled since."""
    if old.ndim != new.ndim or any(np.greater(old.shape, new.shape)):
        return False
    corner = new[tuple(map(slice, old.shape))]
    blocks = 1 + old.size // _VALUES_AT_ONCE
    pairs = zip(np.array_split(old, blocks), np.array_split(corner, blocks), strict=True)
    return all(((then == now) | (then == 0) | np.isnan(then)).all() for then, now in pairs)


if __name__ == "__main__":
    name, stored, size_bytes, arrived, read = json.load(sys.stdin)
    with tempfile.TemporaryDirectory() as folder:
        first = StoredFile(name, Path(stored), size_bytes, Path(stored).stat().st_size > size_bytes)
        sys.exit(not keeps_traces(first, Path(arrived), ReadOptions(**read), Path(folder)))
