"""Spectral clustering through landmarks, so that time and memory grow with the points alone."""

import numpy as np

from junctura.learning.clustering.kmeans import kmeans, squared_distances
from junctura.learning.components import Floats, Rows

_LANDMARKS = 400
# A few outliers then make no group, since they cannot have so many landmarks to themselves.
_NEIGHBOURS = 8


def spectral_coordinates(points: Floats, count: int, seed: int) -> Floats:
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


def spectral_groups(coordinates: Floats, count: int, seed: int) -> Rows:
    """As Ng, Jordan and Weiss do: k-means on the first `count`, scaled to unit length."""
    leading = coordinates[:, :count]
    return kmeans(leading / (np.linalg.norm(leading, axis=1, keepdims=True) + 1e-12), count, seed)
