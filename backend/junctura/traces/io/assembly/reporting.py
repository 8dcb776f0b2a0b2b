"""What a reading tells the user: a row for each trace, and what became of each file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.core.errors import InputError, MissingOptionError
from junctura.core.reading import (
    CONVERTED_FINGERPRINT,
    DUPLICATE_OF,
    EARLIER_VERSION,
    FINGERPRINT,
    FINGERPRINT_PATTERN,
    FileReport,
)
from junctura.core.text import storable
from junctura.tables.cells import is_column_pattern
from junctura.traces.io.assembly.account import LISTED, Account
from junctura.traces.io.assembly.assembler import Batch
from junctura.traces.io.formats import may_be_notes
from junctura.traces.io.formats.base import CompanionFileError, InputFile, Layout
from junctura.traces.io.inference.distance import CALIBRATED
from junctura.traces.io.inference.unit_detection import Resolved

_OWN_COLUMNS = ("trace", "dataset", "quality", EARLIER_VERSION, DUPLICATE_OF)
_SEQUENTIAL = (
    *(Layout.ONE_COLUMN, Layout.ONE_SIGNAL, Layout.CONSECUTIVE, Layout.ROWS, Layout.ROWS_SHARED_X),
    *(Layout.FLOAT_DAT, Layout.TDMS_CHANNEL),
)
_CORRECTIONS = {
    "offset_g0": "G0 subtracted",
    "offset_v": "V subtracted",
    "series_resistance_ohm": "Ω taken out",
    "snap_back_nm": "nm added after the rupture",
}


def trace_table(
    batches: Sequence[Batch], fingerprints: pl.DataFrame, order: NDArray[np.int64] | None
) -> pl.DataFrame:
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
    exported = [stated.pop(name, None) for name in (FINGERPRINT, CONVERTED_FINGERPRINT)]
    rows = rows.hstack(_identities(fingerprints, *exported))
    if "direction" in stated:
        stated["direction"] = stated["direction"].cast(pl.String).fill_null("breaking")
    if any(batch.places.stretches for batch in batches) and "measurement" in stated:
        stated["measurement"] = stated["measurement"].fill_null("trace")
    for name, values in stated.items():
        while name in rows.columns or name in _OWN_COLUMNS or not name or is_column_pattern(name):
            name = f"source_{name}"
        rows = rows.with_columns(values.alias(storable(name)))
    rows = rows if order is None else rows[order]
    return rows.with_columns(position=pl.int_range(pl.len(), dtype=pl.Int64).over("file"))


def _identities(
    own: pl.DataFrame, exported: pl.Series | None, exported_converted: pl.Series | None
) -> pl.DataFrame:
    """An exported trace keeps the fingerprint of its recording, unless it has been edited since."""
    recorded, converted = own[FINGERPRINT], own[CONVERTED_FINGERPRINT]
    if exported is not None and exported_converted is not None:
        stated = exported.cast(pl.String)
        is_kept = exported_converted.cast(pl.String) == converted
        is_kept &= stated.str.contains(FINGERPRINT_PATTERN)
        recorded = stated.zip_with(is_kept.fill_null(False), recorded).alias(FINGERPRINT)
    return pl.DataFrame([recorded, converted.set(converted == recorded, None)])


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
    def __init__(self) -> None:
        self._unread: dict[str, FileReport] = {}
        self._needed: list[str] = []
        # For each setting, the folders in which each value was found.
        self._detected: dict[str, dict[str, dict[str, None]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        self._pooled = False
        self._read: set[str] = set()
        self._lacking_unit: list[tuple[InputFile, MissingOptionError]] = []

    def unread(self, file: InputFile, error: InputError) -> None:
        report = FileReport(name=file.name, status="failed", detail=storable(str(error)))
        if isinstance(error, CompanionFileError) and not may_be_notes(file.name):
            report.status = "companion"
        elif may_be_notes(file.name):
            report.status, report.detail = "skipped", "notes, with no traces"
        elif isinstance(error, MissingOptionError):
            self._needed += error.options
        self._unread[file.name] = report

    def lacks_unit(self, file: InputFile, error: MissingOptionError) -> None:
        self._lacking_unit.append((file, error))
        # Other files might have settled it.
        self._pooled = True
        remedy = f' For this file alone, set it in `folders`, under "{file.name}".'
        self.unread(file, MissingOptionError(f"{error}{remedy}", error.options))

    def require_units(self, files: Sequence[InputFile], are_all_seen: bool) -> None:
        """Strays are left out by name. If most of the data needs an option, it is asked for."""
        if not self._lacking_unit or (
            not are_all_seen and 2 * len(self._lacking_unit) < len(files)
        ):
            return
        others = [
            file.size
            for file in files
            if (file.name in self._read if are_all_seen else file.name not in self._unread)
        ]
        lacking = [file.size for file, _ in self._lacking_unit]
        if len(lacking) > len(others) and sum(lacking) > sum(others):
            file, error = self._lacking_unit[0]
            raise MissingOptionError(f"{file.name}: {error}", error.options)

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
        causes = " ".join(f"{r.name}: {r.detail.rstrip('.')}." for r in reports[:LISTED])
        more = f" And {len(reports) - LISTED:,} more files." if len(reports) > LISTED else ""
        message = f"No traces could be read. {causes}{more}"
        needed = list(dict.fromkeys(self._needed))
        return MissingOptionError(message, needed) if needed else InputError(message)

    def account(
        self, entries: Sequence[InputFile | FileReport], batches: Sequence[Batch]
    ) -> Account:
        counts: Counter[str] = Counter()
        last_batches = {}
        for batch in batches:
            counts[batch.file.name] += len(batch.spans)
            last_batches[batch.file.name] = batch
            self._detected["layout"][batch.description][batch.file.folder] = None
        files, notes = [], []
        for entry in entries:
            if isinstance(entry, FileReport):
                files.append(entry)
            elif entry.name in self._read:
                name, last = entry.name, last_batches.get(entry.name)
                detail = last.description if last else "the middle of a sweep or hold"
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
        is_calibrated = any(batch.distance_origin == CALIBRATED for batch in batches)
        is_biased = any(b.places.stretches or "measurement" in b.columns for b in batches)
        return Account(
            files=files,
            notes=notes,
            sequential_files=[name for name, b in last_batches.items() if b.layout in _SEQUENTIAL],
            detected={
                name: {text: list(folders) for text, folders in values.items()}
                for name, values in self._detected.items()
            },
            steps_nm=_step_ranges([batch for batch in batches if batch.places.has_traces]),
            self_contained=not joined and not self._pooled,
            needs_all=is_calibrated or is_biased,
        )


def _step_ranges(batches: Sequence[Batch]) -> list[tuple[str, str, list[float]]]:
    steps = defaultdict(list)
    for batch in batches:
        steps[batch.distance_origin, batch.file.folder].append(batch.spans["step_nm"])
    ranges = []
    for key, arrays in steps.items():
        step_nm = np.concatenate(arrays)
        step_nm = step_nm[np.isfinite(step_nm)]
        ranges.append((*key, [step_nm.min(), step_nm.max()] if len(step_nm) else []))
    return ranges
