"""Reads sequences from FASTA, tables, spreadsheets and plain lines, told apart by their content."""

import gzip
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress
from junctura.core.reading import FileReport, Reading, ReadReport
from junctura.core.sources import SourceFile
from junctura.core.text import decode, unix_lines
from junctura.dna.io.directions import with_directions
from junctura.dna.io.duplexes import check_partner_column, join_drawn_duplexes, join_wrapped
from junctura.dna.io.notation import PRIME, encode, holds_bases, parse_column
from junctura.dna.io.sequence_tables import Entries, table_entries
from junctura.dna.io.spaced_lines import AMBIGUOUS
from junctura.tables.table import Table, parse_table, read_table
from junctura.tables.workbooks import is_spreadsheet

__all__ = ["encode", "read_sequence_text", "read_sequences"]

# Unpacked. Ten million named 18-mers take about 300 MB.
MAX_FILE_BYTES = 2**29
MAX_FILE_LINES = 25_000_000
_SHOWN_CHARACTERS = 250
_NAME_OR_BASES = (
    "it is unclear where the name ends or begins. Write `name: sequence`, or close up the spaces "
    "in the sequence."
)
_CLUTTER = re.compile(r"(^|/)(\.DS_Store|Thumbs\.db|desktop\.ini|\._[^/]*|~\$[^/]*)$")
_MARKDOWN_RULE = re.compile(r"(?m)^\|[ :]*-[-:| ]*$")
# `#1` is a name, and `#,` a heading.
_COMMENT = re.compile(r"(?m)^#(?![0-9,;\t]).*")
# Like a row of a table or a named line, but for the mark.
_HASHED_ROW = re.compile(
    r"(?i)#[ACGT]+ *[,;\t]"
    r"|#\S(?:.*[,;\t:=]|\S* )[ \"]*(?:[53]\W{1,3})?[ACGTUN][ACGTUN ]*"
    r"(?:\W{0,2}[53]\W)?\"?(?:[,;\t]|$| [-\d])"
)
_OTHER_FORMATS = {
    "FASTQ": r"@.*\n.*\n\+",
    "GenBank": r"LOCUS\s|(ORIGIN\s+)?1( [a-z]{10}){6}\s+61 ",
    "EMBL": r"ID {3}\S+;",
    "PDB": r"HEADER {4}",
    "JSON": r"[\[{]\s*[\"{\[]",
    "a web page or XML": r"(?i)<(\?xml|!doctype|html)",
    "a PDF": r"%PDF",
    "rich text": r"\{\\rtf",
}


def read_sequences(sources: Sequence[SourceFile], progress: Progress = no_progress) -> Reading:
    """Every row of every file, in order. A bad row keeps its place, its text and the reason."""
    frames, reports = [], []
    for number, source in enumerate(sources):
        progress(number / len(sources), f"Reading {source.name}")
        if _CLUTTER.search(source.name):
            reports.append(FileReport(name=source.name, status="skipped", detail="a system file"))
            continue
        try:
            entries = _file_entries(source)
            rows = _checked_rows(entries, source.name)
        except InputError as error:
            cause = str(error).removeprefix(f"{source.name}: ")
            reports.append(FileReport(name=source.name, status="failed", detail=cause))
            continue
        frames.append(rows)
        reports.append(
            FileReport(name=source.name, status="read", rows=len(rows), detail=entries.layout)
        )
    failures = [
        f"{report.name}: {report.detail}" for report in reports if report.status == "failed"
    ]
    if not frames:
        raise InputError(" ".join(failures[:10]) or "There are no sequence files.")
    rows = pl.concat(frames, how="diagonal_relaxed")
    return Reading(rows, ReadReport(files=reports, self_contained=True))


def read_sequence_text(text: str, name: str) -> pl.DataFrame:
    """The same rows from typed text, which messages call `name`."""
    try:
        return _checked_rows(_text_entries(text), name)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _file_entries(source: SourceFile) -> Entries:
    with source.path.open("rb") as file:
        start = file.read(8)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        if not is_spreadsheet(source.name, start):
            raise InputError(
                "this is an archive or a document. Give text, or a spreadsheet (.xlsx)."
            )
        table = read_table(source)
        text = _sheet_text(table)
        return _directed(table_entries(table, text), text)
    try:
        with (gzip.open if start.startswith(b"\x1f\x8b") else open)(source.path, "rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError("the gzip file is truncated or damaged. Copy it again.") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"it holds over {MAX_FILE_BYTES >> 20} MiB of text. Split it.")
    return _text_entries(decode(data))


def _sheet_text(table: Table) -> str:
    """A line for each row of the sheet, empty ones included."""
    joined = table.cells.select(pl.concat_str(pl.all(), separator="\t", ignore_nulls=True))
    lines = pl.repeat("", int(table.lines[-1]), eager=True)
    return "\n".join(lines.scatter(table.lines - 1, joined[:, 0].str.replace_all("\n", " ")))


def _text_entries(text: str) -> Entries:
    text = unix_lines(text)
    for kind, opening in _OTHER_FORMATS.items():
        if re.match(opening, text[:10_000].lstrip()):
            raise InputError(f"this is {kind}. Save the sequences as FASTA, CSV or plain lines.")
    if "\0" in text:
        raise InputError("this is not text. Give FASTA, CSV, a spreadsheet or plain lines.")
    if text.count("\n") > MAX_FILE_LINES:
        raise InputError(f"it has over {MAX_FILE_LINES:,} lines. Split it.")
    if ">" in text and re.search(r'(?m)^[ \t"]*>', text):
        return _directed(fasta_entries(_COMMENT.sub("", text) if "#" in text else text), text)
    data = text
    if "#" in text:
        # Blanked, to keep the line numbers.
        data = _COMMENT.sub(lambda line: line[0] * bool(_HASHED_ROW.match(line[0][:1000])), text)
    if "---" in data and _MARKDOWN_RULE.search(data):
        data = re.sub(r"(?m)^\|", "", _MARKDOWN_RULE.sub("", data)).replace("|", "\t")
    entries = _directed(table_entries(parse_table(data), data), text)
    return _doubting_hashed_rows(entries, text) if "#" in data else entries


def _directed(entries: Entries, text: str) -> Entries:
    rows = entries.rows.with_columns(dropped=False)
    if "doubt" not in rows.columns:
        rows = rows.with_columns(doubt=pl.lit(None, pl.String))
    return replace(entries, rows=with_directions(rows, text, entries.heading))


def _doubting_hashed_rows(entries: Entries, text: str) -> Entries:
    hashed = pl.Series([text]).str.split("\n")[0].str.contains(r"^#[^0-9,;\t]")
    doubt = pl.when(hashed.gather(entries.rows["line"] - 1)).then(
        pl.lit("this may be a row or a comment. Remove the #, or put a space after it.")
    )
    return replace(entries, rows=entries.rows.with_columns(doubt=pl.coalesce(doubt, "doubt")))


def _checked_rows(entries: Entries, file_name: str) -> pl.DataFrame:
    others = [] if entries.others is None else entries.others.get_columns()
    separate = pl.any_horizontal(pl.col("name").is_not_null(), *(c.is_not_null() for c in others))
    rows = entries.rows.with_columns(separate=separate)
    if entries.layout != "FASTA":
        rows = join_wrapped(rows)
    if rows["dropped"].any():
        others = [column.filter(~rows["dropped"]) for column in others]
        others = [column for column in others if column.count()]
        rows = rows.filter(~pl.col("dropped"))
    if rows.is_empty():
        raise InputError("no DNA sequence was found.")
    strands, reasons = parse_column(rows["written"], rows["backwards"])
    rows = rows.with_columns(strand=strands, reason=reasons)
    if "partner" in rows.columns:
        rows = check_partner_column(rows)
    elif entries.layout != "FASTA":
        rows = join_drawn_duplexes(rows)
    rows = rows.with_columns(
        reason=pl.coalesce("doubt", "reason"), dropped=pl.col("dropped") & pl.col("doubt").is_null()
    )
    written, good = pl.col("written"), pl.col("reason").is_null()
    reason = (
        pl.when(written.str.starts_with(AMBIGUOUS)).then(pl.lit(_NAME_OR_BASES)).otherwise("reason")
    )
    shown = written.str.strip_prefix(AMBIGUOUS).str.head(_SHOWN_CHARACTERS)
    if rows["reason"].count():
        problem = pl.format("{}, line {}: {}", pl.lit(file_name), "line", reason)
        rows = rows.with_columns(
            strand=pl.when(good).then("strand").otherwise(shown), reason=problem
        )
    table = rows.select("name", sequence="strand", problem="reason").hstack(others)
    return table.filter(~rows["dropped"]).select(
        pl.repeat(file_name, pl.len(), dtype=pl.String).alias("file"),
        pl.int_range(pl.len()).alias("position"),
        pl.all(),
    )


_NO_BASE = r"[^ACGTacgt\s53-]"


def fasta_entries(text: str) -> Entries:
    """`line` is that of a record's first doubtful letter, or else where its sequence starts."""
    written = pl.col("written")
    lines = (
        pl.Series([text]).str.split("\n")[0].str.strip_chars(" \t\xa0\"").to_frame("written")
        .with_row_index("line", offset=1)
        .filter(written != "", ~written.str.starts_with(";"), ~written.str.starts_with("```"))
    )  # fmt: skip
    is_name = lines["written"].str.starts_with(">")
    start = is_name.arg_max() or 0
    # Above the first record there may be a title, or sequences that have no name.
    unnamed = lines[:start].filter(
        pl.Series(map(holds_bases, lines["written"][:start]), dtype=pl.Boolean)
    )
    lines, is_name = lines[start:], is_name[start:]
    names = lines.filter(is_name).select(
        "line", name=written.str.strip_chars_start("> \t").replace("", None)
    )
    body = lines.filter(~is_name)
    if len(names) == len(body) and is_name.gather_every(2).all():
        records = body.with_columns(names["name"])
    else:
        records = _unwrapped(names, body.with_columns(record=is_name.cum_sum().filter(~is_name)))
    return Entries(pl.concat([unnamed, records], how="diagonal"), "FASTA")


def _unwrapped(names: pl.DataFrame, body: pl.DataFrame) -> pl.DataFrame:
    doubtful = pl.col("written").str.replace_all(PRIME, "").str.contains(_NO_BASE)
    joined = (
        body.with_columns(doubtful=pl.when(doubtful).then("line"))
        .group_by("record")
        .agg(pl.col("written"), pl.col("doubtful").min(), first=pl.col("line").min())
    )
    return (
        names.with_row_index("record", offset=1)
        .join(joined, on="record", how="left", maintain_order="left")
        .select(
            "name",
            pl.col("written").list.join(""),
            line=pl.coalesce("doubtful", "first", "line"),
        )
    )
