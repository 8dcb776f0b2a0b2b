import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from junctura.learning.pca import principal_components
from junctura.learning.preprocessing import standardise

COUNTS = arrays(
    np.float64, st.tuples(st.integers(3, 30), st.integers(2, 8)), elements=st.integers(0, 50)
)


@given(COUNTS)
def test_components_are_signed_eigenvectors_in_order(counts):
    scaled = standardise(counts)
    matrix = scaled.T @ scaled / len(counts)
    found = principal_components(matrix, 4)
    values = found.variance_shares * np.trace(matrix)

    assert found.vectors @ matrix == pytest.approx(values[:, None] * found.vectors, abs=1e-9)
    assert found.vectors @ found.vectors.T == pytest.approx(np.eye(len(found)), abs=1e-9)
    assert (np.diff(values) <= 1e-12).all()
    assert (found.vectors @ np.linspace(-1, 1, len(matrix)) >= -1e-12).all()


def test_a_planted_pattern_is_the_first_component():
    random = np.random.default_rng(0)
    pattern = np.repeat([-1, 0, 1], 4) / np.sqrt(8)
    values = 4 * random.normal(size=(3000, 1)) * pattern + random.normal(size=(3000, 12))
    first = principal_components(np.corrcoef(values.T), 1).vectors[0]
    assert first == pytest.approx(pattern, abs=0.03)
