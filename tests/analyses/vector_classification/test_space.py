import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN

from junctura.analyses.vector_classification.cylinder import cylinder_of
from junctura.learning.clustering.density import NOISE_LABEL, fit_dbscan


@given(st.integers(0, 10_000), st.integers(1, 2500), st.floats(-9, -4))
def test_coordinates_follow_their_equations(seed, count, origin):
    random = np.random.default_rng(seed)
    vectors, reference = random.uniform(0, 3, (count, 16)), random.uniform(0, 3, 16)
    found = cylinder_of(vectors, reference, origin)

    y, r = vectors - reference, reference + origin
    cosine = -(y @ r) / np.linalg.norm(y, axis=1) / np.linalg.norm(r)
    np.testing.assert_allclose(found.distance, np.linalg.norm(y, axis=1))
    np.testing.assert_allclose(found.angle_deg, np.degrees(np.arccos(cosine)))
    np.testing.assert_allclose(found.share_above, (vectors > reference).mean(axis=1))


def test_special_vectors():
    reference = np.array([-3.0, -4.0])
    found = cylinder_of(np.array([[0, 0], [-6, -8], [-3, -4], [np.nan, 0]]), reference)
    assert found.distance == pytest.approx([5, 5, 0, np.nan], nan_ok=True)
    assert found.angle_deg == pytest.approx([0, 180, np.nan, np.nan], nan_ok=True, abs=1e-5)
    assert found.share_above == pytest.approx([1, 0, 0, np.nan], nan_ok=True)


def test_dense_clusters_are_dbscans_largest_first_and_reach_new_points():
    random = np.random.default_rng(0)
    points = np.vstack([random.normal(8, 0.5, (100, 3)), random.normal(0, 0.5, (300, 3))])
    found = fit_dbscan(points, 10, 0.5)
    plain = DBSCAN(0.5, min_samples=10).fit_predict(points)

    assert np.array_equal(found.labels(points), np.where(plain < 0, NOISE_LABEL, 1 - plain))
    assert list(found.labels(np.array([[0, 0, 0], [8, 8, 8], [4, 4, 4]]))) == [0, 1, NOISE_LABEL]
    assert (fit_dbscan(points, 10, 1e-6).labels(points) == NOISE_LABEL).all()
