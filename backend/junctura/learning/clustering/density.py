"""DBSCAN, learnt from a sample and applied to any number of points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import DBSCAN
from sklearn.neighbors import KDTree

from junctura.core.arrays import FloatArray

NOISE_LABEL = -1
# An automatic radius makes this share of the points core points.
_CORE_SHARE = 0.9


@dataclass(frozen=True)
class DbscanModel:
    radius: float
    cores: FloatArray
    # Of each core point: 0 for the cluster with the most, and so on.
    core_labels: NDArray[np.intp]

    def labels(self, points: FloatArray) -> NDArray[np.intp]:
        """That of the nearest core point within the radius; else `NOISE_LABEL`."""
        if not len(self.cores):
            return np.full(len(points), NOISE_LABEL)
        distances, nearest = KDTree(self.cores).query(points)
        return np.where(
            distances[:, 0] <= self.radius, self.core_labels[nearest[:, 0]], NOISE_LABEL
        )


def fit_dbscan(points: FloatArray, neighbours: int, radius: float | None = None) -> DbscanModel:
    """Memory grows with the square of the number of points if the radius is wide."""
    if radius is None:
        reaches = KDTree(points).query(points, min(neighbours, len(points)))[0][:, -1]
        radius = max(float(np.quantile(reaches, _CORE_SHARE)), 1e-9)
    found = DBSCAN(eps=radius, min_samples=neighbours).fit(points)
    labels = found.labels_[found.core_sample_indices_]
    by_size = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    return DbscanModel(radius, found.components_, by_size[labels])
