"""Spreadsheets. Every sheet is read as a text table would be."""

import csv
import io

from junctura.core.errors import InputError
from junctura.tables.workbooks import read_sheets
from junctura.traces.io.formats.base import InputFile, Part
from junctura.traces.io.formats.text import text_parts


def read(file: InputFile) -> list[Part]:
    file.check_fits_in_memory(file.size, "Save it as CSV.")
    parts: list[Part] = []
    refusals = {}
    with file.open_seekable() as stream:
        for sheet, rows in read_sheets(stream):
            text = io.StringIO()
            csv.writer(text, delimiter=";").writerows(rows)
            try:
                found = text_parts(iter([text.getvalue().encode()]), file)
            except InputError as error:
                refusals[sheet] = error
                continue
            for part in found:
                part.columns["sheet"] = [sheet] * len(part.traces)
            parts += found
    if not parts:
        raise next(iter(refusals.values()), InputError("the spreadsheet is empty."))
    if len(parts) == 1:
        del parts[0].columns["sheet"]
    for sheet, refusal in refusals.items():
        file.note("unread_sheet", f"Sheet `{sheet}` was not read: {refusal}")
    return parts
