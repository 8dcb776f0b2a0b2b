"""The clustering methods. scikit-learn and SciPy are imported only by those that use them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from junctura.core.arrays import FloatArray, IntArray
from junctura.learning.clustering.mixtures import gaussian_mixture, kmeans
from junctura.learning.preprocessing import squared_distances

Method = Literal["gaussian-mixture", "kmeans", "spectral", "hdbscan", "agglomerative"]

# These need the distance between every pair of points.
QUADRATIC_METHODS = ("hdbscan", "agglomerative")
# The label of a point that DBSCAN or HDBSCAN puts in no cluster.
NOISE_LABEL = -1

# Beyond this many dimensions, a tree finds neighbours no faster than all the distances do.
_MAX_TREE_DIMENSIONS = 12
# DBSCAN's automatic radius makes this share of the points core points.
_CORE_SHARE = 0.9
_LANDMARKS = 400
# Of each point. A few outliers make no cluster, as they cannot have so many to themselves.
_NEAREST_LANDMARKS = 8


def cluster_labels(
    method: Method, points: FloatArray, counts: Sequence[int], seed: int, min_variance: float
) -> Iterator[IntArray]:
    """Labels for each of `counts`. HDBSCAN gives one set, of at least the first count if it can."""
    # Several counts are as good as several random starts.
    starts = 5 if len(counts) == 1 else 2
    match method:
        case "kmeans":
            yield from (kmeans(points, count, seed, 2 * starts) for count in counts)
        case "gaussian-mixture":
            for count in counts:
                yield gaussian_mixture(points, count, seed, min_variance, starts)
        case "spectral":
            coordinates = spectral_embedding(points, max(counts), seed)
            yield from (_spectral_labels(coordinates, count, seed) for count in counts)
        case "agglomerative":
            yield from _ward(points, counts)
        case "hdbscan":
            yield _hdbscan(points, counts[0])


@dataclass(frozen=True)
class DbscanModel:
    """DBSCAN's core points, found in a sample, which label any number of other points."""

    radius: float
    cores: FloatArray
    # Of each core point: 0 for the cluster with the most, and so on.
    core_labels: IntArray

    def labels(self, points: FloatArray) -> IntArray:
        """That of the nearest core point within the radius; else `NOISE_LABEL`."""
        from sklearn.neighbors import KDTree

        if not len(self.cores):
            return np.full(len(points), NOISE_LABEL)
        distances, nearest = KDTree(self.cores).query(points)
        return np.where(
            distances[:, 0] <= self.radius, self.core_labels[nearest[:, 0]], NOISE_LABEL
        )


def fit_dbscan(points: FloatArray, neighbours: int, radius: float | None = None) -> DbscanModel:
    """Memory grows with the square of the number of points if the radius is wide."""
    from sklearn.cluster import DBSCAN
    from sklearn.neighbors import KDTree

    if radius is None:
        kth_distances = KDTree(points).query(points, min(neighbours, len(points)))[0][:, -1]
        radius = max(float(np.quantile(kth_distances, _CORE_SHARE)), 1e-9)
    found = DBSCAN(eps=radius, min_samples=neighbours).fit(points)
    labels = found.labels_[found.core_sample_indices_]
    by_size = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    return DbscanModel(radius, found.components_, by_size[labels])


def spectral_embedding(points: FloatArray, count: int, seed: int) -> FloatArray:
    """The leading eigenvectors of the graph that joins points through their shared landmarks.

    Time and memory are linear in the number of points. With scikit-learn's embedding, the
    `cluster` command takes 64% longer: see `benchmarks.library_routines`.
    """
    random = np.random.default_rng(seed)
    landmarks = points[random.choice(len(points), min(len(points), _LANDMARKS), replace=False)]
    distances, neighbours = (
        squared_distances(points, landmarks),
        min(_NEAREST_LANDMARKS, len(landmarks)),
    )
    nearest = np.argpartition(distances, neighbours - 1, axis=1)[:, :neighbours]
    nearest_distances = np.take_along_axis(distances, nearest, axis=1)
    # Each point has its own scale, so that sparse clusters hold together as well as dense ones.
    weights = np.exp(-nearest_distances / (nearest_distances.mean(axis=1, keepdims=True) + 1e-12))
    affinity = np.zeros_like(distances)
    np.put_along_axis(affinity, nearest, weights / weights.sum(axis=1, keepdims=True), axis=1)
    affinity /= np.sqrt(affinity.sum(axis=0) + 1e-12)
    values, vectors = np.linalg.eigh((affinity.T @ affinity).astype(np.float64))
    leading = vectors[:, ::-1][:, :count] / np.sqrt(values[::-1][:count].clip(1e-9))
    return affinity @ leading.astype(affinity.dtype)


def _spectral_labels(coordinates: FloatArray, count: int, seed: int) -> IntArray:
    """As Ng, Jordan and Weiss do: k-means on the first `count`, scaled to unit length."""
    leading = coordinates[:, :count]
    return kmeans(leading / (np.linalg.norm(leading, axis=1, keepdims=True) + 1e-12), count, seed)


def _ward(points: FloatArray, counts: Sequence[int]) -> Iterator[IntArray]:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    tree = linkage(np.sqrt(squareform(squared_distances(points, points), checks=False)), "ward")
    return (fcluster(tree, count, "maxclust").astype(np.intp) - 1 for count in counts)


def _hdbscan(points: FloatArray, min_clusters: int) -> IntArray:
    from sklearn.cluster import HDBSCAN

    min_size, labels = max(len(points) // 50, 5), np.zeros(len(points), np.intp)
    if len(points) < 2 * min_size:
        return labels
    for selection, size in [("eom", min_size), ("leaf", max(min_size // 4, 3))]:
        labels = HDBSCAN(
            min_cluster_size=size,
            min_samples=min(size, 10),
            cluster_selection_method=selection,
            algorithm="auto" if points.shape[1] <= _MAX_TREE_DIMENSIONS else "brute",
            copy=True,
        ).fit_predict(points)
        if labels.max() + 1 >= min_clusters:
            break
    return labels.astype(np.intp) if labels.max() > NOISE_LABEL else np.zeros(len(points), np.intp)
