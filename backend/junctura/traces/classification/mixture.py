"""Gaussian mixtures along one axis, over components of fixed shape such as a background.

They are fitted to a histogram, so their cost does not grow with the number of traces.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import bdtr, pdtrc

from junctura.core.arrays import (
    BoolArray,
    Float64Array,
    IntArray,
)
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0
from junctura.traces.steps.compiled import outer

_MOST_COMPONENTS = 7
_MOST_ITERATIONS = 300
# EM has converged when a round gains less log-likelihood than this.
_TOLERANCE = 0.01
# An unshared variance is drawn to the shared one as if by so many more points.
_POOLED_POINTS = 8
# In log-likelihood: what a Gaussian must gain among few points, where BIC asks too little.
_LEAST_GAIN = 7.0


@dataclass(frozen=True)
class WeightedHistogram:
    centers: Float64Array
    counts: Float64Array
    # No component is narrower.
    least_spread: float

    @classmethod
    def of(
        cls, values: Float64Array, weights: Float64Array, least_spread: float
    ) -> "WeightedHistogram":
        width = least_spread * 2 / 3
        bins, places = np.unique(np.round(values / width), return_inverse=True)
        return cls(bins * width, np.bincount(places, weights).astype(float), least_spread)

    @property
    def size(self) -> float:
        return float(self.counts.sum())


@dataclass(frozen=True)
class Mixture:
    means: Float64Array
    spreads: Float64Array
    # Of the Gaussians, and then of the fixed components.
    weights: Float64Array
    log_likelihood: float

    def gaussians(self, values: Float64Array) -> Float64Array:
        """(components, values): each one's density times its weight."""
        densities = normal_density(values, self.means[:, None], self.spreads[:, None])
        return self.weights[: len(self.means), None] * densities

    def modes(self, least_valley: float) -> IntArray:
        """The mode of each Gaussian. The density falls by that share between two modes."""
        order = np.argsort(self.means)
        modes = np.zeros(len(order), np.intp)
        if len(order) > 1:
            grid = np.linspace(self.means[order[:-1]], self.means[order[1:]], 24, axis=1)
            density = self.gaussians(grid.ravel()).sum(axis=0)
            rims = np.minimum(
                np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]
            )
            inner = density[1:-1]
            is_lowest = (inner < density[:-2]) & (inner <= density[2:])
            is_valley = np.r_[False, is_lowest & (inner < (1 - least_valley) * rims[1:-1]), False]
            modes[order[1:]] = np.cumsum(is_valley.reshape(grid.shape).any(axis=1))
        return modes

    def moments(self, own: BoolArray) -> tuple[float, float]:
        """The mean and deviation of some of the Gaussians together."""
        weights = self.weights[: len(own)] * own
        mean = weights @ self.means / weights.sum()
        variance = weights @ (self.spreads**2 + (self.means - mean) ** 2) / weights.sum()
        return float(mean), float(np.sqrt(variance))


def normal_density(
    values: Float64Array, mean: Float64Array | float, spread: Float64Array | float
) -> Float64Array:
    return np.asarray(
        np.exp(-np.square((values - mean) / spread) / 2) / spread / np.sqrt(2 * np.pi)
    )


def fit_mixture(
    histogram: WeightedHistogram,
    fixed: Float64Array,
    means: Float64Array,
    spreads: Float64Array,
    shared: bool = True,
) -> Mixture:
    """By EM from these Gaussians. `fixed` is (components, bins) of densities."""
    means, spreads = np.array(means, float), np.array(spreads, float)
    weights = np.concatenate([np.ones(len(means)), np.full(len(fixed), 0.3)])
    weights /= weights.sum()
    given = histogram.centers, histogram.counts, np.ascontiguousarray(fixed, float)
    work = np.empty((4, len(weights)))
    likelihood = _maximise(*given, histogram.least_spread, shared, means, spreads, weights, work)
    return Mixture(means, spreads, weights, likelihood)


def choose_mixture(histogram: WeightedHistogram, fixed: Float64Array) -> Mixture:
    """Adds a Gaussian at a time while BIC improves. BIC also says if they share a width."""
    best = last = fit_mixture(histogram, fixed, np.empty(0), np.empty(0))
    per_parameter = np.log(max(histogram.size, 8)) / 2
    per_gaussian = max(2 * per_parameter, _LEAST_GAIN)
    best_score, failures = best.log_likelihood, 0
    for count in range(1, int(min(histogram.size / 4, _MOST_COMPONENTS)) + 1):
        fits = [fit_mixture(histogram, fixed, *start) for start in _starts(histogram, fixed, last)]
        last = max(fits, key=lambda each: each.log_likelihood)
        scores = [(last.log_likelihood - count * per_gaussian - per_parameter, last)]
        if count > 1:
            free = fit_mixture(histogram, fixed, last.means, last.spreads, shared=False)
            scores.append((free.log_likelihood - count * (per_gaussian + per_parameter), free))
        score, last = max(scores, key=lambda each: each[0])
        failures = 0 if score > best_score else failures + 1
        if not failures:
            best, best_score = last, score
        elif failures > (1 if len(best.means) else 2):
            break
    return best


def _starts(
    histogram: WeightedHistogram, fixed: Float64Array, last: Mixture
) -> list[tuple[Float64Array, Float64Array]]:
    """A new Gaussian where the counts are worst explained; and all of them at even quantiles."""
    centers, counts, count = histogram.centers, histogram.counts, len(last.means)
    passed = (np.cumsum(counts) - counts / 2) / histogram.size
    quantiles = np.interp((np.arange(count + 1) + 0.5) / (count + 1), passed, centers)
    low, high = np.interp([0.16, 0.84], passed, centers)
    spread = max((high - low) / 2 / (count + 1), histogram.least_spread)
    narrow = max(min(last.spreads, default=spread / 2), histogram.least_spread)
    density = last.gaussians(centers).sum(axis=0) + last.weights[count:] @ fixed
    nearness = normal_density(centers, centers[:, None], narrow)
    shortfall = nearness @ (counts / (density + 0.01 * density.max() + 1e-12))
    return [
        (np.append(last.means, centers[shortfall.argmax()]), np.append(last.spreads, narrow)),
        (quantiles, np.full(count + 1, spread)),
    ]


@outer
def _maximise(
    centers: Float64Array,
    counts: Float64Array,
    fixed: Float64Array,
    least_spread: float,
    shared: bool,
    means: Float64Array,
    spreads: Float64Array,
    weights: Float64Array,
    work: Float64Array,
) -> float:
    """EM in place. Returns the log-likelihood."""
    count, likelihood = len(means), -1e300
    shares, sizes, sums, squares = work[0], work[1], work[2], work[3]
    for _ in range(_MOST_ITERATIONS):
        before, likelihood, size = likelihood, 0.0, 1e-9
        for k in range(len(weights)):
            sizes[k] = sums[k] = squares[k] = 0
        for i in range(len(centers)):
            total = 1e-12
            for k in range(len(weights)):
                if k < count:
                    exponent = min(((centers[i] - means[k]) / spreads[k]) ** 2 / 2, 300.0)
                    shares[k] = weights[k] * np.exp(-exponent) / (spreads[k] * np.sqrt(2 * np.pi))
                else:
                    shares[k] = weights[k] * fixed[k - count, i]
                total += shares[k]
            likelihood, size = likelihood + counts[i] * np.log(total), size + counts[i]
            for k in range(len(weights)):
                share = counts[i] * shares[k] / total
                sizes[k] += share
                sums[k] += share * centers[i]
                squares[k] += share * centers[i] ** 2
        if likelihood - before < _TOLERANCE:
            break
        within = clustered = 1e-9
        for k in range(len(weights)):
            weights[k] = (sizes[k] + 1e-3) / size
            if k < count and sizes[k] > 1e-9:
                means[k] = sums[k] / sizes[k]
                squares[k] -= sums[k] * means[k]
                within, clustered = within + squares[k], clustered + sizes[k]
        pooled = within / max(clustered - count, clustered / 2)
        for k in range(count):
            own = (squares[k] + _POOLED_POINTS * pooled) / (sizes[k] + _POOLED_POINTS)
            spreads[k] = np.sqrt(max(pooled if shared else own, least_spread**2))
    return likelihood


MIN_CLASS_TRACES = 4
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
    faint_log_g0: Float64Array

    @property
    def span_decades(self) -> float:
        return max(self.ceiling_log_g0 - self.floor_log_g0, 1)

    def is_too_high(self, level: float, spread: float) -> bool:
        saturates = self.ceiling_log_g0 < np.log10(0.99 * GOLD_CONTACT_G0)
        margin = max(_CEILING_DEVIATIONS * spread, SATURATION_DECADES * saturates)
        return bool(level + margin > self.ceiling_log_g0)

    def background(self, levels: Float64Array) -> Float64Array:
        """(3, levels): densities per decade."""
        x = ((levels - self.floor_log_g0) / self.span_decades).clip(0.02, 0.98)
        return 3 / self.span_decades * np.array([(1 - x) ** 2, 2 * x * (1 - x), x**2])

    def explains(self, size: float, level: float, spread: float) -> bool:
        """True if tunnelling's false alarms could be so many at this level."""
        faint = np.sum(np.abs(self.faint_log_g0 - level) < 2 * spread)
        expected = _FALSE_PER_FAINT * faint + _FALSE_PER_TRACE * self.traces
        return bool(
            round(size) < MIN_CLASS_TRACES or pdtrc(round(size) - 1, expected) > _ERROR_RATE
        )


def find_gatherings(
    levels: Float64Array,
    weights: Float64Array,
    times: IntArray,
    chance: Chance,
    known: Sequence[tuple[float, float]] = (),
) -> tuple[Float64Array, Float64Array]:
    """Each level's chance of belonging to each gathering that is found, and to each `known` one.

    A level counts in the fit by its weight. A known gathering is a mean and a deviation.
    """
    used = weights > 0
    if not used.any():
        return np.zeros((0, len(levels))), np.zeros((len(known), len(levels)))
    histogram = WeightedHistogram.of(levels[used], weights[used], LEAST_LEVEL_SPREAD)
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


def _densities(
    levels: Float64Array, known: Sequence[tuple[float, float]], chance: Chance
) -> Float64Array:
    return np.vstack(
        [*(normal_density(levels, *each) for each in known), chance.background(levels)]
    )


def _is_beyond_chance(
    mixture: Mixture,
    own: BoolArray,
    histogram: WeightedHistogram,
    fixed: Float64Array,
    chance: Chance,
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


def _without_drift(
    mixture: Mixture, shares: Float64Array, levels: Float64Array, times: IntArray
) -> IntArray:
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


def lengths_gather(lengths: Float64Array) -> bool:
    """False if they are significantly more varied than an exponential distribution's."""
    if not len(lengths):
        return False
    short, long = np.quantile(lengths + 1e-9, [0.25, 0.75])
    excess = np.log(long / short) - _QUARTILE_LOG_RATIO
    return bool(excess < 3 * np.sqrt(_QUARTILE_VARIANCE / len(lengths)))


def split_by_length(log_lengths: Float64Array, weights: Float64Array) -> Float64Array:
    """(parts, traces): each one's chance of each length that stands apart. Often there is one."""
    whole, used = np.ones((1, len(weights))), weights > 0.05
    if weights.sum() < 4 * MIN_CLASS_TRACES or not lengths_gather(
        np.exp(log_lengths[weights > 0.25])
    ):
        return whole
    # On this scale a gamma distribution is near Gaussian, and a normal one has no long tail.
    values = 3 * np.exp((log_lengths - np.median(log_lengths[used])) / 3)
    # Coarse samples leave gaps of their own between the lengths.
    distinct = np.unique(values[used].round(4))
    least = max(LEAST_LENGTH_SPREAD, np.median(np.diff(distinct)) if len(distinct) > 4 else 0)
    histogram = WeightedHistogram.of(values[used], weights[used], least)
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


def _has_valley(
    values: Float64Array, weights: Float64Array, way: Float64Array, mixture: Mixture
) -> bool:
    """The binomial test of the counts at the fitted valley against those at the lower peak."""
    places = np.array([way[0], way[-1], way[mixture.gaussians(way).sum(axis=0).argmin()]])
    *peaks, valley = ((np.abs(values - places[:, None]) < (way[-1] - way[0]) / 7) @ weights).round()
    return bool(bdtr(valley, int(valley + min(peaks)), 0.5) < _VALLEY_ERROR_RATE)
