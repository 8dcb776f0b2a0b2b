"""The decay of conductance with molecular length: G = G_c exp(−β L). See docs/compare.md."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import stdtrit

Vector = NDArray[np.float64]

_LN_10 = float(np.log(10))


@dataclass(frozen=True)
class Decay:
    # Per unit of length. Its 95% interval is ± `beta_margin`.
    beta: float
    beta_stderr: float
    beta_margin: float
    # At zero length.
    contact_log_g0: float
    contact_stderr_decades: float
    # Of the molecules about the line, beyond their own errors.
    scatter_decades: float


def fit_decay(lengths: Vector, log_g: Vector, stderr_decades: Vector) -> Decay:
    """Weighted least squares, with whatever further scatter makes χ² its degrees of freedom.

    That is Paule and Mandel's estimate. Needs two different lengths or more.
    """
    freedom = len(lengths) - 2

    def line(scatter: float) -> tuple[Vector, Vector, float]:
        errors = np.hypot(stderr_decades, scatter)
        fitted, covariance = np.polyfit(lengths, log_g, 1, w=1 / errors, cov="unscaled")
        misfit = np.sum(((log_g - np.polyval(fitted, lengths)) / errors) ** 2)
        return fitted, np.sqrt(np.diag(covariance)), float(misfit)

    scatter = 0.0
    if freedom and line(0)[2] > freedom:
        scatter = brentq(lambda s: line(s)[2] - freedom, 0, 2 * np.ptp(log_g))
    (slope, intercept), (slope_error, intercept_error), misfit = line(scatter)
    margin = 1.96 * slope_error
    if freedom:
        # A few molecules say little of their own scatter, which Student's t allows for.
        margin = max(margin, stdtrit(freedom, 0.975) * slope_error * np.sqrt(misfit / freedom))
    beta, stderr, margin = (_LN_10 * float(value) for value in (-slope, slope_error, margin))
    return Decay(beta, stderr, margin, float(intercept), float(intercept_error), scatter)
