"""Finding a direction along which points thin out between two crowds."""

from dataclasses import dataclass

import numpy as np

from junctura.learning.components import Floats, Mask

# Scores are binned on this grid, in standard deviations from their mean.
_STEP = 0.05
_GRID = np.arange(-120, 121) * _STEP
# Fewer than this share of the points on one side are outliers, not a group.
_SMALLEST_SHARE = 0.02
# A search does not follow a dip that is less significant than this.
_FOLLOW_SIGMAS = 2.0
_MOST_STEPS = 12


@dataclass(frozen=True)
class Dip:
    """The most significant valley in the distribution of a score."""

    position: float
    # 1 − (density in the valley) / (density at the lower of the two peaks beside it).
    depth: float
    # That difference, in standard errors of counting.
    sigmas: float


@dataclass(frozen=True)
class Boundary:
    """A plane between two sets of points."""

    direction: Floats
    dip: Dip
    threshold: float

    def scores(self, points: Floats) -> Floats:
        """Signed distances from the plane."""
        return points @ self.direction - self.threshold


def gaussian_smoother(size: int, width: float) -> Floats:
    """The symmetric matrix that blurs `size` bins over `width` of them, at unit height."""
    bins = np.arange(size)
    distance = np.abs(bins[:, None] - bins) / width
    # Cut off, since the far tail would fill products with slow subnormal numbers.
    return np.exp(-0.5 * np.minimum(distance, 5) ** 2) * (distance < 5)


def blur_matrix(log_g: Floats, decades: float) -> Floats:
    """Spreads each of some even bins over `decades`, so that a level histogram stays level."""
    smoother = gaussian_smoother(len(log_g), decades / (log_g[1] - log_g[0]))
    return smoother / smoother.sum(axis=0)


def lower_peak(heights: Floats) -> Floats:
    """At each place, the lower of the highest point to its left and the highest to its right."""
    return np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])


def find_dip(scores: Floats) -> Dip:
    mean, spread = float(scores.mean()), float(scores.std()) or 1.0
    bins = np.clip(np.rint((scores - mean) / (spread * _STEP)) + len(_GRID) // 2, 0, len(_GRID) - 1)
    counts = np.bincount(bins.astype(np.intp), minlength=len(_GRID))
    # Wider for few points, as a density estimate needs.
    width = 0.15 * max(1.0, (1000 / len(scores)) ** 0.2)
    kernel = np.exp(-0.5 * (_GRID[np.abs(_GRID) <= 4 * width] / width) ** 2)
    # Scaled so that its variance equals its mean, as for a plain count.
    density = np.convolve(counts, kernel * kernel.sum() / (kernel @ kernel), "same")
    peaks = lower_peak(density)
    below = np.cumsum(counts) / len(scores)
    sigmas = np.sqrt(2) * (np.sqrt(peaks + 0.5) - np.sqrt(density + 0.5))
    sigmas[np.minimum(below, 1 - below) < _SMALLEST_SHARE] = 0
    if sigmas.max() == 0:
        return Dip(position=mean, depth=0.0, sigmas=0.0)
    # The middle of an empty stretch, not its edge.
    deepest = np.flatnonzero(sigmas == sigmas.max())
    at = deepest[len(deepest) // 2]
    return Dip(mean + spread * _GRID[at], float(1 - density[at] / peaks[at]), float(sigmas[at]))


def discriminant(points: Floats, sides: Floats | Mask) -> Floats:
    """Fisher's direction between two sides of whitened points: the difference of their means."""
    direction = (sides - sides.mean()).astype(points.dtype) @ points
    return direction / (np.linalg.norm(direction) or 1)


def seek_gap(points: Floats, sides: Floats | Mask) -> Boundary:
    """From a first guess at two sides of whitened points, turns a plane into the nearest gap.

    Each step takes the direction that best parts the sides, and cuts it anew at its dip.
    """
    found = []
    for _ in range(_MOST_STEPS):
        direction = discriminant(points, sides)
        scores = points @ direction
        dip = find_dip(scores)
        threshold = dip.position if dip.sigmas >= _FOLLOW_SIGMAS else _two_means(scores, sides)
        found.append(Boundary(direction, dip, threshold))
        sides, earlier = scores > threshold, sides
        if np.count_nonzero(sides != earlier) <= len(points) // 500:
            break
    return max(reversed(found), key=lambda boundary: boundary.dip.sigmas)


def _two_means(scores: Floats, sides: Floats | Mask) -> float:
    """Halfway between the mean scores of the first side and the second."""
    ends = (sides == sides.max(), sides == sides.min())
    return sum(float(scores @ end) / int(np.count_nonzero(end)) for end in ends) / 2
