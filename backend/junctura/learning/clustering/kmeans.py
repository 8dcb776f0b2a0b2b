"""k-means in NumPy: importing scikit-learn takes longer than these fits do."""

import numpy as np

from junctura.learning.components import Floats, Rows

_MOST_ROUNDS = 50


def squared_distances(points: Floats, others: Floats) -> Floats:
    """(points, others)."""
    distances = points @ (-2 * others.T)
    distances += np.einsum("ij,ij->i", others, others)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    return np.maximum(distances, 0, out=distances)


def kmeans(points: Floats, count: int, seed: int, starts: int = 4) -> Rows:
    """Each point's group, from the best of several starts. Identical points leave groups empty."""
    points = np.asarray(points - points.mean(axis=0), np.float32)
    random = np.random.default_rng(seed)
    fits = [_settle(points, spread_centers(points, count, random)) for _ in range(starts)]
    return min(fits, key=lambda fit: fit[1])[0]


def spread_centers(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """Greedy k-means++: each is the best of a few points drawn far from the earlier ones."""
    chosen = [int(random.integers(len(points)))]
    nearest = squared_distances(points[chosen], points)[0]
    for _ in range(count - 1):
        chances = np.cumsum(nearest, dtype=np.float64)
        tried = np.searchsorted(chances, random.random(4) * chances[-1])
        after = np.minimum(nearest, squared_distances(points[tried], points))
        best = int(np.argmin(after.sum(axis=1)))
        chosen.append(int(tried[best]))
        nearest = after[best]
    return points[chosen]


def _settle(points: Floats, centers: Floats) -> tuple[Rows, float]:
    """Lloyd's rounds. Also gives the summed squared distance, less a constant."""
    labels, rows = np.full(len(points), -1), np.arange(len(points))
    for _ in range(_MOST_ROUNDS):
        costs = points @ (-2 * centers.T) + np.einsum("ij,ij->i", centers, centers)
        labels, earlier = costs.argmin(axis=1), labels
        if np.count_nonzero(labels != earlier) <= len(points) // 1000:
            break
        members = np.zeros((len(centers), len(points)), np.float32)
        members[labels, rows] = 1
        sizes = np.bincount(labels, minlength=len(centers))
        centers[sizes > 0] = (members @ points)[sizes > 0] / sizes[sizes > 0, None]
    return labels, float(costs[rows, labels].sum(dtype=np.float64))
