"""Whether a split follows the instrument rather than the junction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from junctura.core.arrays import BoolArray, FloatArray
from junctura.learning.preprocessing import ranks, standardise
from junctura.learning.separation.splits import Measures, Split
from junctura.learning.separation.stability import MIN_STABILITY, SplitHalves

# The correlation from which a projection or split follows an artefact, and from which it is
# passed over for an otherwise equal one.
_FOLLOWS = 0.6
_LEANS = 0.4


@dataclass(frozen=True)
class Confounder:
    # Completes "follows …".
    name: str
    # How strongly each trace shows it; NaN where unknown.
    values: FloatArray
    # True if real classes can cause it too, as a plateau makes a record longer.
    may_be_effect: bool = True


@dataclass(frozen=True)
class Confounding:
    """The artefact that something follows most closely."""

    name: str | None = None
    correlation: float = 0.0

    @property
    def holds(self) -> bool:
        return self.correlation >= _FOLLOWS

    @property
    def lingers(self) -> bool:
        return self.correlation >= _LEANS


class ConfounderScreen:
    """Compares values with artefacts, by the larger of Pearson's and Spearman's correlation."""

    def __init__(self, artefacts: Sequence[Confounder]) -> None:
        self._known = [item for item in artefacts if not np.isnan(item.values).all()]
        self._forms = [_forms(item.values) for item in self._known]

    def closest(self, values: FloatArray | BoolArray, excuse_effects: bool = False) -> Confounding:
        own = _forms(values.astype(np.float64))
        found = [
            Confounding(item.name, float(np.abs(np.mean(own * forms, axis=0)).max()))
            for item, forms in zip(self._known, self._forms, strict=True)
            if not (excuse_effects and item.may_be_effect)
        ]
        return max(found, key=lambda suspicion: suspicion.correlation, default=Confounding())


def _forms(values: FloatArray) -> FloatArray:
    filled = np.where(np.isnan(values), np.nanmedian(values), values)
    return standardise(np.column_stack([filled, ranks(filled)]))


# A component leads to a valley if it predicts its sides with this area under the ROC curve.
_LEAST_GUIDANCE = 0.7
# Groups that follow an artefact are real if this much of their histograms differs clear of it.
_OTHER_SHAPE = 0.15


@dataclass(frozen=True)
class Valley:
    """A split of a sample of traces, and the artefact that it follows most closely."""

    split: Split
    sides: BoolArray
    artefact: Confounding

    @classmethod
    def of(
        cls, split: Split, sides: BoolArray, screen: ConfounderScreen, clear_counts: FloatArray
    ) -> "Valley":
        """`clear_counts` are the traces' histograms, well away from the instrument's limits."""
        return cls(split, sides, screen.closest(sides, _is_physical(split, sides, clear_counts)))

    @property
    def is_sound(self) -> bool:
        return not self.artefact.holds and self.split.stability >= MIN_STABILITY

    def guidance(self, projection: FloatArray) -> float:
        """The area under the ROC curve of a projection, as a guess at the second side."""
        rank = ranks(projection)
        return 0.5 + float(rank[self.sides].mean() - rank[~self.sides].mean())


@dataclass(frozen=True)
class Candidate:
    # Counted from 1.
    component: int
    valley: Valley | None
    artefact: Confounding
    stability: float

    @property
    def stable(self) -> bool:
        return self.stability >= MIN_STABILITY

    @property
    def two_groups(self) -> bool:
        return self.valley is not None and self.valley.split.is_significant

    @property
    def merit(self) -> tuple[float, ...]:
        """Compared in order; the highest is the one to choose."""
        if self.artefact.holds:
            return 0, -self.artefact.correlation
        if not self.stable:
            return 1, self.stability
        if self.valley is None:
            return 2, not self.artefact.lingers, -self.component
        return 3, self.valley.split.sigmas


def find_sound_valleys(
    measures: Measures, screen: ConfounderScreen, clear_counts: FloatArray
) -> list[Valley]:
    """Those that are stable and follow no artefact, the most significant first."""
    found = (Valley.of(s, s.sides(measures), screen, clear_counts) for s in measures.splits())
    return [valley for valley in found if valley.is_sound]


def assess_components(
    valleys: Sequence[Valley],
    halves: SplitHalves,
    projections: FloatArray,
    screen: ConfounderScreen,
) -> list[Candidate]:
    """One candidate for each row of `projections`, which is (components, traces).

    Each valley, in order, goes to the free component that best predicts its sides.
    """
    owned: dict[int, Valley] = {}
    for valley in valleys:
        areas = {
            place: 0.5 + abs(valley.guidance(projection) - 0.5)
            for place, projection in enumerate(projections)
            if place not in owned
        }
        guides = [place for place, area in areas.items() if area >= _LEAST_GUIDANCE]
        # A small group may steer no leading component, and is a group all the same.
        if not guides and not owned and valley.split.is_significant:
            guides = list(areas)
        if guides:
            owned[max(guides, key=areas.__getitem__)] = valley
    return [
        Candidate(place + 1, owned[place], owned[place].artefact, owned[place].split.stability)
        if place in owned
        else Candidate(
            place + 1, None, screen.closest(projection), halves.of_projection(projection)
        )
        for place, projection in enumerate(projections)
    ]


def _is_physical(split: Split, sides: BoolArray, clear_counts: FloatArray) -> bool:
    """Whether two groups differ in more than the scale of their histograms."""
    if not split.is_significant or split.by_detection:
        return split.is_significant
    one, other = (side @ clear_counts for side in (sides, ~sides))
    difference = one / (one.sum() or 1) - other / (other.sum() or 1)
    return bool(np.abs(difference).sum() / 2 >= _OTHER_SHAPE)
