"""How a table is written: its separator and decimal mark, and its titles, header and units."""

import csv
import re
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import polars as pl

from junctura.core.errors import InputError
from junctura.core.text import decode
from junctura.tables.cells import MISSING_VALUES, parse_numbers

# As a separator: no mark splits the lines, so any spaces and tabs may.
SPACE = " "

# The cells of one row; an empty one may be None.
Row = Sequence[str | None]

_HEADER_SEARCH_ROWS = 50  # Titles take fewer.
_COMMA_NUMBER = re.compile(rb"[-+]?\d+(,\d+)?([eE][-+]?\d+)?")
_LABEL_HEADINGS = {"label", "labels", "class", "kind", "category"}
_UNIT = re.compile(r"[fpnuµμ\ufffdmkMG]?([smSAVNKΩÅ]|Hz|eV|[Oo]hms?)|(G/)?G_?0|°C|%|bp|nt")
_BRACKETS_OR_DASH = re.compile(r"\(.*\)|\[.*\]|-(.*-)?|[–—#]", re.DOTALL)
# Under a row of group names, these are headings and no units.
_QUANTITY_SYMBOLS = {"t", "G", "I", "x", "z"}
_MAX_LINE_LENGTH = 100_000  # Bounds the time that the patterns take.
_MARK_BYTES = 8192  # Enough of the start to meet a decimal mark.
_MAX_NEEDED_HEADINGS = 64  # No title has so many cells, and a wide header may be cut short.
_TEXT_LINES = 200  # Enough for the rows to outvote the titles.
_SAMPLE_BYTES = 4096  # Hundreds of numbers, which show their marks.
_HEAD_BYTES = 65_536  # Reaches past any usual titles.
_LAST_LINES = 16  # Enough to outvote a footer.
_FIRST_LINES = 24  # More, since titles with digits are among them.
_LETTERS_PER_DIGIT = 2  # A row of numbers may have a label; prose has more.
_MAX_TITLES = 10  # So many lines may hold another mark than the rows do.
_RARE_MARK_RATIO = 8  # A mark that is so much rarer than another is part of a label.
_MIN_COUNTED_ROWS = 8  # Fewer whole parts may count up by chance.
_MAX_INDEX_DIGITS = 18  # No row number is longer.
_FITTING_SHARE = 0.9  # Of the words; the rest may be titles or spoilt cells.


class Dialect(NamedTuple):
    separator: str = SPACE
    decimal: str = "."

    def split(self, line: str) -> list[str]:
        """The cells of a line. Between spaces, a unit in brackets stays with its heading."""
        line = line[:_MAX_LINE_LENGTH]
        if self.separator != SPACE:
            cells = next(csv.reader([line], delimiter=self.separator), [])
            return [cell.strip(' \t"') for cell in cells]
        line = line.strip("#% \t")
        if re.search(r"\t| {2}", line):
            return [cell.strip() for cell in re.split(r"\t| {2}", line) if cell.strip()]
        return re.findall(r"[^\s(\[]+(?:\s?[(\[][^)\]]{0,40}[)\]])?|\S+", line)


def find_dialect(head: bytes, *, numeric: bool) -> Dialect:
    """From the start of a file, in UTF-8.

    A `numeric` table is judged by its last lines of numbers, since its titles may be long and hold
    any mark. Any other is judged by its first lines.
    """
    lines = _last_numeric_lines(head) if numeric else _first_lines(head)
    sample = b"\n".join(lines)
    commas, points = (len(re.findall(rb"\d" + mark + rb"\d", sample)) for mark in (b",", rb"\."))
    separator = _find_separator(lines, numeric, has_points=points > 0)
    if separator is None:
        return Dialect(SPACE, ".")
    if separator == ",":
        is_decimal = not (numeric and points) and _is_decimal_comma(lines, numeric)
        return Dialect(SPACE, ",") if is_decimal else Dialect(",", ".")
    if numeric and separator == "\t" and b":" not in sample:
        # Tabs and spaces mixed. In a time stamp, which has a colon, a space splits nothing.
        spaced = sum(bool(re.search(rb"\d +[-\d]", line)) for line in lines)
        separator = SPACE if 2 * spaced > len(lines) else separator
    if not commas and not points:
        # The sample holds only padding or whole numbers.
        commas, points = head.count(b",", 0, _MARK_BYTES), head.count(b".", 0, _MARK_BYTES)
    return Dialect(separator, "," if commas > points else ".")


def find_header(cells: pl.DataFrame, key: str, count: int) -> int | None:
    """The row that names the columns, below any titles; or None if there is none.

    `key` is a heading in lower case that the header may have. `count` values are expected.
    """
    if len(cells) == 1 and cells.width in (1, count):
        return None
    rows = [[cell for cell in row if cell] for row in cells.head(_HEADER_SEARCH_ROWS).rows()]
    for index, row in enumerate(rows):
        is_title = len(row) == 1 < cells.width and index + 1 < len(rows)
        if key in map(str.casefold, row) and not is_title:
            return index
    # Titles are narrower than the table.
    widest = max(rows, key=len)
    if _has_number(widest):
        return None
    if cells.width == 1:
        is_number = parse_numbers(cells[:_HEADER_SEARCH_ROWS, 0]).is_not_null()
        if is_number.any() and is_number[(first := is_number.arg_true()[0]) :].all():
            return int(first) - 1
        # In a bare list of words, only a repeat or the count shows that the first is a value.
        if widest[0].casefold() not in _LABEL_HEADINGS:
            if (cells[:, 0] == widest[0]).sum() > 1:
                return None
            if len(cells) == count:
                remedy = "Put `label` on a line above the values."
                raise InputError(f"`{widest[0]}` may be a heading or a value. {remedy}")
    return rows.index(widest)


def has_units_row(body: pl.DataFrame, key: str, count: int) -> bool:
    """Of the named columns below `find_header`'s row. Only a row with no other use can be one."""
    if len(body) < 2 or _has_number(row := body.row(0)):
        return False
    if key in body and body[key][0] in ("-", "(-)", "[-]", "#"):
        return True
    is_blank = all(cell.lower() in MISSING_VALUES for cell in row if cell)
    is_spare = key in body or len(body) == count + 1
    return is_spare and not is_blank and is_units_row(row, body.row(1))


def headings_above(preamble: list[str], dialect: Dialect, width: int) -> list[str]:
    """The names of `width` columns of numbers, from the lines above; empty if those are titles.

    Units on a line of their own are joined to the names, as in "Current (nA)".
    """
    lines = [line for line in preamble if line.strip(' \t;,"`')][-2:]
    is_one_cell = width == 1 and dialect.separator == SPACE
    rows = [[line.strip(' \t;,"')] if is_one_cell else dialect.split(line) for line in lines]
    rows = [row for row in rows if len(row) >= min(width, _MAX_NEEDED_HEADINGS) and any(row)]
    if not rows or (width > 2 and not any(rows[-1][1:])):
        return []
    names, last = rows[0], rows[-1]
    if len(rows) == 2 and len(names) >= len(last) and all(names[: min(width, 2)]):
        units = [cell.strip("()[]") for cell in last]
        if is_units_row(units):
            return [f"{name} ({unit})" for name, unit in zip(names, units, strict=False)]
    return last


def is_units_row(row: Row, next_row: Row | None = None) -> bool:
    """Whether the row under a header holds units.

    Give `next_row` if the row could as well be data. A unit must then be in brackets, or be a
    known symbol above a number. Otherwise any very short word may be a unit.
    """
    if next_row is None:
        return not _QUANTITY_SYMBOLS.intersection(row) and all(
            re.fullmatch(r"\S{1,3}", cell) or _UNIT.fullmatch(cell) for cell in row if cell
        )
    return all(
        _BRACKETS_OR_DASH.fullmatch(cell) or (_UNIT.fullmatch(cell) and _has_number([below]))
        for cell, below in zip(row, next_row, strict=True)
        if cell
    )


def _has_number(row: Row) -> bool:
    return parse_numbers(pl.Series(row, dtype=pl.String)).count() > 0


def _first_lines(head: bytes) -> list[bytes]:
    lines = re.sub(rb'"[^"]*"', b"x", head).split(b"\n", _TEXT_LINES)[:_TEXT_LINES]
    return [line.strip(b" ") for line in lines if line.strip(b" \t;,")]


def _last_numeric_lines(head: bytes) -> list[bytes]:
    tail = head[-_SAMPLE_BYTES:].splitlines()
    whole = tail[1:] if len(head) > _SAMPLE_BYTES and len(tail) > 2 else tail
    if lines := list(islice(filter(_is_mostly_digits, reversed(whole)), _LAST_LINES)):
        return lines[::-1]
    starts = (line[:_SAMPLE_BYTES] for line in head[:_HEAD_BYTES].splitlines())
    return list(islice(filter(_is_mostly_digits, starts), _FIRST_LINES))


def _is_mostly_digits(line: bytes) -> bool:
    text = line.lower().replace(b"nan", b"0")
    digits = len(text) - len(text.translate(None, b"0123456789"))
    letters = len(text) - len(text.translate(None, b"abcdfghijklmnopqrstuvwxyz"))
    is_split = digits > 0 and bool(re.search(rb"[,;\t]", text))
    return is_split or digits > letters / _LETTERS_PER_DIGIT


def _find_separator(lines: list[bytes], numeric: bool, has_points: bool) -> str | None:
    """The first mark that splits enough lines. A comma comes last, since it may be decimal."""
    # Beside numbers a tab may be padding. In text, a semicolon or a bar may be part of a cell.
    marks = ";\t|," if numeric else "\t;,"
    counts = {mark: sum(_splits(line, mark.encode(), numeric) for line in lines) for mark in marks}
    most = max(counts.values())
    # Rows of text may end early.
    needed = len(lines) // 2 + 1 if numeric else max(most / 2, most - _MAX_TITLES, 1)
    found = next((mark for mark in marks if counts[mark] >= needed), None)
    return found or ("," if counts[","] and not has_points else None)


def _splits(line: bytes, mark: bytes, numeric: bool) -> bool:
    others = max(line.count(b","), line.count(b"\t")) if numeric else 0
    return _RARE_MARK_RATIO * line.count(mark) > others


def _is_decimal_comma(lines: list[bytes], numeric: bool) -> bool:
    """Whether `1,5` is one number, in lines that no other mark splits."""
    if not numeric:
        # Only a single heading shows that these are not pairs of a row's number and its class.
        heading, *values = lines
        is_single = b"," not in heading and not _COMMA_NUMBER.fullmatch(heading)
        return is_single and all(map(_fits_decimal_comma, values))
    words = b" ".join(lines).replace(b'"', b"").split()
    fitting = [w for w in words if _fits_decimal_comma(w) or re.fullmatch(rb"[A-Za-z#/-]+", w)]
    firsts = [word.partition(b",")[0] for word in words]
    are_whole = all(first.isdigit() and len(first) < _MAX_INDEX_DIGITS for first in firsts)
    is_index = are_whole and len(firsts) > _MIN_COUNTED_ROWS
    counts_up = is_index and all(b - a == 1 for a, b in pairwise(map(int, firsts)))
    return len(fitting) > _FITTING_SHARE * len(words) and not counts_up


def _fits_decimal_comma(cell: bytes) -> bool:
    return bool(_COMMA_NUMBER.fullmatch(cell)) or decode(cell).lower() in MISSING_VALUES
