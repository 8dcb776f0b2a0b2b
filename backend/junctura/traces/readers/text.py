"""Delimited text, in any layout."""

from collections.abc import Iterator
from itertools import chain

from junctura.traces.readers.base import InputFile, Part
from junctura.traces.readers.exported import is_exported_csv, read_exported_csv
from junctura.traces.readers.layouts import table_parts
from junctura.traces.readers.text_matrix import line_chunks, read_matrix


def read(file: InputFile) -> list[Part]:
    with file.open() as stream:
        return text_parts(line_chunks(stream), file)


def text_parts(chunks: Iterator[bytes], file: InputFile) -> list[Part]:
    first = next(chunks, b"")
    chunks = chain([first], chunks)
    if is_exported_csv(first):
        return read_exported_csv(chunks, file)
    matrix = read_matrix(chunks, file)
    return table_parts(matrix.values, matrix.header, matrix.preamble, file)
