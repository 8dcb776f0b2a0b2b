import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from junctura.analyses.vector_classification.space import cylindrical_coordinates


@given(st.integers(0, 10_000), st.integers(1, 2500), st.floats(-9, -4))
def test_coordinates_follow_their_equations(seed, count, origin):
    random = np.random.default_rng(seed)
    vectors, reference = random.uniform(0, 3, (count, 16)), random.uniform(0, 3, 16)
    found = cylindrical_coordinates(vectors, reference, origin)

    y, r = vectors - reference, reference + origin
    cosine = -(y @ r) / np.linalg.norm(y, axis=1) / np.linalg.norm(r)
    np.testing.assert_allclose(found.distance, np.linalg.norm(y, axis=1))
    np.testing.assert_allclose(found.angle_deg, np.degrees(np.arccos(cosine)))
    np.testing.assert_allclose(found.share_above, (vectors > reference).mean(axis=1))


def test_special_vectors():
    reference = np.array([-3.0, -4.0])
    found = cylindrical_coordinates(np.array([[0, 0], [-6, -8], [-3, -4], [np.nan, 0]]), reference)
    assert found.distance == pytest.approx([5, 5, 0, np.nan], nan_ok=True)
    assert found.angle_deg == pytest.approx([0, 180, np.nan, np.nan], nan_ok=True, abs=1e-5)
    assert found.share_above == pytest.approx([1, 0, 0, np.nan], nan_ok=True)
