"""Makes a reading from an earlier one, where that gives the same as reading all the files."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress
from junctura.core.reading import Kind, Reading
from junctura.engine.dataset import read_files
from junctura.engine.segments import (
    add_segment,
    load_report,
    load_trace_reading,
    write_segment,
)
from junctura.traces.growth.excerpts import StoredFile
from junctura.traces.options import ReadOptions


@dataclass(frozen=True)
class Stored:
    """A reading on disk."""

    files: Sequence[StoredFile]
    segments: Sequence[Path]
    rows: int
    # So many of its first rows are those of the reading that it was made from.
    unchanged_rows: int = 0


def update(
    earlier: Stored | None,
    folder: Path,
    kind: Kind,
    files: Sequence[StoredFile],
    options: Mapping[str, Any],
    progress: Progress = no_progress,
) -> Stored:
    """`earlier` has the same options. `files` are in natural order, and `folder` is empty."""
    if earlier and earlier.files == files:
        return Stored(files, earlier.segments, earlier.rows, earlier.rows)
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as name:
        scratch, extend = Path(name), _more_traces if kind == "traces" else _more_sequences
        if earlier and (extended := extend(earlier, files, options, scratch, progress)):
            kept, rest = extended
            segments = add_segment(folder, kind, earlier.segments, kept, rest)
            return Stored(files, segments, kept + len(rest.rows), kept)
        sources = [file.whole(scratch) for file in files]
        return Stored(files, [folder], write_segment(folder, kind, sources, options, progress))


def _more_traces(
    earlier: Stored,
    files: Sequence[StoredFile],
    options: Mapping[str, Any],
    scratch: Path,
    progress: Progress,
) -> tuple[int, Reading] | None:
    from junctura.traces.growth.extending import Changes, extend

    before, now = ({file.name: file for file in each} for each in (earlier.files, files))
    changed = {name for name in before | now if before.get(name) != now.get(name)}
    both = [(before[name], now[name]) for name in changed if name in before and name in now]
    grown = {old.name: old.size_bytes for old, new in both if old.path == new.path}
    reading, changes = load_trace_reading(earlier.segments), Changes(files, changed, grown)
    return extend(reading, changes, ReadOptions(**options), scratch, progress)


def _more_sequences(
    earlier: Stored,
    files: Sequence[StoredFile],
    options: Mapping[str, Any],
    scratch: Path,
    progress: Progress,
) -> tuple[int, Reading] | None:
    if files[: len(earlier.files)] != earlier.files:
        return None
    sources = [file.whole(scratch) for file in files[len(earlier.files) :]]
    try:
        added = read_files("sequences", sources, options, None, progress)
    except InputError:
        return None
    report = load_report(earlier.segments)
    report.files += added.report.files
    report.notes += added.report.notes
    return earlier.rows, Reading(added.rows, report)
