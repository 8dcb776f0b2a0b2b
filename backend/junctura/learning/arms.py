"""Parting the two arms of a vector plot, and judging what parts them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from junctura.learning.artefacts import Artefact, Screen, Suspicion
from junctura.learning.candidates import STABLE
from junctura.learning.components import Floats, Mask, standardised, whitened
from junctura.learning.groups import Profiles
from junctura.learning.plateau_gap import LengthProfiles, dither, length_profiles
from junctura.learning.splits import Gap, gaps_from
from junctura.learning.stability import Halves, agreement

_LEAST_GUIDANCE = 0.7
# Groups that follow an artefact are real if this much of their histograms differs clear of it.
_OTHER_COUNTS = 0.1
# Two gaps that agree this well part the same groups.
_SAME_GROUPS = 0.7
# A dip in length is a better place to cut than the median from this depth. It shows groups at a
# lower significance than other dips, since no search through directions has picked it.
_LENGTH_DEPTH, _LENGTH_SIGMAS = 0.2, 2.5
# Records that end on the plateau pile up at their own length, behind a dip shallower than this.
_PILE_UP_DEPTH = 0.8


@dataclass(frozen=True)
class Points:
    """Traces as a split sees them, a row each."""

    # The three cylindrical coordinates, as Cartesian ones.
    places: Floats
    # Onto the leading principal components of the vectors.
    projections: Floats
    # Each whole trace's histogram.
    counts: Floats

    @property
    def coordinates(self) -> Floats:
        return np.hstack([self.places, self.projections])


@dataclass(frozen=True)
class Cut:
    # "plateau length", "vector coordinates" or "component 1", 2, …
    along: str
    # Signed distances of any points from the boundary.
    scores: Callable[[Points], Floats]
    two_groups: bool
    artefact: Suspicion
    stability: float

    @property
    def reliable(self) -> bool:
        return self.stability >= STABLE and not self.artefact.holds


@dataclass(frozen=True)
class _PlacedProfiles(Profiles):
    """Profiles among which gaps are sought in the vectors' coordinates."""

    coordinates: Floats

    @cached_property
    def outlines(self) -> Floats:
        return whitened(standardised(self.coordinates), self.coordinates.shape[1])


@dataclass(frozen=True)
class Arms:
    """A sample of traces, and the cuts through it."""

    points: Points
    vectors: Floats
    log_g_centers: Floats
    # The bins between the noise and the alignment level, and those well clear of the
    # instrument's limits.
    bins: Mask
    clear_bins: Mask
    artefacts: Sequence[Artefact]
    # What each projection follows.
    component_suspicions: Sequence[Suspicion]
    # The traces whose record ends above the floor.
    unfinished: Mask
    seed: int

    def cut(self) -> Cut:
        """The first reliable cut; failing that, the first of all."""
        cuts = self._cuts()
        first = next(cuts)
        return first if first.reliable else next((cut for cut in cuts if cut.reliable), first)

    def are_groups(self, first: Mask, second: Mask) -> bool:
        """Whether two sets of these traces are separate groups."""
        rows, gap = first | second, self._length_gap
        if gap and agreement(gap.sides[rows], second[rows]) >= _SAME_GROUPS:
            return gap.boundary.dip.sigmas >= _LENGTH_SIGMAS
        profiles = Profiles(self._junction_counts[rows], self.log_g_centers[self.bins])
        return bool(self.bins.sum() > 1 and profiles.evidence(second[rows]).confirms_groups)

    def suspicion(self, second: Mask, two_groups: bool) -> Suspicion:
        """The artefact that a split follows most closely."""
        clear = self.points.counts[:, self.bins & self.clear_bins]
        one, other = (side @ clear / max(side.sum(), 1) for side in (second, ~second))
        real = np.abs(one - other).sum() > _OTHER_COUNTS * (one + other).sum()
        return self._screen.closest(second, excuse_effects=two_groups and real)

    @cached_property
    def halves(self) -> Halves:
        return Halves(self.vectors, self.points.projections.shape[1], self.seed)

    @cached_property
    def _junction_counts(self) -> Floats:
        """Stretched by up to a sample, so that lengths in whole samples leave no gaps."""
        counts = self.points.counts[:, self.bins]
        stretch = 1 + dither(counts) / np.maximum(counts.sum(axis=1), 1)
        return counts * stretch.astype(counts.dtype)[:, None]

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.artefacts)

    def _cuts(self) -> Iterator[Cut]:
        """Gaps between groups, in length first; then a mere thinning; then a continuum's halves."""
        by_length = self._length_gap
        clear = by_length is not None and by_length.boundary.dip.sigmas >= _LENGTH_SIGMAS
        if by_length and clear:
            yield self._cut_at(by_length, two_groups=True)
        for gap in sorted(filter(self._is_real, self._placed_gaps()), key=lambda g: -g.strength):
            # Where both find the same groups, length places the boundary better.
            if by_length and agreement(gap.sides, by_length.sides) >= _SAME_GROUPS:
                gap = by_length
            yield self._cut_at(gap, two_groups=True)
        if by_length and not clear:
            yield self._cut_at(by_length, two_groups=False)
        suspicions = self.component_suspicions
        for number in sorted(range(len(suspicions)), key=lambda n: suspicions[n].holds):
            projection = self.points.projections[:, number]
            scores = partial(_beyond, number, float(np.median(projection)))
            stability = self.halves.of_projection(projection)
            yield Cut(f"component {number + 1}", scores, False, suspicions[number], stability)

    def _placed_gaps(self) -> Iterator[Gap]:
        if self.bins.sum() > 1:
            centers = self.log_g_centers[self.bins]
            profiles = _PlacedProfiles(self._junction_counts, centers, self.points.coordinates)
            for projection in self.points.projections.T:
                yield from gaps_from(projection, profiles)

    @cached_property
    def _length_gap(self) -> Gap | None:
        whole = Profiles(self.points.counts, self.log_g_centers)
        if not (profiles := length_profiles(whole, self.bins, self.clear_bins)):
            return None
        gaps = [Gap(profiles, each, (0.2, 0.8)) for each in self.points.projections.T]
        deep = (gap for gap in gaps if gap.boundary.dip.depth >= _LENGTH_DEPTH)
        gap = next((gap for gap in deep if gap.guidance >= _LEAST_GUIDANCE), None)
        return gap if gap and not self._piles_up(gap) else None

    def _is_real(self, gap: Gap) -> bool:
        """Clipping alone leaves gaps among vectors, so plain measures must show the same one."""
        plain = gap.evidence
        alike = agreement(gap.sides, plain.scores > plain.dip.position) >= _SAME_GROUPS
        return plain.has_dip and alike and not self._piles_up(gap)

    def _piles_up(self, gap: Gap) -> bool:
        shallow = gap.evidence.dip.depth < _PILE_UP_DEPTH
        return shallow and agreement(gap.sides, self.unfinished) >= _SAME_GROUPS

    def _cut_at(self, gap: Gap, two_groups: bool) -> Cut:
        by_length = isinstance(gap.profiles, LengthProfiles)

        def inputs(points: Points) -> Floats:
            if isinstance(gap.profiles, LengthProfiles):
                return gap.profiles.ruler.lengths(points.counts)[:, None]
            return points.coordinates

        # The gap's scores are linear in these, which carries its boundary to any other trace.
        own = inputs(self.points)
        means, middle = own.mean(axis=0), gap.scores.mean()
        weights = np.linalg.lstsq(own - means, gap.scores - middle)[0]
        return Cut(
            "plateau length" if by_length else "vector coordinates",
            lambda points: (inputs(points) - means) @ weights + middle,
            two_groups,
            self.suspicion(gap.sides, two_groups),
            self.halves.of_rule(gap.found_again),
        )


def _beyond(component: int, threshold: float, points: Points) -> Floats:
    return points.projections[:, component] - threshold
