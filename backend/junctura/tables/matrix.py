"""Text of any size to a matrix of numbers, a chunk at a time and on every core."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.spool import CHUNK_VALUES, Spool, load_view
from junctura.core.text import decode_chunks
from junctura.core.threads import cpu_count
from junctura.tables.dialect import Dialect, find_dialect, line_at
from junctura.tables.scanner import CELLS, LINE, OFFSET, REPEATS, SPACE, TEXT, WORDS, Scan, scan
from junctura.traces.io.formats.base import MIN_SAMPLES, CompanionFileError, InputFile
from junctura.traces.io.formats.names import header_settings, parse_name, stated_options
from junctura.traces.io.formats.text_columns import TextCells

MAX_LINE_BYTES = 64 * 2**20
_CHUNK_BYTES = 2**20
_HEAD_BYTES = 2**15
_BARE_COLUMN = re.compile(rb"(?:-?[0-9]+\.[0-9]+(?:[eE][-+][0-9]+)?\r?\n){8}")
# The 0 that pandas writes over a column; unless values near zero follow, like it.
_SERIES_HEADER = re.compile(rb"0\r?\n(?!-?0\.000|[-0-9.]+[eE]-(?:0[4-9]|[1-9]))")
_COMMENT = re.compile(r"\s*(#(?![A-Z]+[!?])|%|//|```)")
_MAX_RUNS = 5_000_000
_THREADS = min(4, cpu_count())


@dataclass(frozen=True)
class TextMatrix:
    # Short lines are padded with NaN.
    values: NDArray[Any]
    header: list[str]
    preamble: list[str]
    # Spaces part its lines, and these differ in length: an empty cell leaves no mark.
    has_unplaced_cells: bool
    # Options that lines further down state otherwise than the header.
    varying: set[str]
    # A value for each line, if the lines are long enough to be traces.
    texts: dict[str, list[str]]


def utf8_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    first = stream.read(_CHUNK_BYTES)
    chunks = chain([first], iter(lambda: stream.read(_CHUNK_BYTES), b""))
    if first.isascii():  # ASCII is UTF-8 already.
        return chunks
    return (text.replace("−", "-").encode() for text in decode_chunks(chunks))


def line_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Every chunk but the last ends at a line end."""
    waiting: list[Any] = []
    size = 0
    for chunk in chunks:
        end = (chunk.rfind(b"\n") + 1) or (chunk.rfind(b"\r", 0, -1) + 1)
        if end:
            whole = end == len(chunk) and not size
            yield chunk if whole else b"".join([*waiting, memoryview(chunk)[:end]])
            waiting, size = [], 0
        waiting.append(chunk[end:])
        size += len(chunk) - end
        if size > MAX_LINE_BYTES:
            raise InputError("a line is longer than 64 MiB. Write one sample per line.")
    if size:
        yield b"".join(waiting)


def read_matrix(chunks: Iterator[bytes], file: InputFile) -> TextMatrix:
    chunks = _whole_lines(chunks, file)
    first = next(chunks, b"\n")
    while len(first) < _CHUNK_BYTES // 2 and (more := next(chunks, None)):
        first += more
    if not first.strip():
        raise InputError("the file is empty.")
    dialect = _dialect(first)
    table = _Table(dialect, file)
    done = 0
    body = first[dialect.offset :] or b"\n"
    texts = TextCells(dialect) if dialect.text_places and _is_wide(body, dialect) else None
    chunks = chain([body], chunks)
    for chunk, found in _scanned(map(texts.take_from, chunks) if texts else chunks, dialect):
        left_out = table.add(chunk, found)
        if texts:
            texts.keep(left_out)
        done += len(chunk)
        file.progress(min(1, done / file.size))
        if file.max_values and table.size > file.max_values and done < file.size:
            file.is_clipped = True
            break
    values = table.matrix()
    if dialect.text_columns & 1 and len(values) < 100 and values.shape[1] < MIN_SAMPLES:
        raise CompanionFileError("a list of named values")
    header = dialect.header(values.shape[1]) if dialect.preamble else []
    for place, name in enumerate(header[:8]):
        if dialect.text_columns >> place & 1 and parse_name(name).role == "bias":
            raise InputError(f"`{name}` holds text. Write its unit in the heading alone.")
    unplaced = dialect.separator == SPACE and table.size < values.size
    headings = [line for line in dialect.preamble if header and line.strip(" \t;,")]
    columns = texts.columns(headings[-1] if headings else "") if texts else {}
    return TextMatrix(values, header, dialect.preamble, unplaced, table.varying, columns)


def _is_wide(body: bytes, dialect: Dialect) -> bool:
    """A recording's millions of time stamps are of no use, and slow to collect."""
    line = line_at(body, 0).encode() + b"\n"
    return len(scan(line, dialect.separator, dialect.decimal).values) > MIN_SAMPLES


def _dialect(first: bytes) -> Dialect:
    """From a few lines where those suffice, since a dataset may have thousands of files."""
    if (named := _SERIES_HEADER.match(first)) and _BARE_COLUMN.match(first, named.end()):
        return Dialect(SPACE, ord("."), 0, named.end(), [""])
    if _BARE_COLUMN.match(first):
        return Dialect(SPACE, ord("."), 0, 0, [])
    end = first.find(b"\n", 2048) + 1
    if end and not first[:end].translate(None, b"0123456789+-.,;eE \t\r\n"):
        return find_dialect(first[:end])
    end = first.find(b"\n", _HEAD_BYTES) + 1
    for _ in range(4):
        end = end and first.find(b"\n", end) + 1
    try:
        return find_dialect(first[: end or None])
    except InputError:
        return find_dialect(first)


def _whole_lines(chunks: Iterator[bytes], file: InputFile) -> Iterator[bytes]:
    """Ends the last line, or leaves it out if it shows that the file was cut short."""
    before = b""
    for chunk in chunks:
        if chunk.endswith((b"\n", b"\r")):
            before = chunk
            yield chunk
        elif not chunk.strip(b"\0\x1a \t"):
            continue
        elif not _is_cut_short(before, chunk):
            yield chunk + b"\n"
        elif before:
            file.note("truncated_file", "It is truncated: its unfinished last line was left out.")
        else:
            raise InputError("it is truncated within its first line.")


def _is_cut_short(before: bytes, line: bytes) -> bool:
    """Whether a last line with no line end is written unlike those before it."""
    if b"\0" in line:
        return True
    lines = [other for other in before[-_CHUNK_BYTES:].splitlines()[-12:] if other.strip()]
    for mark in (b";", b"\t", b","):
        counts = {other.count(mark) for other in lines[len(lines) > 3 :]}
        if len(lines) > 1 and len(counts) == 1 and line.count(mark) < min(counts):
            # A lone whole number may end a column of decimal commas, as 0 does.
            return not (mark == b"," and counts == {1} and line.strip() == b"0")
    words = {len(other.split()) for other in lines}
    if len(lines) > 1 and len(words) == 1 and len(line.split()) < min(words):
        return True
    pattern = rb"[-+]?[0-9.]+(?:[eE][-+]?[0-9]*)?|[-+]"
    if b"." not in line[-200:] + before[-200:] and not re.search(rb",[-0-9e]*,", line[-200:]):
        pattern = pattern.replace(b".", b",")
    if line.count(b" ") + len(re.findall(rb"[;\t,]", line[-4096:])) > 24:
        numbers = re.findall(pattern, line[-400:])[1:]
    else:
        numbers = [x for other in (*lines, line) for x in re.findall(pattern, other[-80:])[-1:]]
    if len(numbers) < 6 or not line.endswith(numbers[-1]):
        return False
    *earlier, last = (_digits(number) for number in numbers)
    if not numbers[-1][-1:].isdigit():
        return True
    decimals, exponents = zip(*earlier, strict=True)
    if last[1] < min(exponents):
        return (
            float(numbers[-1].replace(b",", b".").partition(b"e")[0][:1] != b"0") > 0 or last[1] > 0
        )
    return len(set(decimals)) == 1 and last[0] < decimals[0]


def _digits(number: bytes) -> tuple[int, int]:
    """How many decimals, and how many digits of exponent."""
    mantissa, _, exponent = number.lower().partition(b"e")
    return len(mantissa.replace(b",", b".").partition(b".")[2]), len(exponent.lstrip(b"+-"))


def _scanned(chunks: Iterator[bytes], dialect: Dialect) -> Iterator[tuple[bytes, Scan]]:
    marks = dialect.separator, dialect.decimal, dialect.text_columns
    first = next(chunks)
    yield first, scan(first, *marks)
    if (second := next(chunks, None)) is None:
        return
    pending: deque[tuple[bytes, Future[Scan]]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for chunk in chain([second], chunks):
            pending.append((chunk, pool.submit(scan, chunk, *marks)))
            while len(pending) > (2 * _THREADS if len(chunk) < 4 * _CHUNK_BYTES else 0):
                text, future = pending.popleft()
                yield text, future.result()
        for text, future in pending:
            yield text, future.result()


class _Table:
    """Collects the scanned chunks, and judges the lines that are not numbers."""

    def __init__(self, dialect: Dialect, file: InputFile) -> None:
        self._dialect, self._file = dialect, file
        self._spool: Spool | None = None
        self._runs: list[NDArray[np.int64]] = []
        self._run_count = 0
        self._line = len(dialect.preamble) + 1
        self._headings = {re.sub(r"\d+", "", line) for line in dialect.preamble}
        # A line of text, which is harmless only if no numbers follow it.
        self._footer: InputError | None = None
        self._stated = stated_options(header_settings(dialect.preamble))
        self.varying: set[str] = set()
        self.size = 0

    def add(self, chunk: bytes, found: Scan) -> set[int]:
        """Gives the chunk's lines that are no part of the table, blank ones aside."""
        values, runs = found.values, found.runs
        odd = runs[:, TEXT] & ~self._dialect.text_columns != 0
        # A comment passes for a line that has only its name.
        for index in np.flatnonzero(~odd & (runs[:, CELLS] == runs[:, WORDS])):
            odd[index] = bool(_COMMENT.match(line_at(chunk, runs[index, OFFSET])))
        left_out = {int(run[LINE]) + n for run in runs[odd] for n in range(run[REPEATS])}
        if self._footer or odd.any():
            for run, is_odd in zip(runs, odd, strict=True):
                if is_odd:
                    self._judge(chunk, run)
                elif self._footer:
                    raise self._footer
            values = values[np.repeat(~odd, runs[:, CELLS] * runs[:, REPEATS])]
            runs = runs[~odd]
        self._line += found.lines
        if not len(runs):
            return left_out
        if self._spool is None:
            # Only a narrow table has times, which may need double precision.
            narrow = 1 < runs[0, CELLS] <= 8
            self._spool = Spool(np.float64 if narrow else np.float32, self._file.scratch)
        self._spool.append(values)
        self._runs.append(runs[:, CELLS : REPEATS + 1].copy())
        self._run_count += len(runs)
        self.size = self._spool.size
        if self._run_count > _MAX_RUNS:
            raise InputError(f"over {_MAX_RUNS:,} of its lines differ in length. Split the file.")
        return left_out

    def _judge(self, chunk: bytes, run: NDArray[np.int64]) -> None:
        line = line_at(chunk, run[OFFSET])
        is_comment = _COMMENT.match(line)
        if is_comment or not line.strip(" \t,;") or re.sub(r"\d+", "", line) in self._headings:
            stated = stated_options(header_settings([line]))
            self.varying |= {name for name in stated if stated[name] != self._stated.get(name)}
            return
        text = int(run[TEXT]) & ~self._dialect.text_columns
        cells = self._dialect.split(line)
        column = (text & -text).bit_length() - 1
        cell = f"`{cells[column][:30]}`" if column < min(62, len(cells)) else "a cell"
        error = InputError(
            f"line {self._line + run[LINE]}: {cell} is not a number. Correct it, or write nan."
        )
        if run[CELLS] - run[WORDS] > 2 or not re.match(r'\s*"?[^\W\d]{2}|\s*[-=*_]{3}', line):
            raise self._footer or error
        self._footer = self._footer or error

    def matrix(self) -> NDArray[Any]:
        if self._spool is None:
            raise self._footer or InputError("it holds no numbers, so it is not a trace file.")
        if self._footer:
            self._file.note("ignored_text", "The text below its last numbers was left out.")
        values = self._spool.finish()
        cells, repeats = np.concatenate(self._runs).T
        shape = int(repeats.sum()), int(cells.max())
        if len(values) == shape[0] * shape[1]:
            return values.reshape(shape)
        self._file.check_declared_size(shape, values.itemsize)
        padded, start = Spool(values.dtype, self._file.scratch), 0
        most = max(1, CHUNK_VALUES // shape[1])
        for width, lines in zip(cells.tolist(), repeats.tolist(), strict=True):
            for done in range(0, lines, most):
                block = np.full((min(most, lines - done), shape[1]), np.nan, values.dtype)
                stop = start + len(block) * width
                block[:, :width] = load_view(values[start:stop]).reshape(-1, width)
                padded.append(block)
                start = stop
        return padded.finish().reshape(shape)
