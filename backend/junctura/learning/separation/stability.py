"""Split-half stability: whether a split is found again from disjoint halves of the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.learning.pca import principal_components
from junctura.learning.preprocessing import standardise

# The Matthews correlation from which two splits count as the same.
SAME_SPLIT_AGREEMENT = 0.75
# The stability from which a split counts as reproduced.
MIN_STABILITY = 0.6

_HALF_PAIRS = 8
# The one-sided 95% quantile of the normal distribution.
_Z_95 = 1.645


def split_agreement(first: BoolArray, second: BoolArray) -> float:
    """Matthews' correlation of two splits, whichever way they are named: 0 by chance, 1 at best."""
    both, one, other = np.mean(first & second), first.mean(), second.mean()
    scale = np.sqrt(one * (1 - one) * other * (1 - other))
    return float(abs(both - one * other) / scale) if scale else 0.0


@dataclass(frozen=True)
class SplitHalves:
    """Random pairs of disjoint halves of the rows. Sharing no row, they cannot agree by overlap."""

    # (rows, columns)
    values: FloatArray
    # How many leading principal components are candidates for a split.
    components: int
    seed: int

    @cached_property
    def _halves(self) -> list[IntArray]:
        random = np.random.default_rng(self.seed)
        orders = (random.permutation(len(self.values)) for _ in range(_HALF_PAIRS))
        return [half for order in orders for half in np.array_split(order, 2)]

    @cached_property
    def _projections(self) -> list[FloatArray]:
        """For each half: every row's standardised projections onto that half's own components."""
        centred = self.values - self.values.mean(axis=0)
        projections = []
        for rows in self._halves:
            # Components of nearly equal variance swap order, so two more are computed.
            found = principal_components(_correlation(centred[rows]), self.components + 2)
            projections.append(standardise(centred @ found.vectors.T.astype(centred.dtype)))
        return projections

    def rule_stability(self, split_from: Callable[[IntArray], BoolArray]) -> float:
        """The stability of a rule that splits every row after learning from one half."""
        return agreement_lower_bound([split_from(rows) for rows in self._halves])

    def median_cut_stability(self, projection: FloatArray) -> float:
        """The stability of a cut at the median, each half using its own nearest component."""
        splits, centred = [], (projection - projection.mean()).astype(self.values.dtype)
        for rows, half_projections in zip(self._halves, self._projections, strict=True):
            if half_projections.size == 0:
                return 0.0
            correlations = np.abs(centred @ half_projections)
            nearest = half_projections[:, np.argmax(correlations)]
            splits.append(nearest > np.median(nearest[rows]))
        return agreement_lower_bound(splits)


def _correlation(values: FloatArray) -> FloatArray:
    """Of nearly centred columns; 0 for one that is constant to rounding."""
    means = np.ones(len(values), values.dtype) @ values / len(values)
    squares = values.T @ values / len(values)
    covariance = squares - np.outer(means, means)
    varies = np.diag(covariance) > 1e-3 * np.diag(squares)
    std = np.sqrt(np.where(varies, np.diag(covariance), np.inf))
    return covariance / np.outer(std, std)


def agreement_lower_bound(splits: list[BoolArray]) -> float:
    """One-sided 95% bound on the mean agreement r of consecutive pairs: r − z √((1 − r²)/n)."""
    mean = np.mean(list(map(split_agreement, splits[::2], splits[1::2])))
    margin = _Z_95 * np.sqrt(max(1 - mean**2, 0) / len(splits[0]))
    return round(max(float(mean - margin), 0.0), 2)
