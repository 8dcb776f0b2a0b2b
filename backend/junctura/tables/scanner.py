"""The compiled loop that turns lines of text into numbers."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

SPACE = 32
# Columns of `Scan.runs`.
CELLS, REPEATS, TEXT, WORDS, OFFSET, LINE = range(6)

_POWERS = 10.0 ** np.arange(309)
_WHOLE_POWERS = 10 ** np.arange(9)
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


def scan(text: bytes, separator: int, decimal: int, text_columns: int = 0) -> Scan:
    """`text` is bytes that end in a line end. A line with text outside `text_columns` is a run
    of its own. With `SPACE` as the separator, any spaces and tabs part the cells."""
    if text[-1:] not in (b"\r", b"\n"):
        raise ValueError("The scanner stops only at a line end.")
    # Digits are fetched eight at a time, and so from past the end.
    data = np.frombuffer(text + bytes(16), np.uint8, len(text))
    values = np.empty(len(data) + 1)
    for room in (256, len(data) // 2 + 2):
        runs = np.empty((room, 6), np.int64)
        count, run_count, lines = _scan(data, separator, decimal, text_columns, values, runs)
        if run_count < room:
            break
    return Scan(values[:count], runs[:run_count].copy(), lines)


# Without reference counts, which would cost more than the parsing.
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
_compiled = njit(**_OPTIONS)
_inlined = njit(inline="always")


@_inlined
def _at(data: NDArray[np.uint8], index: int) -> int:
    return np.int64(data[np.uint64(index)])  # type: ignore[return-value]


def _load_eight_bytes(typing_context: Any, data: Any, index: Any) -> Any:
    def load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(data)(context, builder, arguments[0]).data
        word = context.get_value_type(types.int64).as_pointer()
        return builder.load(builder.bitcast(builder.gep(start, [arguments[1]]), word), align=1)

    return types.int64(data, types.int64), load


_eight_bytes: Any = intrinsic(_load_eight_bytes)


@_inlined
def _digits(data: NDArray[np.uint8], i: int) -> tuple[int, int]:
    """Up to eight digits at once: their value, and how many there are."""
    word = _eight_bytes(data, i) ^ 0x3030303030303030
    others = ((word + 0x7676767676767676) | word) & -0x7F7F7F7F7F7F7F80
    count = trailing_zeros(others) >> 3  # type: ignore[call-arg]
    word = (word << (32 - 4 * count)) << (32 - 4 * count)
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
    return (word * 10000 + (word >> 32)) & 0xFFFFFFFF, count


@_inlined
def _number(data: NDArray[np.uint8], i: int, decimal: int) -> tuple[float, int, bool]:
    """The number that starts at `i`, where it ends, and whether there is one."""
    negative = _at(data, i) == 45
    i += negative | (_at(data, i) == 43)
    mantissa, exponent, first = 0.0, 0, i
    while np.uint64(_at(data, i) - 48) < 10:
        mantissa = mantissa * 10 + (_at(data, i) - 48)
        i += 1
    digits = i - first
    if _at(data, i) == decimal:
        i += 1
        count = 8
        while count == 8:
            group, count = _digits(data, i)
            if mantissa < 1e30:
                mantissa = mantissa * _POWERS[np.uint64(count)] + group
                exponent -= count
            i += count
            digits += count
    if _at(data, i) | 32 == 101 and digits:
        falls = _at(data, i + 1) == 45
        i += 1 + (falls | (_at(data, i + 1) == 43))
        power, first = 0, i
        while np.uint64(_at(data, i) - 48) < 10:
            power = min(power * 10 + _at(data, i) - 48, 9999)
            i += 1
        exponent += -power if falls else power
        digits = i - first
    if -308 <= exponent <= 0:
        value = mantissa / _POWERS[np.uint64(-exponent)]
    else:
        value = mantissa * 10.0 ** float(exponent) if mantissa else 0.0
    return -value if negative else value, i, digits > 0


@_inlined
def _usual_number(data: NDArray[np.uint8], i: int, decimal: int) -> tuple[float, int]:
    """A shortcut for [-]d.ddd[e±dd], as instruments write: the value and its end, or -1."""
    negative = _at(data, i) == 45
    i += negative
    mantissa = _at(data, i) - 48
    if _at(data, i + 1) != decimal or np.uint64(mantissa) > 9:
        return 0.0, -1
    group, places = _digits(data, i + 2)
    mantissa = mantissa * _WHOLE_POWERS[np.uint64(places)] + group
    if places == 8:
        group, count = _digits(data, i + 10)
        mantissa = mantissa * _WHOLE_POWERS[np.uint64(count)] + group
        places += count
        if count == 8:
            if mantissa < 10**15:
                return 0.0, -1
            i += _digits(data, i + 18)[1]  # These lie below double precision.
    i += 2 + places
    word = _eight_bytes(data, i)
    if word & 0xFFDF == 0x2D45 or word & 0xFFDF == 0x2B45:
        tens, ones = (word >> 16 & 0xFF) - 48, (word >> 24 & 0xFF) - 48
        places += (tens * 10 + ones) * ((word >> 8 & 0xFF) - 44)
        if np.uint64(tens) > 9 or np.uint64(ones) > 9 or places < 0:
            return 0.0, -1
        i += 4
    return (-mantissa if negative else mantissa) / _POWERS[np.uint64(places)], i


@_compiled
def _usual_cells(
    data: NDArray[np.uint8],
    i: int,
    mark: int,
    decimal: int,
    values: NDArray[np.float64],
    count: int,
) -> tuple[int, int]:
    """Reads usual numbers while each is followed by `mark`: where that ends, and the new count."""
    while True:
        value, end = _usual_number(data, i, decimal)
        if end < 0:
            return i, count
        if _at(data, end) != mark:
            if _at(data, end) != 13 or _at(data, end + 1) != mark or mark != 10:
                return i, count
            end += 1
        values[np.uint64(count)] = value
        i, count = end + 1, count + 1


@_compiled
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


@_compiled
def _scan(
    data: NDArray[np.uint8],
    separator: int,
    decimal: int,
    text_columns: int,
    values: NDArray[np.float64],
    runs: NDArray[np.int64],
) -> tuple[int, int, int]:
    i, count, run, line, last_cells = 0, 0, -1, 0, -1
    while i < len(data) and run + 1 < len(runs):
        if last_cells == 1:
            i, reached = _usual_cells(data, i, 10, decimal, values, count)
            runs[run, REPEATS] += reached - count
            line, count = line + reached - count, reached
            if i == len(data):
                break
        offset, cell, cells, text, words = i, 0, 0, 0, 0
        while True:
            i, reached = _usual_cells(data, i, separator, decimal, values, count + cell)
            if reached > count + cell:
                cell = cells = reached - count
            while _at(data, i) == SPACE or (_at(data, i) == 9 and separator != 9):
                i += 1
            value, end = _usual_number(data, i, decimal)
            is_number = end >= 0 and _at(data, end) < 14
            if not is_number:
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


@_inlined
def _is_nan(data: NDArray[np.uint8], i: int, separator: int) -> bool:
    after = _at(data, i + 3)
    ends = after == separator or after == 10 or after == 13
    return _at(data, i + 1) | 32 == 97 and _at(data, i + 2) | 32 == 110 and ends
