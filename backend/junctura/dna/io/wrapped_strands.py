"""Joins a strand that opens with 5′ or 3′ on one line and closes on a later one."""

import polars as pl

from junctura.dna.io.notation import PRIME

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
