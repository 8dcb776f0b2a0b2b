"""What a reading tells the user: a row for each trace, and what became of each file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.core.columns import is_pattern
from junctura.core.errors import InputError, MissingOptionError
from junctura.core.reading import FileReport, ReadReport
from junctura.core.text import storable
from junctura.traces.importing.assembly import Batch
from junctura.traces.importing.distance import CALIBRATED
from junctura.traces.importing.resolving import Resolved
from junctura.traces.options import ReadOptions
from junctura.traces.readers import may_be_notes
from junctura.traces.readers.base import CompanionFile, InputFile

_OWN_COLUMNS = ("trace", "dataset", "file", "position", "first_sample", "samples", "quality")
_LISTED = 5
_CORRECTIONS = {
    "offset_g0": "G0 subtracted",
    "offset_v": "V subtracted",
    "series_resistance_ohm": "Ω taken out",
    "snap_back_nm": "nm added after the rupture",
}


def rows_of(batches: Sequence[Batch], order: NDArray[np.int64] | None) -> pl.DataFrame:
    counts = [len(batch.spans) for batch in batches]
    names = pl.Series("file", [batch.file.name for batch in batches])
    firsts = [
        np.zeros(len(b.spans), int) if b.first_sample is None else b.first_sample for b in batches
    ]
    rows = names.gather(np.repeat(np.arange(len(batches)), counts)).to_frame()
    rows = rows.with_columns(
        position=pl.lit(0),
        first_sample=pl.Series(np.concatenate(firsts), dtype=pl.Int64),
        samples=pl.Series(np.concatenate([b.spans["stop"] - b.spans["start"] for b in batches])),
    )
    stated = {
        name: _column(batches, name)
        for name in dict.fromkeys(n for b in batches for n in b.columns)
    }
    empty = pl.when(pl.col("samples") == 0).then(pl.lit("no samples"))
    earlier = stated.pop("problem", pl.Series([None] * len(rows))).cast(pl.String)
    rows = rows.with_columns(problem=pl.coalesce(earlier, empty))
    if "direction" in stated:
        stated["direction"] = stated["direction"].cast(pl.String).fill_null("breaking")
    if any(batch.places.stretches for batch in batches) and "measurement" in stated:
        stated["measurement"] = stated["measurement"].fill_null("trace")
    for name, values in stated.items():
        while name in rows.columns or name in _OWN_COLUMNS or not name or is_pattern(name):
            name = f"source_{name}"
        rows = rows.with_columns(values.alias(storable(name)))
    rows = rows if order is None else rows[order]
    return rows.with_columns(position=pl.int_range(pl.len(), dtype=pl.Int64).over("file"))


def _column(batches: Sequence[Batch], name: str) -> pl.Series:
    """One of the files' own columns; null for the files that lack it."""
    values: list[Any] = []
    for batch in batches:
        own = batch.columns.get(name, [None] * len(batch.spans))
        if isinstance(own, pl.Series):
            own = own.to_list()
        values += own.tolist() if isinstance(own, np.ndarray) else own
    kinds = {type(value) for value in values} - {type(None)}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(values, dtype=pl.Float64, strict=False).fill_nan(None)
        # MATLAB keeps labels as doubles.
        whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
        is_label = kinds == {int} or "label" in name.lower()
        return numbers.cast(pl.Int64) if whole and is_label else numbers
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    return pl.Series(
        [None if value is None else storable(str(value)) for value in values], dtype=pl.String
    )


class Findings:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._unread: dict[str, FileReport] = {}
        self._needed: list[str] = []
        # For each setting, the folders in which each value was found.
        self._detected: dict[str, dict[str, dict[str, None]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        self._pooled = False
        self._read: set[str] = set()

    def unread(self, file: InputFile, error: InputError) -> None:
        report = FileReport(name=file.name, status="failed", detail=storable(str(error)))
        if isinstance(error, CompanionFile) and not may_be_notes(file.name):
            report.status = "companion"
        elif may_be_notes(file.name):
            report.status, report.detail = "skipped", "notes, with no traces"
        elif isinstance(error, MissingOptionError):
            self._needed += error.options
        self._unread[file.name] = report

    def resolved(self, file: InputFile, resolved: Resolved) -> None:
        self._pooled |= not resolved.alone
        self._read.add(file.name)
        found = {"unit": resolved.unit_origin, **resolved.settings}
        for name, effect in _CORRECTIONS.items():
            if value := getattr(file.options, name):
                found[name] = f"{value:g} {effect}"
        for name, text in found.items():
            self._detected[name][text][file.folder] = None

    def refusal(self, entries: Sequence[InputFile | FileReport]) -> InputError:
        """For when no file gave a trace."""
        reports = [self._unread[e.name] if isinstance(e, InputFile) else e for e in entries]
        if not reports:
            return InputError("There are no files to read.")
        reports.sort(key=lambda report: report.status != "failed")
        causes = " ".join(f"{r.name}: {r.detail.rstrip('.')}." for r in reports[:_LISTED])
        more = f" And {len(reports) - _LISTED:,} more files." if len(reports) > _LISTED else ""
        message = f"No traces could be read. {causes}{more}"
        needed = list(dict.fromkeys(self._needed))
        return MissingOptionError(message, needed) if needed else InputError(message)

    def report(
        self, entries: Sequence[InputFile | FileReport], batches: Sequence[Batch]
    ) -> ReadReport:
        counts: Counter[str] = Counter()
        layouts = {}
        for batch in batches:
            counts[batch.file.name] += len(batch.spans)
            layouts[batch.file.name] = batch.layout
            self._detected["layout"][batch.layout][batch.file.folder] = None
        self._detect_distances([batch for batch in batches if batch.places.has_traces])
        files, notes = [], []
        for entry in entries:
            if isinstance(entry, FileReport):
                files.append(entry)
            elif entry.name in self._read:
                name, detail = entry.name, layouts.get(entry.name, "the middle of a sweep or hold")
                files.append(FileReport(name=name, status="read", rows=counts[name], detail=detail))
                notes += [(name, note) for note in entry.notes]
            else:
                left = FileReport(name=entry.name, status="skipped", detail="not in the preview")
                files.append(self._unread.get(entry.name, left))
        joined = any(
            b.distance_origin == CALIBRATED
            or (b.uncut and b.file.options.layout != "one_per_file")
            or b.places.stretches
            for b in batches
        )
        return ReadReport(
            files=files,
            detected={name: _summary(values) for name, values in self._detected.items()},
            notes=_failures(files) + _grouped(notes) + self._unmatched_folders(files),
            self_contained=not joined and not self._pooled,
        )

    def _detect_distances(self, batches: Sequence[Batch]) -> None:
        steps = defaultdict(list)
        for batch in batches:
            steps[batch.distance_origin, batch.file.folder].append(batch.spans["step_nm"])
        for (origin, folder), arrays in steps.items():
            step_nm = np.concatenate(arrays)
            step_nm = step_nm[np.isfinite(step_nm)]
            if len(step_nm):
                ends = dict.fromkeys(f"{step:.3g}" for step in (step_nm.min(), step_nm.max()))
                text = f"{' to '.join(ends)} nm a sample, {origin}"
            else:
                remedy = origin if "`" in origin else "set `step_nm`"
                text = f"none, so plots are in samples ({remedy})"
            self._detected["distance"][text][folder] = None

    def _unmatched_folders(self, files: list[FileReport]) -> list[str]:
        if not self._options.folders:
            return []
        matched = {key for file in files for key in self._options.folders_of(file.name)}
        unmatched = [key for key in self._options.folders if key not in matched]
        return [f"No file lies under `{key}`, so its options were not used." for key in unmatched]


def _summary(values: dict[str, dict[str, None]]) -> str:
    if len(values) == 1:
        return next(iter(values))
    texts = [
        f"{text} [{_listed([f or '.' for f in folders], 2)}]" for text, folders in values.items()
    ]
    return "; ".join(texts[:12]) + ("; …" if len(texts) > 12 else "")


def _listed(names: Sequence[str], most: int = _LISTED) -> str:
    return ", ".join(names[:most]) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )


def _failures(files: list[FileReport]) -> list[str]:
    failed = [file for file in files if file.status == "failed"]
    notes = [f"{file.name} was not read: {file.detail}" for file in failed[:_LISTED]]
    rest = [file.name for file in failed[_LISTED:]]
    return notes + ([f"Nor were these files read: {_listed(rest)}."] if rest else [])


def _grouped(notes: list[tuple[str, str]]) -> list[str]:
    files = defaultdict(list)
    for name, note in dict.fromkeys(notes):
        files[note].append(name)
    sentences = [f"{_listed(names)}: {note}" for note, names in files.items()]
    return sentences[:30] + (
        [f"There are {len(sentences) - 30:,} more such notes."] if sentences[30:] else []
    )
