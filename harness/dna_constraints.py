"""Random design constraints, and a check of them by regular expressions."""

import re

from hypothesis import strategies as st

from junctura.dna.design.constraints import IUPAC
from junctura.dna.io.notation import reverse_complement

letters = st.sampled_from([*IUPAC, *"NNNN"])
patterns = st.text(letters, min_size=1, max_size=9)
motifs = st.lists(st.text(st.sampled_from("ACGTRW"), min_size=2, max_size=9), max_size=2)
gc_limits = st.sampled_from([(0, 100), (0, 50), (40, 70)])


def as_regex(pattern):
    return "".join(f"[{IUPAC[letter]}]" for letter in pattern)


def meets_constraints(text, pattern, gc_percent, forbidden):
    gc = 100 * sum(map(text.count, "GC")) / len(text)
    both = f"{text} {reverse_complement(text)}"
    clean = not any(re.search(as_regex(motif), both) for motif in forbidden)
    fits = re.fullmatch(as_regex(pattern), text)
    return bool(fits) and clean and gc_percent[0] <= gc <= gc_percent[1]
