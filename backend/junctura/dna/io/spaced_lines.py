"""Lines whose names and numbers are set off from the sequence by nothing but spaces or a colon.

Spaces also occur inside sequences, so a line that could be read both ways is left whole and marked.
"""

import re
from dataclasses import dataclass

import polars as pl

from junctura.dna.io.notation import (
    GLANCE_CHARACTERS,
    MAX_WRITTEN_BASES,
    PRIME,
    heads_names,
    heads_partners,
    heads_sequences,
    holds_bases,
    is_sequence,
    is_usual_label,
)

# Stands before a line that could be read in two ways.
AMBIGUOUS = "\0"

_MARKED_NAME = re.compile(
    rf"(?:[-*•]\s+|(\d+)[.)]\s*|(\S[^:=]*?)\s*[:=]\s*|(?![53]{PRIME})(\S.*?)\s+(?=[53]{PRIME}\W*\w))"
)
_END_MARK = re.compile(rf"^[53]{PRIME}\W*([A-Za-z]|$)|(^|[A-Za-z])\W*[53]{PRIME}$")
_SAMPLE_LINES = 500


@dataclass(frozen=True)
class _Parts:
    name: list[str]
    groups: list[str]
    after: list[str]
    # The name ended at a colon or the like, so all the groups are sequence.
    certain: bool = False


def split_under_header(lines: pl.Series) -> pl.DataFrame | None:
    """Cells, if a header names the columns and every line below has a word for each."""
    sample = [line.split() for line in lines.head(_SAMPLE_LINES)]
    for row, words in enumerate(sample[:20]):
        if sum(heads_sequences(word) and word.isalpha() for word in words) != 1:
            continue
        if len(words) < 2 or {len(below) for below in sample[row + 1 :]} != {len(words)}:
            continue
        others = not all(map(holds_bases, sample[row + 1]))
        if others or any(heads_names(word) or heads_partners(word) for word in words):
            cells = lines.str.replace_all(r"\s+", " ").str.splitn(" ", len(words))
            return cells.struct.unnest()
    return None


def split_lines(lines: pl.Series) -> pl.DataFrame | None:
    """Cells of name, sequence and whatever follows; None if the lines hold only sequences."""
    head = lines.head(_SAMPLE_LINES)
    sample = [parts for line in head if (parts := _parts(line)).groups]
    # Prose is full of words such as "a" and "cat".
    if 2 * sum(len(parts.name + parts.after) > 8 for parts in sample) > len(sample):
        return None
    several = [p for p in sample if p.certain or len(p.name + p.groups + p.after) > 1]
    # A lone odd word among spaced sequences is more likely a typo than a name.
    named = 3 * sum(bool(parts.name) for parts in several) >= max(len(several), 1)
    followed = 3 * sum(bool(parts.after) for parts in several) >= max(len(several), 1)
    if not (named or followed or any(parts.certain for parts in several)):
        return None
    grouped = any(parts.name and len(parts.groups) > 1 for parts in several)
    if named and not (grouped or followed) and lines.str.contains(r"^\w\S*\w\s+[ACGTacgt]+$").all():
        return _split_pairs(lines)
    labelled = followed and any(map(_has_label, several))
    rows = [_cells(line, named, followed, grouped, labelled) for line in lines]
    width = min(max(map(len, rows)), 50)
    return pl.DataFrame(
        {f"column_{i}": [(row[i:] or [""])[0] or None for row in rows] for i in range(width)},
        schema={f"column_{i}": pl.String for i in range(width)},
    )


def _split_pairs(lines: pl.Series) -> pl.DataFrame:
    """The quick way for lines that are all one word and then bases."""
    cells = lines.str.extract_groups(r"^(\S+)\s+(.*)$").struct.unnest()
    names, written = cells.get_columns()
    letters = names.str.count_matches("(?i)[ACGTUN]")
    suspects = (2 * letters > names.str.len_chars()).arg_true()
    unsure = [i for i in suspects if _may_be_bases(names[i], written[i])]
    if not unsure:
        return cells
    whole = AMBIGUOUS + lines.gather(unsure)
    return pl.DataFrame([names.scatter(unsure, None), written.scatter(unsure, whole)])


def _may_be_bases(word: str, neighbour: str) -> bool:
    """Whether a word in a name's place could as well belong to the sequence beside it."""
    if len(word) < min(3, len(neighbour)) or not holds_bases(word):
        return False
    return bool(re.fullmatch("(?i)[ACGTUN]+", word)) or word.isupper() == neighbour.isupper()


def _has_label(parts: _Parts) -> bool:
    return bool(parts.after) and parts.after[0][0].isalpha() and parts.after[0].lower() != "nan"


def _cells(line: str, named: bool, followed: bool, grouped: bool, labelled: bool) -> list[str]:
    parts, words = _parts(line), line.split()
    if parts.certain:
        return [" ".join(parts.name), " ".join(parts.groups)]
    heading = [i for i, word in enumerate(words) if heads_sequences(word) and word.isalpha()]
    if (
        heading
        and max(map(len, parts.groups), default=0) < 4
        and not is_sequence(words[-1] * named)
    ):
        return [" ".join(words[: heading[-1]]), *words[heading[-1] :]]
    if named and not parts.groups and len(words) == 2 and words[1].isupper():
        return words
    if not parts.groups or (parts.name and not named) or (parts.after and not followed):
        return ["", line]
    if named and not parts.name and len(parts.groups) == 2 and not grouped:
        unsure = _may_be_bases(*parts.groups)
        return ["", AMBIGUOUS + line] if unsure else [*parts.groups, *parts.after]
    if labelled and len(parts.groups) > 1 and not _has_label(parts):
        *groups, last = parts.groups
        if is_sequence(last) or _may_be_bases(last, groups[-1]) or _END_MARK.search(last):
            return ["", AMBIGUOUS + line]
        return [" ".join(parts.name), " ".join(groups), last, *parts.after]
    sizes = [len(group) for group in parts.groups]
    regular = set(sizes[:-1]) <= {max(sizes)}
    if named and len(sizes) > 1 and not (regular and parts.name):
        return ["", AMBIGUOUS + line]
    return [" ".join(parts.name), " ".join(parts.groups), *parts.after]


def _parts(line: str) -> _Parts:
    if len(line) > MAX_WRITTEN_BASES:
        return _Parts([], [line], [])
    marked = _MARKED_NAME.match(line[:GLANCE_CHARACTERS])
    if marked and holds_bases(rest := line[marked.end() :]):
        name = marked[1] or marked[2] or marked[3] or ""
        # Two strands may be joined by a colon too.
        if not (is_sequence(line) or re.search(rf"[53]{PRIME}", name)):
            return _Parts(name.split(), [rest], [], certain=True)
    words = [line] if re.search(rf"[53]{PRIME}", line) and is_sequence(line) else line.split()
    bases = [holds_bases(word) or bool(_END_MARK.search(word)) for word in words]
    if not any(bases):
        return _Parts(words, [], [])
    start = max(range(len(words)), key=lambda i: (bases[i], is_sequence(words[i]), len(words[i])))
    stop, size = start + 1, len(words[start])

    def mistyped(word: str) -> bool:
        if is_usual_label(word) and sum(bases) == 1:
            return False
        return word.isalpha() and len(word) <= size and word.isupper() == words[start].isupper()

    while stop < len(words) and (bases[stop] or mistyped(words[stop])):
        stop += 1
    while start and (bases[start - 1] or (start > 1 and mistyped(words[start - 1]))):
        start -= 1
    return _Parts(words[:start], words[start:stop], words[stop:])
