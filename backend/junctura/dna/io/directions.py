"""Which way unmarked strands run, as a title, a comment, a heading or a column says."""

import re

import polars as pl

from junctura.dna.io.notation import GLANCE_CHARACTERS, PRIME, heads_partners, holds_bases

FORWARD, BACKWARD, UNCLEAR = "5′ to 3′", "3′ to 5′", "unclear"

_END = rf"(?: ?{PRIME}|[ _-]?prime)(?:[ -]end)?"
_LINK = r"[ _]*(?:[-‐‑‒–—−=>→⟶➔….\ufffd]+|-?to(?: the)?-?|nach|vers)[ _]*"
_MENTION = rf"(?i:3{_END}{_LINK}5(?:{_END})?|3{_LINK}5{_END}|3 ?(?:-+>|→) ?5)"
_FORWARD_MENTION = _MENTION.translate(str.maketrans("35", "53"))
_ANY_MENTION = f"{_MENTION}|{_FORWARD_MENTION}"
_DOUBT = re.compile(r"(?i)\b(not|never|except|unless|some|was|were|if|or|last|first|next)\b|n't")
_FILLER = re.compile(
    r"(?i)\b(all|are|is|the|these|following|below|in|from|note|dna|sequences?|strands?|oligos?"
    r"|written|given|listed|read|direction|orientation|order)\b|[\W_]"
)
_REMEDY = "Mark the strand 5'-…-3' or 3'-…-5', or reword that line."


def column_directions(cells: pl.Series, heading: str | None) -> pl.Series | None:
    """Each cell's direction, or None if this is no column of directions."""
    headed = re.search(r"(?i)direction|orientation|polarity|richtung", heading or "")
    if not (headed or all(_mentions(cell) for cell in cells.drop_nulls().head(20))):
        return None
    said = {cell: _cell_direction(cell) for cell in cells.drop_nulls().unique()}
    if not (headed or {FORWARD, BACKWARD} & set(said.values())):
        return None
    return cells.replace_strict(said, default=None, return_dtype=pl.String)


def heading_direction(heading: str | None) -> str | None:
    """A heading may leave out the primes, but "Oligos 3-5" may also be their numbers."""
    if _mentions(heading):
        return _stated(heading or "", of_these_strands=True)
    bare = re.search(rf"(?<![0-9])3(?:{PRIME} ?|{_LINK})5{PRIME}?([)\]]?):?$", heading or "")
    if not bare:
        return None
    return BACKWARD if bare[1] or " " not in (heading or "") else UNCLEAR


def with_directions(
    rows: pl.DataFrame, text: str, heading: tuple[int, str | None] | None
) -> pl.DataFrame:
    """Adds `backwards`, fills `doubt`, and drops rows that only announce a direction.

    `heading` is the header's line and its cell above the sequences. A statement holds for the rows
    below it. A row's `direction` overrides it, and so do a strand's own marks.
    """
    headed = heading_direction(heading[1]) if heading else None
    whole = pl.Series([text])
    silent = headed in (None, FORWARD) and "direction" not in rows.columns
    if silent and not whole.str.contains(_MENTION).item():
        return rows.with_columns(backwards=False)
    if "direction" not in rows.columns:
        rows = rows.with_columns(direction=pl.lit(None, pl.String))
    # Half of a title that has a comma in it may pass for a cell of directions.
    strands = rows["written"].str.contains(r"(?i)^[ACGTUN53\W]+$")
    settled = rows["line"].filter(rows["direction"].is_not_null() & strands)
    lines = whole.str.split("\n")[0].to_frame("text").with_row_index("line", offset=1)
    lines = lines.filter(
        pl.col("text").str.contains(_ANY_MENTION),
        ~pl.col("text").str.contains(r'^[\s"]*>'),
        ~pl.col("line").is_in(settled.implode()),
    ).join(rows.select(pl.col("line").cast(pl.UInt32), "written"), on="line", how="left")
    said, remarks, announcing = _statements(lines.sort("line"), set(rows["line"]), heading)
    if heading and headed:
        above = [way for line, way in said.items() if line < heading[0]]
        contradicted = above and {above[-1], headed} == {FORWARD, BACKWARD}
        said[heading[0]] = UNCLEAR if contradicted else headed
    sections = {line: (way, line) for line, way in said.items()}
    # A closing remark may be about everything above it.
    rest = rows["line"].filter(~rows["line"].is_in(announcing))
    if said and (last := max(said)) > max(rest, default=0) and said[last] != FORWARD:
        sections[0] = (UNCLEAR, last)
    return _applied(rows, sections, remarks, announcing)


def _statements(
    lines: pl.DataFrame, row_lines: set[int], heading: tuple[int, str | None] | None
) -> tuple[dict[int, str], list[int], list[int]]:
    """Directions by line; rows with a remark on 3′ to 5′; rows that are only a statement."""
    said, remarks, announcing = {}, [], []
    for line, text, written in lines.iter_rows():
        way = _stated(text)
        if heading and line == heading[0]:
            cells = [cell for cell in re.split("[,;\t]", text) if not heads_partners(cell)]
            if any(re.search(_MENTION, cell) for cell in cells):
                said[line] = UNCLEAR if re.search("[,;\t]", text) else way
        elif line not in row_lines:
            said[line] = way
        elif _only_direction(text):
            said[line] = way
            announcing.append(line)
        elif way != FORWARD and (holds_bases(written) or not written):
            remarks.append(line)
        elif way != FORWARD or (not holds_bases(written) and BACKWARD in said.values()):
            said[line] = UNCLEAR
    return said, remarks, announcing


def _applied(
    rows: pl.DataFrame, said: dict[int, tuple[str, int]], remarks: list[int], announcing: list[int]
) -> pl.DataFrame:
    starts = pl.Series(sorted(said), dtype=pl.Int64)
    section = starts.search_sorted(rows["line"].cast(pl.Int64), side="right")
    ways = pl.Series([FORWARD, *(said[start][0] for start in starts)]).gather(section)
    sources = pl.Series([0, *(said[start][1] for start in starts)]).gather(section)
    line, own, written = pl.col("line"), pl.col("direction"), pl.col("written")
    remarked = line.is_in(remarks) | pl.col("name").str.contains(_MENTION).fill_null(False)
    way = pl.coalesce(own, pl.when(remarked).then(pl.lit(UNCLEAR)), ways)
    marked = (
        pl.when(written.str.contains(rf"^3\s*(?:{PRIME}|-)"))
        .then(pl.lit(BACKWARD))
        .when(written.str.contains(rf"^5|3\s*{PRIME}$"))
        .then(pl.lit(FORWARD))
        .when(written.str.contains(rf"5\s*{PRIME}$"))
        .then(pl.lit(BACKWARD))
    )
    source = pl.when(own.is_not_null() | remarked).then(line).otherwise(sources)
    unclear = "line {} leaves it unclear which way this strand runs. " + _REMEDY
    doubt = (
        pl.when((way == UNCLEAR) & marked.is_null())
        .then(pl.format(unclear, source))
        .when((own != UNCLEAR) & (own != marked))
        .then(pl.format("the strand is marked {}, but its row says {}. Correct one.", marked, own))
    )
    return rows.with_columns(
        backwards=way == BACKWARD,
        doubt=pl.coalesce("doubt", doubt),
        dropped=pl.col("dropped") | line.is_in(announcing),
    )


def _mentions(text: str | None) -> bool:
    return bool(re.search(_ANY_MENTION, (text or "")[:GLANCE_CHARACTERS]))


def _only_direction(text: str) -> bool:
    return not _FILLER.sub("", re.sub(_ANY_MENTION, " ", text))


def _stated(text: str, of_these_strands: bool = False) -> str:
    """Of a text that mentions a direction. "3′-5′ exonuclease" does not say how strands run."""
    backward = re.search(_MENTION, text)
    if not backward:
        return UNCLEAR if re.search(r"(?i)\bnot\W+(\w+ ){0,2}5", text) else FORWARD
    clause = re.split(r"[,;\t.(]", text[backward.end() :])[0]
    of_others = not of_these_strands and heads_partners(text)
    hedged = of_others or _DOUBT.search(text) or re.search(_FORWARD_MENTION, text)
    return UNCLEAR if hedged or _FILLER.sub("", clause) else BACKWARD


def _cell_direction(cell: str) -> str | None:
    ends = re.sub(r"(?i)prime|to", "", _FILLER.sub("", cell))
    # A "reverse" primer is still written from 5′ to 3′.
    unclear = re.search(rf"(?i)^\W*3|3{PRIME}|back|reversed", cell)
    return {"53": FORWARD, "35": BACKWARD}.get(ends, UNCLEAR if unclear else None)
