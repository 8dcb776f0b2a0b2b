"""k-means, Gaussian mixtures with full covariances, and a classifier made of them.

With scikit-learn's k-means the `cluster` command takes 24% longer, nearly all of it to import,
and with its mixtures 64% longer: see `benchmarks.library_routines`.
"""

from dataclasses import dataclass

import numpy as np

from junctura.core.arrays import FloatArray, IntArray
from junctura.learning.preprocessing import batches, compact_labels, squared_distances

_MAX_LLOYD_ITERATIONS = 50
_MAX_EM_ITERATIONS = 60
# In log likelihood per point.
_EM_TOLERANCE = 5e-4
_MAX_GAUSSIANS_PER_CLASS = 4
_POINTS_PER_GAUSSIAN = 150
_BATCH_ROWS = 8192


@dataclass(frozen=True)
class Mixture:
    shares: FloatArray
    means: FloatArray
    covariances: FloatArray

    @classmethod
    def from_labels(cls, points: FloatArray, labels: IntArray, min_variance: float) -> "Mixture":
        """A Gaussian for each label from 0 up."""
        weights = labels == np.arange(labels.max() + 1)[:, None]
        return cls.from_weights(points, weights.astype(points.dtype), min_variance)

    @classmethod
    def from_weights(
        cls, points: FloatArray, weights: FloatArray, min_variance: float
    ) -> "Mixture":
        """`weights` is (Gaussians, points). Small ones shrink towards the pooled covariance."""
        sizes, dimensions = weights.sum(axis=1, dtype=np.float64) + 1e-9, points.shape[1]
        means = weights @ points / sizes[:, None]
        offsets = (points.T - mean[:, None] for mean in means.astype(points.dtype))
        scatters = np.array([(o * w) @ o.T for o, w in zip(offsets, weights, strict=True)], float)
        pooled = dimensions * scatters.sum(axis=0) / sizes.sum()
        covariances = (scatters + pooled) / (sizes + dimensions)[:, None, None]
        return cls(sizes / sizes.sum(), means, covariances + min_variance * np.eye(dimensions))

    def responsibilities(self, points: FloatArray) -> tuple[FloatArray, float]:
        """The E step: posteriors, shaped (Gaussians, points), and the mean log likelihood."""
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariances))
        log_norms = np.log(self.shares) + np.log(np.diagonal(whitening, 0, 1, 2)).sum(axis=1)
        scores = whitening.astype(points.dtype) @ points.T
        scores -= (whitening @ self.means[:, :, None]).astype(points.dtype)
        log_densities = (
            log_norms[:, None].astype(points.dtype) - np.einsum("kij,kij->kj", scores, scores) / 2
        )
        top = log_densities.max(axis=0)
        # Cut off, since the far tail would fill products with slow subnormal numbers.
        responsibilities = np.exp(np.maximum(log_densities - top, -30))
        total = responsibilities.sum(axis=0)
        return responsibilities / total, float(np.mean(top + np.log(total), dtype=np.float64))


@dataclass(frozen=True)
class MixtureClassifier:
    """Mixture discriminant analysis: a few Gaussians for each class, which may have any shape."""

    mixture: Mixture
    # (classes, Gaussians): 1 where the Gaussian belongs to the class.
    members: FloatArray

    @classmethod
    def fit(cls, points: FloatArray, labels: IntArray, min_variance: float) -> "MixtureClassifier":
        gaussians = labels * _MAX_GAUSSIANS_PER_CLASS
        for label in np.unique(labels):
            rows = labels == label
            count = int(np.clip(rows.sum() // _POINTS_PER_GAUSSIAN, 1, _MAX_GAUSSIANS_PER_CLASS))
            gaussians[rows] += kmeans(points[rows], count, seed=0, starts=1)
        members = (
            np.unique(gaussians) // _MAX_GAUSSIANS_PER_CLASS == np.arange(labels.max() + 1)[:, None]
        )
        mixture = Mixture.from_labels(points, compact_labels(gaussians), min_variance)
        return cls(mixture, members.astype(np.float32))

    def probabilities(self, points: FloatArray) -> FloatArray:
        """(points, classes)."""
        parts = (self.mixture.responsibilities(part)[0] for part in batches(points, _BATCH_ROWS))
        return np.vstack([(self.members @ part).T for part in parts])


def kmeans(points: FloatArray, count: int, seed: int, starts: int = 4) -> IntArray:
    """Each point's cluster, from the best of several starts. A cluster may be left empty."""
    points = np.asarray(points - points.mean(axis=0), np.float32)
    random = np.random.default_rng(seed)
    fits = [_lloyd(points, _kmeans_plus_plus(points, count, random)) for _ in range(starts)]
    return min(fits, key=lambda fit: fit[1])[0]


def gaussian_mixture(
    points: FloatArray, count: int, seed: int, min_variance: float, starts: int = 3
) -> IntArray:
    """Each point's likeliest Gaussian, from the best of several starts by k-means."""
    points = np.asfortranarray(points - points.mean(axis=0), np.float32)
    fits = [
        _expectation_maximisation(
            points, kmeans(points, count, seed + start, starts=1), min_variance
        )
        for start in range(starts)
    ]
    return max(fits, key=lambda fit: fit[1])[0]


def _kmeans_plus_plus(points: FloatArray, count: int, random: np.random.Generator) -> FloatArray:
    """Greedy k-means++: each is the best of a few points drawn far from the earlier ones."""
    chosen = [int(random.integers(len(points)))]
    nearest = squared_distances(points[chosen], points)[0]
    for _ in range(count - 1):
        cumulative = np.cumsum(nearest, dtype=np.float64)
        tried = np.searchsorted(cumulative, random.random(4) * cumulative[-1])
        after = np.minimum(nearest, squared_distances(points[tried], points))
        best = int(np.argmin(after.sum(axis=1)))
        chosen.append(int(tried[best]))
        nearest = after[best]
    return points[chosen]


def _lloyd(points: FloatArray, centers: FloatArray) -> tuple[IntArray, float]:
    """Lloyd's algorithm. Gives the labels, and the inertia less a constant."""
    labels, rows = np.full(len(points), -1), np.arange(len(points))
    for _ in range(_MAX_LLOYD_ITERATIONS):
        costs = points @ (-2 * centers.T) + np.einsum("ij,ij->i", centers, centers)
        labels, previous = costs.argmin(axis=1), labels
        if np.count_nonzero(labels != previous) <= len(points) // 1000:
            break
        members = np.zeros((len(centers), len(points)), np.float32)
        members[labels, rows] = 1
        sizes = np.bincount(labels, minlength=len(centers))
        centers[sizes > 0] = (members @ points)[sizes > 0] / sizes[sizes > 0, None]
    return labels, float(costs[rows, labels].sum(dtype=np.float64))


def _expectation_maximisation(
    points: FloatArray, labels: IntArray, min_variance: float
) -> tuple[IntArray, float]:
    """Starts from `labels`. Gives the final ones, and the mean log likelihood."""
    mixture, previous = Mixture.from_labels(points, labels, min_variance), -np.inf
    for _ in range(_MAX_EM_ITERATIONS):
        responsibilities, likelihood = mixture.responsibilities(points)
        if abs(likelihood - previous) < _EM_TOLERANCE:
            break
        mixture, previous = Mixture.from_weights(points, responsibilities, min_variance), likelihood
    return responsibilities.argmax(axis=0), likelihood
