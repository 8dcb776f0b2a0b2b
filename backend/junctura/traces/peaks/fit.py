"""Where a histogram may have peaks, and the fit of Gaussians in log G over a background.

Tunnelling starts at some conductance and only slows on its way down, so a histogram of it never
rises with log G. Each rise that the batches of traces agree on is the low flank of a peak. Where
the floor or a sloping background hides that flank, a peak still makes the histogram concave.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from junctura.core.arrays import Float64Array

WINDOW_SIGMAS = 4.0  # The fit covers so many widths to either side, to see the background.
GAIN_SIGMAS = 3.5  # One more Gaussian must improve a fit by so many standard errors.
NEIGHBOUR_DECADES = 1.5  # Rises nearer than this are neighbours.

_RISE_SMOOTHING_DECADES = (0.05, 0.1, 0.2, 0.35)
_CONCAVITY_SMOOTHING_DECADES = (0.15, 0.3)
_RISE_SIGMAS = 4.2  # The slope, in standard errors, of a significant rise;
_NEIGHBOUR_RISE_SIGMAS = 2.5  # of one next to it, as fewer places are searched;
_EXPECTED_RISE_SIGMAS = 3.3  # and of one where the user expects peaks.
_PAUSE_SIGMAS = 2.5  # The drop in slope that ends a rise.

_BACKGROUND_TERMS = 3  # The first parameters: its level, its step under the peaks, and its slope.
_DIFFERENCE_STEP = 1e-6  # For the Jacobian.
_MAX_ROUNDS = 5
_MAX_STEP = 1.0  # Per decade, over the peaks' area: a plateau as long as a decade of tunnelling.
_MAX_SLOPE = 0.2  # Per decade. A background that rose faster would be a peak itself.
_MIN_BACKGROUND = -0.02  # Over the histogram's height. Noise may take it a little under zero.
_STEP_RIDGE = 0.3  # These hold the step and slope at zero where no background sets them.
_SLOPE_RIDGE = 0.01


@dataclass(frozen=True)
class BatchedHistogram:
    """Samples per trace and decade, with jackknife deviations over batches of traces."""

    log_g: Float64Array
    density: Float64Array
    # A row for each batch. The standard error of `weights @ density` is `stderr(weights)`.
    deviations: Float64Array
    # The share of traces that pass each level on their way down, rather than snap back past it.
    tunnelling_share: Float64Array

    def between(self, low: float, high: float) -> "BatchedHistogram":
        inside = (self.log_g >= low) & (self.log_g <= high)
        return BatchedHistogram(*(values[..., inside] for values in vars(self).values()))

    def stderr(self, weights: Float64Array) -> Float64Array:
        return np.linalg.norm(weights @ self.deviations.T, axis=-1)


class Concavity(NamedTuple):
    # In standard errors.
    strength: float
    log_g: float
    smoothing: float


class _Rise(NamedTuple):
    low: float
    high: float
    smoothing: float
    strength: float  # In standard errors.

    @property
    def is_significant(self) -> bool:
        return self.strength > _RISE_SIGMAS

    def overlaps(self, other: "_Rise") -> bool:
        return self.low < other.high and other.low < self.high

    def guess(self) -> tuple[float, float]:
        # A Gaussian's slope is above half its greatest from 1.9 to 0.3 widths before its centre.
        width = (self.high - self.low) / 1.6
        return self.high + 0.3 * width, max(width**2 - self.smoothing**2, width**2 / 4) ** 0.5


@dataclass(frozen=True)
class GaussianFit:
    # The bins that were fitted, and the model over them.
    log_g: Float64Array
    total: Float64Array
    background: Float64Array
    # One of each for every Gaussian.
    heights: Float64Array
    centers: Float64Array
    widths: Float64Array
    # Row k: how far centre k moves for a unit change in each bin.
    center_sensitivities: Float64Array
    weights: Float64Array  # How much the misfit in each bin counted.
    background_terms: Float64Array  # Where the next round starts from.

    @property
    def guesses(self) -> list[tuple[float, float]]:
        """Each (centre, width), to start another fit from."""
        return list(zip(self.centers.tolist(), self.widths.tolist(), strict=True))

    @property
    def gaussians(self) -> Float64Array:
        """A row for each, over `log_g`."""
        offsets = (self.log_g - self.centers[:, None]) / self.widths[:, None]
        return self.heights[:, None] * np.exp(-0.5 * np.minimum(offsets**2, 200))


def find_rises(histogram: BatchedHistogram, expected: bool = False) -> list[tuple[float, float]]:
    """A first guess at each peak's centre and width, from low conductance to high.

    Where peaks are `expected`, less is asked of each.
    """
    rises = list(_rises(histogram))
    kept: list[_Rise] = []
    for rise in sorted(rises, key=lambda rise: not rise.is_significant):
        is_plausible = (expected and rise.strength > _EXPECTED_RISE_SIGMAS) or any(
            k.is_significant and abs(k.high - rise.high) < NEIGHBOUR_DECADES for k in kept
        )
        if (rise.is_significant or is_plausible) and not any(map(rise.overlaps, kept)):
            kept.append(rise)
    # The finest scale tells rises apart, but may show only a part of each.
    alone = [rise for rise in rises if sum(map(rise.overlaps, kept)) == 1]
    clearest = (max(filter(k.overlaps, alone), key=lambda r: r.strength, default=k) for k in kept)
    return sorted(rise.guess() for rise in clearest)


def find_concavities(histogram: BatchedHistogram) -> list[Concavity]:
    """Each place where the histogram is most concave, the surest first."""
    log_g, concavities = histogram.log_g, []
    for smoothing in _CONCAVITY_SMOOTHING_DECADES:
        filters = _concavity_filters(log_g, smoothing)
        concavity = filters @ histogram.density
        error = histogram.stderr(filters) + 1e-3 * histogram.density.max() + 1e-30
        inside = (log_g > log_g[0] + smoothing) & (log_g < log_g[-1] - smoothing)
        inside[1:-1] &= (concavity[1:-1] >= concavity[:-2]) & (concavity[1:-1] > concavity[2:])
        found = zip((concavity / error)[inside].tolist(), log_g[inside].tolist(), strict=True)
        concavities += [Concavity(strength, center, smoothing) for strength, center in found]
    return sorted(concavities, reverse=True)


def fit_gaussians(
    histogram: BatchedHistogram,
    guesses: list[tuple[float, float]],
    limits: tuple[float, float],
    window: tuple[float | None, float | None] = (None, None),
) -> GaussianFit | None:
    """Fits within `limits`, from guesses of (centre, width). None if too few bins are left.

    The fit reaches as far as the Gaussians do, or to the ends of `window` that are given.
    """
    centers, widths = np.array(guesses).T
    fit = None
    # Each round takes its window and weights from the last, until the guesses are forgotten.
    for round_number in range(_MAX_ROUNDS):
        half_window = WINDOW_SIGMAS * widths.clip(1.5 * np.diff(histogram.log_g[:2]))
        low = min(centers - half_window) if window[0] is None else window[0]
        high = max(centers + half_window) if window[1] is None else window[1]
        part = histogram.between(max(low, limits[0]), min(high, limits[1]))
        if len(part.log_g) < 3 * len(guesses) + _BACKGROUND_TERMS + 2 or not part.density.any():
            return None
        expected = part.density if fit is None else np.interp(part.log_g, fit.log_g, fit.total)
        fit = _fit_window(part, centers, widths, expected.clip(0), fit)
        moved = np.abs([fit.centers - centers, fit.widths - widths]) / fit.widths
        centers, widths = fit.centers, fit.widths
        if round_number and moved.max() < 0.05:
            break
    return fit


def chi2_gain(
    histogram: BatchedHistogram, fewer: GaussianFit, more: GaussianFit
) -> tuple[float, float]:
    """How much less `more` misfits the bins that both cover, and the standard error of that."""
    part = histogram.between(*fewer.log_g[[0, -1]]).between(*more.log_g[[0, -1]])
    before, after = (np.interp(part.log_g, fit.log_g, fit.total) for fit in (fewer, more))
    change = (after - before) * np.interp(part.log_g, fewer.log_g, fewer.weights)
    # The misfit falls by change·(2 density − before − after); were `fewer` right, twice the noise
    # along `change` would be all that it had to fit.
    return float(change @ (2 * part.density - before - after)), float(part.stderr(change))


def _rises(histogram: BatchedHistogram) -> Iterator[_Rise]:
    """The finest and steepest come first. One rise may be seen at several scales."""
    log_g = histogram.log_g
    for smoothing in _RISE_SMOOTHING_DECADES:
        filters = _slope_filters(log_g, smoothing)
        slope = filters @ histogram.density
        error = histogram.stderr(filters) + 1e-3 * histogram.density.max()
        steepest = (slope[1:-1] >= slope[:-2]) & (slope[1:-1] > slope[2:])
        for at in sorted((np.flatnonzero(steepest) + 1).tolist(), key=lambda at: -slope[at]):
            is_steep = slope[at] > _NEIGHBOUR_RISE_SIGMAS * error[at]
            if is_steep and (span := _rise_span(slope, error, at)):
                strength = float((slope / error)[span[0] : span[1]].max())
                yield _Rise(float(log_g[span[0]]), float(log_g[span[1]]), smoothing, strength)


def _slope_filters(log_g: Float64Array, smoothing: float) -> Float64Array:
    """Row i gives the slope of a line fitted about bin i, which is right at the ends too."""
    weights, offsets = _local_weights(log_g, smoothing)
    return weights * offsets / np.sum(weights * offsets**2, axis=1, keepdims=True)


def _concavity_filters(log_g: Float64Array, smoothing: float) -> Float64Array:
    """Row i gives how far a parabola fitted about bin i falls within `smoothing` of its top."""
    weights, offsets = _local_weights(log_g, smoothing)
    squares = offsets**2
    for term in (np.ones_like(offsets), offsets):
        overlap = np.sum(weights * squares * term, axis=1) / np.sum(weights * term**2, axis=1)
        squares -= overlap[:, None] * term
    return -(smoothing**2) * weights * squares / np.sum(weights * squares**2, axis=1, keepdims=True)


def _local_weights(log_g: Float64Array, smoothing: float) -> tuple[Float64Array, Float64Array]:
    """Gaussian weights about each bin, a row each, and the distances from their centroid."""
    by_distance = np.exp(-0.5 * np.minimum(((log_g - log_g[0]) / smoothing) ** 2, 60))
    weights = sliding_window_view(np.r_[by_distance[:0:-1], by_distance], len(log_g))[::-1]
    return weights, log_g - (weights @ log_g / weights.sum(axis=1))[:, None]


def _rise_span(slope: Float64Array, error: Float64Array, at: int) -> tuple[int, int] | None:
    """From a pause before the steepest bin to one after it; None without both."""
    drop = slope[at] - slope
    paused = np.flatnonzero((drop > slope[at] / 2) & (drop > _PAUSE_SIGMAS * error))
    before, after = paused[paused < at], paused[paused > at]
    # One that is under way from the floor may be an offset, or where the records were cut.
    if not len(after) or not (drop[:at] > slope[at] / 2).any():
        return None
    return int(before[-1]) if len(before) else 0, int(after[0])


def _model(
    log_g: Float64Array, tunnelling_share: Float64Array, parameters: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """The peaks and the background, for each row of parameters."""
    level, step, slope = parameters[:, :_BACKGROUND_TERMS].T[..., None]
    gaussians = parameters[:, _BACKGROUND_TERMS:].reshape(len(level), 3, -1, 1)
    heights, centers, log_widths = gaussians.swapaxes(0, 1)
    squares = ((log_g - centers) / np.exp(log_widths)) ** 2
    shapes = np.exp(-0.5 * np.minimum(squares, 200))
    # A trace that leaves a plateau skips the tunnelling below it, or only then begins it. So the
    # background steps from one level to another as the peaks' area builds up.
    areas = np.sum(np.abs(heights) * shapes, axis=1) + 1e-12
    cumulative = (np.cumsum(areas, axis=1) - areas / 2) / areas.sum(axis=1, keepdims=True)
    step = step * areas.sum(axis=1, keepdims=True) * (log_g[1] - log_g[0])
    tilt = np.exp(slope * (log_g - log_g.mean()))
    background = np.maximum(level * tilt + step * cumulative, _MIN_BACKGROUND) * tunnelling_share
    return np.sum(heights * shapes, axis=1), background


def _fit_window(
    part: BatchedHistogram,
    centers: Float64Array,
    widths: Float64Array,
    expected: Float64Array,
    last: GaussianFit | None,
) -> GaussianFit:
    # Figures import this module, and must not wait for SciPy.
    from scipy.optimize import least_squares

    log_g, scale = part.log_g, part.density.max()
    density, bin_width = part.density / scale, log_g[1] - log_g[0]
    tunnelling_share = (part.tunnelling_share + 1e-3) / (part.tunnelling_share.max() + 1e-3)
    # Counts scatter as their square root; the constant keeps empty bins from ruling the fit.
    weights = np.sqrt(bin_width / np.ptp(log_g) / (expected / scale + 0.08))

    noise = float(np.linalg.norm(part.deviations * weights)) / scale
    ridges = np.array([0.004 + _STEP_RIDGE * noise, _SLOPE_RIDGE])

    size = 3 * len(centers) + _BACKGROUND_TERMS
    perturbations = _DIFFERENCE_STEP * np.eye(size + 1, size, k=-1)

    def residuals(rows: Float64Array) -> Float64Array:
        misfits = (np.add(*_model(log_g, tunnelling_share, rows)) - density) * weights
        return np.column_stack([misfits, ridges * rows[:, 1:_BACKGROUND_TERMS]])

    def jacobian(parameters: Float64Array) -> Float64Array:
        """Forward differences, all in one evaluation of the model."""
        values = residuals(parameters + perturbations)
        return (values[1:] - values[0]).T / _DIFFERENCE_STEP

    ends = density[[0, -1]]
    terms, heights = [ends[0], 0, 0], (np.interp(centers, log_g, density) - ends.mean()).clip(0.05)
    if last is not None:
        terms, heights = list(last.background_terms), last.heights / scale
    start = np.concatenate([terms, heights, centers, np.log(widths)])
    lowest = [_MIN_BACKGROUND, -_MAX_STEP, -20, 0, log_g[0], np.log(bin_width / 2)]
    highest = [20, _MAX_STEP, _MAX_SLOPE, 20, log_g[-1], np.log(np.ptp(log_g))]
    lower, upper = np.repeat([lowest, highest], [1, 1, 1, *[len(centers)] * 3], axis=1)
    solution = least_squares(
        lambda parameters: residuals(parameters[None])[0],
        start.clip(lower, upper),
        jacobian,
        bounds=(lower, upper),
        x_scale="jac",
        # The first round only sets the window and weights of the next.
        ftol=1e-2 if last is None else 2e-4,
        max_nfev=60,
    )
    parameters, normal = solution.x, solution.jac.T @ solution.jac
    peaks, background = _model(log_g, tunnelling_share, parameters[None])
    heights, centers, log_widths = parameters[_BACKGROUND_TERMS:].reshape(3, -1)
    # (JᵀJ)⁻¹Jᵀ, with a ridge for a parameter that the bins do not determine.
    normal += np.diag(1e-9 * np.diag(normal) + 1e-12)
    sensitivities = np.linalg.solve(normal, solution.jac[: len(log_g)].T) * weights / scale
    return GaussianFit(
        log_g=log_g,
        total=(peaks + background)[0] * scale,
        background=background[0] * scale,
        heights=heights * scale,
        centers=centers,
        widths=np.exp(log_widths),
        center_sensitivities=sensitivities[_BACKGROUND_TERMS:].reshape(3, len(centers), -1)[1],
        weights=weights**2,
        background_terms=parameters[:_BACKGROUND_TERMS],
    )
