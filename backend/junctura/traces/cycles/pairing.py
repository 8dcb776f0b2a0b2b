"""Finds the making trace that follows each breaking trace. See docs/making-traces.md."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

_DIRECTION_WORDS = (
    r"pull(s|ing)?|push(es|ing)?|break(s|ing)?|mak(es?|ing)|open(s|ing)?|clos(es?|ing)"
    r"|retract(s|ion)?|approach(es)?|withdraw(al)?"
)
_OPTIONAL = {
    "dataset": pl.String,
    "measurement": pl.String,
    "continues": pl.Boolean,
    "cycle": pl.String,
    "source_trace": pl.Int64,
}


@dataclass(frozen=True)
class Partners:
    # For each row, that of its partner; −1 without one.
    rows: NDArray[np.int64]
    # Whether the instrument saved the two as one cycle, so that they meet where the piezo turned.
    meet: NDArray[np.bool_]


def find_partners(table: pl.DataFrame) -> Partners:
    """`table` has every row of the readings, in order: neighbours in a selection prove nothing."""
    given = (
        (pl.col(name) if name in table.columns else pl.lit(None))
        .cast(kind, strict=False)
        .alias(name)
        for name, kind in _OPTIONAL.items()
    )
    traces = (
        table.select(
            "position",
            *given,
            file=pl.col("file").cast(pl.String).fill_null(""),
            making=pl.col("direction").eq_missing("making"),
        )
        .with_row_index("row")
        .filter(~pl.col("measurement").is_in(["sweep", "hold"]).fill_null(False))
        .with_columns(in_file=pl.len().over("dataset", "file"))
    )
    partners, meet = np.full(len(table), -1), np.zeros(len(table), bool)
    for pairs in (_by_names(traces), _neighbours(traces)):
        pulls, pushes = pairs["row"].to_numpy(), pairs["partner"].to_numpy()
        free = (partners[pulls] < 0) & (partners[pushes] < 0)
        pulls, pushes = pulls[free], pushes[free]
        partners[pulls], partners[pushes] = pushes, pulls
        meet[pulls] = meet[pushes] = pairs["meet"].to_numpy()[free]
    return Partners(partners, meet)


def _neighbours(traces: pl.DataFrame) -> pl.DataFrame:
    def shared(name: str) -> pl.Expr:
        return pl.col(name).eq_missing(pl.col(name).shift(-1))

    making, continues = pl.col("making"), pl.col("continues").shift(-1)
    turns = ~making & making.shift(-1) & shared("dataset")
    traces = traces.with_columns(turns=turns, within=turns & shared("file"))
    # A file of all pulls and then all pushes turns once, between two that do not belong together.
    fewer = pl.min_horizontal(making.sum(), (~making).sum())
    alternates = (2 * pl.col("within").sum() > fewer).over("dataset", "file")
    numbered = pl.col("cycle").is_not_null()
    in_file = pl.col("within") & shared("cycle") & (numbered | alternates)
    stem = pl.col("file").str.replace(r"\s*\d+(\D*)$", "$1")
    counter = pl.col("file").str.extract(r"(\d+)\D*$").cast(pl.Int64, strict=False)
    # Among files of whole cycles, two that each lost a half are no cycle.
    alone = pl.col("in_file").max().over("dataset", stem) == 1
    next_file = alone & (stem == stem.shift(-1)) & (counter.diff(-1) == -1)
    # An export may have left traces out.
    unbroken = pl.col("source_trace").diff(-1).fill_null(-1) == -1
    return traces.with_columns(
        partner=pl.col("row").shift(-1),
        meet=continues.is_null() & in_file & (numbered | (pl.col("in_file") == 2)),
    ).filter(pl.col("turns") & unbroken & continues.fill_null(in_file | next_file))


def _by_names(traces: pl.DataFrame) -> pl.DataFrame:
    """Files that differ only in a word such as `pull` and `push`, and hold as many traces."""
    stem = pl.col("file").str.to_lowercase().str.replace_all(_DIRECTION_WORDS, "")
    keys = ["dataset", "stem", "position", "in_file"]
    apart = traces.filter(pl.col("continues").is_null()).with_columns(stem=stem)
    apart = apart.filter((pl.len().over(keys) == 2) & (pl.col("making").sum().over(keys) == 1))
    pushes = apart.filter("making").select(*keys, partner="row")
    pairs = apart.filter(~pl.col("making")).join(pushes, keys, nulls_equal=True)
    return pairs.with_columns(meet=False)
