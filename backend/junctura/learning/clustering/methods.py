"""Each clustering method, as a function from points to their groups for several counts."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from junctura.core.arrays import FloatArray, IntArray
from junctura.learning.clustering.mixtures import gaussian_mixture, kmeans
from junctura.learning.preprocessing import squared_distances

Method = Literal["gaussian-mixture", "kmeans", "spectral", "hdbscan", "agglomerative"]

# These need every pair of points.
QUADRATIC = ("hdbscan", "agglomerative")
# What HDBSCAN calls a point in no group.
NOISE_LABEL = -1
# Beyond this many dimensions, a tree finds neighbours no faster than all the distances do.
_TREE_DIMENSIONS = 12


def group(
    method: Method, points: FloatArray, counts: Sequence[int], seed: int, least_variance: float
) -> Iterator[IntArray]:
    """Labels for each of `counts`. HDBSCAN gives one set, of at least the first count if it can."""
    # Several counts are as good as several starts.
    starts = 5 if len(counts) == 1 else 2
    match method:
        case "kmeans":
            yield from (kmeans(points, count, seed, 2 * starts) for count in counts)
        case "gaussian-mixture":
            for count in counts:
                yield gaussian_mixture(points, count, seed, least_variance, starts)
        case "spectral":
            coordinates = spectral_coordinates(points, max(counts), seed)
            yield from (spectral_groups(coordinates, count, seed) for count in counts)
        case "agglomerative":
            yield from _ward(points, counts)
        case "hdbscan":
            yield _hdbscan(points, counts[0])


def _ward(points: FloatArray, counts: Sequence[int]) -> Iterator[IntArray]:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    tree = linkage(np.sqrt(squareform(squared_distances(points, points), checks=False)), "ward")
    return (fcluster(tree, count, "maxclust").astype(np.intp) - 1 for count in counts)


def _hdbscan(points: FloatArray, fewest: int) -> IntArray:
    from sklearn.cluster import HDBSCAN

    smallest, labels = max(len(points) // 50, 5), np.zeros(len(points), np.intp)
    if len(points) < 2 * smallest:
        return labels
    for selection, size in [("eom", smallest), ("leaf", max(smallest // 4, 3))]:
        labels = HDBSCAN(
            min_cluster_size=size,
            min_samples=min(size, 10),
            cluster_selection_method=selection,
            algorithm="auto" if points.shape[1] <= _TREE_DIMENSIONS else "brute",
            copy=True,
        ).fit_predict(points)
        if labels.max() + 1 >= fewest:
            break
    return labels.astype(np.intp) if labels.max() > NOISE_LABEL else np.zeros(len(points), np.intp)


_LANDMARKS = 400
# A few outliers then make no group, since they cannot have so many landmarks to themselves.
_NEIGHBOURS = 8


def spectral_coordinates(points: FloatArray, count: int, seed: int) -> FloatArray:
    """The leading eigenvectors of the graph that joins points through the landmarks they share."""
    random = np.random.default_rng(seed)
    landmarks = points[random.choice(len(points), min(len(points), _LANDMARKS), replace=False)]
    distances, neighbours = squared_distances(points, landmarks), min(_NEIGHBOURS, len(landmarks))
    nearest = np.argpartition(distances, neighbours - 1, axis=1)[:, :neighbours]
    reaches = np.take_along_axis(distances, nearest, axis=1)
    # Each point has its own scale, so that sparse crowds hold together as well as dense ones.
    weights = np.exp(-reaches / (reaches.mean(axis=1, keepdims=True) + 1e-12))
    links = np.zeros_like(distances)
    np.put_along_axis(links, nearest, weights / weights.sum(axis=1, keepdims=True), axis=1)
    links /= np.sqrt(links.sum(axis=0) + 1e-12)
    values, vectors = np.linalg.eigh((links.T @ links).astype(np.float64))
    leading = vectors[:, ::-1][:, :count] / np.sqrt(values[::-1][:count].clip(1e-9))
    return links @ leading.astype(links.dtype)


def spectral_groups(coordinates: FloatArray, count: int, seed: int) -> IntArray:
    """As Ng, Jordan and Weiss do: k-means on the first `count`, scaled to unit length."""
    leading = coordinates[:, :count]
    return kmeans(leading / (np.linalg.norm(leading, axis=1, keepdims=True) + 1e-12), count, seed)
