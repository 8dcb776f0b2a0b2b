"""How conductance depends on the probe strength and on length, and what that says of mechanism."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.shared.dna import trends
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
    """Two laws fitted to one series by least squares: in log G, and in resistance."""

    # "exponential", "ohmic", "flat" (within 12%), or "mixed" if neither law describes it.
    trend: str
    # G = G(0) exp(−β L).
    decay_constant_per_nm: float
    log10_g_at_zero: float
    exponential_r_squared: float
    # R = R(0) + slope × base pairs. None for an insulator, below 1e-100 G0.
    ohmic_slope_ohm_per_bp: float | None
    resistance_at_zero_ohm: float | None
    ohmic_r_squared: float | None


def median_by_length(lengths: NDArray[np.int64], log10_g: Real) -> tuple[NDArray[np.int64], Real]:
    known = np.isfinite(log10_g)
    lengths, log10_g = lengths[known], log10_g[known]
    distinct = np.flatnonzero(np.bincount(lengths))
    return distinct, np.array([np.median(log10_g[lengths == n]) for n in distinct])


def fit_length(lengths: NDArray[np.int64], log10_g: Real) -> LengthFit:
    """From at least three distinct lengths."""
    per_bp, at_zero, exponential = _line(lengths, log10_g)
    slope = intercept = ohmic = None
    if log10_g.min() > -100:
        slope, intercept, ohmic = _line(lengths, QUANTUM_RESISTANCE_OHM * 10**-log10_g)
    best = max(exponential, ohmic or 0)
    if np.ptp(log10_g) < 0.05:
        trend = "flat"
    elif per_bp > 0 or best < 0.96:
        trend = "mixed"
    else:
        trend = "exponential" if best == exponential else "ohmic"
    beta = -per_bp * math.log(10) / RISE_NM_PER_BASE_PAIR
    return LengthFit(trend, beta, at_zero, exponential, slope, intercept, ohmic)


def _line(x: NDArray[np.int64], y: Real) -> tuple[float, float, float]:
    """The least-squares slope, intercept and R²."""
    slope, intercept = np.polyfit(x, y, 1)
    unexplained = np.var(y - slope * x) / np.var(y) if np.ptp(y) else 0
    return float(slope), float(intercept), float(1 - unexplained)


Described = list[dict[str, float]]

_PAPER_PAIR_MEV = (1.0, 10.0)


def dephasing_pair(conditions: Described) -> tuple[float, float] | None:
    """The two γ_d that α is taken between: the paper's, or else the two weakest above 0."""
    values = sorted({condition["gamma_d_mev"] for condition in conditions} - {0})
    if set(_PAPER_PAIR_MEV) <= set(values):
        return _PAPER_PAIR_MEV
    return (values[0], values[1]) if len(values) > 1 else None


def mechanisms(
    log10_g: NDArray[np.float64], conditions: Described
) -> tuple[list[pl.Series], dict[str, Any]]:
    """The columns `alpha` and `mechanism`, and summary entries; nothing if there is no pair."""
    pair = dephasing_pair(conditions)
    if pair is None:
        return [], {}
    low, high = (
        [conditions.index(condition | {"gamma_d_mev": gamma_d}) for condition in conditions]
        for gamma_d in pair
    )
    alpha = trends.dephasing_exponent((log10_g[:, low], log10_g[:, high]), pair)
    index = trends.mechanism_index(alpha)
    counts = [
        {key: value for key, value in conditions[column].items() if key != "gamma_d_mev"}
        | {name: int((index[:, column] == i).sum()) for i, name in enumerate(trends.MECHANISMS)}
        for column in dict.fromkeys(low)
    ]
    labels = pl.Series("mechanism", [None, *trends.MECHANISMS]).gather(index.ravel() + 1)
    between = {"lower_gamma_d_mev": pair[0], "higher_gamma_d_mev": pair[1]}
    return (
        [pl.Series("alpha", alpha.ravel(), nan_to_null=True), labels],
        {"alpha_between": between, "mechanisms": counts},
    )


def length_fits(
    lengths: NDArray[np.int64], log10_g: NDArray[np.float64], conditions: Described
) -> dict[str, Any]:
    """A summary entry with one fit a condition, if there are three lengths or more."""
    fits = []
    for condition, values in zip(conditions, log10_g.T, strict=True):
        distinct, medians = trends.median_by_length(lengths, values)
        if len(distinct) >= 3:
            fit = asdict(trends.fit_length(distinct, medians))
            del fit["log10_g_at_zero"], fit["resistance_at_zero_ohm"]
            fits.append(condition | fit)
    return {"length_fits": fits} if fits else {}
