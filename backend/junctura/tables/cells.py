"""Tables that are safe to open in a spreadsheet."""

import polars as pl

_FORMULA_STARTS = ["=", "+", "-", "@", "\t", "\r"]


def escape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Puts an apostrophe before any text or heading that a spreadsheet would run as a formula."""
    text = pl.col(pl.String)
    is_formula = text.str.head(1).is_in(_FORMULA_STARTS)
    return (
        table.with_columns(pl.col(pl.Enum, pl.Categorical).cast(pl.String))
        .with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep())
        .rename(lambda name: f"'{name}" if name[:1] in _FORMULA_STARTS else name)
    )


def unescape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Takes those apostrophes out of the cells again."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^'([-=+@\t\r])", "${1}"))


def parse_numbers(cells: pl.Series) -> pl.Series:
    """A column of text as Float64, null where a cell is no number.

    Reads decimal commas, and thousands marks where the column shows which mark is which.
    A column of nothing but values like `1,234` has a decimal comma.
    """
    text = cells.cast(pl.String).str.normalize("NFKC").str.replace_all("−", "-", literal=True)
    text = text.str.strip_chars()
    spaced = text.str.contains(r"^[-+]?[0-9]{1,3}([ '’][0-9]{3})+([.,][0-9]*)?$")
    text = text.str.replace_all(r"[ '’]", "").zip_with(spaced.fill_null(False), text)
    has_point = text.str.contains(r"^[-+]?[0-9,]*\.[0-9]*([eE][-+]?[0-9]+)?$")
    point_groups = text.str.contains(r"^[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]*)?$")
    comma_groups = text.str.contains(r"^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?$")
    has_comma = text.str.contains(r"^[-+]?[0-9.]*,[0-9]+([eE][-+]?[0-9]+)?$")
    if (has_point & ~point_groups).any():
        text = text.str.replace_all(",", "").zip_with(comma_groups.fill_null(False), text)
    elif (has_comma & ~comma_groups).any():
        text = text.str.replace_all(r"\.", "").zip_with(point_groups.fill_null(False), text)
    return text.str.replace(",", ".").cast(pl.Float64, strict=False)


_MISSING = ["nan", "na", "n/a", "#n/a", "null", "none", "-"]


def is_column_pattern(name: str) -> bool:
    """Polars takes such a name for a choice of columns."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def infer_type(cells: pl.Series) -> pl.Series:
    """Int64 or Float64 if every cell is such a number or missing, else the text itself."""
    numbers = parse_numbers(cells).fill_nan(None)
    missing = cells.is_null() | cells.str.to_lowercase().is_in(_MISSING)
    # 007 is a name, and would merge with 7.
    is_code = cells.str.contains(r"^0[0-9]+$").any()
    if is_code or not (numbers.is_finite().fill_null(False) | missing).all() or missing.all():
        return cells
    if not cells.filter(~missing).str.contains(r"^[-+]?[0-9]+$").all():
        whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    exact = cells.cast(pl.Int64, strict=False)
    return exact if exact.null_count() == missing.sum() else cells
