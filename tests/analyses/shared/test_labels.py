import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from junctura.analyses.shared.labels import Agreement


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from("abc")), min_size=1, max_size=60))
def test_the_adjusted_rand_index_is_scikit_learns(pairs):
    first, second = zip(*pairs, strict=True)
    ours = Agreement.of(pl.Series(first), pl.Series(second)).adjusted_rand_index()
    assert ours == pytest.approx(adjusted_rand_score(first, second), abs=1e-9)
