"""Putting a table's values beside a dataset's rows, and never beside the wrong ones."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from junctura.core.errors import InputError
from junctura.core.reading import (
    CONVERTED_FINGERPRINT,
    DUPLICATE_OF,
    DUPLICATE_OF_DATASET,
    FINGERPRINT,
    FINGERPRINT_PATTERN,
    NUMBER_COLUMN,
    Kind,
    stated_columns,
)
from junctura.core.sources import SourceFile
from junctura.core.wording import counted
from junctura.tables.columns import has_fingerprints, is_pattern, read_columns
from junctura.traces.identity.matching import first_matches, first_occurrences, match_traces

_NUMBERING = re.compile(r"trace|curve|row|index|number|^(id|nr?|no\.?|#)$", re.IGNORECASE)
_RESERVED = ("dataset", "direction", "quality", DUPLICATE_OF, *NUMBER_COLUMN.values())
_IDENTIFYING = (
    *("dataset", "trace", "file", "position", FINGERPRINT, CONVERTED_FINGERPRINT),
    *(DUPLICATE_OF, DUPLICATE_OF_DATASET),
)


class Attachment(NamedTuple):
    # A row for each of the dataset's.
    columns: pl.DataFrame
    # What the user should know of the match, as a clause; or empty.
    caveat: str


def check_column_name(name: str, rows: pl.DataFrame) -> None:
    """For a column that is named on the page, where another name is quickly typed."""
    own = {each.casefold() for each in (*_RESERVED, *rows.columns)}
    is_stated = name in stated_columns(rows)
    if not is_stated and (name.casefold() in own or is_pattern(name) or " of run " in name):
        raise InputError(f"A column cannot be called {name!r}. Choose another name.")


def columns_from_file(source: SourceFile, kind: Kind, rows: pl.DataFrame) -> Attachment:
    table = read_columns(source, NUMBER_COLUMN[kind], rows.height)
    try:
        return _beside(table, kind, rows)
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None


def columns_from_values(
    columns: Mapping[str, Any] | pl.DataFrame, kind: Kind, rows: pl.DataFrame
) -> Attachment:
    number = NUMBER_COLUMN[kind]
    try:
        table = pl.DataFrame(columns)
    except pl.exceptions.ShapeError:
        raise InputError("The columns to attach differ in length.") from None
    if kind == "traces" and has_fingerprints(table):
        return _beside(table, kind, rows)
    if number in table.columns:
        numbers = table[number]
        known = numbers.dtype.is_integer() and numbers.is_between(0, rows.height - 1).all()
        if not known or numbers.has_nulls() or numbers.is_duplicated().any():
            raise InputError(
                f"`{number}` must hold numbers from 0 to {rows.height - 1}, once each."
            )
        every = pl.select(pl.int_range(rows.height).alias(number))
        table = _joined(every, table.cast({number: pl.Int64}), [number])
    elif table.height != rows.height:
        raise InputError(
            f"There are {table.height:,} values for {rows.height:,} {kind}. Give one for each, "
            f"or add a `{number}` column."
        )
    return _beside(table, kind, rows)


def _beside(table: pl.DataFrame, kind: Kind, rows: pl.DataFrame) -> Attachment:
    """Unless it has fingerprints, the table is in the dataset's order by its numbers."""
    caveat = ""
    if kind == "traces" and has_fingerprints(table):
        table, unmatched = _by_fingerprint(table, rows)
        caveat = f"without {counted(unmatched, 'row')} of other traces" if unmatched else ""
    else:
        if kind == "traces" and {"file", "position"} <= set(table.columns):
            caveat = "matched by file name and position alone, for lack of fingerprints"
        for column in table:
            if _NUMBERING.search(column.name) and _is_shuffled_count(column):
                raise InputError(
                    f"`{column.name}` seems to number the {kind}, out of order. To match on it, "
                    f"call it `{NUMBER_COLUMN[kind]}` and count from 0; otherwise remove it."
                )
        table = _by_origin(table, rows) if kind == "traces" else _same_sequences(table, rows)
    # An attached column never hides one of Junctura's own.
    taken = {*_RESERVED, *rows.columns}.difference(stated_columns(rows))
    renamed = table.rename(lambda name: f"{name}_attached" if name in taken else name)
    return Attachment(renamed, caveat)


def _by_fingerprint(table: pl.DataFrame, rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    if DUPLICATE_OF in table:
        table = table.filter(pl.col(DUPLICATE_OF).is_null())
    fingerprints = pl.col(FINGERPRINT).cast(pl.String)
    legible = table.filter(fingerprints.str.contains(FINGERPRINT_PATTERN))
    known = legible.select(fingerprints)
    if CONVERTED_FINGERPRINT in legible:
        converted = legible[CONVERTED_FINGERPRINT].cast(pl.String)
        known = known.with_columns(converted.str.extract(FINGERPRINT_PATTERN, 0))
    found = match_traces(rows, known)
    # A copy of a flat trace has no row of its own in the table.
    found = np.where(found < 0, found[first_occurrences(rows)], found)
    if (found < 0).all():
        raise InputError(
            "it belongs to other traces: none of its fingerprints is among these. To match by "
            "number all the same, remove its columns `fingerprint` and `file`."
        )
    values = legible.drop(_IDENTIFYING, strict=False)
    if not values.width:
        raise InputError("it holds no values beside those that say which trace a row is.")
    used = np.unique(found[found >= 0])
    spare = known[np.setdiff1d(np.arange(len(known)), used)]
    unmatched = len(table) - len(legible) + int((first_matches(spare, rows) < 0).sum())
    return values[pl.Series(found).replace(-1, None)], unmatched


def _is_shuffled_count(column: pl.Series) -> bool:
    if not column.dtype.is_integer() or column.has_nulls() or column.is_sorted():
        return False
    ordered = column.sort().to_numpy()
    return ordered[0] in (0, 1) and bool((np.diff(ordered) == 1).all())


def _by_origin(table: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """For a table without fingerprints. A trace's number changes when files are added."""
    key: list[str] = [name for name in ("file", "position") if name in table.columns]
    if "file" not in key or not table["file"].count():
        return table
    here = rows.select(pl.col(key).cast(pl.String))
    table = table.with_columns(pl.col(key).cast(pl.String))
    stated = table["file"].is_not_null()
    theirs = table.filter(stated)
    if theirs.select(key).equals(here.filter(stated)):
        return table.drop(key)
    is_unique = here.is_unique().all() and theirs.select(key).is_unique().all()
    if is_unique and theirs.join(here, on=key, how="anti").is_empty():
        return _joined(here, theirs, key)
    raise InputError(
        "its `file` column does not fit these traces, so it seems to belong to other files. "
        "Remove that column to match by number or order alone."
    )


def _same_sequences(table: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    if "sequence" not in table.columns:
        return table
    theirs = table["sequence"].cast(pl.String).str.to_uppercase().str.replace_all("[^A-Z]", "")
    if (differs := (theirs != rows["sequence"]) & rows["problem"].is_null()).any():
        row = differs.arg_true()[0]
        raise InputError(
            f"it gives row {row} the sequence {theirs[row]}, but that row is "
            f"{rows['sequence'][row]}. Put it in the dataset's order, or add a `row` column."
        )
    return table.drop("sequence")


def _joined(wanted: pl.DataFrame, table: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    return wanted.join(table, on=key, how="left", maintain_order="left").drop(key)
