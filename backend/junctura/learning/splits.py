"""The gaps between traces that the tails of a projection lead to."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from junctura.learning.artefacts import ranks
from junctura.learning.components import Floats, Mask, Rows, whitened
from junctura.learning.gaps import Boundary, seek_gap
from junctura.learning.groups import Evidence, Profiles
from junctura.learning.stability import agreement

# Two splits that agree this well are the same one.
SAME_SPLIT = 0.75
# Quantiles of the projection. A search starts from both tails, or from one extreme against all
# the rest, in case one group is small.
_STARTS = ((0.2, 0.8), (0.95, 0.95), (0.05, 0.05))
_LEAST_DEPTH = 0.3
_LEAST_GUIDANCE = 0.7
# A search through many directions meets dips of 3 standard errors by chance, so a gap needs
# more, unless plain measures show it too.
_LEAST_SIGMAS, _LEAST_SIGMAS_ALONE = 3.0, 4.0


@dataclass(frozen=True)
class Gap:
    """A thinly populated boundary between traces; positive where the projection is high."""

    profiles: Profiles
    projection: Floats
    start: tuple[float, float]

    @cached_property
    def boundary(self) -> Boundary:
        return _search(self.profiles.outlines, self.projection, self.start)

    @cached_property
    def scores(self) -> Floats:
        return self.boundary.scores(self.profiles.outlines)

    @cached_property
    def sides(self) -> Mask:
        return self.scores > 0

    @cached_property
    def evidence(self) -> Evidence:
        return self.profiles.evidence(self.sides)

    @cached_property
    def guidance(self) -> float:
        """The area under the ROC curve of the projection, as a guess at each trace's side."""
        rank = ranks(self.projection)
        return 0.5 + float(rank[self.sides].mean() - rank[~self.sides].mean())

    @cached_property
    def strength(self) -> float:
        """High for a significant, deep dip at which plain measures would cut the same way."""
        own, plain = self.boundary.dip, self.evidence.dip
        alike = agreement(self.sides, self.evidence.scores > plain.position)
        return (own.sigmas + plain.sigmas) * own.depth * alike**2

    @property
    def probabilities(self) -> Floats:
        """Of the positive side, were each side a Gaussian of one common width."""
        scores = self._settled_scores()
        low, high = scores[scores <= 0], scores[scores > 0]
        variance = (low.var() * len(low) + high.var() * len(high)) / len(scores)
        log_odds = scores * (high.mean() - low.mean()) / (variance + 1e-6)
        return 0.5 + 0.5 * np.tanh(log_odds / 2)

    def _settled_scores(self) -> Floats:
        """Where plain measures show the gap too, they help to place its boundary."""
        if not self.evidence.has_dip:
            return self.scores
        outlines, measures = self.profiles.outlines, self.profiles.measures
        both = whitened(np.hstack([outlines, measures]), outlines.shape[1] + measures.shape[1])
        sides = seek_gap(measures, self.sides).scores(measures) > 0
        scores = seek_gap(both, sides).scores(both)
        # Among more than two groups, the search may slip into another gap.
        return scores if agreement(scores > 0, self.sides) >= 0.6 else self.scores

    def found_again(self, rows: Rows) -> Mask:
        """Every trace's side of the most similar boundary that searches among `rows` alone find."""
        points, found = self.profiles.outlines, []
        for start in dict.fromkeys((self.start, *_STARTS)):
            found.append(_search(points[rows], self.projection[rows], start).scores(points) > 0)
            if agreement(found[-1], self.sides) >= SAME_SPLIT:
                break
        return max(found, key=lambda sides: agreement(sides, self.sides))


def _search(points: Floats, projection: Floats, start: tuple[float, float]) -> Boundary:
    low, high = np.quantile(projection, start)
    return seek_gap(points, (projection > high) * 1.0 - (projection < low))


def gaps_from(projection: Floats, profiles: Profiles) -> Iterator[Gap]:
    for start in _STARTS:
        gap = Gap(profiles, projection, start)
        dip = gap.boundary.dip
        if (
            dip.depth >= _LEAST_DEPTH
            and dip.sigmas >= _LEAST_SIGMAS
            and gap.guidance >= _LEAST_GUIDANCE
            and (
                gap.evidence.has_dip
                or (dip.sigmas >= _LEAST_SIGMAS_ALONE and not gap.evidence.straddles)
            )
        ):
            yield gap
