"""What a cell holds: a number, a missing value, text, or what a spreadsheet takes for a formula."""

import polars as pl

# These may also be names or classes, so a column without any number keeps them.
_MISSING_OR_LABEL = ("na", "none")
SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#NUM!", "#REF!", "#VALUE!")
# Among numbers, each of these is a missing value, in any letter case. Among text it is text.
MISSING_VALUES = (
    *_MISSING_OR_LABEL,
    *("nan", "-nan", "+nan", "n/a", "null"),
    *("-", "--", "–", "—"),
    *map(str.lower, SPREADSHEET_ERRORS),
)

MAX_EXACT_INTEGER = 2**53  # Above it, a double is whole whatever was written.
_FORMULA_STARTS = ["=", "+", "-", "@", "\t", "\r"]
_SAMPLE_ROWS = 100  # The first rows show at little cost that a column of names is text.


def is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(MISSING_VALUES).fill_null(True)


def is_numeric(cells: pl.Series) -> bool:
    """Whether every cell of a column of text is a number or missing."""
    return all(
        is_missing(part.filter(parse_numbers(part).is_null())).all()
        for part in (cells.head(_SAMPLE_ROWS), cells)
    )


def parse_numbers(cells: pl.Series) -> pl.Series:
    """A column of text as Float64, null where a cell is no number.

    Reads decimal commas, and thousands marks where the column shows which mark is which.
    A column of nothing but values like `1,234` has a decimal comma.
    """
    text = cells.cast(pl.String)
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count():
        return plain
    text = text.str.normalize("NFKC").str.replace_all("−", "-", literal=True).str.strip_chars()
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


def to_numbers(cells: pl.Series) -> pl.Series:
    """Int64 or Float64, as the numbers are written; or the text itself, if any would be lost."""
    # 007 is a name, and would merge with 7.
    if not is_numeric(cells) or cells.str.contains(r"^0[0-9]+$").any():
        return cells
    numbers = parse_numbers(cells).fill_nan(None)
    if not numbers.count():
        return cells if cells.str.to_lowercase().is_in(_MISSING_OR_LABEL).any() else numbers
    if not cells.filter(numbers.is_not_null()).str.contains(r"^[-+]?[0-9]+$").all():
        return numbers
    integers = cells.cast(pl.Int64, strict=False)
    return integers if integers.count() == numbers.count() else cells


def infer_type(cells: pl.Series) -> pl.Series:
    """`to_numbers` for a column that may hold classes: 1.0 is 1, and `inf` or `-` alone is text."""
    numbers = to_numbers(cells)
    if numbers.dtype != pl.Float64:
        return numbers
    if not numbers.count() or numbers.is_infinite().any():
        return cells
    is_whole = (numbers == numbers.round()) & (numbers.abs() < MAX_EXACT_INTEGER)
    return numbers.cast(pl.Int64) if is_whole.all() else numbers


def is_column_pattern(name: str) -> bool:
    """Polars takes such a name for a choice of columns."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))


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
