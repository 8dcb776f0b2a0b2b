"""Spreadsheets (.xlsx, .xls, .ods) as rows of cells."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from junctura.core.errors import InputError

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_SHEET_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 2**30


def is_spreadsheet(name: str, head: bytes) -> bool:
    """Instruments also give the name .xls to plain text, so the first bytes must agree."""
    return name.lower().endswith(SPREADSHEET_SUFFIXES) and head.startswith((b"PK", b"\xd0\xcf"))


def read_sheets(stream: IO[bytes]) -> Iterator[tuple[str, list[list[Any]]]]:
    """The name and rows of each sheet that holds anything. An empty cell is ""."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    try:
        if zipfile.is_zipfile(stream):
            _check_size(zipfile.ZipFile(stream))
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        for sheet in book.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet:
                rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                if rows:
                    yield sheet.name, rows
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic in the Rust parser is no Exception.
        raise InputError(f"the spreadsheet is damaged or truncated ({error}).") from None


def _check_size(book: zipfile.ZipFile) -> None:
    """A sheet is held as a full rectangle, so two far-apart cells could exhaust memory."""
    if sum(part.file_size for part in book.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError("the spreadsheet unpacks to over 1 GiB. Save it as CSV.")
    for part in book.infolist():
        xml = book.read(part)
        if re.search(rb"""[cC]ount\s*=\s*["']\s*\+?0*[1-9][0-9]{8}""", xml):
            raise InputError("the spreadsheet declares far more entries than it holds.")
        cells = re.findall(rb"""\br\s*=\s*["']([A-Za-z]{1,12})([0-9]{1,12})""", xml)
        last_row = max((int(row) for _, row in cells), default=0)
        letters = max({c.upper() for c, _ in cells}, key=lambda c: (len(c), c), default=b"")
        last_column = sum((c - 64) * 26**i for i, c in enumerate(reversed(letters[-12:])))
        if last_row * last_column > MAX_SHEET_CELLS:
            raise InputError(
                f"a sheet spans over {MAX_SHEET_CELLS:,} cells. Delete stray cells, or save as CSV."
            )
