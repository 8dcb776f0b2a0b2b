"""Mixtures of Gaussians with full covariances, fitted by expectation and maximisation."""

from dataclasses import dataclass

import numpy as np

from junctura.learning.clustering.kmeans import kmeans
from junctura.learning.components import Floats, Rows

_MOST_ROUNDS = 60
# In log likelihood per point.
_SETTLED = 5e-4


@dataclass(frozen=True)
class Mixture:
    shares: Floats
    means: Floats
    covariances: Floats

    @classmethod
    def of_labels(cls, points: Floats, labels: Rows, least_variance: float) -> "Mixture":
        """A Gaussian for each label from 0 up."""
        weights = labels == np.arange(labels.max() + 1)[:, None]
        return cls.of_weights(points, weights.astype(points.dtype), least_variance)

    @classmethod
    def of_weights(cls, points: Floats, weights: Floats, least_variance: float) -> "Mixture":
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

    def chances(self, points: Floats) -> tuple[Floats, float]:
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
    points: Floats, count: int, seed: int, least_variance: float, starts: int = 3
) -> Rows:
    """Each point's likeliest Gaussian, from the best of several starts by k-means."""
    points = np.asfortranarray(points - points.mean(axis=0), np.float32)
    fits = [
        settle(points, kmeans(points, count, seed + start, starts=1), least_variance)
        for start in range(starts)
    ]
    return max(fits, key=lambda fit: fit[1])[0]


def settle(
    points: Floats, labels: Rows, least_variance: float, rounds: int = _MOST_ROUNDS
) -> tuple[Rows, float]:
    """The labels that a mixture comes to from these, and its mean log likelihood."""
    mixture, earlier = Mixture.of_labels(points, labels, least_variance), -np.inf
    for _ in range(rounds):
        chances, likelihood = mixture.chances(points)
        if abs(likelihood - earlier) < _SETTLED:
            break
        mixture, earlier = Mixture.of_weights(points, chances, least_variance), likelihood
    return chances.argmax(axis=0), likelihood
