"""What a column's heading, or a line above the data, says."""

import re

from junctura.dna.io.notation import GLANCE_CHARACTERS, resembles_sequence

_SEQUENCE = re.compile(
    r"\b(s[eé]qs?|s[eé][qc]u?en[a-z]*|sekwencja|(ds|ss)?dna|oligo[a-z]*|strands?|primers?|bases"
    r"|duplex|forward|sense|top)\b|序列|配列"
)
_NAME = re.compile(
    r"\b(names?|nom|nombre|nome|id|identifier|label|sample|title|bezeichnung|no|number)\b|名"
)
_PARTNER = re.compile(
    r"\b(compl?[a-z]*|second|bottom|antisense|reverse|rev[a-z]*|rc|partner|strand (2|b))\b"
)
# Words made mostly of the letters of bases.
_LOOKALIKES = {"data", "target", "targets", "construct", "constructs", "count", "input", "mutant"}


def heads_sequences(heading: str | None) -> bool:
    return bool(_SEQUENCE.search(_words(heading))) and not heads_names(heading)


def heads_names(heading: str | None) -> bool:
    return bool(_NAME.search(_words(heading)))


def heads_partners(heading: str | None) -> bool:
    return bool(_PARTNER.search(_words(heading)))


def is_usual_label(word: str) -> bool:
    """Labels of sequences that would pass for mistyped bases."""
    return bool(re.fullmatch(r"(?i)wt|mut[a-z]?|ctrl|cntl|ref", word))


def is_heading(cell: str | None) -> bool:
    """Whether a cell above the sequences is surely words, and no mistyped sequence."""
    cell = (cell or "")[:GLANCE_CHARACTERS]
    words = re.findall(r"[^\W\d_]+", cell)
    if any(holds_bases(word) and re.search("(?i)[ACGTUN]{4}", word) for word in words):
        return False
    known = heads_sequences(cell) or heads_partners(cell) or _words(cell) in _LOOKALIKES
    prose = len(cell.split()) > 1 and any(re.search("[EIOeio]", word) for word in words)
    one_case = cell.isupper() or cell.islower()
    return known or (prose and not (resembles_sequence if one_case else holds_bases)(cell))


def holds_bases(text: str | None) -> bool:
    """`resembles_sequence`, less the ordinary words that happen to."""
    if not resembles_sequence(text):
        return False
    words = _words(text)
    ordinary = re.search("[eio]", words) and len(re.findall("[^acgtu ]", words)) > 1
    return not (
        ordinary or words in _LOOKALIKES or words in ("dna", "dsdna") or is_usual_label(text or "")
    )


def _words(heading: str | None) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", (heading or "")[:GLANCE_CHARACTERS])
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
