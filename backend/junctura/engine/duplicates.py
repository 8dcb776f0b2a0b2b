"""A trace that a run meets twice is analysed once, and keeps both its rows in the table."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from junctura.analyses.base import Result, Selection
from junctura.core.arrays import IntArray
from junctura.core.notes import Note
from junctura.core.reading import (
    CONVERTED_FINGERPRINT,
    DUPLICATE_OF,
    DUPLICATE_OF_DATASET,
    FINGERPRINT,
    stated_columns,
)
from junctura.core.wording import counted, listed
from junctura.engine.conditions import is_run_column
from junctura.engine.measurements import measurement_kinds
from junctura.traces.identity.matching import distinctive_mask, first_occurrences
from junctura.traces.traceset import TraceSet

DUPLICATE = "duplicate"
_MAX_FILES_NAMED = 3


def find_originals(table: pl.DataFrame, traces: TraceSet) -> IntArray:
    """For each row, the first that is the same trace."""
    originals = first_occurrences(table)
    files = table.select(
        pl.struct(pl.col("^(dataset|file|earlier_version)$"), row=0).rle_id()
    ).to_series()
    if files.len() and files[-1]:
        from junctura.traces.identity.rounded_copies import find_rounded_copies

        eligible = distinctive_mask(table) & (originals == np.arange(len(table)))
        earlier, later = find_rounded_copies(traces, files.to_numpy(), eligible).T
        np.minimum.at(originals, later, earlier)
    return originals[originals[originals]]


def fill_among_copies(
    table: pl.DataFrame, names: Collection[str], originals: IntArray
) -> pl.DataFrame:
    """A value that only one copy of a trace was given holds for them all."""
    trace = pl.Series(originals)
    return table.with_columns(
        pl.col(name).fill_null(pl.col(name).drop_nulls().first().over(trace)) for name in names
    )


def without_duplicates(
    table: pl.DataFrame, ids: list[str], keep: pl.Series, originals: IntArray
) -> tuple[pl.Series, pl.DataFrame, list[Note]]:
    """Of the rows to `keep`, the first copy of each trace; `Selection.duplicates`; and a note."""
    chosen = keep.arg_true().to_numpy()
    _, firsts, copies = np.unique(originals[chosen], return_index=True, return_inverse=True)
    taken = chosen[firsts[copies]]
    repeats, taken = chosen[taken != chosen], taken[taken != chosen]
    if not len(repeats):
        return keep, pl.DataFrame(), []
    names = {"trace": DUPLICATE_OF, "dataset": DUPLICATE_OF_DATASET}
    duplicates = table[repeats, ids].hstack(table[taken, ids].rename(names, strict=False))
    note = f"Left out {counted(len(repeats), 'duplicate trace')}, so that each trace counts once"
    if files := [_file_names(table[rows]) for rows in (repeats, taken) if table["file"].count()]:
        note += f": those in {files[0]} repeat earlier ones in {files[1]}"
    notes = [
        Note("duplicates_left_out", f"{note}."),
        *_conflict_notes(table[repeats], table[taken]),
    ]
    return keep.clone().scatter(repeats, False), duplicates, notes


def with_duplicates(result: Result, selection: Selection) -> Result:
    """Counts them in the summary, and puts their rows back in a table of the selection's rows."""
    if not (count := len(selection.duplicates)) or selection.whole is None:
        return result
    summary: dict[str, Any] = {**result.summary, "duplicates": count}
    if "traces_used" in summary and "traces" in summary:
        summary["traces"] += count
    if isinstance(summary.get("quality"), dict):
        summary["quality"] = summary["quality"] | {DUPLICATE: count}
    table, ids = result.table, selection.ids.columns
    if table.select(pl.selectors.by_name(ids, require_all=False)).equals(selection.ids):
        if "quality" not in table:
            table = table.with_columns(_quality(selection))
        repeats = selection.duplicates.with_columns(quality=pl.lit(DUPLICATE))
        table = pl.concat([table, repeats], how="diagonal_relaxed")
        table = selection.whole.ids.join(table, ids, maintain_order="left").select(table.columns)
    return replace(result, summary=summary, table=table)


def _quality(selection: Selection) -> pl.Series:
    from junctura.traces.histograms.quality import OK, quality_flags

    if (measurement_kinds(selection.columns) == "trace").all():
        return quality_flags(selection.traces)
    return pl.repeat(OK, len(selection), eager=True).alias("quality")


def _conflict_notes(repeats: pl.DataFrame, taken: pl.DataFrame) -> Iterator[Note]:
    is_same_recording = repeats[FINGERPRINT] == taken[FINGERPRINT]
    conductance = pl.coalesce(CONVERTED_FINGERPRINT, FINGERPRINT)
    differs = repeats.select(conductance).to_series() != taken.select(conductance).to_series()
    if count := int((is_same_recording & differs).sum()):
        yield Note.warning(
            "duplicates_converted_differently",
            f"{count:,} of them are converted with another unit, gain or bias than the earlier "
            "ones, which were taken. Check which is right.",
        )
    # A run's columns, and an export's record of where a trace lay, differ between any two copies.
    for name in stated_columns(taken):
        if (
            not is_run_column(name)
            and not name.startswith("source_")
            and (count := int((repeats[name] != taken[name]).sum()))
        ):
            text = f"{count:,} of them have another {name!r} than those that were taken."
            yield Note("duplicates_labelled_differently", text)


def _file_names(rows: pl.DataFrame) -> str:
    place = pl.concat_str(pl.col("^(dataset)$"), "file", separator="/", ignore_nulls=True)
    return listed(
        rows.select(place).to_series().unique(maintain_order=True).to_list(), _MAX_FILES_NAMED
    )
