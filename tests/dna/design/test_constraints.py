import numpy as np
import pytest
from hypothesis import given

import junctura
from harness.dna_constraints import gc_limits, meets_constraints, motifs, patterns
from junctura.dna.design.constraints import Constraints, parse_pattern
from junctura.dna.sequences import Sequences


@given(patterns.filter(lambda pattern: len(pattern) < 7), gc_limits, motifs)
def test_constraints_allow_exactly_what_they_say(pattern, gc_percent, forbidden):
    everything = Sequences.from_matrix(Constraints.parse("N" * len(pattern)).all_strands())
    expected = [
        t for t in everything.strings() if meets_constraints(t, pattern, gc_percent, forbidden)
    ]
    try:
        codes = Constraints.parse(pattern, gc_percent, forbidden).all_strands()
    except junctura.InputError:
        assert not expected
    else:
        assert Sequences.from_matrix(codes).strings() == expected


@pytest.mark.parametrize("written", ["gnnnt", "5'-G NNN T-3'", "3′-TNNNG-5′", "GN{3}T", "G(N){3}T"])
def test_patterns_are_read_as_people_write_them(written):
    assert np.array_equal(parse_pattern(written), parse_pattern("GNNNT"))
