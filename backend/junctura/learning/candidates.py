"""Judging the split that each principal component offers, and choosing one without labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from junctura.learning.artefacts import Artefact, Screen, Suspicion
from junctura.learning.components import Floats, Mask
from junctura.learning.groups import Profiles
from junctura.learning.splits import SAME_SPLIT, Gap, gaps_from
from junctura.learning.stability import Halves, agreement

# The stability from which a split counts as reproduced.
STABLE = 0.6
# Groups that follow an artefact are real if this much of their histograms differs clear of it.
_OTHER_SHAPE = 0.15


@dataclass(frozen=True)
class Candidate:
    # Counted from 1.
    component: int
    gap: Gap | None
    artefact: Suspicion
    stability: float

    @property
    def stable(self) -> bool:
        return self.stability >= STABLE

    @property
    def two_groups(self) -> bool:
        return self.gap is not None and self.gap.evidence.confirms_groups

    @property
    def merit(self) -> tuple[float, ...]:
        """Compared in order; the highest is the one to choose."""
        if self.artefact.holds:
            return 0, -self.artefact.correlation
        if not self.stable:
            return 1, self.stability
        if self.gap is None:
            return 2, not self.artefact.lingers, -self.component
        return 3, self.two_groups, self.gap.strength


@dataclass(frozen=True)
class _Offer:
    """A gap that the tails of one component lead to."""

    component: int
    gap: Gap
    artefact: Suspicion

    @property
    def standing(self) -> tuple[bool, bool]:
        return not self.artefact.holds, self.gap.evidence.confirms_groups


def judge_components(
    profiles: Profiles,
    halves: Halves,
    projections: Floats,
    artefacts: Sequence[Artefact],
    clear_bins: Mask,
) -> list[Candidate]:
    """One candidate for each row of `projections`, which is (components, traces).

    `clear_bins` are those well away from the instrument's limits.
    """
    screen = Screen(artefacts)
    offers = [
        _Offer(number, gap, _suspicion(screen, profiles, clear_bins, projection, gap))
        for number, projection in enumerate(projections, 1)
        for gap in gaps_from(projection, profiles)
    ]
    accepted = _share_out(offers)
    candidates = []
    for number, projection in enumerate(projections, 1):
        if offer := accepted.get(number):
            stability = halves.of_rule(offer.gap.found_again)
            candidates.append(Candidate(number, offer.gap, offer.artefact, stability))
        else:
            stability = halves.of_projection(projection)
            candidates.append(Candidate(number, None, screen.closest(projection), stability))
    return candidates


def _suspicion(
    screen: Screen, profiles: Profiles, clear_bins: Mask, projection: Floats, gap: Gap
) -> Suspicion:
    real = (
        gap.evidence.confirms_groups
        and profiles.shape_difference(gap.sides, clear_bins) >= _OTHER_SHAPE
    )
    found = [screen.closest(values, excuse_effects=real) for values in (projection, gap.sides)]
    return max(found, key=lambda suspicion: suspicion.correlation)


def _share_out(offers: list[_Offer]) -> dict[int, _Offer]:
    """Gives each gap, best first, to the one component that guides to it most directly."""
    accepted = {}
    while offers:
        best = max(offers, key=lambda offer: (offer.standing, offer.gap.strength))
        same = [agreement(best.gap.sides, offer.gap.sides) >= SAME_SPLIT for offer in offers]
        rivals = [
            offer
            for offer in compress(offers, same)
            if offer.standing == best.standing and offer.gap.strength >= 0.9 * best.gap.strength
        ]
        owner = max(rivals, key=lambda offer: offer.gap.guidance).component
        owned = (offer for offer in rivals if offer.component == owner)
        accepted[owner] = max(owned, key=lambda offer: offer.gap.strength)
        offers = [
            offer
            for offer, is_same in zip(offers, same, strict=True)
            if not is_same and offer.component != owner
        ]
    return accepted
