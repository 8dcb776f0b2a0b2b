import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import matthews_corrcoef

from junctura.learning.pca import principal_components
from junctura.learning.separation.stability import MIN_STABILITY, SplitHalves, split_agreement


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=60))
def test_agreement_is_matthews_correlation_under_either_naming(pairs):
    first, second = np.array([(True, False), (False, False), *pairs]).T
    assert split_agreement(first, second) == pytest.approx(abs(matthews_corrcoef(first, second)))
    assert split_agreement(first, ~second) == pytest.approx(split_agreement(first, second))


@pytest.mark.parametrize("rows", [60, 2000])
@pytest.mark.parametrize(("signal", "stable"), [(0, False), (2, True)])
def test_only_a_real_pattern_is_stable(rows, signal, stable):
    random = np.random.default_rng(0)
    pattern = np.sin(np.arange(60) / 6)
    values = signal * random.normal(size=(rows, 1)) * pattern + random.normal(size=(rows, 60))
    first = principal_components(np.corrcoef(values.T), 1).vectors[0]
    assert (
        SplitHalves(values, 6, seed=0).median_cut_stability(values @ first) >= MIN_STABILITY
    ) == stable
