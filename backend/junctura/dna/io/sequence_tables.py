"""Finds the header, the sequences and their names among a table's cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from junctura.core.errors import InputError
from junctura.dna.io import notation as headings
from junctura.dna.io.directions import column_directions
from junctura.dna.io.notation import is_sequence, nearly_pairs, parse
from junctura.dna.io.spaced_lines import split_lines, split_under_header
from junctura.tables.cells import parse_numbers
from junctura.tables.table import Table

_SAMPLE_ROWS = 500
_TAKEN_NAMES = ("dataset", "row", "file", "position", "name", "sequence", "problem")
_MISSING = ["", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"]
_MISSING += ["#div/0!", "#value!", "#num!", "#ref!"]
# Polars would take such a name for a choice of columns.
_COLUMN_PATTERN = re.compile(r"\*|\^.*\$", re.DOTALL)
_FOOTER = r"(?i)(total|sum|mean|average|count)\b.*"

Cells = list[str | None]


@dataclass(frozen=True)
class Entries:
    """A file's sequences, still as written."""

    # `line`, `name`, `written`, and perhaps `partner`, `direction` and `doubt`.
    rows: pl.DataFrame
    layout: str
    others: pl.DataFrame | None = None
    # The header's line, and its cell above the sequences.
    heading: tuple[int, str | None] | None = None


def table_entries(table: Table, text: str) -> Entries:
    """`text` is what the table was read from."""
    cells, names_first = _split_at_spaces(table.cells)
    lines = pl.Series("line", table.lines)
    titles = _leading_titles(cells)
    if not names_first and _is_list(cells[titles:]):
        listed = cells.select(lines, written=pl.concat_list(pl.all()))[titles:].explode("written")
        rows = listed.drop_nulls().with_columns(name=pl.lit(None, pl.String))
        return Entries(rows, "several sequences a line")

    sample = cells.head(max(20, _SAMPLE_ROWS * 10 // max(cells.width, 10)))
    columns: list[Cells] = [column.to_list() for column in sample]
    main = 1 if names_first else max(range(cells.width), key=lambda i: _score(columns[i]))
    if not _holds_sequences(columns[main]):
        start = " ".join(filter(None, cells.row(0))).strip("\0")[:40]
        raise InputError(
            f"no DNA sequence was found; line {lines[0]} starts {start!r}. "
            "Give FASTA, a table with a `sequence` column, or one sequence a line."
        )
    header, first = _find_header(columns, main)
    if names_first:
        header[0], partner = "name", None
    else:
        main, partner = _strand_columns(header, [column[first:] for column in columns])
    header_line = lines[first - 1] if any(header) else None
    first += any(header) and _is_units(cells.row(first), main)
    last = cells.height - _is_footer(cells.row(-1), main)
    body, lines = cells[first:last], lines[first:last]
    if header_line is None:
        return _entries(body, lines, header, main, partner)
    wide = _too_wide(body, lines, header, header_line, text, table.separator)
    if wide is not None:
        # Any of such a row's values may be in the wrong column.
        values = [name for i, name in enumerate(body.columns) if i > main]
        body = body.with_columns(pl.when(~wide).then(name).alias(name) for name in values)
    entries = _entries(body, lines, header, main, partner)
    if wide is not None:
        doubt = pl.lit(
            f"the row has more cells than the header on line {header_line}. Write decimals with "
            "a point, put quotation marks around a cell with a separator in it, or head every "
            "column."
        )
        entries = replace(entries, rows=entries.rows.with_columns(doubt=pl.when(wide).then(doubt)))
    return replace(entries, heading=(header_line, header[main]))


def _too_wide(
    body: pl.DataFrame,
    lines: pl.Series,
    header: Cells,
    header_line: int,
    text: str,
    separator: str | None,
) -> pl.Series | None:
    """The rows that run past the header, if any. A header may end in empty cells of its own."""
    headed = [i for i, heading in enumerate(header) if heading]
    if not separator or len(headed) < 2 or headed[-1] == body.width - 1:
        return None
    beyond = body[:, headed[-1] + 1 :].select(pl.any_horizontal(pl.all().is_not_null()))
    unquoted = pl.Series([text]).str.split("\n")[0].str.replace_all('"[^"]*"', "")
    marks = unquoted.str.count_matches(separator, literal=True)
    wide = beyond.to_series() & (marks.gather(lines - 1) > marks[header_line - 1])
    return wide if wide.any() else None


def _entries(
    body: pl.DataFrame, lines: pl.Series, header: Cells, main: int, partner: int | None
) -> Entries:
    if body.is_empty():
        raise InputError("no DNA sequence was found below the header.")
    rest = [i for i in range(body.width) if i not in (main, partner) and body[:, i].count()]
    typed = {i: _typed(body[:, i]) for i in rest}
    ways = {i: column_directions(v, header[i]) for i, v in typed.items() if v.dtype == pl.String}
    ways = {
        i: way
        for i, way in ways.items()
        if way is not None and not headings.heads_partners(header[i])
    }
    name = _name_column(header, {i: v for i, v in typed.items() if i not in ways}, main)
    rows = body.select(
        lines,
        name=pl.lit(None, pl.String) if name is None else pl.nth(name),
        written=pl.nth(main),
        **({} if partner is None else {"partner": pl.nth(partner)}),
        **({"direction": pl.coalesce(*ways.values())} if ways else {}),
    )
    kept = {i: v for i, v in typed.items() if i != name or (header[i] or "name").lower() != "name"}
    layout = "a table" if rest or partner is not None else "one sequence a line"
    if header[main]:
        layout += f", under the heading {header[main]!r}"
    if lines[0] > 1:
        layout += f", from line {lines[0]}"
    return Entries(rows, layout, _named(kept, header))


def _split_at_spaces(cells: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """The cells, and whether the first two columns are known to be names and sequences."""
    if cells.width == 1 and cells[:, 0].head(_SAMPLE_ROWS).str.contains(r"[\s:=.)]").any():
        cells = cells.select(pl.first().str.replace(r"\s+#\s.*", ""))
        if (split := split_under_header(cells[:, 0])) is not None:
            return split, False
        if (split := split_lines(cells[:, 0])) is not None:
            return split, True
    return cells, False


def _holds_sequences(cells: Cells) -> bool:
    """False for another kind of file in which a stray word happens to spell bases."""
    found = sum(map(headings.holds_bases, cells))
    headed = any(str(cell).lower() == "sequence" for cell in cells[:20])
    return found > 0 and (headed or 5 * found >= len(list(filter(None, cells))) - 10)


def _score(cells: Cells) -> float:
    """How much a column looks like sequences. Very short ones may be names."""
    found = [cell for cell in cells if cell and headings.holds_bases(cell)]
    return sum(min(len(cell), 4) * (1 if is_sequence(cell) else 0.4) for cell in found)


def _leading_titles(cells: pl.DataFrame) -> int:
    """How many rows at the top are one cell of words."""
    titled = [headings.is_heading(row[0]) and not any(row[1:]) for row in cells.head(20).rows()]
    return titled.index(False) if False in titled else 0


def _is_list(cells: pl.DataFrame) -> bool:
    """Whether every cell is a sequence of its own, and none a name or a second strand."""
    if cells.width < (2 if cells.height == 1 else 3):
        return False
    found = [cell for row in cells.head(20).rows() for cell in row if cell]
    if len(found) == 2 and (found[1][0] == "3" or found[0].isupper() != found[1].isupper()):
        return False
    return all(map(headings.holds_bases, found)) and (cells.width > 2 or len(found[0]) > 1)


def _pairs(first: str | None, second: str | None) -> bool:
    if not (first and second and is_sequence(first) and is_sequence(second)):
        return False
    return any(nearly_pairs(parse(first), parse(second, backwards)) for backwards in (False, True))


def _find_header(columns: list[Cells], main: int) -> tuple[Cells, int]:
    """The headings, and the first row of data. A doubtful row is data, so that it gets reported."""
    first = next(row for row, cell in enumerate(columns[main]) if headings.holds_bases(cell))
    top = [column[first] for column in columns]
    # The heading `G` stands over the sequences if every row is shifted.
    if len(top[main] or "") == 1 and "sequence" in (str(cell).lower() for cell in top):
        return top, first + 1
    above = [[column[row] for column in columns] for row in range(first)]
    for row in reversed(range(first)):
        cell = above[row][main]
        others = [other for i, other in enumerate(above[row]) if i != main and other]
        labelled = any(
            other.isalpha() and (headings.heads_names(other) or headings.heads_sequences(other))
            for other in others
        )
        known = headings.heads_sequences(cell) and headings.is_heading(cell)
        if known or (cell and labelled) or (others and headings.is_heading(cell)):
            return above[row], row + 1
    titles = 0
    while titles < first and _is_title(above[titles], main):
        titles += 1
    return [None] * len(columns), titles


def _is_title(row: Cells, main: int) -> bool:
    return headings.is_heading(row[main] if main == 0 else row[0] if not row[main] else None)


def _is_units(row: Sequence[str | None], main: int) -> bool:
    filled = filter(None, row)
    return not headings.holds_bases(row[main]) and all(
        cell[0] + cell[-1] in ("()", "[]", "--") for cell in filled
    )


def _is_footer(row: Sequence[str | None], main: int) -> bool:
    return not headings.holds_bases(row[main]) and bool(re.fullmatch(_FOOTER, row[0] or ""))


def _strand_columns(header: Cells, columns: list[Cells]) -> tuple[int, int | None]:
    """The column of sequences, and that of their second strands if there is one."""
    scores = [
        0 if headings.heads_names(h) else _score(c) for h, c in zip(header, columns, strict=True)
    ]
    if not any(scores) and not any(map(headings.heads_sequences, header)):
        scores = [_score(column) for column in columns]
    filled = [i for i, score in enumerate(scores) if score]
    partners = [i for i in filled if headings.heads_partners(header[i])]
    headed = [i for i, h in enumerate(header) if headings.heads_sequences(h) and i not in partners]
    candidates = (
        [i for i in headed if str(header[i]).lower() == "sequence"]
        or [i for i in headed if scores[i]]
        or [i for i in filled if i not in partners and scores[i] > 0.6 * max(scores)]
        or partners
        or headed
    )
    main = candidates[0]
    for other in filled:
        paired = sum(map(_pairs, columns[main], columns[other]))
        if other != main and other not in partners and 2 * paired > len(columns[main]):
            partners += [other] if other in candidates else []
    if rivals := [i for i in candidates[1:] if i not in partners]:
        raise InputError(
            f"columns {main + 1} and {rivals[0] + 1} both look like sequences. Head the one to "
            "use `sequence`, names `name`, and second strands `complement`."
        )
    return main, next((i for i in partners if i != main), None)


def _name_column(header: Cells, typed: dict[int, pl.Series], main: int) -> int | None:
    exact = [i for i in typed if "name" in str(header[i]).lower()]
    headed = [i for i in typed if headings.heads_names(header[i])]
    text = [i for i in typed if typed[i].dtype == pl.String and (i < main or not header[i])]
    return next(iter(exact + headed + text), None)


def _typed(cells: pl.Series) -> pl.Series:
    def numbers_if_all(column: pl.Series) -> pl.Series | None:
        numbers = parse_numbers(column)
        missing = column.filter(numbers.is_null()).drop_nulls().str.to_lowercase().is_in(_MISSING)
        return numbers if missing.all() else None

    whole = cells.cast(pl.Int64, strict=False)
    if whole.null_count() == cells.null_count():
        return whole
    # The first rows settle it quickly for a column of names.
    numbers = None if numbers_if_all(cells.head(100)) is None else numbers_if_all(cells)
    return cells if numbers is None else numbers.fill_nan(None)


def _named(columns: dict[int, pl.Series], header: Cells) -> pl.DataFrame:
    named: dict[str, pl.Series] = {}
    for i, column in columns.items():
        name = header[i] or f"column_{i + 1}"
        while name in named or name in _TAKEN_NAMES or _COLUMN_PATTERN.fullmatch(name):
            name += "_in_table"
        named[name] = column
    return pl.DataFrame(named)
