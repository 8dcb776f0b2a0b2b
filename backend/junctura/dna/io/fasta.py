"""FASTA records, with their sequences still as written."""

import polars as pl

from junctura.dna.io.headings import holds_bases
from junctura.dna.io.notation import PRIME
from junctura.dna.io.sequence_tables import Entries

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
