"""Delimited text and spreadsheets, as people save them, to cells of text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.sources import SourceFile
from junctura.core.text import decode, unix_lines
from junctura.tables.workbooks import is_spreadsheet, read_sheets

MAX_TABLE_BYTES = 2**30
MAX_TABLE_COLUMNS = 2_000
MAX_TABLE_CELLS = 100_000_000

_COMMA_NUMBER = r"[-+]?[0-9]+(?:,[0-9]+)?(?:[eE][-+]?[0-9]+)?"


@dataclass(frozen=True)
class Table:
    """Every row that holds anything, titles and header included: the caller finds the header."""

    # String columns `column_0`, `column_1`, …, stripped; an empty or absent cell is null.
    cells: pl.DataFrame
    # The line or spreadsheet row of each, from 1.
    lines: NDArray[np.int64]
    # None for a spreadsheet, or for text in one column.
    separator: str | None = None


def read_table(source: SourceFile) -> Table:
    """A text table, or the one sheet of a spreadsheet. A refusal names the file."""
    try:
        if source.path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError("the table is larger than 1 GiB. Split it.")
        data = source.path.read_bytes()
        if is_spreadsheet(source.name, data[:8]):
            return _spreadsheet_table(data)
        return parse_table(decode(data))
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None


def parse_table(text: str) -> Table:
    """The same for text already decoded, such as a paste. A refusal does not name the file."""
    if "\0" in text:
        raise InputError("this is not text. Save it as CSV (UTF-8) or .xlsx.")
    text = unix_lines(text)
    # Blanked, not removed, to keep the line numbers: Excel's separator hint, and code fences.
    hint = re.match(r'"?sep=(.)"?[ \t]*$', text[:20], re.MULTILINE)
    text = text[hint.end() :] if hint else text
    if "```" in text:
        text = re.sub(r"(?m)^```\w*[ \t]*$", "", text)
    separator = hint[1] if hint else _find_separator(text[:200_000])
    if '"' in text:
        return _tidy(*_quoted_rows(text, separator), separator)
    lines = pl.Series([text]).str.split("\n")[0]
    rows = lines.str.split(separator or "\n")
    return _tidy(rows, np.arange(1, len(rows) + 1), separator)


def _find_separator(head: str) -> str | None:
    """The mark that splits most lines; a comma comes last, since it is also a decimal mark."""
    unquoted = re.sub(r'"[^"]*"', "x", head).split("\n")
    lines = [line.strip(" ") for line in islice(unquoted, 200) if line.strip(" \t;,")]
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;,"}
    most = max(counts.values())
    if not most:
        return None
    # A few title lines may hold commas and no separator.
    separator = next(mark for mark, count in counts.items() if count >= max(most / 2, most - 10))
    one_heading = "," not in lines[0] and not re.fullmatch(_COMMA_NUMBER, lines[0])
    if separator == "," and one_heading and all(re.fullmatch(_COMMA_NUMBER, x) for x in lines[1:]):
        return None
    return separator


def _quoted_rows(text: str, separator: str | None) -> tuple[pl.Series, NDArray[np.int64]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator or "\0", skipinitialspace=True)
    rows, lines = [], [1]
    try:
        for row in reader:
            if row and row[-1].endswith("\n") and text.count('"') % 2:
                raise csv.Error("a quotation mark is never closed")
            rows.append("\0".join(row))
            lines.append(reader.line_num + 1)
    except csv.Error as error:
        raise InputError(f"line {lines[-1]}: {error}. Check its quotation marks.") from None
    return pl.Series(rows, dtype=pl.String).str.split("\0"), np.array(lines[:-1], np.int64)


def _spreadsheet_table(data: bytes) -> Table:
    sheets = dict(read_sheets(io.BytesIO(data)))
    if len(sheets) > 1:
        raise InputError(f"several sheets hold data ({', '.join(sheets)}). Save one by itself.")
    rows: Sequence[Sequence[Any]] = next(iter(sheets.values()), [])
    joined = pl.Series(["\0".join(map(_cell_text, row)) for row in rows], dtype=pl.String)
    return _tidy(joined.str.split("\0"), np.arange(1, len(rows) + 1), None)


def _cell_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _tidy(rows: pl.Series, lines: NDArray[np.int64], separator: str | None) -> Table:
    width = int(rows.list.len().to_numpy().max(initial=1))
    if width > MAX_TABLE_COLUMNS or width * len(rows) > MAX_TABLE_CELLS:
        raise InputError(
            f"the table has over {MAX_TABLE_COLUMNS:,} columns or {MAX_TABLE_CELLS:,} cells."
        )
    stripped = [pl.first().list.get(i, null_on_oob=True).str.strip_chars() for i in range(width)]
    cells = rows.to_frame().select(
        pl.when(cell != "").then(cell).alias(f"column_{i}") for i, cell in enumerate(stripped)
    )
    filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if not filled.any():
        raise InputError("the file is empty.")
    last = max(i for i, column in enumerate(cells) if column.null_count() < len(column))
    return Table(cells[:, : last + 1].filter(filled), lines[filled.to_numpy()], separator)
