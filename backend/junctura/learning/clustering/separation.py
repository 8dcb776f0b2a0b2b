"""Whether two groups of points have a gap between them, or are two parts of one crowd.

Points are given in units of their resolution: no gap narrower than 1 counts.
"""

from dataclasses import dataclass

import numpy as np

from junctura.learning.components import Floats
from junctura.learning.gaps import Dip, gaussian_smoother, lower_peak

SURE_SIGMAS = 3.0
# A valley counts only by how far it lies under this share of the lower peak beside it.
_SHALLOWEST = 0.9
# In standard deviations.
_DIFFERENT = 1.5
# A rare group beside a common one has only a slight valley. Its sag can add this many sigmas.
_SAG_SIGMAS = 1.5
_BINS = 120
# The groups' means lie at 0 and 1 on this grid.
_GRID = np.linspace(-1, 2, _BINS + 1)
# In bins. Wide ones see a rare or broad group, and narrow ones a thin valley.
_WIDTHS = (2.5, 4, 6, 9)
_SMOOTHERS = [gaussian_smoother(_BINS + 1, width) * np.sqrt(2) for width in _WIDTHS]


@dataclass(frozen=True)
class Separation:
    # Scores are `points @ direction - origin`: 0 at the first group's mean, 1 at the second's.
    direction: Floats
    origin: float
    dip: Dip

    def scores(self, points: Floats) -> Floats:
        return points @ self.direction - self.origin


def separation(first: Floats, second: Floats, aids: int = 0) -> Separation:
    """Along Fisher's direction, the most significant valley between the two means.

    The last `aids` columns may sharpen a gap, but only between groups that differ without them.
    """
    start, step = first.mean(axis=0), second.mean(axis=0) - first.mean(axis=0)
    spread, own = spread_of(first) + spread_of(second), len(step) - aids
    direction = np.append(np.linalg.solve(spread[:own, :own], step[:own]), np.zeros(aids))
    if 2 * direction @ step > _DIFFERENT**2:
        direction = np.linalg.solve(spread, step)
    direction /= max(float(direction @ step), 1e-12)
    origin = float(direction @ start)
    scores = np.concatenate([first, second]) @ direction - origin
    evenness = min(len(first), len(second)) / max(len(first), len(second))
    dip = _valley(scores, float(np.linalg.norm(direction)), _SAG_SIGMAS * (1 - evenness))
    return Separation(direction, origin, dip)


def spread_of(points: Floats) -> Floats:
    """The covariance, widened by the resolution and by what so few points cannot show."""
    offsets = points - points.mean(axis=0)
    covariance = offsets.T @ offsets / len(points)
    unseen = np.diag(covariance) * points.shape[1] * 2 / len(points)
    return covariance + np.diag(1 + unseen)


def _valley(scores: Floats, resolution: float, most_from_sag: float) -> Dip:
    step = _GRID[1] - _GRID[0]
    counts = np.histogram(scores, _BINS + 1, (_GRID[0] - step / 2, _GRID[-1] + step / 2))[0]
    best = Dip(position=0.5, depth=0.0, sigmas=0.0)
    for width, smoother in zip(_WIDTHS, _SMOOTHERS, strict=True):
        if width * step < resolution:
            continue
        # Scaled so that its variance equals its mean, as for a plain count.
        density = smoother @ counts
        peaks = lower_peak(density)
        sigmas = np.sqrt(2) * (np.sqrt(_SHALLOWEST * peaks + 0.5) - np.sqrt(density + 0.5))
        sigmas += (_sag(density) - sigmas).clip(0, most_from_sag) * (peaks > density)
        at = int(np.argmax(sigmas * (np.abs(_GRID - 0.5) < 0.5)))
        if sigmas[at] > best.sigmas:
            best = Dip(float(_GRID[at]), float(1 - density[at] / peaks[at]), float(sigmas[at]))
    return best


def _sag(density: Floats) -> Floats:
    """In standard errors: how far the density lies under the heaviest tail that one crowd has.

    That is a Cauchy tail, whose inverse root is a straight line from one mean to the other.
    """
    roots, along = np.sqrt(density + 0.5), _GRID.clip(0, 1)
    ends = roots[[_BINS // 3, 2 * _BINS // 3], None]
    weights = np.array([1 - along, along]) / ends
    expected = 1 / weights.sum(axis=0)
    errors = np.sqrt(1 + np.sum((expected**2 * weights / ends) ** 2, axis=0)) / 2
    return (np.sqrt(_SHALLOWEST) * expected - roots) / errors
