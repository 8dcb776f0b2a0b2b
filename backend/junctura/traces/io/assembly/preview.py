"""Chooses the few files and traces that a preview reads."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.core.spool import spread
from junctura.traces.io.formats.base import InputFile, Part

PREVIEW_VALUES = 2**21
_FOLDERS = 8
# Of files that hold many traces, each folder shows this many.
_FILES = 3
_MAX_FILES = 2000


class Sampler:
    """Takes each chosen folder's first files, since a recording must be read without gaps."""

    def __init__(self, files: list[InputFile], limit_traces: int | None) -> None:
        self._limit = None if limit_traces is None else max(1, limit_traces)
        self.most_values = None if limit_traces is None else PREVIEW_VALUES
        folders = list(dict.fromkeys(file.folder for file in files))
        self._stride = spread(len(folders), _FOLDERS).step
        self._places = {folder: place for place, folder in enumerate(folders)}
        self._quota = -(-(self._limit or 0) // max(1, len(folders[:: self._stride])))
        self._traces: Counter[str] = Counter()
        self._files: Counter[str] = Counter()
        self._values: Counter[str] = Counter()
        self._clipped: set[str] = set()

    def wants(self, file: InputFile) -> bool:
        if self._limit is None:
            return True
        folder = file.folder
        # A chosen folder may turn out to hold no traces, so the next ones stand in for it.
        if folder not in self._traces and len(self._traces) > self._places[folder] // self._stride:
            return False
        if folder in self._clipped or self._values[folder] >= 2 * PREVIEW_VALUES:
            return False
        # Single signals must be many enough to prove their unit, and to hold whole traces.
        enough = self._traces[folder] >= self._quota and self._files[folder] >= _FILES
        return not enough and self._files[folder] < _MAX_FILES

    def count(self, file: InputFile, parts: list[Part]) -> None:
        if not parts:
            return
        self._files[file.folder] += 1
        self._traces[file.folder] += sum(len(part.traces) for part in parts if not part.uncut)
        self._values[file.folder] += sum(part.size for part in parts)
        if parts[0].uncut and self._files[file.folder] >= max(200, 2 * self._quota):
            self._clipped.add(file.folder)
        if file.clipped and parts[0].uncut:
            self._clipped.add(file.folder)

    def thinned(self, part: Part) -> Part:
        """The part's first traces, or the start of its recording."""
        if self._limit is None:
            return part
        if part.uncut:
            axis = None if part.axis is None else [part.axis[0][: 2 * PREVIEW_VALUES]]
            return replace(part, traces=[part.traces[0][: 2 * PREVIEW_VALUES]], axis=axis)
        return part.take(slice(self._quota))

    def final_rows(self, rows: pl.DataFrame) -> NDArray[np.int64]:
        """At most the limit, taken from each file in turn."""
        return np.sort(np.argsort(rows["position"].to_numpy(), kind="stable")[: self._limit])
