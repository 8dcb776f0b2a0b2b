"""The search for significant two-way splits, among points of which some are undetected."""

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
    find_separation,
    find_separations,
    regularised_covariance,
)

# A valley of this significance shows no groups, but is still the best place to cut.
MARGINAL_SIGMAS = 1.2

# A detector misses up to this share of any population, so fewer undetected points are no group.
_MISSED_SHARE = 0.1
# A side with a smaller share of the points, or fewer points, is taken for outliers.
_MIN_GROUP_SHARE = 0.02
_MIN_GROUP_POINTS = 5
# This many leading measures are also tried alone, since each further one adds noise to the axis.
_MEASURES_TRIED_ALONE = 2
# The Mahalanobis distance that two groups need without the auxiliary measures.
_MIN_PRIMARY_DISTANCE = 1.5
# A search starts from cuts at these quantiles of each measure, in case one group is small.
_START_QUANTILES = np.array([0.5, 0.15, 0.85, 0.03, 0.97])
_AXIS_ITERATIONS = 4
_PER_POINT_FIELDS = ("values", "undetected", "evidence", "populations")


@dataclass(frozen=True)
class Measures:
    """The quantities, for each point, in which groups are sought."""

    # (points, measures), in units of each one's resolution; the most informative first.
    values: FloatArray
    # The number of trailing columns that may sharpen a valley, but make none by themselves.
    auxiliary: int = 0
    # The points whose `values` are meaningless, since nothing was detected in them.
    undetected: BoolArray | None = None
    # The detection statistic of every point, in units of its resolution.
    evidence: FloatArray | None = None
    # The most undetected points to expect for each detected one, within one population.
    hidden_per_detected: float = 0.0
    # Points that share a number ≥ 0 are known to be one population, whatever their values.
    populations: IntArray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: IntArray) -> "Measures":
        arrays = {
            name: x[rows]
            for name, x in vars(self).items()
            if name in _PER_POINT_FIELDS and x is not None
        }
        return replace(self, **arrays)

    @cached_property
    def detected(self) -> BoolArray:
        return np.ones(len(self), bool) if self.undetected is None else ~self.undetected

    def test_split(self, first: IntArray, second: IntArray, may_move: bool = False) -> "Split":
        """Whether two sets of points are two groups. `may_move` lets their boundary move."""
        if (by_detection := self.detection_split) and by_detection.is_significant:
            is_undetected = [2 * self.detected[rows].sum() < len(rows) for rows in (first, second)]
            if any(is_undetected):
                return by_detection.rejected() if all(is_undetected) else by_detection
        first, second = first[self.detected[first]], second[self.detected[second]]
        if not (len(first) and len(second)):
            return Split(Separation(np.zeros(self.values.shape[1]), 0.0))
        rows = np.concatenate([first, second])
        sides = np.arange(len(rows)) >= len(first)
        if not may_move:
            return self._validate(find_separation(self.values[rows], sides), rows, sides)
        return self._search(rows, [sides[None]] * _MEASURES_TRIED_ALONE)[0]

    def find_splits(self) -> list["Split"]:
        """Every distinct split that is significant or nearly so, the most significant first."""
        rows, found = np.flatnonzero(self.detected), [self.detection_split]
        if len(rows) >= 2 * _MIN_GROUP_POINTS:
            columns = self._primary[rows].T
            found += self._search(
                rows, [x > np.quantile(x, _START_QUANTILES)[:, None] for x in columns]
            )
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
        """Of the detected points from the undetected.

        In one population, `evidence` has no valley at the detection threshold.
        """
        explained = self.detected.mean() * (1 + self.hidden_per_detected)
        if self.evidence is None or not 0 < explained <= 1 - _MISSED_SHARE:
            return None
        return Split(find_separation(self.evidence[:, None], self.detected), by_detection=True)

    @property
    def _primary(self) -> FloatArray:
        return self.values[:, : self.values.shape[1] - self.auxiliary]

    def _search(self, rows: IntArray, guesses: list[BoolArray]) -> list["Split"]:
        """The most significant first. `guesses` holds some for each of the first measures."""
        values = self.values[rows]
        found = find_separations(values, np.vstack(guesses), _AXIS_ITERATIONS)
        for unit, own in zip(
            np.eye(values.shape[1])[:_MEASURES_TRIED_ALONE], guesses, strict=False
        ):
            alone = find_separations(values @ unit[:, None], own, _AXIS_ITERATIONS)
            found += [replace(each, direction=each.direction * unit) for each in alone]
        validated = (self._validate(each, rows, each.scores(values) > 0) for each in found)
        return sorted(validated, key=lambda split: -split.sigmas)

    def _validate(self, found: Separation, rows: IntArray, sides: BoolArray) -> "Split":
        """Rejects a valley whose sides are too small, too close, or one known population."""
        split, min_points = (
            Split(found),
            max(_MIN_GROUP_SHARE * self.detected.sum(), _MIN_GROUP_POINTS),
        )
        first, second = rows[~sides], rows[sides]
        if not found.sigmas or min(len(first), len(second)) < min_points:
            return split.rejected()
        distance = _mahalanobis_distance(self._primary[first], self._primary[second])
        if distance < _MIN_PRIMARY_DISTANCE or self._is_one_population(first, second):
            return split.rejected()
        if self.evidence is None:
            return split
        # An undetected point goes with the side that is harder to detect.
        fainter = np.median(self.evidence[second]) < np.median(self.evidence[first])
        return replace(split, undetected_side=bool(fainter))

    def _is_one_population(self, first: IntArray, second: IntArray) -> bool:
        if self.populations is None:
            return False
        one, other = (np.bincount(self.populations[r] + 1).argmax() for r in (first, second))
        return bool(one == other != 0)


@dataclass(frozen=True)
class Split:
    """A rule that puts any measured point on one of two sides, and the test of it."""

    separation: Separation
    # True if it parts the detected points from the undetected.
    by_detection: bool = False
    # Otherwise, true if the undetected points are on the second side.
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

    def rejected(self) -> "Split":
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


def _mahalanobis_distance(first: FloatArray, second: FloatArray) -> float:
    """Between the means of two groups of points, under their mean covariance."""
    step = second.mean(axis=0) - first.mean(axis=0)
    covariance = (regularised_covariance(first) + regularised_covariance(second)) / 2
    return float(np.sqrt(step @ np.linalg.solve(covariance, step)))
