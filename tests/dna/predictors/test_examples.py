import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from junctura.dna.predictors.examples import junction_count, training_sequences


def test_the_papers_training_set_is_every_junction_of_3_to_7_base_pairs():
    sequences = training_sequences(range(3, 8), 10_952, np.random.default_rng(0), True, 0)
    assert np.bincount(sequences.lengths)[3:].tolist() == [32, 136, 512, 2080, 8192]


@given(st.sets(st.integers(1, 8) | st.just(40), min_size=1), st.integers(50, 400), st.booleans())
def test_a_sample_has_the_size_asked_for_and_no_junction_twice(lengths, count, patterned):
    sequences = training_sequences(lengths, count, np.random.default_rng(0), patterned, 0)
    assert len(sequences.distinct_junctions()[0]) == len(sequences)
    assert len(sequences) == min(count, sum(map(junction_count, lengths)))
    assert set(sequences.lengths) <= lengths


def test_a_patterned_sample_holds_what_chance_would_not_draw():
    sequences = training_sequences([24], 3000, np.random.default_rng(0), True, 0)
    texts = sequences.strings()
    assert any("A" * 14 in text for text in texts)
    assert any("CG" * 7 in text for text in texts)
