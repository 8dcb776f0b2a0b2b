"""k-means in NumPy: importing scikit-learn takes longer than these fits do."""

from dataclasses import dataclass

import numpy as np

from junctura.core.arrays import FloatArray, IntArray
from junctura.learning.preprocessing import compact_labels, squared_distances

_MAX_LLOYD_ITERATIONS = 50


def kmeans(points: FloatArray, count: int, seed: int, starts: int = 4) -> IntArray:
    """Each point's group, from the best of several starts. Identical points leave groups empty."""
    points = np.asarray(points - points.mean(axis=0), np.float32)
    random = np.random.default_rng(seed)
    fits = [_settle(points, spread_centers(points, count, random)) for _ in range(starts)]
    return min(fits, key=lambda fit: fit[1])[0]


def spread_centers(points: FloatArray, count: int, random: np.random.Generator) -> FloatArray:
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


def _settle(points: FloatArray, centers: FloatArray) -> tuple[IntArray, float]:
    """Lloyd's rounds. Also gives the summed squared distance, less a constant."""
    labels, rows = np.full(len(points), -1), np.arange(len(points))
    for _ in range(_MAX_LLOYD_ITERATIONS):
        costs = points @ (-2 * centers.T) + np.einsum("ij,ij->i", centers, centers)
        labels, earlier = costs.argmin(axis=1), labels
        if np.count_nonzero(labels != earlier) <= len(points) // 1000:
            break
        members = np.zeros((len(centers), len(points)), np.float32)
        members[labels, rows] = 1
        sizes = np.bincount(labels, minlength=len(centers))
        centers[sizes > 0] = (members @ points)[sizes > 0] / sizes[sizes > 0, None]
    return labels, float(costs[rows, labels].sum(dtype=np.float64))


_MOST_ROUNDS = 60
# In log likelihood per point.
_SETTLED = 5e-4


@dataclass(frozen=True)
class Mixture:
    shares: FloatArray
    means: FloatArray
    covariances: FloatArray

    @classmethod
    def of_labels(cls, points: FloatArray, labels: IntArray, least_variance: float) -> "Mixture":
        """A Gaussian for each label from 0 up."""
        weights = labels == np.arange(labels.max() + 1)[:, None]
        return cls.of_weights(points, weights.astype(points.dtype), least_variance)

    @classmethod
    def of_weights(
        cls, points: FloatArray, weights: FloatArray, least_variance: float
    ) -> "Mixture":
        """`weights` is (Gaussians, points). Small groups borrow the covariance within all."""
        sizes, dimensions = weights.sum(axis=1, dtype=np.float64) + 1e-9, points.shape[1]
        means = weights @ points / sizes[:, None]
        offsets = (points.T - mean[:, None] for mean in means.astype(points.dtype))
        scatters = np.array([(o * w) @ o.T for o, w in zip(offsets, weights, strict=True)], float)
        borrowed = dimensions * scatters.sum(axis=0) / sizes.sum()
        covariances = (scatters + borrowed) / (sizes + dimensions)[:, None, None]
        return cls(sizes / sizes.sum(), means, covariances + least_variance * np.eye(dimensions))

    def tied(self) -> "Mixture":
        """With the mean covariance for every Gaussian, so that the borders are planes."""
        shared = np.tensordot(self.shares, self.covariances, 1)
        return Mixture(self.shares, self.means, np.broadcast_to(shared, self.covariances.shape))

    def chances(self, points: FloatArray) -> tuple[FloatArray, float]:
        """That each Gaussian (row) made each point; and the mean log likelihood."""
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariances))
        heights = np.log(self.shares) + np.log(np.diagonal(whitening, 0, 1, 2)).sum(axis=1)
        scores = whitening.astype(points.dtype) @ points.T
        scores -= (whitening @ self.means[:, :, None]).astype(points.dtype)
        logs = heights[:, None].astype(points.dtype) - np.einsum("kij,kij->kj", scores, scores) / 2
        top = logs.max(axis=0)
        # Cut off, since the far tail would fill products with slow subnormal numbers.
        chances = np.exp(np.maximum(logs - top, -30))
        total = chances.sum(axis=0)
        return chances / total, float(np.mean(top + np.log(total), dtype=np.float64))


def gaussian_mixture(
    points: FloatArray, count: int, seed: int, least_variance: float, starts: int = 3
) -> IntArray:
    """Each point's likeliest Gaussian, from the best of several starts by k-means."""
    points = np.asfortranarray(points - points.mean(axis=0), np.float32)
    fits = [
        settle(points, kmeans(points, count, seed + start, starts=1), least_variance)
        for start in range(starts)
    ]
    return max(fits, key=lambda fit: fit[1])[0]


def settle(
    points: FloatArray, labels: IntArray, least_variance: float, rounds: int = _MOST_ROUNDS
) -> tuple[IntArray, float]:
    """The labels that a mixture comes to from these, and its mean log likelihood."""
    mixture, earlier = Mixture.of_labels(points, labels, least_variance), -np.inf
    for _ in range(rounds):
        chances, likelihood = mixture.chances(points)
        if abs(likelihood - earlier) < _SETTLED:
            break
        mixture, earlier = Mixture.of_weights(points, chances, least_variance), likelihood
    return chances.argmax(axis=0), likelihood


_MOST_PIECES = 4
_POINTS_PER_PIECE = 150
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class MixtureClassifier:
    """A few Gaussians for each group, so that it may have any shape."""

    mixture: Mixture
    # (groups, Gaussians): which belong to which.
    members: FloatArray

    @classmethod
    def of(cls, points: FloatArray, labels: IntArray, least_variance: float) -> "MixtureClassifier":
        pieces = labels * _MOST_PIECES
        for label in np.unique(labels):
            rows = labels == label
            count = int(np.clip(rows.sum() // _POINTS_PER_PIECE, 1, _MOST_PIECES))
            pieces[rows] += kmeans(points[rows], count, seed=0, starts=1)
        members = np.unique(pieces) // _MOST_PIECES == np.arange(labels.max() + 1)[:, None]
        mixture = Mixture.of_labels(points, compact_labels(pieces), least_variance)
        return cls(mixture, members.astype(np.float32))

    def chances(self, points: FloatArray) -> FloatArray:
        """(points, groups)."""
        parts = np.array_split(points, 1 + len(points) // _ROWS_AT_ONCE)
        return np.vstack([(self.members @ self.mixture.chances(part)[0]).T for part in parts])
