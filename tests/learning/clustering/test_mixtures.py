import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from harness.populations import few_points
from junctura.learning.clustering.mixtures import kmeans


@given(few_points, st.integers(1, 4))
def test_kmeans_leaves_each_point_nearest_its_own_mean(points, count):
    labels = kmeans(points, count, seed=0)
    used, own = np.unique(labels, return_inverse=True)
    distances = np.array([((points - points[labels == n].mean(0)) ** 2).sum(1) for n in used])
    assert (distances[own, np.arange(len(points))] <= distances.min(axis=0) + 1e-2).all()
