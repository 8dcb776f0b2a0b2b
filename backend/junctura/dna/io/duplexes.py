"""Checks second strands: in a column of their own, or drawn on the line below the first."""

from typing import NamedTuple

import polars as pl

from junctura.dna.io.notation import (
    PRIME,
    NotationError,
    check_partner,
    heads_partners,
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


class _Line(NamedTuple):
    line: int
    last_line: int
    name: str | None
    written: str | None
    strand: str | None
    # It has a name or values of its own.
    separate: bool
    rungs: bool
    from_3: bool


def join_drawn_duplexes(rows: pl.DataFrame) -> pl.DataFrame:
    """Sets `dropped` on a second strand drawn below its first, and on the rungs between."""
    written = pl.col("written")
    if not rows["written"].str.contains(r"^[3|]").any():
        return rows
    described = rows.with_columns(
        rungs=written.str.contains(_RUNGS).fill_null(False),
        from_3=written.str.contains(rf"^3\s*(?:{PRIME}|-)").fill_null(False),
    ).select(_Line._fields)
    dropped, taken = described["rungs"].to_list(), -1
    reasons: dict[int, str] = {}
    turns = described["from_3"].filter(~described["rungs"])
    places = (~described["rungs"]).arg_true()
    for turn in (turns != turns.shift(1)).arg_true():
        first, second = places[turn - 1], places[turn]
        nearby = (first, second, *places[turn + 1 : turn + 2])
        top, bottom, *below = (_Line(*described.row(place)) for place in nearby)
        if first == taken or bottom.line - top.last_line != second - first:
            continue
        follower = below[0] if below and below[0].line == bottom.last_line + 1 else None
        drawn = second - first > 1
        pairing = bool(top.strand and bottom.strand and nearly_pairs(top.strand, bottom.strand))
        if not (drawn or _may_be_duplex(top, bottom, follower, pairing)):
            continue
        taken = second
        # A named line keeps its row, since its name may be looked for; so does a doubtful one.
        dropped[second] = not bottom.separate and (pairing or (drawn and bool(bottom.strand)))
        if top.strand and reverse_complement(top.strand) != bottom.strand:
            reason = (
                f"the strand on line {bottom.line} is not the exact complement of that on line "
                f"{top.line}. If they are separate sequences, leave an empty line between them."
            )
            reasons |= dict.fromkeys([first, second] if bottom.strand else [first], reason)
    return _with_reasons(rows, reasons).with_columns(dropped=pl.Series(dropped))


def _may_be_duplex(top: _Line, bottom: _Line, follower: _Line | None, pairing: bool) -> bool:
    """False where two neighbours that run opposite ways are plainly entries of a list."""
    if not top.strand:
        return False
    partner = reverse_complement(top.strand)
    # The same strand again, written from its other end, is no second strand.
    if top.strand == bottom.strand != partner:
        return False
    if top.from_3:
        opens_its_own = follower is not None and follower.from_3
        marked = (bottom.written or "").startswith("5")
        return pairing and marked and not opens_its_own
    if not (top.written or "").startswith("5"):
        return pairing and partner != bottom.strand and not bottom.separate
    if pairing or bottom.strand == partner[::-1]:
        return True
    if bottom.separate:
        return heads_partners(bottom.name)
    if follower and follower.from_3:
        return False
    short, long = sorted([partner, bottom.strand or partner], key=len)
    return len(short) > 0.6 * len(long) or short in long


def _with_reasons(rows: pl.DataFrame, reasons: dict[int, str]) -> pl.DataFrame:
    if not reasons:
        return rows
    return rows.with_columns(rows["reason"].scatter(list(reasons), list(reasons.values())))


_OPENING = rf"^\x00?([53])\s*(?:{PRIME}|-)"
_CLOSING = rf"([53])\s*{PRIME}$|-([53])$"


def join_wrapped(rows: pl.DataFrame) -> pl.DataFrame:
    """Sets `dropped` on the later lines and `last_line` on the first, or else `doubt` on all.

    A row that is `separate` has a name or values of its own, and continues nothing.
    """
    rows = rows.with_columns(last_line="line")
    if not rows["written"].str.contains(r"^\x00?[53]").any():
        return rows
    written = pl.col("written")
    marked = (
        rows.with_row_index()
        .filter(~pl.col("dropped"))
        .select(
            "index",
            opens=written.str.extract(_OPENING),
            closes=written.str.extract(_CLOSING).fill_null(written.str.extract(_CLOSING, 2)),
        )
        .filter(pl.col("opens").is_not_null() | pl.col("closes").is_not_null())
    )
    open_only, close_only = marked["closes"].is_null(), marked["opens"].is_null()
    starts = (open_only & close_only.shift(-1, fill_value=False)).arg_true()
    if starts.is_empty():
        return rows
    index, lines, own = (
        marked["index"].to_list(),
        rows["line"].to_list(),
        rows["separate"].to_list(),
    )
    changed = {name: rows[name].to_list() for name in ("written", "last_line", "dropped", "doubt")}
    for start in starts:
        first, last = index[start], index[start + 1]
        # Both strands of a duplex, wrapped together.
        interleaved = start > 0 and open_only[start - 1] and any(close_only[start + 2 : start + 3])
        if interleaved:
            first, last = index[start - 1], index[start + 2]
        count, pieces = last - first, changed["written"][first : last + 1]
        if interleaved or lines[last] - lines[first] != count or any(own[first + 1 : last + 1]):
            changed["doubt"][first : last + 1] = [
                f"a strand seems to run from line {lines[first]} to line {lines[last]}. "
                "Put each strand on one line, with both ends marked."
            ] * (count + 1)
            continue
        changed["written"][first] = "".join(piece or "" for piece in pieces).replace("\0", "")
        changed["last_line"][first] = lines[last]
        changed["dropped"][first + 1 : last + 1] = [True] * count
    return rows.with_columns(
        pl.Series(name, values, dtype=rows[name].dtype) for name, values in changed.items()
    )
