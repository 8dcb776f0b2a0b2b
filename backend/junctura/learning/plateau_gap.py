"""A gap between short and long plateaus.

Vectors show it poorly: a plateau's level blurs its length, and plateaus that outlast the window
pile up there as if they were a group. So lengths are taken from each whole trace's histogram.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from junctura.learning.components import Floats, Mask, standardised
from junctura.learning.gaps import find_dip
from junctura.learning.groups import Profiles
from junctura.learning.stability import agreement

# A plateau stays within a band of this height.
_BAND_DECADES = 1.3
# Of the mean stay: see `PlateauRuler.offset`.
_OFFSET_SHARE = 0.3
# Limits this far apart are tried, and a gap must hold over this many of those steps.
_LIMIT_STEP_DECADES = 0.15
_HELD_STEPS = 2
_LEAST_SIGMAS = 2.0
_LEAST_AGREEMENT = 0.8
# Unless the short side is still shorter this much further down, it holds plateaus at a lower
# level. Then hardly any trace may change sides.
_DEEPER_STEPS, _SHORTER = 8, 0.8
_LEVELS_AGREEMENT = 0.97
# Under a plateau, lowering the limit adds less than this share to the samples above it.
_MOST_GROWTH = 0.2


@dataclass(frozen=True)
class PlateauRuler:
    """Measures each trace's longest stay within one band of log G, among `bins` only."""

    bins: Mask
    band_bins: int
    # Added to each stay before its logarithm is taken, so that the shortest do not spread out.
    offset: float

    def lengths(self, counts: Floats) -> Floats:
        stays = _stays(_reaches(counts[:, self.bins]), self.band_bins)[0]
        return np.log(stays + dither(counts) + self.offset)


@dataclass(frozen=True)
class LengthProfiles(Profiles):
    """Profiles whose only coordinate, and only plain measure, is the plateau's length."""

    ruler: PlateauRuler

    @cached_property
    def outlines(self) -> Floats:
        return standardised(self.ruler.lengths(self.counts)[:, None])

    @cached_property
    def measures(self) -> Floats:
        return self.outlines


def length_profiles(profiles: Profiles, bins: Mask, clear_bins: Mask) -> LengthProfiles | None:
    """Under the lower limit of log G that shows the clearest gap, if any does.

    A limit through the middle of one population's levels also leaves a gap, between the plateaus
    above it and those below. But that gap moves with the limit, and one between lengths does not.
    """
    numbers = np.flatnonzero(bins)
    bin_decades = profiles.log_g_centers[1] - profiles.log_g_centers[0]
    band_bins = max(round(_BAND_DECADES / bin_decades), 1)
    limits = slice(None, None, max(round(_LIMIT_STEP_DECADES / bin_decades), 1))
    reaches = _reaches(profiles.counts[:, bins])
    stays, reaches = _stays(reaches, band_bins)[limits], reaches[limits]
    offsets = _OFFSET_SHARE * stays.mean(axis=1) + 1
    lengths = np.log(stays + dither(profiles.counts) + offsets[:, None])
    dips = [find_dip(each) for each in lengths]
    longs = [each > dip.position for each, dip in zip(lengths, dips, strict=True)]

    def holds(low: int, high: int) -> bool:
        long, alike = longs[high], agreement(longs[low], longs[high])
        if min(dips[low].sigmas, dips[high].sigmas) < _LEAST_SIGMAS or alike < _LEAST_AGREEMENT:
            return False
        deeper = stays[max(high - _DEEPER_STEPS, 0)]
        shorter = np.median(deeper[~long]) < _SHORTER * np.median(deeper[long])
        on_plateau = reaches[low] @ long < (1 + _MOST_GROWTH) * (reaches[high] @ long)
        return bool(on_plateau and (shorter or alike >= _LEVELS_AGREEMENT))

    held = [
        limit
        for low, high in enumerate(range(_HELD_STEPS, len(dips)))
        if clear_bins[numbers[limits][high]] and holds(low, high)
        for limit in range(low, high + 1)
    ]
    if not held:
        return None
    best = max(held, key=lambda limit: dips[limit].sigmas * dips[limit].depth)
    above = bins & (np.arange(len(bins)) >= numbers[limits][best])
    ruler = PlateauRuler(above, band_bins, float(offsets[best]))
    return LengthProfiles(profiles.counts, profiles.log_g_centers, ruler)


def _reaches(counts: Floats) -> Floats:
    """(bins, traces): the samples in each bin and all those above it."""
    reaches = np.array(counts.T, order="C")
    for number in reversed(range(len(reaches) - 1)):
        reaches[number] += reaches[number + 1]
    return reaches


def _stays(reaches: Floats, band_bins: int) -> Floats:
    """(bins, traces): the most samples in one band that starts at that bin or higher."""
    stays = reaches.copy()
    stays[:-band_bins] -= reaches[band_bins:]
    for number in reversed(range(len(stays) - 1)):
        np.maximum(stays[number], stays[number + 1], out=stays[number])
    return stays


def dither(counts: Floats) -> Floats:
    """From 0 to 1, fixed by each trace itself. Without it, whole samples would leave gaps."""
    key = counts @ np.arange(1, counts.shape[1] + 1, dtype=counts.dtype)
    return key.astype(np.float64) * (np.sqrt(5) - 1) / 2 % 1
