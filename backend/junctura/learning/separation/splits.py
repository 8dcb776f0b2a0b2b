"""Splits of points into two groups, where some points show too little to be measured."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.learning.separation.stability import (
    SAME_SPLIT_AGREEMENT,
    agreement_lower_bound,
    split_agreement,
)
from junctura.learning.separation.unimodality import (
    Separation,
    regularised_covariance,
    separation,
    separations,
)

# A valley of this significance shows no groups, but is a better place to cut than any other.
MARGINAL_SIGMAS = 1.2

# A detector misses a few of any population, so so small a share is no group of its own.
_MISSED_SHARE = 0.1
# Measuring goes wrong in a few points of any population: fewer than these are outliers.
_SMALLEST_SHARE, _FEWEST_POINTS = 0.02, 5
# The first measures are also tried alone, since each further one adds noise to the axis.
_TRIED_ALONE = 2
# Aids count only between groups that lie so many standard deviations apart without them.
_UNAIDED_DISTANCE = 1.5
# A search starts from these quantiles of a measure, in case one group is small.
_STARTS = np.array([0.5, 0.15, 0.85, 0.03, 0.97])
_TURNS = 4
_PER_POINT = ("values", "undetected", "evidence", "populations")


@dataclass(frozen=True)
class Measures:
    """What groups are sought in."""

    # (points, measures), in units of each one's resolution; the most telling first.
    values: FloatArray
    # The last so many columns may sharpen a valley, but make none by themselves.
    aids: int = 0
    # The points that were not detected, of which `values` tell nothing; and for every point the
    # evidence on which that was decided, in units of resolution too.
    undetected: BoolArray | None = None
    evidence: FloatArray | None = None
    # So many points may go undetected for each that is detected, though they are of its kind.
    hidden_per_detected: float = 0.0
    # Points with one number from 0 up are known to be one population, whatever their values.
    populations: IntArray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: IntArray) -> "Measures":
        arrays = {
            name: x[rows] for name, x in vars(self).items() if name in _PER_POINT and x is not None
        }
        return replace(self, **arrays)

    @cached_property
    def detected(self) -> BoolArray:
        return np.ones(len(self), bool) if self.undetected is None else ~self.undetected

    def test(self, first: IntArray, second: IntArray, may_move: bool = False) -> "Split":
        """Whether two sets of points are two groups; if `may_move`, at any border near theirs."""
        if (by_detection := self.detection_split) and by_detection.is_significant:
            hidden = [2 * self.detected[rows].sum() < len(rows) for rows in (first, second)]
            if any(hidden):
                return by_detection.refused() if all(hidden) else by_detection
        first, second = first[self.detected[first]], second[self.detected[second]]
        if not (len(first) and len(second)):
            return Split(Separation(np.zeros(self.values.shape[1]), 0.0))
        rows = np.concatenate([first, second])
        sides = np.arange(len(rows)) >= len(first)
        if not may_move:
            return self._checked(separation(self.values[rows], sides), rows, sides)
        return self._searched(rows, [sides[None]] * _TRIED_ALONE)[0]

    def splits(self) -> list["Split"]:
        """Every distinct split that is significant or nearly so, the most significant first."""
        rows, found = np.flatnonzero(self.detected), [self.detection_split]
        if len(rows) >= 2 * _FEWEST_POINTS:
            columns = self.values[rows].T[: self.values.shape[1] - self.aids]
            found += self._searched(rows, [x > np.quantile(x, _STARTS)[:, None] for x in columns])
        distinct: list[Split] = []
        for split in sorted(filter(None, found), key=lambda split: -split.sigmas):
            sides = split.sides(self)
            if split.sigmas >= MARGINAL_SIGMAS and all(
                split_agreement(sides, s.sides(self)) < SAME_SPLIT_AGREEMENT for s in distinct
            ):
                distinct.append(split)
        return distinct

    @cached_property
    def detection_split(self) -> "Split | None":
        """Of the points that can be measured from those that cannot.

        Were they one population, it would thin out steadily towards the threshold and past it.
        """
        explained = self.detected.mean() * (1 + self.hidden_per_detected)
        if self.evidence is None or not 0 < explained <= 1 - _MISSED_SHARE:
            return None
        return Split(separation(self.evidence[:, None], self.detected), by_detection=True)

    def _searched(self, rows: IntArray, guesses: list[BoolArray]) -> list["Split"]:
        """The most significant first. `guesses` holds some for each of the first measures."""
        values = self.values[rows]
        found = separations(values, np.vstack(guesses), _TURNS)
        for unit, own in zip(np.eye(values.shape[1])[:_TRIED_ALONE], guesses, strict=False):
            alone = separations(values @ unit[:, None], own, _TURNS)
            found += [replace(each, direction=each.direction * unit) for each in alone]
        checked = (self._checked(each, rows, each.scores(values) > 0) for each in found)
        return sorted(checked, key=lambda split: -split.sigmas)

    def _checked(self, found: Separation, rows: IntArray, sides: BoolArray) -> "Split":
        """Refuses a valley that makes no two groups of `rows`."""
        split, fewest = Split(found), max(_SMALLEST_SHARE * self.detected.sum(), _FEWEST_POINTS)
        first, second = rows[~sides], rows[sides]
        if not found.sigmas or min(len(first), len(second)) < fewest:
            return split.refused()
        unaided = self.values[:, : self.values.shape[1] - self.aids]
        if distance(
            unaided[first], unaided[second]
        ) < _UNAIDED_DISTANCE or self._are_one_population(first, second):
            return split.refused()
        if self.evidence is None:
            return split
        # A point that cannot be measured goes with the side that is harder to detect.
        fainter = np.median(self.evidence[second]) < np.median(self.evidence[first])
        return replace(split, undetected_side=bool(fainter))

    def _are_one_population(self, first: IntArray, second: IntArray) -> bool:
        if self.populations is None:
            return False
        one, other = (np.bincount(self.populations[r] + 1).argmax() for r in (first, second))
        return bool(one == other != 0)


@dataclass(frozen=True)
class Split:
    """A rule that puts any measured point on one of two sides, and the test of it."""

    separation: Separation
    # True if it parts the points that can be measured from those that cannot.
    by_detection: bool = False
    # Otherwise, true if those that cannot are on the second side.
    undetected_side: bool = False

    @property
    def sigmas(self) -> float:
        return self.separation.sigmas

    @property
    def is_significant(self) -> bool:
        return self.separation.is_significant

    @property
    def stability(self) -> float:
        halves = self.separation.sides_by_half
        return 0.0 if halves is None else agreement_lower_bound(list(halves))

    def refused(self) -> "Split":
        return replace(self, separation=replace(self.separation, sigmas=0.0))

    def scores(self, measures: Measures) -> FloatArray:
        """Positive on the second side; NaN for a point that has no place on this axis."""
        if self.by_detection and measures.evidence is not None:
            return self.separation.scores(measures.evidence[:, None])
        return np.where(measures.detected, self.separation.scores(measures.values), np.nan)

    def sides(self, measures: Measures) -> BoolArray:
        if self.by_detection:
            return measures.detected
        return np.where(measures.detected, self.scores(measures) > 0, self.undetected_side)


def distance(first: FloatArray, second: FloatArray) -> float:
    """Mahalanobis's, between two groups of points, in their mean covariance."""
    step = second.mean(axis=0) - first.mean(axis=0)
    covariance = (regularised_covariance(first) + regularised_covariance(second)) / 2
    return float(np.sqrt(step @ np.linalg.solve(covariance, step)))
