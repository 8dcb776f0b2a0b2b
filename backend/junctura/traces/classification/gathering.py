"""Where plateaus gather at a level beyond chance, and whether such a level holds two lengths.

A dirty or soft contact leaves plateaus at every level, more often at some than at others. So
chance is any smooth density between floor and ceiling: a quadratic, in the Bernstein basis.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, pdtrc

from junctura.traces.classification.mixture import (
    Histogram,
    Mixture,
    choose_mixture,
    fit_mixture,
    normal_density,
)
from junctura.traces.classification.states import Floats, Rows
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0

FEWEST_TRACES = 4
# The least deviation of a class: in decades, and in the logarithm of its length.
LEAST_LEVEL_SPREAD, LEAST_LENGTH_SPREAD = 0.06, 0.1

_ERROR_RATE = 1e-3
# In log-likelihood: what chance gains at that rate, over all the levels and widths tried.
_GATHERING_EVIDENCE = 8.0
# Two levels need only a valley in the fitted density, as one level's spread is near Gaussian.
# Lengths have no such law, so theirs must be deep, and must show in the counts themselves.
_LEVEL_VALLEY, _LENGTH_VALLEY = 0.01, 0.4
_VALLEY_ERROR_RATE = 0.01
# At its level, a class is at least this share as dense as the background.
_LEAST_CONTRAST = 0.4
# It is no wider than this, in decades and as a share of the range: chance itself has 0.22.
_WIDEST_DECADES, _WIDEST_SHARE = 0.8, 0.17
# It lies so many of its deviations under the ceiling; else it is the contact's own flank.
_CEILING_DEVIATIONS = 1.2
# Plateaus that graze an amplifier's saturation pile up within this of it, at any bias.
SATURATION_DECADES = 0.4
# Tunnelling gives at most so many clear plateaus for each faint one, and for each trace.
_FALSE_PER_FAINT, _FALSE_PER_TRACE = 0.05, 3e-4
# A molecule's lengths are no more varied than those of thermal rupture, which are exponential.
# The log ratio of their quartiles then has this mean, and this variance times their number.
_QUARTILE_LOG_RATIO, _QUARTILE_VARIANCE = float(np.log(np.log(4) / np.log(4 / 3))), 3.9
# Two modes are one that drifts, if a line in time leaves less than this ratio of their variance.
_DRIFT_VARIANCE_RATIO = 1.15


@dataclass(frozen=True)
class Chance:
    """What a set would show without a molecule."""

    floor_log_g0: float
    ceiling_log_g0: float
    traces: int
    # The levels of the plateaus that are too faint to seed a class.
    faint_log_g0: Floats

    @property
    def span_decades(self) -> float:
        return max(self.ceiling_log_g0 - self.floor_log_g0, 1)

    def is_too_high(self, level: float, spread: float) -> bool:
        saturates = self.ceiling_log_g0 < np.log10(0.99 * GOLD_CONTACT_G0)
        margin = max(_CEILING_DEVIATIONS * spread, SATURATION_DECADES * saturates)
        return bool(level + margin > self.ceiling_log_g0)

    def background(self, levels: Floats) -> Floats:
        """(3, levels): densities per decade."""
        x = ((levels - self.floor_log_g0) / self.span_decades).clip(0.02, 0.98)
        return 3 / self.span_decades * np.array([(1 - x) ** 2, 2 * x * (1 - x), x**2])

    def explains(self, size: float, level: float, spread: float) -> bool:
        """True if tunnelling's false alarms could be so many at this level."""
        faint = np.sum(np.abs(self.faint_log_g0 - level) < 2 * spread)
        expected = _FALSE_PER_FAINT * faint + _FALSE_PER_TRACE * self.traces
        return bool(round(size) < FEWEST_TRACES or pdtrc(round(size) - 1, expected) > _ERROR_RATE)


def find_gatherings(
    levels: Floats,
    weights: Floats,
    times: Rows,
    chance: Chance,
    known: Sequence[tuple[float, float]] = (),
) -> tuple[Floats, Floats]:
    """Each level's chance of belonging to each gathering that is found, and to each `known` one.

    A level counts in the fit by its weight. A known gathering is a mean and a deviation.
    """
    used = weights > 0
    if not used.any():
        return np.zeros((0, len(levels))), np.zeros((len(known), len(levels)))
    histogram = Histogram.of(levels[used], weights[used], LEAST_LEVEL_SPREAD)
    fixed = _densities(histogram.centers, known, chance)
    mixture = choose_mixture(histogram, fixed)
    gaussians = mixture.gaussians(levels)
    others = mixture.weights[len(gaussians) :, None] * _densities(levels, known, chance)
    total = gaussians.sum(axis=0) + others.sum(axis=0) + 1e-300
    modes = _without_drift(mixture, gaussians / total * weights, levels, times)
    found = [
        gaussians[modes == mode].sum(axis=0) / total
        for mode in np.unique(modes)
        if _is_beyond_chance(mixture, modes == mode, histogram, fixed, chance)
    ]
    return np.reshape(found, (-1, len(levels))), others[: len(known)] / total


def _densities(levels: Floats, known: Sequence[tuple[float, float]], chance: Chance) -> Floats:
    return np.vstack(
        [*(normal_density(levels, *each) for each in known), chance.background(levels)]
    )


def _is_beyond_chance(
    mixture: Mixture, own: NDArray[np.bool_], histogram: Histogram, fixed: Floats, chance: Chance
) -> bool:
    level, spread = mixture.moments(own)
    at, size = np.array([level]), histogram.size * float(mixture.weights[: len(own)] @ own)
    background = mixture.weights[-3:] @ chance.background(at)
    if (
        mixture.gaussians(at)[own].sum() < _LEAST_CONTRAST * background[0]
        or spread > min(_WIDEST_DECADES, _WIDEST_SHARE * chance.span_decades)
        or chance.is_too_high(level, spread)
        or chance.explains(size, level, spread)
    ):
        return False
    rest = normal_density(histogram.centers, mixture.means[~own, None], mixture.spreads[~own, None])
    without = fit_mixture(histogram, np.vstack([rest, fixed]), np.empty(0), np.empty(0))
    return mixture.log_likelihood - without.log_likelihood > _GATHERING_EVIDENCE


def _without_drift(mixture: Mixture, shares: Floats, levels: Floats, times: Rows) -> Rows:
    """The mixture's modes, with those joined that are the early and late parts of a drift."""
    modes = mixture.modes(_LEVEL_VALLEY)
    joined = modes.copy()
    for first, second in pairwise(np.unique(modes).tolist()):
        parts = [shares[modes == mode].sum(axis=0) + 1e-12 for mode in (first, second)]
        spreads = [mixture.moments(modes == mode)[1] for mode in (first, second)]
        within = np.average(np.square(spreads), weights=np.sum(parts, axis=1))
        moments = np.cov(levels, times, aweights=parts[0] + parts[1], bias=True)
        left = moments[0, 0] - moments[0, 1] ** 2 / (moments[1, 1] + 1e-12)
        if left < min(_DRIFT_VARIANCE_RATIO * within, moments[0, 0] / 2):
            joined[modes == second] = joined[modes == first][0]
    return joined


def lengths_gather(lengths: Floats) -> bool:
    """False if they are significantly more varied than an exponential distribution's."""
    if not len(lengths):
        return False
    short, long = np.quantile(lengths + 1e-9, [0.25, 0.75])
    excess = np.log(long / short) - _QUARTILE_LOG_RATIO
    return bool(excess < 3 * np.sqrt(_QUARTILE_VARIANCE / len(lengths)))


def split_by_length(log_lengths: Floats, weights: Floats) -> Floats:
    """(parts, traces): each one's chance of each length that stands apart. Often there is one."""
    whole, used = np.ones((1, len(weights))), weights > 0.05
    if weights.sum() < 4 * FEWEST_TRACES or not lengths_gather(np.exp(log_lengths[weights > 0.25])):
        return whole
    # On this scale a gamma distribution is near Gaussian, and a normal one has no long tail.
    values = 3 * np.exp((log_lengths - np.median(log_lengths[used])) / 3)
    # Coarse samples leave gaps of their own between the lengths.
    distinct = np.unique(values[used].round(4))
    least = max(LEAST_LENGTH_SPREAD, np.median(np.diff(distinct)) if len(distinct) > 4 else 0)
    histogram = Histogram.of(values[used], weights[used], least)
    uniform = np.full((1, len(histogram.centers)), 1 / (np.ptp(histogram.centers) + 3))
    mixture = choose_mixture(histogram, uniform)
    modes = mixture.modes(_LENGTH_VALLEY)
    for first, second in pairwise(np.unique(modes).tolist()):
        peaks = [mixture.moments(modes == mode)[0] for mode in (first, second)]
        if not _has_valley(values, weights, np.linspace(peaks[0], peaks[1], 32), mixture):
            modes[modes == first] = second
    if len(np.unique(modes)) < 2:
        return whole
    gaussians = mixture.gaussians(values) + 1e-300
    return np.array([gaussians[modes == m].sum(axis=0) for m in np.unique(modes)]) / gaussians.sum(
        axis=0
    )


def _has_valley(values: Floats, weights: Floats, way: Floats, mixture: Mixture) -> bool:
    """The binomial test of the counts at the fitted valley against those at the lower peak."""
    places = np.array([way[0], way[-1], way[mixture.gaussians(way).sum(axis=0).argmin()]])
    *peaks, valley = ((np.abs(values - places[:, None]) < (way[-1] - way[0]) / 7) @ weights).round()
    return bool(bdtr(valley, int(valley + min(peaks)), 0.5) < _VALLEY_ERROR_RATE)
