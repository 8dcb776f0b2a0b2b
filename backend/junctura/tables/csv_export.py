"""Tables that are safe to open in a spreadsheet."""

import polars as pl

_FORMULA_STARTS = ["=", "+", "-", "@", "\t", "\r"]


def without_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Puts an apostrophe before any text or heading that a spreadsheet would run as a formula."""
    text = pl.col(pl.String)
    is_formula = text.str.head(1).is_in(_FORMULA_STARTS)
    return (
        table.with_columns(pl.col(pl.Enum, pl.Categorical).cast(pl.String))
        .with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep())
        .rename(lambda name: f"'{name}" if name[:1] in _FORMULA_STARTS else name)
    )


def with_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Takes those apostrophes out of the cells again."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^'([-=+@\t\r])", "${1}"))
