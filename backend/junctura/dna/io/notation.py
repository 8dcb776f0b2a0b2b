"""One sequence as people write it: any case, spaces, 5′ and 3′ marks, perhaps both strands."""

import re
import unicodedata

import polars as pl

from junctura.dna.sequences import Sequences

# Far above what any analysis takes; a longer one is a gene or a genome given by mistake.
MAX_WRITTEN_BASES = 10_000
# Enough of a cell to tell what kind of text it holds.
GLANCE_CHARACTERS = 300

PRIME = "['′’‘´`ʹʼ\ufffd]"
_DASH = "[-‐‑‒–—−\ufffd]"
_INVISIBLE = "[\\s\u200b-\u200d\u2060\ufeff\u00ad]"
_OPENING = rf"(?:([53])(?:{PRIME}{_DASH}*|{_DASH}+))?"
_CLOSING = rf"(?:{_DASH}*([53]){PRIME}|{_DASH}+([53]))?"
_STRAND = re.compile(rf"{_OPENING}(?:D\((.*)\)|(.*?)){_CLOSING}")
# A slash or a dot, or nothing between one strand's closing mark and the next one's opening.
_BETWEEN_STRANDS = re.compile(rf"[/·•:|]+|(?<=[53]{PRIME})(?=[53]{PRIME})")
_PARTNERS = str.maketrans("ACGT", "TGCA")
_FORWARD = rf"^5{PRIME}{_DASH}?([ACGT]+){_DASH}?3{PRIME}$"


class NotationError(ValueError):
    """Why a text is no usable sequence, as the end of a sentence that names its line."""


def parse_column(written: pl.Series, backwards: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's strand from 5′ to 3′ or else null, and why it is null.

    Where `backwards` is true, a strand without marks runs from 3′ to 5′.
    """
    short = written.str.len_bytes() <= MAX_WRITTEN_BASES
    strands, clean = written, written.str.contains("^[ACGT]+$") & short
    if not clean.all(ignore_nulls=False):
        strands = written.str.to_uppercase().str.replace_all(_INVISIBLE, "")
        strands = strands.zip_with(backwards, strands.str.extract(_FORWARD).fill_null(strands))
        clean = (strands.str.contains("^[ACGT]+$") & short).fill_null(False)
    if backwards.any():
        strands = strands.str.reverse().zip_with(backwards, strands)
    reasons = pl.repeat(None, len(written), dtype=pl.String, eager=True)
    if clean.all():
        return strands, reasons
    rows = (~clean).arg_true()
    parsed, why = zip(*map(_outcome, written.gather(rows), backwards.gather(rows)), strict=True)
    return (
        strands.scatter(rows, pl.Series(parsed, dtype=pl.String)),
        reasons.scatter(rows, pl.Series(why, dtype=pl.String)),
    )


def parse(written: str, backwards: bool = False) -> str:
    """The strand from 5′ to 3′. If both strands are written, the first."""
    if len(written) > MAX_WRITTEN_BASES:
        raise NotationError(f"the sequence is longer than {MAX_WRITTEN_BASES:,} characters.")
    pieces = _BETWEEN_STRANDS.split(_compact(written))
    if len(pieces) == 2 and all(map(resembles_sequence, pieces)):
        strand = _one_strand(pieces[0], backwards)
        check_partner(strand, pieces[1])
        return strand
    return _one_strand(_compact(written), backwards)


def check_partner(strand: str, written: str) -> None:
    """Refuses a second strand that is not the complement. Unmarked, it may run either way."""
    expected = reverse_complement(strand)
    if expected not in (parse(written), parse(written, backwards=True)):
        raise NotationError(
            "the second strand is not the exact complement of the first. "
            "The model has no mismatches or overhangs."
        )


def nearly_pairs(strand: str, other: str) -> bool:
    """Whether two strands, each from 5′ to 3′, look meant as one duplex."""
    short, long = sorted([reverse_complement(strand), other], key=len)
    shifts = range(min(len(long) - len(short), 20) + 1)
    paired = max(sum(map(str.__eq__, short, long[shift:])) for shift in shifts)
    return paired > 0.6 * len(long)


def resembles_sequence(written: str | None) -> bool:
    """True for a sequence even with typos, and false for most names and words."""
    text = _compact((written or "")[:GLANCE_CHARACTERS])
    if re.search(r"^[A-Z]{1,5}[0-9]+$|_", text):
        return False
    text = re.sub(rf"[53]{PRIME}|\W", "", text)
    return bool(text) and sum(map(text.count, "ACGTUN")) >= 0.6 * len(text)


def is_sequence(written: str | None) -> bool:
    return _outcome(written, False)[0] is not None


def reverse_complement(strand: str) -> str:
    return strand[::-1].translate(_PARTNERS)


def encode(strands: pl.Series) -> Sequences:
    """From a column of clean strands; a null becomes an empty sequence."""
    filled = strands.fill_null("")
    return Sequences.from_joined(filled.str.join("").item(), filled.str.len_bytes().to_numpy())


def decode(sequences: Sequences) -> pl.Series:
    return pl.Series([sequences.lines().decode()]).str.split("\n")[0].head(-1).alias("sequence")


def _compact(written: str) -> str:
    # Before NFKC, which would take an acute accent apart.
    primed = written.replace("´", "'")
    return re.sub(_INVISIBLE, "", unicodedata.normalize("NFKC", primed)).upper()


def _outcome(written: str | None, backwards: bool) -> tuple[str | None, str | None]:
    try:
        return parse(written or "", backwards), None
    except NotationError as error:
        return None, str(error)


def _one_strand(text: str, backwards: bool) -> str:
    found = _STRAND.fullmatch(text)
    assert found
    start, bases, end = found[1], found[2] or found[3], found[4] or found[5]
    if not bases:
        raise NotationError("there is no sequence.")
    if wrong := re.search("[^ACGT]", bases):
        raise NotationError(f"{wrong[0]!r} at position {wrong.end()} {_why_not(wrong[0])}")
    if start and start == end:
        raise NotationError(f"both ends are marked {start}′. Write 5'-…-3' or 3'-…-5'.")
    if start or end:
        backwards = start == "3" or end == "5"
    return bases[::-1] if backwards else bases


def _why_not(letter: str) -> str:
    if letter == "U":
        return "is RNA, and the model is of DNA. Write T if DNA is meant."
    if letter in "NRYSWKMBDHV":
        return "is not one definite base. Use only A, C, G and T."
    if not letter.isascii():
        return f"is {unicodedata.name(letter, 'no letter').lower()}. Use only A, C, G and T."
    return "is not a base. Use only A, C, G and T."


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
