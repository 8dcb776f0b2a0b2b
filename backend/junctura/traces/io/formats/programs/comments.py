"""A table's last column of comments, which stay with the traces during which they were made."""

import re
from itertools import chain

import numpy as np

from junctura.core.arrays import AnyArray
from junctura.core.errors import InputError
from junctura.traces.io.formats.base import InputFile, Layout, Part, join_comments
from junctura.traces.io.formats.matrices import table_parts
from junctura.traces.io.formats.names import parse_name
from junctura.traces.io.formats.programs.headed_text import split_header
from junctura.traces.io.formats.programs.signatures import COMMENT_HEADING
from junctura.traces.io.formats.programs.waveforms import listed
from junctura.traces.io.formats.shapes import is_steady
from junctura.traces.io.formats.text import read_matrix

# Spares a loop over the lines: a row starts with a number, perhaps after empty cells.
_ROW = re.compile(rb'(?m)^[\t ,;"]*(?:[-+.0-9]|[Nn]a[Nn]|[Ii]nf)')


class CommentColumn:
    """Takes the comments off lines that have `width` cells before them."""

    def __init__(self, separator: str, width: int) -> None:
        mark = separator.encode()
        self._line = re.compile(rb"(?m)^((?:[^%b\n]*%b){%d})(.*)" % (mark, mark, width))
        self._blanks = separator + ' \t"'
        self.rows = 0
        self.by_row: dict[int, str] = {}

    def strip(self, chunk: bytes) -> bytes:
        pieces, position = [], 0
        for line in self._line.finditer(chunk):
            self.rows += len(_ROW.findall(chunk, position, line.start()))
            if text := line[2].decode().strip(self._blanks):
                self.by_row[self.rows] = f"{self.by_row.get(self.rows, '')} {text}".lstrip()
            self.rows += bool(_ROW.match(line[1]))
            pieces += [chunk[position : line.start()], line[1][:-1]]
            position = line.end()
        self.rows += len(_ROW.findall(chunk, position))
        return b"".join([*pieces, chunk[position:]])


def read(file: InputFile) -> list[Part]:
    """A narrow text table whose last heading is `Comment` or the like."""
    (*titles, headings), body = split_header(file, COMMENT_HEADING)
    headings = headings.rstrip(" \t;,")
    separator = re.findall(r"[\t;,]", headings)[-1]
    names = headings.split(separator)[:-1]
    column = CommentColumn(separator, len(names))
    head = "\n".join([*titles, separator.join(names), ""]).encode()
    matrix, varying = read_matrix(chain([head], map(column.strip, body)), file)
    if varying:
        raise InputError(f"`{min(varying)}` changes partway. Save each setting in its own file.")
    parts = table_parts(matrix.values, matrix.header, matrix.layout.preamble, file)
    attach_comments(parts, column.by_row, matrix.values, matrix.header, file)
    return parts


def attach_comments(
    parts: list[Part], by_row: dict[int, str], table: AnyArray, header: list[str], file: InputFile
) -> None:
    """`parts` came from `table`. Comments that belong to no one trace are quoted in a note."""
    if not by_row:
        return
    part = parts[0]
    lengths = np.array([len(trace) for trace in part.traces])
    numbers = (table[:, i] for i, name in enumerate(header) if parse_name(name).role == "number")
    is_in_order = (
        len(parts) == 1
        and (len(lengths) == 1 or part.layout == Layout.CONSECUTIVE)
        and lengths.sum() == len(table)
        and not any((np.diff(line) < 0).any() for line in numbers)
    )
    quoted = listed(by_row.values())
    if not is_in_order or (part.bias and not all(map(is_steady, part.bias.lines))):
        file.note("ignored_column", f"Its comments belong to no one trace: {quoted}.")
        return
    file.note("comment_column", f"Its comments are in the column `comment`: {quoted}.")
    if part.is_uncut:
        part.comments = {min(row, len(table) - 1): text for row, text in by_row.items()}
        return
    by_trace: list[list[str]] = [[] for _ in lengths]
    traces = np.searchsorted(np.cumsum(lengths)[:-1], list(by_row), "right")
    for trace, text in zip(traces, by_row.values(), strict=True):
        by_trace[trace].append(text)
    part.columns["comment"] = list(map(join_comments, by_trace))
