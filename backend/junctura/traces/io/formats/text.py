"""Delimited text, in any layout."""

import re
from collections.abc import Iterator
from itertools import chain

from junctura.core.errors import InputError
from junctura.tables.matrix import TextMatrix, line_chunks, read_matrix, utf8_chunks
from junctura.traces.io.formats.base import InputFile, Part
from junctura.traces.io.formats.exported import is_exported_csv, read_exported_csv
from junctura.traces.io.formats.matrices import add_text_column, table_parts
from junctura.traces.io.units import AMPERES, VOLTS

_NUMBERS = re.compile(rb"[-+0-9.,eE \t]+")


class _UnplacedCells(InputError):
    def __init__(self) -> None:
        super().__init__(
            "its columns differ in length and are parted by spaces, so a value's column is "
            "unknown. Part them with tabs or commas, or write nan in the empty cells."
        )


def read(file: InputFile) -> list[Part]:
    try:
        with file.open() as stream:
            return text_parts(utf8_chunks(stream), file)
    except _UnplacedCells:
        with file.open() as stream:
            return text_parts(_gaps_filled(utf8_chunks(stream)), file)


def _gaps_filled(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Columns of fixed width, with nan in their empty cells."""
    # The column that starts or ends at each place, in the first line of numbers.
    starts: dict[int, int] = {}
    ends: dict[int, int] = {}
    has_gap = False
    for chunk in line_chunks(chunks):
        lines = chunk.splitlines()
        for index, line in enumerate(lines):
            cells = list(re.finditer(rb"\S+", line)) if _NUMBERS.fullmatch(line) else []
            if not ends and len(cells) > 1:
                starts = {cell.start(): i for i, cell in enumerate(cells)}
                ends = {cell.end(): i for i, cell in enumerate(cells)}
            elif 0 < len(cells) < len(ends):
                placed = {ends.get(c.end(), starts.get(c.start())): c[0] for c in cells}
                if None in placed or len(placed) < len(cells):
                    raise _UnplacedCells
                has_gap |= list(placed) != list(range(len(cells)))
                lines[index] = b" ".join(placed.get(i, b"nan") for i in range(len(ends)))
        yield b"\n".join(lines) + b"\n"
    # Without a gap, equally wide values may simply have been closed up.
    if not has_gap:
        raise _UnplacedCells


def text_parts(chunks: Iterator[bytes], file: InputFile) -> list[Part]:
    first = next(chunks, b"")
    chunks = chain([first], chunks)
    if is_exported_csv(first):
        return read_exported_csv(chunks, file)
    matrix = read_matrix(line_chunks(chunks), file)
    parts = table_parts(matrix.values, matrix.header, matrix.preamble, file)
    for part in parts:
        if matrix.has_unplaced_cells and not part.layout.is_by_row and len(part.traces) > 1:
            raise _UnplacedCells
        converts = (file.options.unit or part.unit) in (*AMPERES, *VOLTS)
        if varying := [name for name in matrix.varying if converts or name != "bias_v"]:
            raise InputError(
                f"`{min(varying)}` changes partway through the file. Save each setting's traces "
                "in a file of their own."
            )
        part.stated = {k: v for k, v in part.stated.items() if k not in matrix.varying}
    if len(parts) == 1 and parts[0].layout.is_by_row:
        _add_texts(parts[0], matrix, file)
    return parts


def _add_texts(part: Part, matrix: TextMatrix, file: InputFile) -> None:
    for name, texts in matrix.texts.items():
        own = texts[1::2] if part.layout.is_pairs else texts
        if part.layout.has_shared_x:
            # Samples that are numbered 0, 1, 2, … make the heading look like an axis.
            name, own = name if matrix.header else texts[0] or name, texts[1:]
        if len(own) == len(part.traces):
            add_text_column(part, name, own, file)
        else:
            file.note("ignored_column", f"`{name}` was left out: not all of its lines are traces.")
