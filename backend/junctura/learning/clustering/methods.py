"""Each clustering method, as a function from points to their groups for several counts."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from junctura.learning.clustering.kmeans import kmeans, squared_distances
from junctura.learning.clustering.mixture import gaussian_mixture
from junctura.learning.clustering.spectral import spectral_coordinates, spectral_groups
from junctura.learning.components import Floats, Rows

Method = Literal["gaussian-mixture", "kmeans", "spectral", "hdbscan", "agglomerative"]

# These need every pair of points.
QUADRATIC = ("hdbscan", "agglomerative")
# What HDBSCAN calls a point in no group.
STRAY = -1
# Beyond this many dimensions, a tree finds neighbours no faster than all the distances do.
_TREE_DIMENSIONS = 12


def group(
    method: Method, points: Floats, counts: Sequence[int], seed: int, least_variance: float
) -> Iterator[Rows]:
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


def _ward(points: Floats, counts: Sequence[int]) -> Iterator[Rows]:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    tree = linkage(np.sqrt(squareform(squared_distances(points, points), checks=False)), "ward")
    return (fcluster(tree, count, "maxclust").astype(np.intp) - 1 for count in counts)


def _hdbscan(points: Floats, fewest: int) -> Rows:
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
    return labels.astype(np.intp) if labels.max() > STRAY else np.zeros(len(points), np.intp)
