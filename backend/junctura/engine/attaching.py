"""Matching a table's rows to a dataset's, by fingerprint, number, file or order.

Run as a module, it parses one file for the server: JSON in, and Parquet out.
"""

import io
import json
import re
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from junctura.core.arrays import IntArray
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
from junctura.engine.readings.segments import load_rows
from junctura.tables.cells import infer_type, is_column_pattern, parse_numbers, unescape_formulas
from junctura.tables.dialect import Row, find_header, has_units_row
from junctura.tables.table import read_table
from junctura.traces.identity.matching import first_matches, first_occurrences, match_traces

# The process's exit status if it prints a refusal, and the Parquet metadata with its caveat.
EXIT_REFUSED = 2
CAVEAT_KEY = "caveat"

_INDEX_HEADING = re.compile(r"trace|curve|row|index|number|^(id|nr?|no\.?|#)$", re.IGNORECASE)
_RESERVED_COLUMNS = ("dataset", "direction", "quality", DUPLICATE_OF, *NUMBER_COLUMN.values())
_IDENTITY_COLUMNS = (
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
    own = {each.casefold() for each in (*_RESERVED_COLUMNS, *rows.columns)}
    is_stated = name in stated_columns(rows)
    if not is_stated and (name.casefold() in own or is_column_pattern(name) or " of run " in name):
        raise InputError(f"A column cannot be called {name!r}. Choose another name.")


def columns_from_file(source: SourceFile, kind: Kind, rows: pl.DataFrame) -> Attachment:
    try:
        return _match_rows(read_columns(source, NUMBER_COLUMN[kind], rows.height), kind, rows)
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
    if kind == "traces" and _has_fingerprints(table):
        return _match_rows(table, kind, rows)
    if number in table.columns:
        numbers = table[number]
        known = numbers.dtype.is_integer() and numbers.is_between(0, rows.height - 1).all()
        if not known or numbers.has_nulls() or numbers.is_duplicated().any():
            raise InputError(f"`{number}` must hold numbers from 0 to {len(rows) - 1}, once each.")
        table = _in_order(table.drop(number), numbers, len(rows))
    elif table.height != rows.height:
        raise InputError(
            f"There are {table.height:,} values for {rows.height:,} {kind}. Give one for each, "
            f"or add a `{number}` column."
        )
    return _match_rows(table, kind, rows)


def read_columns(source: SourceFile, number_column: str, count: int) -> pl.DataFrame:
    """Exactly `count` rows in dataset order; matched on `number_column`, else by position.

    A table with fingerprints keeps its own rows, since it says which trace each is.
    """
    table = read_table(source)
    header = find_header(table.cells, number_column, count)
    if header is None:
        cells, lines = _as_labels(table.cells, count), table.lines
    else:
        cells = _name_columns(table.cells[header + 1 :], table.cells.row(header), number_column)
        lines = table.lines[header + 1 :]
    cells = unescape_formulas(cells)
    for column in cells:
        if (undecoded := column.str.contains("\ufffd", literal=True)).any():
            line = lines[min(undecoded.arg_true()[0], len(lines) - 1)]
            raise InputError(f"line {line} is not UTF-8. Save the table as CSV UTF-8 or .xlsx.")
    if number_column == "trace" and _has_fingerprints(cells):
        return pl.DataFrame([c if c.name == FINGERPRINT else infer_type(c) for c in cells])
    if header is not None and has_units_row(cells, number_column, count):
        cells, lines = cells[1:], lines[1:]
    if number_column not in cells.columns:
        if len(cells) != count:
            raise InputError(
                f"it has {len(cells):,} rows of values, but the dataset has {count:,}. Give one "
                f"row for each, or add a `{number_column}` column, counted from 0."
            )
        return pl.DataFrame([infer_type(column) for column in cells])
    if cells.width == 1 or cells.is_empty():
        raise InputError(f"it holds no values beside the `{number_column}` column.")
    numbers = _parse_row_numbers(cells[number_column], lines, count)
    return _in_order(pl.DataFrame(list(map(infer_type, cells.drop(number_column)))), numbers, count)


def main() -> int:
    name, path, kind, segments = json.load(sys.stdin)
    try:
        rows = load_rows([Path(segment) for segment in segments])
        table, caveat = columns_from_file(SourceFile(name, Path(path)), kind, rows)
    except InputError as error:
        json.dump(str(error), sys.stdout)
        return EXIT_REFUSED
    parquet = io.BytesIO()
    table.write_parquet(parquet, metadata={CAVEAT_KEY: caveat})
    sys.stdout.buffer.write(parquet.getbuffer())
    return 0


def _as_labels(cells: pl.DataFrame, count: int) -> pl.DataFrame:
    """A bare list, down a column or along a line."""
    if len(cells) == 1 and count > 1:
        words = cells.row(0) if cells.width > 1 else cells.item().split()
        return pl.DataFrame({"label": words}, schema={"label": pl.String})
    if cells.width > 1:
        raise InputError("it has several columns and no header. Add a row that names them.")
    return cells.rename({"column_0": "label"})


def _name_columns(cells: pl.DataFrame, header: Row, number_column: str) -> pl.DataFrame:
    columns = []
    for number, (name, column) in enumerate(zip(header, cells, strict=True), 1):
        if name is not None:
            if is_column_pattern(name):
                raise InputError(f"a column cannot be called `{name}`. Give it a plain name.")
            is_key = name.casefold() in (number_column, FINGERPRINT)
            columns.append(column.alias(name.casefold() if is_key else name))
        elif number > 1 and column.count():
            raise InputError(
                f"column {number} has values but no name. Name it; or, if the numbers have decimal "
                "commas, separate the columns with semicolons."
            )
        elif column.count():
            # The unnamed index that pandas writes; it survives sorting, so it may not be ignored.
            in_order = parse_numbers(column).equals(pl.Series(np.arange(len(column), dtype=float)))
            if not in_order and number_column not in [(n or "").casefold() for n in header]:
                raise InputError(f"column 1 has no name. Call it `{number_column}`, or remove it.")
    for name, times in Counter(column.name for column in columns).items():
        if times > 1:
            raise InputError(f"{times} columns are called `{name}`. Give each its own name.")
    return pl.DataFrame(columns)


def _parse_row_numbers(cells: pl.Series, lines: IntArray, count: int) -> pl.Series:
    numbers = parse_numbers(cells)
    known = (numbers.is_between(0, count - 1) & (numbers == numbers.round())).fill_null(False)
    if not known.all():
        index = (~known).arg_true()[0]
        raise InputError(
            f"line {lines[index]}: there is no {cells.name} `{cells[index] or ''}`. "
            f"They are counted from 0 to {count - 1}."
        )
    if not (is_first := numbers.is_first_distinct()).all():
        row = (~is_first).arg_true()[0]
        raise InputError(f"line {lines[row]}: {cells.name} {cells[row]} is given twice. Keep one.")
    return numbers


def _in_order(table: pl.DataFrame, numbers: pl.Series, count: int) -> pl.DataFrame:
    """Each row goes to the place of its number. The others are null."""
    order = np.full(count, -1)
    order[numbers.cast(pl.Int64).to_numpy()] = np.arange(len(numbers))
    return table.select(pl.all().gather(pl.Series(order).replace(-1, None)))


def _has_fingerprints(table: pl.DataFrame) -> bool:
    column = table.get_column(FINGERPRINT, default=pl.Series([], dtype=pl.String))
    return column.cast(pl.String).str.contains(FINGERPRINT_PATTERN).any()


def _match_rows(table: pl.DataFrame, kind: Kind, rows: pl.DataFrame) -> Attachment:
    """Unless it has fingerprints, the table is in the dataset's order by its numbers."""
    caveat = ""
    if kind == "traces" and _has_fingerprints(table):
        table, unmatched = _match_by_fingerprint(table, rows)
        caveat = f"without {counted(unmatched, 'row')} of other traces" if unmatched else ""
    else:
        if kind == "traces" and {"file", "position"} <= set(table.columns):
            caveat = "matched by file name and position alone, for lack of fingerprints"
        for column in table:
            if _INDEX_HEADING.search(column.name) and _is_shuffled_index(column):
                raise InputError(
                    f"`{column.name}` seems to number the {kind}, out of order. To match on it, "
                    f"call it `{NUMBER_COLUMN[kind]}` and count from 0; otherwise remove it."
                )
        table = _match_by_file(table, rows) if kind == "traces" else _check_sequences(table, rows)
    # An attached column never hides one of Junctura's own.
    taken = {*_RESERVED_COLUMNS, *rows.columns}.difference(stated_columns(rows))
    renamed = table.rename(lambda name: f"{name}_attached" if name in taken else name)
    return Attachment(renamed, caveat)


def _match_by_fingerprint(table: pl.DataFrame, rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The values for each of the dataset's rows, and how many of the table's match no trace."""
    if DUPLICATE_OF in table:
        table = table.filter(pl.col(DUPLICATE_OF).is_null())
    fingerprints = pl.col(FINGERPRINT).cast(pl.String)
    valid = table.filter(fingerprints.str.contains(FINGERPRINT_PATTERN))
    known = valid.select(fingerprints)
    if CONVERTED_FINGERPRINT in valid:
        converted = valid[CONVERTED_FINGERPRINT].cast(pl.String)
        known = known.with_columns(converted.str.extract(FINGERPRINT_PATTERN, 0))
    found = match_traces(rows, known)
    # A copy of a flat trace has no row of its own in the table.
    found = np.where(found < 0, found[first_occurrences(rows)], found)
    if (found < 0).all():
        raise InputError(
            "it belongs to other traces: none of its fingerprints is among these. To match by "
            "number all the same, remove its columns `fingerprint` and `file`."
        )
    values = valid.drop(_IDENTITY_COLUMNS, strict=False)
    if not values.width:
        raise InputError("it holds no values beside those that say which trace a row is.")
    used = np.unique(found[found >= 0])
    unused = known[np.setdiff1d(np.arange(len(known)), used)]
    unmatched = len(table) - len(valid) + int((first_matches(unused, rows) < 0).sum())
    return values[pl.Series(found).replace(-1, None)], unmatched


def _match_by_file(table: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """For a table without fingerprints. A trace's number changes when files are added."""
    key: list[str] = [name for name in ("file", "position") if name in table.columns]
    if "file" not in key or not table["file"].count():
        return table
    origins = rows.select(pl.col(key).cast(pl.String))
    table = table.with_columns(pl.col(key).cast(pl.String))
    stated = table["file"].is_not_null()
    attached = table.filter(stated)
    if attached.select(key).equals(origins.filter(stated)):
        return table.drop(key)
    is_unique = origins.is_unique().all() and attached.select(key).is_unique().all()
    if is_unique and attached.join(origins, on=key, how="anti").is_empty():
        return origins.join(attached, on=key, how="left", maintain_order="left").drop(key)
    raise InputError(
        "its `file` column does not fit these traces, so it seems to belong to other files. "
        "Remove that column to match by number or order alone."
    )


def _check_sequences(table: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Gives the table without its `sequence` column, which must agree with the dataset's."""
    if "sequence" not in table.columns:
        return table
    attached = table["sequence"].cast(pl.String).str.to_uppercase().str.replace_all("[^A-Z]", "")
    if (differs := (attached != rows["sequence"]) & rows["problem"].is_null()).any():
        row = differs.arg_true()[0]
        raise InputError(
            f"it gives row {row} the sequence {attached[row]}, but that row is "
            f"{rows['sequence'][row]}. Put it in the dataset's order, or add a `row` column."
        )
    return table.drop("sequence")


def _is_shuffled_index(column: pl.Series) -> bool:
    if not column.dtype.is_integer() or column.has_nulls() or column.is_sorted():
        return False
    ordered = column.sort().to_numpy()
    return ordered[0] in (0, 1) and bool((np.diff(ordered) == 1).all())


if __name__ == "__main__":
    sys.exit(main())
