"""Judging the split that each principal component offers, and choosing one without labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from junctura.learning.artefacts import Artefact, Screen, Suspicion, ranks
from junctura.learning.components import Floats, Mask, Rows
from junctura.learning.gaps import Boundary, Dip, seek_gap
from junctura.learning.groups import Evidence, Profiles
from junctura.learning.stability import Halves, agreement

# The agreement between halves from which a split counts as reproduced.
STABLE = 0.6
# A gap must be this deep, and significant enough to survive a search in many directions.
_GAP_DEPTH, _GAP_SIGMAS = 0.3, 4.0
# The chance that a projection ranks a trace from each side of its gap rightly is at least this.
_LEADS_TO_GAP = 0.7
# Two splits that agree this well are the same one.
_SAME_SPLIT = 0.75
# Groups that follow an artefact are real if this much of their histograms differs clear of it.
_OTHER_SHAPE = 0.15
# Searches start from both tails, and from either extreme alone in case one group is small.
_STARTS = ((0.2, 0.8), (0.95, 0.95), (0.05, 0.05))


@dataclass(frozen=True)
class Gap:
    """A thinly populated boundary between the traces."""

    # Per trace; positive on the side where the component's projection is high.
    scores: Floats
    dip: Dip
    evidence: Evidence
    # The quantiles of the projection from which the search set out.
    start: tuple[float, float]
    # The area under the ROC curve of the projection, as a guess at the side.
    guidance: float

    @property
    def sides(self) -> Mask:
        return self.scores > 0

    @property
    def probabilities(self) -> Floats:
        """Of the positive side, were each side a Gaussian of one common width."""
        low, high = self.scores[~self.sides], self.scores[self.sides]
        variance = (low.var() * len(low) + high.var() * len(high)) / len(self.scores)
        log_odds = self.scores * (high.mean() - low.mean()) / (variance + 1e-6)
        return 0.5 + 0.5 * np.tanh(log_odds / 2)

    @property
    def strength(self) -> tuple[bool, float]:
        return self.evidence.confirms_groups, self.dip.sigmas + self.evidence.dip.sigmas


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
            return 2, -self.component
        return 3, *self.gap.strength


def judge_components(
    profiles: Profiles,
    projections: Floats,
    artefacts: Sequence[Artefact],
    clear_bins: Mask,
    seed: int,
) -> list[Candidate]:
    """One candidate for each row of `projections`, which is (components, traces).

    `clear_bins` are those well away from the instrument's limits.
    """
    screen = Screen(artefacts)
    halves = Halves(profiles.counts, len(projections) + 2, seed)

    def suspect(projection: Floats, gap: Gap | None) -> Suspicion:
        if gap is None:
            return screen.closest(projection)
        real = (
            gap.evidence.confirms_groups
            and profiles.shape_difference(gap.sides, clear_bins) >= _OTHER_SHAPE
        )
        found = [screen.closest(values, excuse_effects=real) for values in (projection, gap.sides)]
        return max(found, key=lambda suspicion: suspicion.correlation)

    offers = [
        (index, gap)
        for index, projection in enumerate(projections)
        for gap in _gaps_from(projection, profiles)
    ]
    gaps = _share_out(offers, [suspect(projections[index], gap).holds for index, gap in offers])
    candidates = []
    for index, projection in enumerate(projections):
        gap = gaps.get(index)
        if gap is None:
            stability = halves.of_projection(projection)
        else:
            stability = _gap_stability(halves, profiles.outlines, projection, gap)
        candidates.append(Candidate(index + 1, gap, suspect(projection, gap), stability))
    return candidates


def _search(points: Floats, projection: Floats, start: tuple[float, float]) -> Boundary:
    low, high = np.quantile(projection, start)
    return seek_gap(points, (projection > high) * 1.0 - (projection < low))


def _gaps_from(projection: Floats, profiles: Profiles) -> list[Gap]:
    gaps: list[Gap] = []
    rank = ranks(projection)
    for start in _STARTS:
        boundary = _search(profiles.outlines, projection, start)
        if boundary.dip.depth < _GAP_DEPTH or boundary.dip.sigmas < _GAP_SIGMAS:
            continue
        scores = boundary.scores(profiles.outlines)
        sides = scores > 0
        guidance = 0.5 + float(rank[sides].mean() - rank[~sides].mean())
        known = any(agreement(sides, gap.sides) >= _SAME_SPLIT for gap in gaps)
        if guidance >= _LEADS_TO_GAP and not known:
            gaps.append(Gap(scores, boundary.dip, profiles.evidence(sides), start, guidance))
    return gaps


def _share_out(offers: list[tuple[int, Gap]], suspected: list[bool]) -> dict[int, Gap]:
    """Gives each gap, strongest first, to the one free component that best guides to it."""
    owned: dict[int, Gap] = {}
    waiting = sorted(
        zip(suspected, offers, strict=True),
        key=lambda offer: (not offer[0], offer[1][1].strength),
        reverse=True,
    )
    while waiting:
        sides = waiting[0][1][1].sides
        same = [agreement(sides, gap.sides) >= _SAME_SPLIT for _, (_, gap) in waiting]
        rivals = [offer for offer, is_same in zip(waiting, same, strict=True) if is_same]
        _, (index, gap) = max(
            rivals,
            key=lambda offer: (not offer[0], offer[1][1].strength[0], offer[1][1].guidance),
        )
        owned[index] = gap
        waiting = [
            offer
            for offer, is_same in zip(waiting, same, strict=True)
            if not is_same and offer[1][0] != index
        ]
    return owned


def _gap_stability(halves: Halves, points: Floats, projection: Floats, gap: Gap) -> float:
    def split_from(rows: Rows) -> Mask:
        return _search(points[rows], projection[rows], gap.start).scores(points) > 0

    return halves.of_rule(split_from)
