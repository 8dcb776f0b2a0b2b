from hypothesis import given
from hypothesis import strategies as st

from junctura.dna.predictors.descriptors import word_count_descriptors
from junctura.dna.sequences import Sequences


def descriptor(text, inputs):
    return word_count_descriptors(Sequences.from_strings([text]), inputs)[0].tolist()


def test_descriptors_are_those_of_the_papers_examples():
    assert descriptor("AAATGG", 4) == [3, 0, 2, 1]
    assert descriptor("AAAAC", 4) == [4, 1, 0, 0]
    assert descriptor("AAAAC", 16) == [3, 1] + [0] * 14
    assert descriptor("AAAAC", 64) == [2, 1] + [0] * 62


def test_the_contacts_are_the_two_3_prime_bases():
    assert descriptor("AGGC", 6)[-2:] == ["ACGT".index(base) + 1 for base in "TC"]


@given(st.lists(st.text("ACGT", max_size=12), min_size=1, max_size=5))
def test_trio_counts_add_up_at_any_length(texts):
    counts = word_count_descriptors(Sequences.from_strings(texts), 66)[:, :64]
    assert counts.sum(axis=1).tolist() == [max(len(text) - 2, 0) for text in texts]
