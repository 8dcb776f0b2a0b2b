"""The level at which noise stops falling with conductance, which is the instrument's.

An amplifier's own flicker noise has the spectrum of a junction's, so only this can show it.
"""

import numpy as np
from scipy import optimize

from junctura.core.spool import even_slice
from junctura.traces.noise.kernels import Floats

_MOST_SEGMENTS = 1000
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_WEIGHTS /= _WEIGHTS.sum()


def fit_floor(
    conductance_g0: Floats, power_g0sq: Floats, relative_variance: Floats
) -> tuple[float, float]:
    """B and its standard error, in power = B + A·Gⁿ with log-normal scatter in A.

    `relative_variance` is that of each power, for its segment's finite length. Near the floor the
    line bends and its scatter shrinks, and the likelihood uses both.
    """
    some = even_slice(len(power_g0sq), _MOST_SEGMENTS)
    unit = float(np.quantile(power_g0sq, 0.05))
    x, y = np.log(conductance_g0[some]), np.log(power_g0sq[some] / unit)
    x -= x.mean()

    def moments(values: Floats) -> Floats:
        floor, intercept, exponent, scatter = values
        logs = np.log(floor + np.outer(np.exp(intercept + exponent * x), np.exp(scatter * _NODES)))
        mean = logs @ _WEIGHTS
        return np.r_[mean, logs**2 @ _WEIGHTS - mean**2 + relative_variance[some]]

    def cost(values: Floats) -> float:
        mean, variance = moments(values).reshape(2, -1)
        return float(np.mean((y - mean) ** 2 / variance + np.log(variance)))

    bounds = [(0, 2), (-30, 30), (0, 5), (0.01, 5)]
    best = optimize.minimize(cost, [0.3, y.mean(), 1.5, 0.5], method="SLSQP", bounds=bounds).x
    mean, variance = moments(best).reshape(2, -1)
    by_mean, by_variance = optimize.approx_fprime(best, moments).reshape(2, len(x), -1)
    by_mean, by_variance = by_mean / np.sqrt(variance)[:, None], by_variance / variance[:, None]
    information = by_mean.T @ by_mean + by_variance.T @ by_variance / 2
    misses = ((y - mean) / np.sqrt(variance))[:, None]
    # A sandwich error, since real scatter has longer tails.
    scores = by_mean * misses + by_variance * (misses**2 - 1) / 2
    influence = scores @ np.linalg.inv(information + 1e-9 * np.eye(4))[0]
    return float(best[0] * unit), float(np.linalg.norm(influence) * unit)
