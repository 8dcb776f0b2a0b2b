"""Rows that were read at different times."""

import polars as pl


def joined_rows(parts: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(parts, how="diagonal_relaxed")
    # A part with no making traces may have no such column.
    return rows.with_columns(pl.col("^direction$").cast(pl.String).fill_null("breaking"))
