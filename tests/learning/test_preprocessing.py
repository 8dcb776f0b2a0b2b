import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from junctura.learning.preprocessing import ranks, tails


@given(st.lists(st.integers(-4, 4), min_size=1))
def test_ties_share_their_mean_rank(values):
    assert ranks(np.array(values)) == pytest.approx((rankdata(values) - 0.5) / len(values))


@given(st.lists(st.integers(-5, 5), min_size=2, max_size=200), st.integers(1, 50))
def test_tails_are_equal_disjoint_and_extreme(values, percent):
    values = np.array(values, float)
    low, high = tails(values, percent / 100)
    size, ordered = len(values) * percent // 100, np.sort(values)

    assert not set(low) & set(high)
    assert list(values[low]) == list(ordered[:size])
    assert list(values[high]) == list(ordered[len(values) - size :])
