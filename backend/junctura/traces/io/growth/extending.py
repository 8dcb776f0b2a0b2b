"""Reads what has changed, with as few of the earlier traces as it takes to join the two."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from junctura.core.errors import InputError
from junctura.core.notes import Note
from junctura.core.progress import Progress
from junctura.core.sources import SourceFile, StoredFile, natural_key
from junctura.traces.io.assembly.account import Account
from junctura.traces.io.assembly.assembler import UNFINISHED_START
from junctura.traces.io.assembly.reading import TraceReading, read_traces
from junctura.traces.io.growth.seams import Seam, find_seam
from junctura.traces.io.options import ReadOptions

# Traces that are read again at first, and the last of them, which new samples may yet change.
_OVERLAP, _UNSETTLED = 64, 8
_WORTH_CROPPING_BYTES = 1 << 16


@dataclass(frozen=True)
class Changes:
    # The files as they are now.
    files: Sequence[StoredFile]
    # The names of those that are new, changed or gone.
    changed: Collection[str]
    # The earlier size of those that have only grown.
    grown: Mapping[str, int]


def extend(
    earlier: TraceReading, changes: Changes, options: ReadOptions, scratch: Path, progress: Progress
) -> tuple[int, TraceReading] | None:
    """How many earlier rows stay, and the rest with the account of the whole; or None, if only
    reading everything would tell."""
    index = _Index(earlier, changes)
    doubted = index.first_changed_row()
    overlap = 0 if earlier.account.self_contained and not index.grown else _OVERLAP
    while doubted > overlap and not earlier.account.needs_all:
        window = _Window(index, doubted - overlap, scratch)
        try:
            later = read_traces(window.sources, options, progress=progress)
        except InputError:
            later = None
        if later and later.account.needs_all:
            break
        if later and (intruded := index.first_displaced_row(later)) < doubted:
            doubted = intruded
            continue
        if later and (seam := window.seam(later, doubted, overlap)):
            account = window.account(later, seam)
            traces = later.traces.take(range(seam.resumed, len(later.traces)))
            report = account.report(options)
            return seam.kept, TraceReading(seam.rows, report, traces, account, seam.signals)
        overlap = 4 * overlap or _OVERLAP
    return None


class _Index:
    """The stored files that gave the earlier reading its rows."""

    def __init__(self, earlier: TraceReading, changes: Changes) -> None:
        self.earlier, self.changes = earlier, changes
        self.files = {file.name: file for file in changes.files}
        counts: Counter[str] = Counter()
        for report in earlier.account.files:
            if report.status == "read":
                counts[self.holder(report.name)] += report.rows
        self.names, self.firsts = list(counts), [0, *accumulate(counts.values())]
        self.sequential = set(earlier.account.sequential_files)
        self.grown = {name: size for name, size in changes.grown.items() if name in self.sequential}

    def holder(self, name: str) -> str:
        """The file itself, or the zip that it is in."""
        while "/" in name and name not in self.files and name not in self.changes.changed:
            name = name.rpartition("/")[0]
        return name

    def first_changed_row(self) -> int:
        changed, grown = self.changes.changed, self.grown
        place = next((i for i, name in enumerate(self.names) if name in changed), len(self.names))
        return self.firsts[place + (place < len(self.names) and self.names[place] in grown)]

    def first_displaced_row(self, later: TraceReading) -> int:
        """Where the first file that is new among those with traces belongs."""
        known = set(self.names)
        read = (self.holder(file.name) for file in later.account.files if file.status == "read")
        if (first := next((name for name in read if name not in known), None)) is None:
            return self.firsts[-1]
        return self.firsts[bisect_left(self.names, natural_key(first), key=natural_key)]


class _Window:
    """The files from the one that holds some row on, and any others that have changed."""

    def __init__(self, index: _Index, row: int, scratch: Path) -> None:
        self._index, self._earlier = index, index.earlier
        place = bisect_right(index.firsts, row) - 1
        self._names = {*index.names[place:], *index.changes.changed}
        self._cropped = self._end_of(place, row, scratch) if row > index.firsts[place] else None
        self.sources = [
            self._cropped if self._cropped and self._cropped.name == name else file.whole(scratch)
            for name in self._names
            if (file := index.files.get(name))
        ]

    def _end_of(self, place: int, row: int, scratch: Path) -> SourceFile | None:
        index, name = self._index, self._index.names[place]
        is_intact = name not in index.changes.changed or name in index.grown
        if not is_intact or name not in index.sequential:
            return None
        share = (row - index.firsts[place]) / (index.firsts[place + 1] - index.firsts[place])
        for signals in self._earlier.signals:
            if name in signals.files:
                start, stop = signals.edges[signals.files.index(name) :][:2]
                share = min(1, self._earlier.rows["first_sample"][row] / (stop - start))
        skipped = int(share * index.grown.get(name, index.files[name].size_bytes))
        return index.files[name].end(scratch, skipped) if skipped > _WORTH_CROPPING_BYTES else None

    def seam(self, later: TraceReading, doubted: int, overlap: int) -> Seam | None:
        if not overlap:
            return Seam(doubted, 0, later.rows, []) if later.account.self_contained else None
        kept = doubted - _UNSETTLED
        is_cropped = bool(
            self._cropped and self._cropped.name == self._earlier.rows["file"][kept - 1]
        )
        return find_seam(self._earlier, later, kept, is_cropped)

    def account(self, later: TraceReading, seam: Seam) -> Account:
        """The file at the seam has its start from the earlier reading, its end from the later."""
        old, new = self._earlier.account, later.account
        last = self._earlier.rows.row(seam.kept - 1, named=True)
        read = [file.name for file in old.files if file.status == "read"]
        settled = set(read[: read.index(last["file"]) + (not seam.resumed)])
        settled |= {f.name for f in old.files if self._index.holder(f.name) not in self._names}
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
