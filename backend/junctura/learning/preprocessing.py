"""Gaussian smoothing of histograms, as a matrix product."""

import numpy as np

from junctura.core.arrays import FloatArray, IntArray


def gaussian_kernel_matrix(size: int, width: float) -> FloatArray:
    """The symmetric matrix that blurs `size` bins over `width` of them, at unit height."""
    bins = np.arange(size)
    distance = np.abs(bins[:, None] - bins) / width
    # Cut off, since the far tail would fill products with slow subnormal numbers.
    return np.exp(-0.5 * np.minimum(distance, 5) ** 2) * (distance < 5)


def blur_matrix(log_g: FloatArray, decades: float) -> FloatArray:
    """Spreads each of some even bins over `decades`, so that a level histogram stays level."""
    smoother = gaussian_kernel_matrix(len(log_g), decades / (log_g[1] - log_g[0]))
    return smoother / smoother.sum(axis=0)


def standardise(values: FloatArray) -> FloatArray:
    """Each column with mean 0 and variance 1; a constant one becomes 0."""
    # Taking the first row off leaves a constant column at exactly zero. Sums run down columns.
    centred = np.subtract(values, values[0], order="F")
    centred -= centred.mean(axis=0)
    spread = np.sqrt(np.mean(centred**2, axis=0))
    return centred / np.where(spread > 0, spread, np.inf)


def tail_size(rows: int, fraction: float) -> int:
    # Without the margin, 0.29 × 100 rounds down to 28.
    return int(rows * fraction + 1e-9)


def tails(projection: FloatArray, fraction: float) -> tuple[IntArray, IntArray]:
    """The rows with the lowest values and those with the highest, `fraction` of all in each."""
    order = np.argsort(projection, kind="stable")
    size = tail_size(len(order), fraction)
    return order[:size], order[len(order) - size :]


def subsample(rows: IntArray, limit: int, random: np.random.Generator) -> IntArray:
    """All of `rows`, or a random sample of `limit` of them."""
    return rows if len(rows) <= limit else np.sort(random.choice(rows, limit, replace=False))


def ranks(values: FloatArray) -> FloatArray:
    """From 0 to 1, with ties sharing their mean rank."""
    _, kinds, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - sizes / 2)[kinds] / len(values)


def squared_distances(points: FloatArray, others: FloatArray) -> FloatArray:
    """(points, others)."""
    distances = points @ (-2 * others.T)
    distances += np.einsum("ij,ij->i", others, others)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    return np.maximum(distances, 0, out=distances)


def compact_labels(labels: IntArray) -> IntArray:
    """Without unused numbers."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
