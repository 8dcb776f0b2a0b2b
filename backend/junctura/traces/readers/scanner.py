"""The compiled loop that turns lines of text into numbers."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

SPACE = 32
# Columns of `Scan.runs`.
CELLS, REPEATS, TEXT, WORDS, OFFSET, LINE = range(6)

_POWERS = 10.0 ** np.arange(309)
_MISSING = ("nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "#div/0!", "#num!", "#value!")


def _packed(word: str) -> int:
    return int.from_bytes(word.encode()[-7:], "big")


_MISSING_CODES = np.array([_packed(word) for word in (*_MISSING, "-nan", "+nan")])
_INFINITE_CODES = np.array([_packed(word) for word in ("inf", "+inf", "infinity")])
_MINUS_INFINITY = _packed("-inf")


class Scan(NamedTuple):
    # The cells of all lines end to end. An empty cell, or one of text, is NaN.
    values: NDArray[np.float64]
    # One row for each run of alike lines, blank ones aside: the cells of a line, up to its last
    # that is not empty; how many lines; a bit for each column that holds text (bit 62 for all the
    # later ones); how many cells of text; and the byte and the line at which the run starts.
    runs: NDArray[np.int64]
    lines: int


def scan(text: Any, separator: int, decimal: int, text_columns: int = 0) -> Scan:
    """`text` is bytes that end in a line end. A line with text outside `text_columns` is a run
    of its own. With `SPACE` as the separator, any spaces and tabs part the cells."""
    data = np.frombuffer(text, np.uint8)
    if not len(data) or data[-1] not in b"\r\n":
        raise ValueError("The scanner stops only at a line end.")
    # Pages that are never written cost nothing.
    values, runs = np.empty(len(data) + 1), np.empty((len(data) // 2 + 1, 6), np.int64)
    count, run_count, lines = _scan(data, separator, decimal, text_columns, values, runs)
    return Scan(values[:count], runs[:run_count].copy(), lines)


@njit(cache=True, nogil=True, inline="always")
def _at(data: NDArray[np.uint8], index: int) -> int:
    return np.int64(data[np.uint64(index)])  # type: ignore[return-value]


@njit(cache=True, nogil=True, inline="always")
def _number(data: NDArray[np.uint8], i: int, decimal: int) -> tuple[float, int, bool]:
    """The number that starts at `i`, where it ends, and whether there is one."""
    negative = _at(data, i) == 45
    i += negative or _at(data, i) == 43
    mantissa, exponent, first = 0, 0, i
    while np.uint64(_at(data, i) - 48) < 10:
        if mantissa < 10**17:
            mantissa = mantissa * 10 + _at(data, i) - 48
        else:
            exponent += 1
        i += 1
    digits = i - first
    if _at(data, i) == decimal:
        i += 1
        first = i
        while np.uint64(_at(data, i) - 48) < 10:
            if mantissa < 10**17:
                mantissa = mantissa * 10 + _at(data, i) - 48
                exponent -= 1
            i += 1
        digits += i - first
    if digits and _at(data, i) | 32 == 101:
        falls = _at(data, i + 1) == 45
        i += 1 + (falls or _at(data, i + 1) == 43)
        power, first = 0, i
        while np.uint64(_at(data, i) - 48) < 10:
            power = min(power * 10 + _at(data, i) - 48, 9999)
            i += 1
        exponent += -power if falls else power
        digits = i - first
    scale = _POWERS[np.uint64(min(abs(exponent), 308))]
    value = mantissa / scale if exponent < 0 else mantissa * scale
    return -value if negative else value, i, digits > 0


@njit(cache=True, nogil=True)
def _odd_cell(
    data: NDArray[np.uint8], i: int, separator: int, decimal: int
) -> tuple[float, int, int]:
    """Any cell but a bare number: its value, its end, and 0 if empty, 1 if a value, 2 if text."""
    quoted = _at(data, i) == 34
    i += quoted
    while _at(data, i) == SPACE and (quoted or separator != SPACE):
        i += 1
    value, end, is_number = _number(data, i, decimal)
    if quoted and separator == 44 and _at(data, end) == 44:
        value, end, is_number = _number(data, i, 44)
    code, length = 0, 0
    while True:
        byte = _at(data, i)
        parts = byte == separator or (byte == 9 and separator == SPACE)
        if byte == 10 or byte == 13 or (parts and not quoted):
            break
        if byte == 34:
            quoted = not quoted and length > 0 and _at(data, i - 1) == 34
        elif byte != SPACE and byte != 9:
            is_number = is_number and i < end
            code = ((code << 8) | (byte | 32 if 65 <= byte <= 90 else byte)) & (2**56 - 1)
            length += 1
        i += 1
    if is_number or not length:
        return (value if is_number else np.nan), i, int(is_number)
    if length <= 8:
        for known in _MISSING_CODES:
            if code == known:
                return np.nan, i, 1
        for known in _INFINITE_CODES:
            if code == known:
                return np.inf, i, 1
        if code == _MINUS_INFINITY:
            return -np.inf, i, 1
    return np.nan, i, 2


@njit(cache=True, nogil=True)
def _scan(
    data: NDArray[np.uint8],
    separator: int,
    decimal: int,
    text_columns: int,
    values: NDArray[np.float64],
    runs: NDArray[np.int64],
) -> tuple[int, int, int]:
    i, count, run, line, last_cells = 0, 0, -1, 0, -1
    while i < len(data):
        offset, cell, cells, text, words = i, 0, 0, 0, 0
        while True:
            while _at(data, i) == SPACE or (_at(data, i) == 9 and separator != 9):
                i += 1
            value, end, is_number = _number(data, i, decimal)
            byte, kind = _at(data, end), 1
            if not (is_number and (byte == separator or byte == 10 or byte == 13)):
                # Padding is common enough for a shortcut.
                if (
                    end == i
                    and byte | 32 == 110
                    and i + 3 < len(data)
                    and _is_nan(data, i, separator)
                ):
                    value, end = np.nan, i + 3
                else:
                    value, end, kind = _odd_cell(data, i, separator, decimal)
                    if kind == 2:
                        text |= 1 << min(cell, 62)
                        words += 1
                byte = _at(data, end)
            values[np.uint64(count + cell)] = value
            cell += 1
            if kind:
                cells = cell
            i = end + 1
            if byte == 10 or byte == 13:
                break
        if byte == 13 and i < len(data) and _at(data, i) == 10:
            i += 1
        if cells:
            is_odd = text & ~text_columns != 0
            if cells == last_cells and not is_odd:
                runs[run, REPEATS] += 1
            else:
                run += 1
                runs[run, CELLS], runs[run, REPEATS], runs[run, TEXT] = cells, 1, text
                runs[run, WORDS], runs[run, OFFSET], runs[run, LINE] = words, offset, line
            last_cells = -1 if is_odd else cells
            count += cells
        line += 1
    return count, run + 1, line


@njit(cache=True, nogil=True, inline="always")
def _is_nan(data: NDArray[np.uint8], i: int, separator: int) -> bool:
    after = _at(data, i + 3)
    ends = after == separator or after == 10 or after == 13
    return _at(data, i + 1) | 32 == 97 and _at(data, i + 2) | 32 == 110 and ends
