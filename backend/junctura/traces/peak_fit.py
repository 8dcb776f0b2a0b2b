"""Gaussians in log G over a background, by weighted least squares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from junctura.traces.peak_search import BatchedHistogram, Vector

# The fit covers this many widths to either side, so that it sees the background.
REACH_WIDTHS = 4.0

# The background's level below and above the peaks, and its slope, come first.
_BACKGROUND = 3
_NUDGE = 1e-6
# Holds the slope at zero where there is no background to set it.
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


def fit_gaussians(
    histogram: BatchedHistogram, guesses: list[tuple[float, float]], limits: tuple[float, float]
) -> Fit | None:
    """Fits within `limits`, from guesses of (centre, width). None if too few bins are left."""
    centers, widths = np.array(guesses).T
    fit = None
    # The second round takes its window and weights from the first, not from the guesses.
    for _ in range(2):
        reach = REACH_WIDTHS * widths.clip(1.5 * np.diff(histogram.log_g[:2]))
        low, high = max(min(centers - reach), limits[0]), min(max(centers + reach), limits[1])
        part = histogram.between(low, high)
        if len(part.log_g) < 3 * len(guesses) + _BACKGROUND + 2 or not part.density.any():
            return None
        expected = part.density if fit is None else np.interp(part.log_g, fit.log_g, fit.total)
        fit = _fit(part, centers, widths, expected.clip(0))
        centers, widths = fit.centers, fit.widths
    return fit


def _model(log_g: Vector, parameters: Vector) -> tuple[Vector, Vector]:
    """The peaks and the background, for each row of parameters."""
    low, high, slope = parameters[:, :_BACKGROUND].T[..., None]
    heights, centers, log_widths = (
        parameters[:, _BACKGROUND:].reshape(len(low), 3, -1, 1).swapaxes(0, 1)
    )
    squares = ((log_g - centers) / np.exp(log_widths)) ** 2
    shapes = np.exp(-0.5 * np.minimum(squares, 200))
    # A trace that leaves a plateau skips the tunnelling below it, or only then begins it. So the
    # background steps from one level to another as the peaks' area builds up.
    areas = np.sum(np.abs(heights) * shapes, axis=1) + 1e-12
    passed = (np.cumsum(areas, axis=1) - areas / 2) / areas.sum(axis=1, keepdims=True)
    tilt = np.exp(slope * (log_g - log_g.mean()))
    return np.sum(heights * shapes, axis=1), (low + (high - low) * passed) * tilt


def _fit(part: BatchedHistogram, centers: Vector, widths: Vector, expected: Vector) -> Fit:
    log_g, scale = part.log_g, part.density.max()
    density, bin_width = part.density / scale, log_g[1] - log_g[0]
    # Counts scatter as their square root; the constant keeps empty bins from ruling the fit.
    weights = np.sqrt(bin_width / np.ptp(log_g) / (expected / scale + 0.08))

    def linearised(parameters: Vector) -> tuple[Vector, Vector]:
        rows = parameters + _NUDGE * np.eye(len(parameters) + 1, len(parameters), -1)
        misfits = (np.add(*_model(log_g, rows)) - density) * weights
        misfits = np.column_stack([misfits, _SLOPE_RESTRAINT * rows[:, 2]])
        return misfits[0], (misfits[1:] - misfits[0]) / _NUDGE

    ends = density[[0, -1]]
    heights = (np.interp(centers, log_g, density) - ends.mean()).clip(0.05)
    parameters = np.concatenate([ends, [0], heights, centers, np.log(widths)])
    counts = [2, 1, *[len(centers)] * 3]
    lowest = np.repeat([-0.02, -20, 0, log_g[0], np.log(bin_width / 2)], counts)
    highest = np.repeat([20, 20, 20, log_g[-1], np.log(np.ptp(log_g))], counts)
    parameters, gradients = _minimise(linearised, parameters, lowest, highest)

    peaks, background = _model(log_g, parameters[None])
    heights, centers, log_widths = parameters[_BACKGROUND:].reshape(3, -1)
    responses = np.linalg.solve(_curvature(gradients, 1e-9), gradients)[:, :-1] * weights / scale
    return Fit(
        log_g=log_g,
        total=(peaks + background)[0] * scale,
        background=background[0] * scale,
        heights=heights * scale,
        centers=centers,
        widths=np.exp(log_widths),
        center_responses=responses[_BACKGROUND:].reshape(3, len(centers), -1)[1],
    )


def _curvature(gradients: Vector, damping: float) -> Vector:
    curvature = gradients @ gradients.T
    return curvature + np.diag(damping * np.diag(curvature) + 1e-12)


def _minimise(
    linearised: Callable[[Vector], tuple[Vector, Vector]],
    parameters: Vector,
    lowest: Vector,
    highest: Vector,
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
        if gain <= 1e-4 * (misfit @ misfit) + 1e-14:
            break
    return parameters, gradients
