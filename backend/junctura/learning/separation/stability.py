"""Whether a split comes back when it is found again from other traces."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.learning.pca import principal_components
from junctura.learning.preprocessing import standardise

# Two splits that agree this well are the same one.
SAME_SPLIT_AGREEMENT = 0.75
# The stability from which a split counts as reproduced.
MIN_STABILITY = 0.6

_PAIRS = 8


def split_agreement(first: BoolArray, second: BoolArray) -> float:
    """Matthews' correlation of two splits, whichever way they are named: 0 by chance, 1 at best."""
    both, one, other = np.mean(first & second), first.mean(), second.mean()
    scale = np.sqrt(one * (1 - one) * other * (1 - other))
    return float(abs(both - one * other) / scale) if scale else 0.0


@dataclass(frozen=True)
class SplitHalves:
    """Random pairs of disjoint halves of the rows. Sharing no row, they cannot agree by overlap."""

    counts: FloatArray
    # How many leading components are in question.
    components: int
    seed: int

    @cached_property
    def _rows(self) -> list[IntArray]:
        random = np.random.default_rng(self.seed)
        orders = (random.permutation(len(self.counts)) for _ in range(_PAIRS))
        return [half for order in orders for half in np.array_split(order, 2)]

    @cached_property
    def _projections(self) -> list[FloatArray]:
        """For each half: every row's standardised projections onto that half's own components."""
        centred = self.counts - self.counts.mean(axis=0)
        projections = []
        for rows in self._rows:
            # Components of nearly equal variance swap places, so a half offers a few more.
            found = principal_components(_correlation(centred[rows]), self.components + 2)
            projections.append(standardise(centred @ found.vectors.T.astype(centred.dtype)))
        return projections

    def of_rule(self, split_from: Callable[[IntArray], BoolArray]) -> float:
        """The stability of a rule that splits every row after learning from some."""
        return agreement_lower_bound([split_from(rows) for rows in self._rows])

    def of_projection(self, projection: FloatArray) -> float:
        """The stability of a cut at the median, each half using its own nearest component."""
        splits, centred = [], (projection - projection.mean()).astype(self.counts.dtype)
        for rows, offered in zip(self._rows, self._projections, strict=True):
            if offered.size == 0:
                return 0.0
            likeness = np.abs(centred @ offered)
            nearest = offered[:, np.argmax(likeness)]
            splits.append(nearest > np.median(nearest[rows]))
        return agreement_lower_bound(splits)


def _correlation(values: FloatArray) -> FloatArray:
    """Of nearly centred columns; 0 for one that is constant to rounding."""
    means = np.ones(len(values), values.dtype) @ values / len(values)
    squares = values.T @ values / len(values)
    covariance = squares - np.outer(means, means)
    varies = np.diag(covariance) > 1e-3 * np.diag(squares)
    spread = np.sqrt(np.where(varies, np.diag(covariance), np.inf))
    return covariance / np.outer(spread, spread)


def agreement_lower_bound(splits: list[BoolArray]) -> float:
    """The mean over pairs, less what so few rows can give by luck (one-sided, 95%)."""
    mean = np.mean(list(map(split_agreement, splits[::2], splits[1::2])))
    luck = 1.645 * np.sqrt(max(1 - mean**2, 0) / len(splits[0]))
    return round(max(float(mean - luck), 0.0), 2)
