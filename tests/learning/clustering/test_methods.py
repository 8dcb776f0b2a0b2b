import numpy as np
from sklearn.cluster import DBSCAN

from junctura.learning.clustering.methods import NOISE_LABEL, fit_dbscan


def test_dense_clusters_are_dbscans_largest_first_and_reach_new_points():
    random = np.random.default_rng(0)
    points = np.vstack([random.normal(8, 0.5, (100, 3)), random.normal(0, 0.5, (300, 3))])
    found = fit_dbscan(points, 10, 0.5)
    plain = DBSCAN(0.5, min_samples=10).fit_predict(points)

    assert np.array_equal(found.labels(points), np.where(plain < 0, NOISE_LABEL, 1 - plain))
    assert list(found.labels(np.array([[0, 0, 0], [8, 8, 8], [4, 4, 4]]))) == [0, 1, NOISE_LABEL]
    assert (fit_dbscan(points, 10, 1e-6).labels(points) == NOISE_LABEL).all()
