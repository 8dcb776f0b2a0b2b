import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from junctura.traces.histograms.records import decimation_indices


@given(st.integers(0, 10**6), st.integers(0, 5000), st.integers(4, 300), st.floats(0, 1))
def test_decimation_keeps_the_ends_and_the_extremes_near_every_sample(
    seed, length, max_points, missing
):
    random = np.random.default_rng(seed)
    values = np.where(random.random(length) < missing, np.nan, random.standard_cauchy(length))
    kept = decimation_indices(values, max_points)
    assert len(kept) <= max_points and (np.diff(kept) > 0).all()
    assert set(kept) >= {0, length - 1} or not length
    near = np.abs(np.arange(length)[:, None] - kept) <= length / (max_points // 2 - 1)
    for sign in (1, -1):
        matched = (near & (sign * values[kept] >= sign * values[:, None])).any(axis=1)
        assert (matched | np.isnan(values)).all()
