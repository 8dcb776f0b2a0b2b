"""How conductance depends on the probe strength and on length, and what that says of mechanism."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from junctura.dna.model import QUANTUM_RESISTANCE_OHM, RISE_NM_PER_BASE_PAIR

Real = NDArray[np.float64]

MECHANISMS = ("ballistic", "intermediate", "hopping")
# In G ∝ γ_d^α, ballistic transport has α ≲ 0, the intermediate kind 0 ≲ α ≲ 1, and hopping α ≈ 2.
MECHANISM_EDGES = (0.1, 1.5)


def dephasing_exponent(log10_g: tuple[Real, Real], gamma_d: tuple[float, float]) -> Real:
    """α in G ∝ γ_d^α, between two probe strengths."""
    return (log10_g[1] - log10_g[0]) / (np.log10(gamma_d[1]) - np.log10(gamma_d[0]))


def mechanism_index(alpha: Real) -> NDArray[np.int64]:
    """Places in MECHANISMS; −1 where α is NaN."""
    return np.where(np.isnan(alpha), -1, np.digitize(alpha, MECHANISM_EDGES))


@dataclass(frozen=True)
class LengthFit:
    """Two laws fitted to one series; a misfit is the RMS residual of log10 G."""

    # "exponential", "ohmic", "flat" (within 12%), or "mixed" if neither law describes it.
    trend: str
    # G = G(0) exp(−β L).
    decay_constant_per_nm: float
    log10_g_at_zero: float
    exponential_misfit_decades: float
    # R = R(0) + slope × base pairs. None where no such line stays positive.
    ohmic_slope_ohm_per_bp: float | None
    resistance_at_zero_ohm: float | None
    ohmic_misfit_decades: float | None


def median_by_length(lengths: NDArray[np.int64], log10_g: Real) -> tuple[NDArray[np.int64], Real]:
    known = np.isfinite(log10_g)
    lengths, log10_g = lengths[known], log10_g[known]
    distinct = np.flatnonzero(np.bincount(lengths))
    return distinct, np.array([np.median(log10_g[lengths == n]) for n in distinct])


def fit_length(lengths: NDArray[np.int64], log10_g: Real) -> LengthFit:
    """From at least three distinct lengths."""
    per_bp, at_zero = np.polyfit(lengths, log10_g, 1)
    exponential = _rms(at_zero + per_bp * lengths - log10_g)
    slope, intercept, ohmic = _fit_ohmic(lengths, log10_g)
    best = min(exponential, np.inf if ohmic is None else ohmic)
    if np.ptp(log10_g) < 0.05:
        trend = "flat"
    elif per_bp > 0 or best > 0.2 * log10_g.std():
        trend = "mixed"
    else:
        trend = "exponential" if best == exponential else "ohmic"
    beta = -per_bp * np.log(10) / RISE_NM_PER_BASE_PAIR
    return LengthFit(trend, float(beta), float(at_zero), exponential, slope, intercept, ohmic)


def _fit_ohmic(lengths: NDArray[np.int64], log10_g: Real) -> tuple[float | None, ...]:
    if np.ptp(log10_g) > 6 or log10_g.min() < -100:
        return None, None, None
    resistance = QUANTUM_RESISTANCE_OHM * 10**-log10_g
    # Relative errors, as for the exponential, so that the two misfits can be compared.
    slope, intercept = np.polyfit(lengths, resistance, 1, w=1 / resistance)
    ratio = (intercept + slope * lengths) / resistance
    if ratio.min() <= 0:
        return None, None, None
    return float(slope), float(intercept), _rms(np.log10(ratio))


def _rms(values: Real) -> float:
    return float(np.sqrt(np.mean(values**2)))
