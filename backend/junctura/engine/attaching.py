"""Putting a table's values beside a dataset's rows, and never beside the wrong ones."""

import re
from collections import Counter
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
from junctura.tables.cells import infer_type, is_column_pattern, parse_numbers, unescape_formulas
from junctura.tables.table import Table, read_table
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
    if not is_stated and (name.casefold() in own or is_column_pattern(name) or " of run " in name):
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


_HEADINGS = {"label", "labels", "class", "kind", "category"}


def read_columns(source: SourceFile, number_column: str, count: int) -> pl.DataFrame:
    """Exactly `count` rows in dataset order; matched on `number_column`, else by position.

    A table that `has_fingerprints` keeps its own rows, since it says which trace each is.
    """
    table = read_table(source)
    try:
        return _columns(table, number_column, count)
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None


def has_fingerprints(table: pl.DataFrame) -> bool:
    column = table.get_column(FINGERPRINT, default=pl.Series([], dtype=pl.String))
    return column.cast(pl.String).str.contains(FINGERPRINT_PATTERN).any()


def _columns(table: Table, number_column: str, count: int) -> pl.DataFrame:
    header = _header_row(table, number_column, count)
    first = 0 if header is None else header + 1
    cells, lines = table.cells[first:], table.lines[first:]
    if header is None:
        cells = _unnamed(table, count)
    else:
        cells = _named(cells, table.cells.row(header), number_column)
    cells = unescape_formulas(cells)
    for column in cells:
        if (broken := column.str.contains("\ufffd", literal=True)).any():
            line = lines[min(broken.arg_true()[0], len(lines) - 1)]
            raise InputError(f"line {line} is not UTF-8. Save the table as CSV UTF-8 or .xlsx.")
    if number_column == "trace" and has_fingerprints(cells):
        return pl.DataFrame([c if c.name == FINGERPRINT else infer_type(c) for c in cells])
    if number_column not in cells.columns:
        if len(cells) != count:
            raise InputError(
                f"it has {len(cells):,} rows of values, but the dataset has {count:,}. Give one "
                f"row for each, or add a `{number_column}` column, counted from 0."
            )
        return pl.DataFrame([infer_type(column) for column in cells])
    if cells.width == 1 or cells.is_empty():
        raise InputError(f"it holds no values beside the `{number_column}` column.")
    # A row of units may stand under the names.
    no_numbers = not parse_numbers(pl.Series(cells.row(0), dtype=pl.String)).count()
    if len(cells) > 1 and no_numbers and cells[number_column][0] in ("-", "(-)", "[-]", "#"):
        cells, lines = cells[1:], lines[1:]
    order = _order(cells[number_column], lines, count)
    return pl.DataFrame([infer_type(c).gather(order) for c in cells.drop(number_column)])


def _header_row(table: Table, number_column: str, count: int) -> int | None:
    if len(table.cells) == 1 and table.cells.width in (1, count):
        return None
    top = table.cells.head(50).rows()
    for index, row in enumerate(top):
        alone = sum(cell is not None for cell in row) == 1 and index + 1 < len(top)
        if number_column in [(cell or "").casefold() for cell in row] and not (
            alone and len(row) > 1
        ):
            return index
    # Titles are narrower than the table.
    widths = [sum(cell is not None for cell in row) for row in top]
    index = widths.index(max(widths))
    first = pl.Series(top[index], dtype=pl.String).drop_nulls()
    if parse_numbers(first).is_not_null().any():
        return None
    if table.cells.width == 1:
        numeric = parse_numbers(table.cells[:50, 0]).is_not_null()
        if numeric.any() and numeric[numeric.arg_true()[0] :].all():
            return int(numeric.arg_true()[0]) - 1
        # In a bare list of words, only the count or a repeat shows that the first is a value.
        repeats = (table.cells[:, 0] == first[0]).sum() > 1
        if repeats and first[0].casefold() not in _HEADINGS:
            return None
        if len(table.cells) == count and first[0].casefold() not in _HEADINGS:
            raise InputError(
                f"`{first[0]}` may be a heading or a value. Put `label` on a line above the values."
            )
    return index


def _unnamed(table: Table, count: int) -> pl.DataFrame:
    cells = table.cells
    if len(cells) == 1 and count > 1:
        words = cells.row(0) if cells.width > 1 else cells.item().split()
        return pl.DataFrame({"label": words}, schema={"label": pl.String})
    if cells.width > 1:
        raise InputError("it has several columns and no header. Add a row that names them.")
    return cells.rename({"column_0": "label"})


def _named(cells: pl.DataFrame, header: tuple[str | None, ...], number_column: str) -> pl.DataFrame:
    columns = []
    for place, (name, column) in enumerate(zip(header, cells, strict=True), 1):
        if name is not None:
            if is_column_pattern(name):
                raise InputError(f"a column cannot be called `{name}`. Give it a plain name.")
            is_key = name.casefold() in (number_column, FINGERPRINT)
            columns.append(column.alias(name.casefold() if is_key else name))
        elif place > 1 and column.null_count() < len(column):
            raise InputError(
                f"column {place} has values but no name. Name it; or, if the numbers have decimal "
                "commas, separate the columns with semicolons."
            )
        elif column.null_count() < len(column):
            # The unnamed index that pandas writes; it survives sorting, so it may not be ignored.
            in_order = parse_numbers(column).equals(pl.Series(np.arange(len(column), dtype=float)))
            if not in_order and number_column not in [(n or "").casefold() for n in header]:
                raise InputError(f"column 1 has no name. Call it `{number_column}`, or remove it.")
    for name, times in Counter(column.name for column in columns).items():
        if times > 1:
            raise InputError(f"{times} columns are called `{name}`. Give each its own name.")
    return pl.DataFrame(columns)


def _order(cells: pl.Series, lines: np.ndarray, count: int) -> pl.Series:
    """For each row of the dataset, its row in the table, or null."""
    numbers = parse_numbers(cells)
    known = (numbers.is_between(0, count - 1) & (numbers == numbers.round())).fill_null(False)
    if not known.all():
        at = (~known).arg_true()[0]
        raise InputError(
            f"line {lines[at]}: there is no {cells.name} `{cells[at] or ''}`. "
            f"They are counted from 0 to {count - 1}."
        )
    if not (fresh := numbers.is_first_distinct()).all():
        at = (~fresh).arg_true()[0]
        raise InputError(f"line {lines[at]}: {cells.name} {cells[at]} is given twice. Keep one.")
    order = np.full(count, -1)
    order[numbers.cast(pl.Int64).to_numpy()] = np.arange(len(numbers))
    return pl.Series(order).replace(-1, None)
