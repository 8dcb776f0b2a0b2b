"""Families of sequences, written as `G(A){3-14}G`."""

import itertools
import math
import re

from junctura.core.errors import InputError
from junctura.dna.model import MAX_BASE_PAIRS

MAX_MEMBERS = 100_000

_PART = re.compile(r"(?:\(([ACGT]+)\)|([ACGT]))(?:\{(\d{1,6})(?:(?:[-–:]|\.\.)(\d{1,6}))?\})?")
_ENDS = re.compile(r"^5['′’]-?|-?3['′’]$")


def expand_family(pattern: str) -> list[str]:
    """Every member. With several ranges, every combination: the last varies fastest."""
    parts = _parts(pattern)
    longest = sum(len(unit) * counts[-1] for unit, counts in parts)
    if longest > MAX_BASE_PAIRS:
        raise InputError(
            f"The family's longest member has {longest} base pairs; the limit is {MAX_BASE_PAIRS}."
        )
    if not any(counts[0] for _, counts in parts):
        raise InputError("The family's shortest member has no bases. Count from 1.")
    if math.prod(len(counts) for _, counts in parts) > MAX_MEMBERS:
        raise InputError(f"The family has over {MAX_MEMBERS:,} members. Narrow its ranges.")
    choices = ([unit * count for count in counts] for unit, counts in parts)
    return ["".join(pieces) for pieces in itertools.product(*choices)]


def _parts(pattern: str) -> list[tuple[str, range]]:
    text = _ENDS.sub("", "".join(pattern.upper().split()))
    parts, place = [], 0
    while place < len(text):
        found = _PART.match(text, place)
        if not found:
            raise InputError(
                f"The family cannot be read from {text[place : place + 20]!r} on. Write A, C, G "
                "and T, with a repeated unit in brackets and its range in braces: G(A){3-14}G."
            )
        group, base, first, last = found.groups()
        counts = range(int(first or 1), int(last or first or 1) + 1)
        if not counts:
            raise InputError(f"The family's range {first}-{last} runs backwards.")
        parts.append((group or base, counts))
        place = found.end()
    return parts
