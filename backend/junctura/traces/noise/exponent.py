"""The exponent n in noise ∝ Gⁿ."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from junctura.traces.noise.background import Background
from junctura.traces.noise.kernels import Floats, Integers

FEWEST_JUNCTIONS = 20


@dataclass(frozen=True)
class Scaling:
    """log10 noise = `intercept` + `exponent` · log10 G, give or take `scatter_decades`."""

    exponent: float
    stderr: float
    interval: tuple[float, float]
    intercept: float
    scatter_decades: float


def fit_scaling(
    conductance_g0: Floats, total_power_g0sq: Floats, background: Background, junctions: Integers
) -> Scaling | None:
    """None if too few junctions are louder than the instrument, or all have one conductance.

    `junctions` numbers them from 0. Segments of one junction are not independent.
    """
    log_g, power = np.log10(conductance_g0), background.band_power_g0sq
    # The instrument's noise is uncertain too, by the same amount for every junction.
    fits = [
        _censored_line(log_g, total_power_g0sq, max(power + shift, 0), junctions)
        for shift in (0, -background.stderr_g0sq, background.stderr_g0sq)
    ]
    best, low, high = fits
    if best is None or low is None or high is None:
        return None
    intercept, exponent, scatter, stderr = best
    stderr = float(np.hypot(stderr, (high[1] - low[1]) / 2))
    reach = float(special.stdtrit(junctions.max() - 1, 0.975)) * stderr
    return Scaling(exponent, stderr, (exponent - reach, exponent + reach), intercept, scatter)


def _censored_line(
    log_g: Floats, total_power: Floats, instrument_power: float, junctions: Integers
) -> tuple[float, float, float, float] | None:
    """Intercept, slope, scatter and the slope's sandwich standard error, by Tobin's likelihood.

    A junction quieter than the instrument counts as that, and no more: dropping it, or taking the
    logarithm of what is left, would flatten or steepen the line. With none, it is least squares.
    """
    power = total_power - instrument_power
    seen = power > instrument_power
    count = len(np.unique(junctions[seen]))
    if count < FEWEST_JUNCTIONS or np.ptp(log_g[seen]) < 1e-3:
        return None
    log_power = np.log10(np.maximum(power, max(instrument_power, 1e-300)))
    x0, y0 = log_g[seen].mean(), log_power[seen].mean()
    # In Olsen's parameters, (intercept, slope, 1) / scatter, the likelihood has one maximum.
    terms = np.column_stack([-np.ones_like(log_g), x0 - log_g, log_power - y0])
    slope = np.polyfit(log_g[seen], log_power[seen], 1)[0]
    solution = np.array([0, slope, 1]) / max(np.std(terms[seen] @ [0, slope, 1]), 1e-9)
    for _ in range(50):
        z = terms @ solution
        hazard = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
        scores = terms * np.where(seen, -z, hazard)[:, None]
        scores[:, 2] += seen / solution[2]
        information = terms.T @ (terms * np.where(seen, 1, hazard * (z + hazard))[:, None])
        information[2, 2] += seen.sum() / solution[2] ** 2
        step = np.linalg.solve(information, scores.sum(axis=0))
        solution += step if solution[2] + step[2] > 0 else step * solution[2] / (-2 * step[2])
        if np.abs(step).max() < 1e-8 * solution[2]:
            break
    offset, slope, scatter = solution[0] / solution[2], solution[1] / solution[2], 1 / solution[2]
    influence = scores @ np.linalg.solve(information, np.array([0, 1, -slope]) * scatter)
    stderr = np.sqrt(np.sum(np.bincount(junctions, influence) ** 2) * count / (count - 4))
    return float(y0 + offset - slope * x0), float(slope), float(scatter), float(stderr)
