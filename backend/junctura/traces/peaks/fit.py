"""Gaussians in log G over a background, by weighted least squares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from junctura.traces.peaks.search import BatchedHistogram, Vector

# The fit covers this many widths to either side, so that it sees the background.
REACH_WIDTHS = 4.0
# One more Gaussian must improve a fit by this many standard errors.
SURE_GAIN = 3.5

# The background's level, its step under the peaks, and its slope come first.
_BACKGROUND = 3
_NUDGE = 1e-6
_ROUNDS = 5
# Per decade, over the peaks' area. At 1, a plateau lasts as long as a decade of tunnelling.
_LARGEST_STEP = 1.0
# Per decade. A background that rose faster, up to where tunnelling starts, would be a peak itself.
_STEEPEST_RISE = 0.2
# Of the background, over the histogram's height. Noise must be free to take it a little under zero.
_LOWEST = -0.02
# Hold the step and the slope at zero where there is no background to set them.
_STEP_RESTRAINT = 0.3
_SLOPE_RESTRAINT = 0.01


@dataclass(frozen=True)
class Fit:
    # The bins that were fitted, and the model over them.
    log_g: Vector
    total: Vector
    background: Vector
    # One of each for every Gaussian.
    heights: Vector
    centers: Vector
    widths: Vector
    # Row k: how far centre k moves for a unit change in each bin.
    center_responses: Vector
    # How much the misfit in each bin counted.
    weights: Vector
    # Where the next round starts from.
    background_terms: Vector

    @property
    def gaussians(self) -> Vector:
        """A row for each, over `log_g`."""
        apart = (self.log_g - self.centers[:, None]) / self.widths[:, None]
        return self.heights[:, None] * np.exp(-0.5 * np.minimum(apart**2, 200))


def fit_gaussians(
    histogram: BatchedHistogram,
    guesses: list[tuple[float, float]],
    limits: tuple[float, float],
    window: tuple[float | None, float | None] = (None, None),
) -> Fit | None:
    """Fits within `limits`, from guesses of (centre, width). None if too few bins are left.

    The fit reaches as far as the Gaussians do, or to the ends of `window` that are given.
    """
    centers, widths = np.array(guesses).T
    fit = None
    # Each round takes its window and weights from the last, until the guesses are forgotten.
    for later in range(_ROUNDS):
        reach = REACH_WIDTHS * widths.clip(1.5 * np.diff(histogram.log_g[:2]))
        low = min(centers - reach) if window[0] is None else window[0]
        high = max(centers + reach) if window[1] is None else window[1]
        part = histogram.between(max(low, limits[0]), min(high, limits[1]))
        if len(part.log_g) < 3 * len(guesses) + _BACKGROUND + 2 or not part.density.any():
            return None
        expected = part.density if fit is None else np.interp(part.log_g, fit.log_g, fit.total)
        fit = _fit(part, centers, widths, expected.clip(0), fit)
        moved = np.abs([fit.centers - centers, fit.widths - widths]) / fit.widths
        centers, widths = fit.centers, fit.widths
        if later and moved.max() < 0.05:
            break
    return fit


def gain_of(histogram: BatchedHistogram, fewer: Fit, more: Fit) -> tuple[float, float]:
    """How much less `more` misfits the bins that both cover, and the standard error of that."""
    part = histogram.between(
        max(fewer.log_g[0], more.log_g[0]), min(fewer.log_g[-1], more.log_g[-1])
    )
    before, after = (np.interp(part.log_g, fit.log_g, fit.total) for fit in (fewer, more))
    change = (after - before) * np.interp(part.log_g, fewer.log_g, fewer.weights)
    # The misfit falls by change·(2 density − before − after); were `fewer` right, twice the noise
    # along `change` would be all that it had to fit.
    return float(change @ (2 * part.density - before - after)), float(part.stderr(change))


def _model(log_g: Vector, passing: Vector, parameters: Vector) -> tuple[Vector, Vector]:
    """The peaks and the background, for each row of parameters."""
    level, step, slope = parameters[:, :_BACKGROUND].T[..., None]
    heights, centers, log_widths = (
        parameters[:, _BACKGROUND:].reshape(len(level), 3, -1, 1).swapaxes(0, 1)
    )
    squares = ((log_g - centers) / np.exp(log_widths)) ** 2
    shapes = np.exp(-0.5 * np.minimum(squares, 200))
    # A trace that leaves a plateau skips the tunnelling below it, or only then begins it. So the
    # background steps from one level to another as the peaks' area builds up.
    areas = np.sum(np.abs(heights) * shapes, axis=1) + 1e-12
    passed = (np.cumsum(areas, axis=1) - areas / 2) / areas.sum(axis=1, keepdims=True)
    step = step * areas.sum(axis=1, keepdims=True) * (log_g[1] - log_g[0])
    tilt = np.exp(slope * (log_g - log_g.mean()))
    return np.sum(heights * shapes, axis=1), np.maximum(
        level * tilt + step * passed, _LOWEST
    ) * passing


def _fit(
    part: BatchedHistogram, centers: Vector, widths: Vector, expected: Vector, last: Fit | None
) -> Fit:
    log_g, scale = part.log_g, part.density.max()
    density, bin_width = part.density / scale, log_g[1] - log_g[0]
    passing = (part.passing + 1e-3) / (part.passing.max() + 1e-3)
    # Counts scatter as their square root; the constant keeps empty bins from ruling the fit.
    weights = np.sqrt(bin_width / np.ptp(log_g) / (expected / scale + 0.08))

    noise = float(np.linalg.norm(part.deviations * weights)) / scale
    restraints = np.array([0.004 + _STEP_RESTRAINT * noise, _SLOPE_RESTRAINT])

    nudges = _NUDGE * np.eye(3 * len(centers) + _BACKGROUND + 1, k=-1)[:, :-1]

    def linearised(parameters: Vector) -> tuple[Vector, Vector]:
        rows = parameters + nudges
        misfits = (np.add(*_model(log_g, passing, rows)) - density) * weights
        misfits = np.column_stack([misfits, restraints * rows[:, 1:_BACKGROUND]])
        return misfits[0], (misfits[1:] - misfits[0]) / _NUDGE

    ends = density[[0, -1]]
    heights = (np.interp(centers, log_g, density) - ends.mean()).clip(0.05)
    parameters = np.concatenate([[ends[0], 0, 0], heights, centers, np.log(widths)])
    if last is not None:
        parameters[: _BACKGROUND + len(centers)] = *last.background_terms, *last.heights / scale
    counts = [1, 1, 1, *[len(centers)] * 3]
    lowest = np.repeat([_LOWEST, -_LARGEST_STEP, -20, 0, log_g[0], np.log(bin_width / 2)], counts)
    highest = np.repeat(
        [20, _LARGEST_STEP, _STEEPEST_RISE, 20, log_g[-1], np.log(np.ptp(log_g))], counts
    )
    # The first round only sets the window and weights of the next.
    tolerance = 1e-2 if last is None else 2e-4
    parameters, gradients = _minimise(linearised, parameters, lowest, highest, tolerance)

    peaks, background = _model(log_g, passing, parameters[None])
    heights, centers, log_widths = parameters[_BACKGROUND:].reshape(3, -1)
    responses = (
        np.linalg.solve(_curvature(gradients, 1e-9), gradients)[:, : len(log_g)] * weights / scale
    )
    return Fit(
        log_g=log_g,
        total=(peaks + background)[0] * scale,
        background=background[0] * scale,
        heights=heights * scale,
        centers=centers,
        widths=np.exp(log_widths),
        center_responses=responses[_BACKGROUND:].reshape(3, len(centers), -1)[1],
        weights=weights**2,
        background_terms=parameters[:_BACKGROUND],
    )


def _curvature(gradients: Vector, damping: float) -> Vector:
    curvature = gradients @ gradients.T
    return curvature + np.diag(damping * np.diag(curvature) + 1e-12)


def _minimise(
    linearised: Callable[[Vector], tuple[Vector, Vector]],
    parameters: Vector,
    lowest: Vector,
    highest: Vector,
    tolerance: float,
) -> tuple[Vector, Vector]:
    """Levenberg and Marquardt's method. Importing SciPy's would take longer than the analysis."""
    parameters, damping = parameters.clip(lowest, highest), 1e-2
    misfit, gradients = linearised(parameters)
    for _ in range(60):
        downhill = -gradients @ misfit
        free = np.where(downhill > 0, parameters < highest, parameters > lowest)
        step = np.linalg.solve(_curvature(gradients * free[:, None], damping), downhill * free)
        trial = (parameters + step).clip(lowest, highest)
        trial_misfit, trial_gradients = linearised(trial)
        gain = misfit @ misfit - trial_misfit @ trial_misfit
        if gain < 0:
            damping *= 6
            continue
        parameters, misfit, gradients, damping = trial, trial_misfit, trial_gradients, damping / 6
        if gain <= tolerance * (misfit @ misfit) + 1e-14:
            break
    return parameters, gradients
