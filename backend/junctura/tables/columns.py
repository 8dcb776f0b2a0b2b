"""Labels and measured values from a table, one for each trace or sequence."""

from collections import Counter

import numpy as np
import polars as pl

from junctura.core.errors import InputError
from junctura.core.reading import FINGERPRINT, FINGERPRINT_PATTERN
from junctura.core.sources import SourceFile
from junctura.tables.csv_export import with_formulas
from junctura.tables.text import Table, parse_numbers, read_table

_MISSING = ["nan", "na", "n/a", "#n/a", "null", "none", "-"]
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


def is_pattern(name: str) -> bool:
    """Polars takes such a name for a choice of columns."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def typed(cells: pl.Series) -> pl.Series:
    """Int64 or Float64 if every cell is such a number or missing, else the text itself."""
    numbers = parse_numbers(cells).fill_nan(None)
    missing = cells.is_null() | cells.str.to_lowercase().is_in(_MISSING)
    # 007 is a name, and would merge with 7.
    is_code = cells.str.contains(r"^0[0-9]+$").any()
    if is_code or not (numbers.is_finite().fill_null(False) | missing).all() or missing.all():
        return cells
    if not cells.filter(~missing).str.contains(r"^[-+]?[0-9]+$").all():
        whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    exact = cells.cast(pl.Int64, strict=False)
    return exact if exact.null_count() == missing.sum() else cells


def _columns(table: Table, number_column: str, count: int) -> pl.DataFrame:
    header = _header_row(table, number_column, count)
    first = 0 if header is None else header + 1
    cells, lines = table.cells[first:], table.lines[first:]
    if header is None:
        cells = _unnamed(table, count)
    else:
        cells = _named(cells, table.cells.row(header), number_column)
    cells = with_formulas(cells)
    for column in cells:
        if (broken := column.str.contains("\ufffd", literal=True)).any():
            line = lines[min(broken.arg_true()[0], len(lines) - 1)]
            raise InputError(f"line {line} is not UTF-8. Save the table as CSV UTF-8 or .xlsx.")
    if number_column == "trace" and has_fingerprints(cells):
        return pl.DataFrame([c if c.name == FINGERPRINT else typed(c) for c in cells])
    if number_column not in cells.columns:
        if len(cells) != count:
            raise InputError(
                f"it has {len(cells):,} rows of values, but the dataset has {count:,}. Give one "
                f"row for each, or add a `{number_column}` column, counted from 0."
            )
        return pl.DataFrame([typed(column) for column in cells])
    if cells.width == 1 or cells.is_empty():
        raise InputError(f"it holds no values beside the `{number_column}` column.")
    # A row of units may stand under the names.
    no_numbers = not parse_numbers(pl.Series(cells.row(0), dtype=pl.String)).count()
    if len(cells) > 1 and no_numbers and cells[number_column][0] in ("-", "(-)", "[-]", "#"):
        cells, lines = cells[1:], lines[1:]
    order = _order(cells[number_column], lines, count)
    return pl.DataFrame([typed(c).gather(order) for c in cells.drop(number_column)])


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
            if is_pattern(name):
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
