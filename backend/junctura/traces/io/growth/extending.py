"""Reads what has changed, with as few of the earlier traces as it takes to join the two."""

import json
import mmap
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from junctura.core.errors import InputError
from junctura.core.notes import Note
from junctura.core.progress import Progress
from junctura.core.reading import ReadReport
from junctura.core.sources import SourceFile, StoredFile, natural_key
from junctura.traces.io.assembly.assembler import UNFINISHED_START
from junctura.traces.io.assembly.reading import TraceReading, read_traces
from junctura.traces.io.assembly.report import ReadLedger
from junctura.traces.io.formats.base import HEAD_BYTES
from junctura.traces.io.formats.registry import has_control_bytes
from junctura.traces.io.growth.seams import Seam, find_seam
from junctura.traces.io.inference.cutting import SignalGroup, Switches
from junctura.traces.io.options import ReadOptions

_OVERLAP_TRACES = 64  # Earlier traces that are read again on the first try, to find a seam in.
_UNSETTLED_TRACES = 8  # The last traces of a recording, which new samples may yet change.
_MIN_CROP_BYTES = 1 << 16  # A file's start is skipped only if it is longer than this.
_STATE_FILE = "trail.json"
_STATE_ARRAYS_FILE = "trail.npz"
# A seam lies near the end: in the last folder, or in the one before if that has only begun.
_SIGNALS_KEPT = 2
_JSON_FIELDS = ("files", "closed_g0", "is_level_given", "layout")
_MAX_HEADER_BYTES = 1 << 16  # Reaches past any usual titles.
_ROW_BYTES = 512  # A first line this long may hold the x values of all the rows below it.
_NUMERIC_LINE = re.compile(rb"^[ \t]*[-+]?[.,]?[0-9][^\n]*\n", re.MULTILINE)
_TDMS = b"TDSm"
_TDMS_LEAD_IN_BYTES = 28
_TDMS_HAS_SAMPLES = 1 << 3  # A bit of the lead-in's table of contents.


@dataclass(frozen=True)
class Changes:
    # The files as they are now.
    files: Sequence[StoredFile]
    # The names of those that are new, changed or gone.
    changed: Collection[str]
    # The earlier size of those that have only grown.
    grown: Mapping[str, int]


class _FileIndex:
    """The stored files that gave the earlier reading its rows."""

    def __init__(self, earlier: TraceReading, changes: Changes) -> None:
        self.earlier, self.changes = earlier, changes
        self.files = {file.name: file for file in changes.files}
        counts: Counter[str] = Counter()
        for report in earlier.ledger.files:
            if report.status == "read":
                counts[self.container_of(report.name)] += report.rows
        self.names, self.first_rows = list(counts), [0, *accumulate(counts.values())]
        self.sequential = set(earlier.ledger.sequential_files)
        self.grown = {name: size for name, size in changes.grown.items() if name in self.sequential}

    def container_of(self, name: str) -> str:
        """The file itself, or the zip that it is in."""
        while "/" in name and name not in self.files and name not in self.changes.changed:
            name = name.rpartition("/")[0]
        return name

    def first_changed_row(self) -> int:
        changed, grown = self.changes.changed, self.grown
        number = next((i for i, name in enumerate(self.names) if name in changed), len(self.names))
        return self.first_rows[number + (number < len(self.names) and self.names[number] in grown)]

    def first_displaced_row(self, later: TraceReading) -> int:
        """The row at which the first newly read file sorts in among the earlier ones."""
        known = set(self.names)
        read = (self.container_of(f.name) for f in later.ledger.files if f.status == "read")
        if (first := next((name for name in read if name not in known), None)) is None:
            return self.first_rows[-1]
        return self.first_rows[bisect_left(self.names, natural_key(first), key=natural_key)]


def extend(
    earlier: TraceReading, changes: Changes, options: ReadOptions, scratch: Path, progress: Progress
) -> tuple[int, TraceReading] | None:
    """The number of earlier rows that stay, and a reading of the rest with the whole's ledger.

    None if only reading every file again gives the right result.
    """
    index = _FileIndex(earlier, changes)
    first_stale = index.first_changed_row()
    overlap = 0 if earlier.ledger.self_contained and not index.grown else _OVERLAP_TRACES
    while first_stale > overlap and not earlier.ledger.needs_full_read:
        window = _Window(index, first_stale - overlap, scratch)
        try:
            later = read_traces(window.sources, options, progress=progress)
        except InputError:
            later = None
        if later and later.ledger.needs_full_read:
            break
        if later and (displaced := index.first_displaced_row(later)) < first_stale:
            first_stale = displaced
            continue
        if later and (seam := window.seam(later, first_stale, overlap)):
            ledger = window.ledger(later, seam)
            traces = later.traces.take(range(seam.resumed, len(later.traces)))
            report = ledger.report(options)
            return seam.kept, TraceReading(seam.rows, report, traces, ledger, seam.signals)
        overlap = 4 * overlap or _OVERLAP_TRACES
    return None


def save_growth_state(folder: Path, reading: TraceReading) -> None:
    """Stores what `extend` needs of a reading, beyond its rows, samples and report."""
    signals_json = []
    arrays: dict[str, Any] = {}
    for number, each in enumerate(reading.signals[-_SIGNALS_KEPT:]):
        plain = {name: getattr(each, name) for name in _JSON_FIELDS}
        signals_json.append([plain, each.crossings.starts_closed])
        own = {"edges": each.edges, "alike": each.alike, "at": each.crossings.at}
        arrays |= {f"{name}{number}": values for name, values in own.items()}
    record = {"ledger": reading.ledger.model_dump(exclude={"files"}), "signals": signals_json}
    (folder / _STATE_FILE).write_text(json.dumps(record))
    np.savez(folder / _STATE_ARRAYS_FILE, allow_pickle=False, **arrays)


def load_growth_state(folder: Path, report: ReadReport) -> tuple[ReadLedger, list[SignalGroup]]:
    record = json.loads((folder / _STATE_FILE).read_bytes())
    with np.load(folder / _STATE_ARRAYS_FILE, allow_pickle=False) as arrays:
        signals = [
            SignalGroup(
                edges=arrays[f"edges{number}"],
                alike=arrays[f"alike{number}"],
                crossings=Switches(arrays[f"at{number}"], starts_closed),
                **plain,
            )
            for number, (plain, starts_closed) in enumerate(record["signals"])
        ]
    return ReadLedger(files=report.files, **record["ledger"]), signals


class _Window:
    """The files to read again: those from the one that holds `row` on, and the changed ones."""

    def __init__(self, index: _FileIndex, row: int, scratch: Path) -> None:
        self._index, self._earlier = index, index.earlier
        number = bisect_right(index.first_rows, row) - 1
        self._names = {*index.names[number:], *index.changes.changed}
        self._cropped = self._crop(number, row, scratch) if row > index.first_rows[number] else None
        self.sources = [
            self._cropped if self._cropped and self._cropped.name == name else file.whole(scratch)
            for name in self._names
            if (file := index.files.get(name))
        ]

    def _crop(self, number: int, row: int, scratch: Path) -> SourceFile | None:
        index, name = self._index, self._index.names[number]
        is_intact = name not in index.changes.changed or name in index.grown
        if not is_intact or name not in index.sequential:
            return None
        first, stop = index.first_rows[number : number + 2]
        fraction = (row - first) / (stop - first)
        for signals in self._earlier.signals:
            if name in signals.files:
                start, stop = signals.edges[signals.files.index(name) :][:2]
                fraction = min(1, self._earlier.rows["first_sample"][row] / (stop - start))
        skipped = int(fraction * index.grown.get(name, index.files[name].size_bytes))
        if skipped <= _MIN_CROP_BYTES:
            return None
        return _read_tail(index.files[name], scratch, skipped)

    def seam(self, later: TraceReading, first_stale: int, overlap: int) -> Seam | None:
        if not overlap:
            return Seam(first_stale, 0, later.rows, []) if later.ledger.self_contained else None
        kept = first_stale - _UNSETTLED_TRACES
        name = self._earlier.rows["file"][kept - 1]
        is_cropped = bool(self._cropped and self._cropped.name == name)
        return find_seam(self._earlier, later, kept, is_cropped)

    def ledger(self, later: TraceReading, seam: Seam) -> ReadLedger:
        """The file at the seam has its start from the earlier reading, its end from the later."""
        old, new = self._earlier.ledger, later.ledger
        last = self._earlier.rows.row(seam.kept - 1, named=True)
        read = [file.name for file in old.files if file.status == "read"]
        settled = set(read[: read.index(last["file"]) + (not seam.resumed)])
        settled |= {
            f.name for f in old.files if self._index.container_of(f.name) not in self._names
        }
        files = [file for file in old.files if file.name in settled]
        for file in new.files:
            if file.name == last["file"] and seam.resumed:
                count = last["position"] + 1 + int((seam.rows["file"] == file.name).sum())
                files.append(file.model_copy(update={"rows": count}))
            elif file.name not in settled:
                files.append(file)

        def is_settled(name: str, note: Note) -> bool:
            return name in settled or (name == last["file"] and note.kind == UNFINISHED_START)

        notes = [each for each in old.notes if is_settled(*each)]
        notes += [each for each in new.notes if not is_settled(*each)]
        files.sort(key=lambda file: natural_key(file.name))
        sequential = [name for name in old.sequential_files if name in settled]
        sequential += [name for name in new.sequential_files if name not in settled]
        return old.joined(new, files, notes, sequential)


def _read_tail(file: StoredFile, scratch: Path, offset: int) -> SourceFile | None:
    """Its header and its records from about `offset`, as a file; None if the format has no such.

    This is a guess, which is kept only if the traces then prove to be the known ones.
    """
    with (
        file.path.open("rb") as stream,
        mmap.mmap(stream.fileno(), file.size_bytes, access=mmap.ACCESS_READ) as content,
    ):
        header, start = _tail_offsets(file.name.lower(), content, offset)
    if start <= header:
        return None
    return file.copy_spans(scratch, (0, header), (start, file.size_bytes))


def _tail_offsets(name: str, content: mmap.mmap, offset: int) -> tuple[int, int]:
    """Where the header ends, and where a record starts at or before `offset`."""
    if content[:4] == _TDMS:
        return _tdms_header_bytes(content), content.rfind(_TDMS, 0, offset)
    if has_control_bytes(content[:HEAD_BYTES]):
        return 0, offset // 4 * 4 if name.endswith((".dat", ".bin")) else 0
    header = content.find(b"\n", 0) + 1
    if first := _NUMERIC_LINE.search(content, 0, _MAX_HEADER_BYTES):
        header = first.end() if len(first[0]) > _ROW_BYTES else first.start()
    return header, content.rfind(b"\n", 0, offset) + 1


def _tdms_header_bytes(content: mmap.mmap) -> int:
    """The segments up to the first with samples describe the channels."""
    end = 0
    while end + _TDMS_LEAD_IN_BYTES < len(content):
        lead_in = content[end : end + _TDMS_LEAD_IN_BYTES]
        end += _TDMS_LEAD_IN_BYTES + int.from_bytes(lead_in[12:20], "little")
        if lead_in[4] & _TDMS_HAS_SAMPLES:
            break
    return end
