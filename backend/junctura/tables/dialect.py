"""How a text file of numbers is written: its separator, its decimal mark, and its header."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.text import decode
from junctura.tables.scanner import CELLS, OFFSET, REPEATS, SPACE, TEXT, WORDS, scan

_COMMA_NUMBER = re.compile(rb"[-+]?\d+(,\d+)?([eE][-+]?\d+)?|[A-Za-z#/-]+")
_LONE_NUMBER = re.compile(rb"[ \t]*\d+[ \t;,]*[\r\n]")
_LIKE_A_NUMBER = re.compile(r"[-+(]?\d[\d.,'\s]*([eE][-+]?\d+)?[-)]?")
_SHAPE = re.compile(rb"[ \t]*\d+(?:[ \t;,]+\d+){0,2}[ \t;,]*[\r\n]")
_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}")
_LINE = re.compile(rb"[^\r\n]*")
# What pandas writes over unnamed columns: `,0,1,2` or `name,0,1,2`.
_NUMBERED_HEADER = re.compile(rb'[A-Za-z_" ]*[,;\t]"?0"?([,;\t]"?1"?[,;\t].*?)?(?:\r\n?|\n)')
_MAX_HEADER_LINES = 1000
# Text may stand in this many columns at either end of a line.
_END_COLUMNS = 16


@dataclass(frozen=True)
class Dialect:
    separator: int
    decimal: int
    # A bit for each column that holds text all the way down, such as names or time stamps.
    text_columns: int
    # Where the numbers start.
    offset: int
    # The lines above them, blank ones included.
    preamble: list[str]
    # The places of such columns that follow the samples, and lie beyond those bits.
    late_text: tuple[int, ...] = ()

    @property
    def text_places(self) -> list[int]:
        return [p for p in range(_END_COLUMNS) if self.text_columns >> p & 1] + [*self.late_text]

    def split(self, line: str) -> list[str]:
        if self.separator != SPACE:
            cells = next(csv.reader([line[:100_000]], delimiter=chr(self.separator)), [])
            return [cell.strip(' \t"') for cell in cells]
        line = line[:100_000].strip("#% \t")
        if re.search(r"\t| {2}", line):
            return [cell.strip() for cell in re.split(r"\t| {2}", line) if cell.strip()]
        return re.findall(r"[^\s(\[]+(?:\s?[(\[][^)\]]{0,40}[)\]])?|\S+", line)

    def header(self, width: int) -> list[str]:
        """The name of each column, joined with its unit if that stands on a line of its own."""
        lines = [line for line in self.preamble if line.strip(' \t;,"`')][-2:]
        whole = width == 1 and self.separator == SPACE
        rows = [[line.strip(' \t;,"')] if whole else self.split(line) for line in lines]
        return _joined_header(rows, width)


def _joined_header(rows: list[list[str]], width: int) -> list[str]:
    """From the last rows above the numbers; empty if they are titles."""
    rows = [row for row in rows[-2:] if len(row) >= min(width, 64) and any(row)]
    if not rows or (width > 2 and not any(rows[-1][1:])):
        return []
    names = rows[-1]
    bare = (re.fullmatch(r"[(\[]?(\S{0,3}|G/G_?0|k?Ohms?)[)\]]?", name) for name in names)
    if (
        len(rows) == 2
        and all(bare)
        and all(rows[0][: min(width, 2)])
        and len(rows[0]) >= len(names)
    ):
        units = [name.strip("()[]") for name in names]
        # Short names, such as `t` and `G`, under a row of group names are no units.
        if not {"t", "G", "I", "x", "z"} & set(units):
            return [f"{top} ({unit})" for top, unit in zip(rows[0], units, strict=False)]
    return names


def find_dialect(head: bytes) -> Dialect:
    """`head` is the start of the file, up to a line end."""
    marks = Dialect(*_marks(head), 0, 0, [])
    runs = scan(head, marks.separator, marks.decimal).runs
    if (runs[:, CELLS] == runs[:, WORDS]).all():
        raise InputError("it holds no numbers, so it is not a trace file.")
    text_columns = _text_columns(head, runs, marks) if runs[:, TEXT].any() else 0
    first = _first_data_run(head, runs, marks, text_columns)
    offset = int(runs[first, OFFSET])
    numbered = _NUMBERED_HEADER.match(head, offset)
    if numbered and (numbered[1] or not runs[first, TEXT] & text_columns):
        offset = numbered.end()
    preamble = re.split(r"\r\n|\r|\n", decode(head[:offset]))[:-1]
    late_text = _late_text(head, runs[runs[:, OFFSET] >= offset], marks)
    return Dialect(marks.separator, marks.decimal, text_columns, offset, preamble, late_text)


def cells_pattern(separator: int, places: Sequence[int]) -> re.Pattern[bytes]:
    """Matches any line, with a group for the cell at each place that it reaches."""
    marks = rb" \t" if separator == SPACE else re.escape(bytes([separator]))
    mark = b"[%s]%s" % (marks, b"++" if separator == SPACE else b"")
    cell = rb'(?:[ ]*+(?:"[^"]*+")++)?+[^%s]*+' % marks
    pattern = b""
    for before, place in reversed([*zip([None, *places], places, strict=False)]):
        skipped = b"(?:%s%s){%d}" % (cell, mark, place if before is None else place - before - 1)
        pattern = b"(?:%s%s(%s)%s)?" % (b"" if before is None else mark, skipped, cell, pattern)
    return re.compile((rb"[ \t]*+" if separator == SPACE else b"") + pattern)


def unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def line_at(text: bytes, offset: int) -> str:
    return decode(_LINE.match(text, offset)[0])  # type: ignore[index]


def _text_columns(head: bytes, runs: NDArray[np.int64], marks: Dialect) -> int:
    """Text in the same column of most lines belongs to the table, unless it is a misread number."""
    numbers = runs[:, CELLS] - runs[:, WORDS]
    weights, found = runs[:, REPEATS] * numbers, 0
    for column in range(_END_COLUMNS):
        has_text = (runs[:, TEXT] >> column & 1) * (numbers > 0)
        if has_text @ weights > 0.5 * weights.sum() and has_text.sum() > 1:
            line = line_at(head, runs[np.flatnonzero(has_text)[-1], OFFSET])
            cells = line.split() if marks.separator == SPACE else marks.split(line)
            cell = cells[column] if column < len(cells) else ""
            if _is_no_misread_number(cell):
                found |= 1 << column
    return found


def _late_text(head: bytes, runs: NDArray[np.int64], marks: Dialect) -> tuple[int, ...]:
    """The same among the last columns of a wide table. Missing values count for neither side."""
    worded = runs[runs[:, TEXT] >> _END_COLUMNS != 0]
    if len(worded) < 2:
        return ()
    width = int(worded[:, CELLS].max())
    places = range(max(_END_COLUMNS, width - _END_COLUMNS), width)
    pattern = cells_pattern(marks.separator, places)
    words, numbers = np.zeros((2, len(places)), int)
    for run in runs[:32]:
        cells = pattern.match(line_at(head, run[OFFSET]).encode()).groups()  # type: ignore[union-attr]
        for index, cell in enumerate(cells):
            found = scan((cell or b"") + b"\n", marks.separator, marks.decimal)
            if found.runs[:, TEXT].any():
                words[index] += _is_no_misread_number(unquoted(decode(cell)))
            elif np.isfinite(found.values).any():
                numbers[index] += run[REPEATS]
    return tuple(p for p, w, n in zip(places, words, numbers, strict=True) if w > max(n, 1))


def _is_no_misread_number(cell: str) -> bool:
    return not _LIKE_A_NUMBER.fullmatch(cell[:50]) or bool(_DATE.fullmatch(cell))


def _first_data_run(head: bytes, runs: NDArray[np.int64], marks: Dialect, text_columns: int) -> int:
    numbers = runs[:, CELLS] - runs[:, WORDS]
    is_data = (runs[:, TEXT] & ~text_columns == 0) & (numbers > 0)
    # A line with one spoilt cell must be refused, not passed over as a title.
    is_data |= (numbers >= 8) & (numbers > 3 * runs[:, WORDS])
    # A lone whole number among the titles, such as a year or a count.
    for run in np.flatnonzero(is_data[: np.flatnonzero(~is_data[:50]).max(initial=0)]):
        if runs[run, REPEATS] > 2 or not _LONE_NUMBER.match(head, runs[run, OFFSET]):
            break
        is_data[run] = False
    first = int(is_data.argmax()) if is_data.any() else len(runs)
    # The shape of the matrix, written above it.
    is_narrow = first + 1 < len(runs) and runs[first + 1, CELLS] >= 8 and runs[first, REPEATS] == 1
    if is_narrow and _SHAPE.match(head, runs[first, OFFSET]):
        return first + 1
    while 0 < first <= _MAX_HEADER_LINES and numbers[first - 1]:
        cells = marks.split(line_at(head, runs[first - 1, OFFSET]))
        as_wide = runs[first - 1, CELLS] == runs[min(first, len(runs) - 1), CELLS]
        if not as_wide or not all(re.search(r"\d", cell) for cell in cells if cell):
            break
        first -= 1
    if first == len(runs) or first > _MAX_HEADER_LINES:
        raise InputError(
            "it holds no table of plain numbers. Write one number in each cell, with the same "
            "decimal mark throughout and no thousands marks."
        )
    return first


def _marks(head: bytes) -> tuple[int, int]:
    """The separator and the decimal mark, from the last lines that are mostly numbers."""
    ends = head[-4096:].splitlines()
    lines = ends[1:] if len(head) > 4096 and len(ends) > 2 else ends
    lines = list(islice(filter(_is_numeric, reversed(lines)), 16))[::-1]
    if not lines:
        lines = [line[:4096] for line in head[:65_536].splitlines() if _is_numeric(line[:4096])][
            :24
        ]
    half = len(lines) / 2
    sample = b"\n".join(lines)
    commas, points = (len(re.findall(rb"\d" + mark + rb"\d", sample)) for mark in (b",", rb"\."))
    decimal = ord("," if commas > points else ".")
    if not commas and not points:
        # The last lines hold only padding or whole numbers.
        decimal = ord("," if head.count(b",", 0, 8192) > head.count(b".", 0, 8192) else ".")
    for mark in (b";", b"\t", b"|"):
        if sum(_may_part(line, mark) for line in lines) > half:
            if mark == b"\t" and sum(bool(re.search(rb"\d +[-\d]", x)) for x in lines) > half:
                return (ord("\t") if b":" in sample else SPACE), decimal
            return ord(mark), decimal
    if sum(b"," in line for line in lines) <= (half if points else 0):
        return SPACE, ord(".")
    tokens = sample.replace(b'"', b"").split()
    if not points and sum(bool(_COMMA_NUMBER.fullmatch(x)) for x in tokens) > 0.9 * len(tokens):
        wholes = [token.partition(b",")[0] for token in tokens]
        counts_up = len(wholes) > 8 and all(whole.isdigit() and len(whole) < 18 for whole in wholes)
        if not (counts_up and (np.diff([int(whole) for whole in wholes]) == 1).all()):
            return SPACE, ord(",")
    return ord(","), ord(".")


def _may_part(line: bytes, mark: bytes) -> bool:
    """Beside far more commas or tabs, it belongs to a cell of text."""
    return 8 * line.count(mark) > max(line.count(b","), line.count(b"\t"))


def _is_numeric(line: bytes) -> bool:
    text = line.lower().replace(b"nan", b"0")
    digits = len(text) - len(text.translate(None, b"0123456789"))
    letters = len(text) - len(text.translate(None, b"abcdfghijklmnopqrstuvwxyz"))
    return digits > letters / 2 or (digits > 0 and len(re.findall(rb"[,;\t]", text)) > 0)
