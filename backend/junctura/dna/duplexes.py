"""Checks second strands: in a column of their own, or drawn on the line below the first."""

import polars as pl

from junctura.dna.notation import (
    PRIME,
    NotationError,
    check_partner,
    nearly_pairs,
    reverse_complement,
)

_RUNGS = r"^[\s|]*\|[\s|:xX*.]*$"


def check_partner_column(rows: pl.DataFrame) -> pl.DataFrame:
    """Fills `reason` where `partner` is not the complement of `strand`."""
    complement = pl.col("strand").str.replace_many(list("ACGT"), list("TGCA"))
    plain = (pl.col("partner") == complement) | (pl.col("partner") == complement.str.reverse())
    reasons = {}
    for index, strand, partner in (
        rows.with_row_index().filter(~plain).select("index", "strand", "partner").iter_rows()
    ):
        try:
            check_partner(strand, partner)
        except NotationError as error:
            about_second = "second strand" in str(error)
            reasons[index] = str(error) if about_second else f"in the second strand, {error}"
    return _with_reasons(rows, reasons)


def join_drawn_duplexes(rows: pl.DataFrame) -> pl.DataFrame:
    """Sets `dropped` on a 3′-…-5′ line that pairs with the line above, and on the rungs between.

    One that has little in common with the line above is a sequence of its own.
    """
    written = pl.col("written")
    rungs = rows.select(written.str.contains(_RUNGS).fill_null(False)).to_series()
    backwards = rows.select(written.str.contains(f"^3\\s*{PRIME}").fill_null(False)).to_series()
    dropped, reasons = rungs.clone(), {}
    lines, names, strands = rows["line"], rows["name"], rows["strand"]
    for second in (backwards & ~backwards.shift(1, fill_value=True)).arg_true():
        drawn = rungs[second - 1] and second > 1
        first = second - 1 - drawn
        if lines[second] - lines[first] != second - first or not (
            strands[first] and strands[second]
        ):
            continue
        # The same strand again, written from its other end, is no second strand.
        same = strands[first] == strands[second] != reverse_complement(strands[first])
        marked = rows["written"][first].startswith("5")
        if not (drawn or (marked and not same and nearly_pairs(strands[first], strands[second]))):
            continue
        # A named line keeps its row, since its name may be looked for.
        dropped[second] = names[second] is None
        if reverse_complement(strands[first]) != strands[second]:
            reasons[first] = reasons[second] = (
                f"the strand on line {lines[second]} is not the exact complement of that on line "
                f"{lines[first]}. If they are separate sequences, leave an empty line between them."
            )
    return _with_reasons(rows, reasons).with_columns(dropped=dropped)


def _with_reasons(rows: pl.DataFrame, reasons: dict[int, str]) -> pl.DataFrame:
    if not reasons:
        return rows
    return rows.with_columns(rows["reason"].scatter(list(reasons), list(reasons.values())))
