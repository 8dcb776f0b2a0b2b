"""Screens splits for confounders and instability, and chooses a principal component to split on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from junctura.core.arrays import BoolArray, FloatArray
from junctura.learning.preprocessing import ranks, standardise
from junctura.learning.separation.splits import Measures, Split
from junctura.learning.separation.stability import MIN_STABILITY, SplitHalves

# The correlation with a confounder from which a projection or split is put down to it.
_STRONG_CORRELATION = 0.6
# The correlation from which a projection is passed over for an otherwise equal one.
_MODERATE_CORRELATION = 0.4
# A component is matched to a valley if it predicts its sides with this area under the ROC curve.
_MIN_AUC = 0.7
# The total variation distance from which two groups' normalised profiles differ in shape.
_MIN_SHAPE_DISTANCE = 0.15


@dataclass(frozen=True)
class Confounder:
    """A nuisance variable that can produce a split by itself."""

    name: str
    # For each row; NaN where unknown.
    values: FloatArray
    # True if real groups can cause it too.
    may_be_effect: bool = True


@dataclass(frozen=True)
class Confounding:
    """The confounder that correlates most strongly with some values."""

    name: str | None = None
    correlation: float = 0.0

    @property
    def is_strong(self) -> bool:
        return self.correlation >= _STRONG_CORRELATION

    @property
    def is_moderate(self) -> bool:
        return self.correlation >= _MODERATE_CORRELATION


class ConfounderScreen:
    """Correlates values with confounders: the larger of Pearson's |r| and Spearman's |ρ|."""

    def __init__(self, confounders: Sequence[Confounder]) -> None:
        self._known = [
            confounder for confounder in confounders if not np.isnan(confounder.values).all()
        ]
        self._columns = [_values_and_ranks(confounder.values) for confounder in self._known]

    def strongest(
        self, values: FloatArray | BoolArray, ignore_effects: bool = False
    ) -> Confounding:
        own = _values_and_ranks(values.astype(np.float64))
        found = [
            Confounding(confounder.name, float(np.abs(np.mean(own * columns, axis=0)).max()))
            for confounder, columns in zip(self._known, self._columns, strict=True)
            if not (ignore_effects and confounder.may_be_effect)
        ]
        return max(found, key=lambda each: each.correlation, default=Confounding())


@dataclass(frozen=True)
class Valley:
    """A split, each row's side of it, and its strongest confounder."""

    split: Split
    sides: BoolArray
    confounding: Confounding

    @classmethod
    def of(
        cls, split: Split, sides: BoolArray, screen: ConfounderScreen, profiles: FloatArray
    ) -> "Valley":
        """`profiles` are histograms, one a row, in bins that the confounders do not reach.

        Groups whose profiles differ in shape are real, and may cause a confounder themselves.
        """
        return cls(
            split, sides, screen.strongest(sides, _is_shape_different(split, sides, profiles))
        )

    @property
    def is_sound(self) -> bool:
        return not self.confounding.is_strong and self.split.stability >= MIN_STABILITY

    def auc(self, projection: FloatArray) -> float:
        """The area under the ROC curve of a projection, as a guess at the second side."""
        rank = ranks(projection)
        return 0.5 + float(rank[self.sides].mean() - rank[~self.sides].mean())


@dataclass(frozen=True)
class Candidate:
    """The split that one principal component offers."""

    # Counted from 1.
    component: int
    valley: Valley | None
    confounding: Confounding
    stability: float

    @property
    def is_stable(self) -> bool:
        return self.stability >= MIN_STABILITY

    @property
    def has_two_groups(self) -> bool:
        return self.valley is not None and self.valley.split.is_significant

    @property
    def preference(self) -> tuple[float, ...]:
        """A sort key: confounded < unstable < stable without a valley < with a valley."""
        if self.confounding.is_strong:
            return 0, -self.confounding.correlation
        if not self.is_stable:
            return 1, self.stability
        if self.valley is None:
            return 2, not self.confounding.is_moderate, -self.component
        return 3, self.valley.split.sigmas


def find_sound_valleys(
    measures: Measures, screen: ConfounderScreen, profiles: FloatArray
) -> list[Valley]:
    """Those that are stable and unconfounded, the most significant first."""
    found = (Valley.of(s, s.sides(measures), screen, profiles) for s in measures.find_splits())
    return [valley for valley in found if valley.is_sound]


def assess_components(
    valleys: Sequence[Valley],
    halves: SplitHalves,
    projections: FloatArray,
    screen: ConfounderScreen,
) -> list[Candidate]:
    """One candidate for each row of `projections`, which is (components, rows).

    Each valley, in order, goes to the free component that best predicts its sides.
    """
    matched: dict[int, Valley] = {}
    for valley in valleys:
        areas = {
            index: 0.5 + abs(valley.auc(projection) - 0.5)
            for index, projection in enumerate(projections)
            if index not in matched
        }
        predictors = [index for index, area in areas.items() if area >= _MIN_AUC]
        # A small group may show in no leading component, and is a group all the same.
        if not predictors and not matched and valley.split.is_significant:
            predictors = list(areas)
        if predictors:
            matched[max(predictors, key=areas.__getitem__)] = valley
    return [
        Candidate(
            index + 1, matched[index], matched[index].confounding, matched[index].split.stability
        )
        if index in matched
        else Candidate(
            index + 1, None, screen.strongest(projection), halves.median_cut_stability(projection)
        )
        for index, projection in enumerate(projections)
    ]


def _is_shape_different(split: Split, sides: BoolArray, profiles: FloatArray) -> bool:
    """Whether two significant groups differ in more than the scale of their profiles."""
    if not split.is_significant or split.by_detection:
        return split.is_significant
    one, other = (side @ profiles for side in (sides, ~sides))
    difference = one / (one.sum() or 1) - other / (other.sum() or 1)
    return bool(np.abs(difference).sum() / 2 >= _MIN_SHAPE_DISTANCE)


def _values_and_ranks(values: FloatArray) -> FloatArray:
    """(rows, 2): the standardised values and ranks. NaN counts as the median."""
    filled = np.where(np.isnan(values), np.nanmedian(values), values)
    return standardise(np.column_stack([filled, ranks(filled)]))
