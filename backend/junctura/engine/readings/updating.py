"""Makes a reading from an earlier one, where that gives the same as reading all the files."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.core.reading import CONVERTED_FINGERPRINT, FINGERPRINT, Kind, Reading
from junctura.core.sources import StoredFile
from junctura.engine.dataset import read_files
from junctura.engine.readings import segments
from junctura.engine.readings.segments import Manifest
from junctura.traces.io.options import ReadOptions
from junctura.traces.traceset import TraceSet

if TYPE_CHECKING:
    from junctura.engine.readings.retention import VersionHistory


@dataclass(frozen=True)
class StoredReading:
    """A reading on disk."""

    files: Sequence[StoredFile]
    # Every folder that it needs.
    folders: Sequence[Path]
    rows: int
    # The number of leading rows that it shares with the reading it was made from.
    unchanged_rows: int = 0


def update_reading(
    earlier: StoredReading | None,
    folder: Path,
    kind: Kind,
    files: Sequence[StoredFile],
    options: Mapping[str, Any],
    progress: Progress = no_progress,
    history: "VersionHistory | None" = None,
    lenders: Sequence[Path] = (),
) -> StoredReading:
    """Stores the reading of `files` in `folder`, reusing what it can of `earlier`.

    `earlier` has the same options. `files` are in natural order, and `folder` is empty.
    `lenders` are segments of other readings, whose samples this one may share.
    """
    before = segments.load_manifest(earlier.folders) if earlier else None
    is_rewritten = kind == "traces" and history is not None and bool(history.replaced)
    own_progress = subprogress(progress, 0, 0.7) if is_rewritten else progress
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as name:
        scratch, extend = Path(name), _extend_traces if kind == "traces" else _extend_sequences
        kept, chain = 0, [folder]
        if earlier and before and (added := extend(earlier, files, options, scratch, own_progress)):
            (kept, rest), chain = added, segments.chains(earlier.folders)[0]
            traces = getattr(rest, "traces", None)
            chain = segments.add_segment(folder, chain, kept, rest.rows, traces)
            segments.write_file_state(folder, kind, rest)
        else:
            sources = [file.whole(scratch) for file in files]
            segments.write_segment(folder, kind, sources, options, own_progress)
            segments.share_samples(folder, lenders)
        manifest, order = Manifest(chain=[part.name for part in chain]), None
        if history and is_rewritten:
            from junctura.engine.readings.retention import retain

            manifest = (before or manifest).model_copy(update={"chain": manifest.chain})
            comparing = subprogress(progress, 0.7, 1)
            manifest, order = retain(manifest, folder, files, history, options, scratch, comparing)
    folders = segments.write_manifest(folder, manifest, order)
    if earlier and before and (before.retained_chain or manifest.retained_chain):
        kept = _count_common_rows(earlier.folders, folders)
    n_rows = segments.chain_length(chain) if order is None else len(order)
    return StoredReading(files, folders, n_rows, kept)


def _count_common_rows(*readings: Sequence[Path]) -> int:
    """How many leading traces two stored readings share. Only their fingerprints are loaded."""
    key = [FINGERPRINT, CONVERTED_FINGERPRINT]
    old, new = (segments.load_rows(folders, key).to_struct() for folders in readings)
    count = min(len(old), len(new))
    return next(iter(old[:count].ne_missing(new[:count]).arg_true()), count)


def _extend_traces(
    earlier: StoredReading,
    files: Sequence[StoredFile],
    options: Mapping[str, Any],
    scratch: Path,
    progress: Progress,
) -> tuple[int, Reading] | None:
    from junctura.traces.io.growth.extending import Changes, extend

    before, now = ({file.name: file for file in each} for each in (earlier.files, files))
    changed = {name for name in before | now if before.get(name) != now.get(name)}
    both = [(before[name], now[name]) for name in changed if name in before and name in now]
    grown = {old.name: old.size_bytes for old, new in both if old.path == new.path}
    reading = segments.load_trace_reading(segments.chains(earlier.folders)[0])
    if not changed:
        return len(reading.rows), replace(reading, rows=reading.rows.clear(), traces=TraceSet(()))
    changes = Changes(files, changed, grown)
    return extend(reading, changes, ReadOptions(**options), scratch, progress)


def _extend_sequences(
    earlier: StoredReading,
    files: Sequence[StoredFile],
    options: Mapping[str, Any],
    scratch: Path,
    progress: Progress,
) -> tuple[int, Reading] | None:
    if files[: len(earlier.files)] != earlier.files or len(files) == len(earlier.files):
        return None
    sources = [file.whole(scratch) for file in files[len(earlier.files) :]]
    try:
        added = read_files("sequences", sources, options, None, progress)
    except InputError:
        return None
    report = segments.load_files_report(earlier.folders)
    report.files += added.report.files
    report.tagged_notes += added.report.tagged_notes
    return earlier.rows, Reading(added.rows, report)
