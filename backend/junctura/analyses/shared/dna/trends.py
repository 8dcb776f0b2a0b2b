"""How conductance depends on the probe strength and on length, and what that says of mechanism."""

import math
from typing import Literal, NamedTuple, TypedDict

import numpy as np
import polars as pl

from junctura.analyses.shared.dna.table import ConditionRow
from junctura.core.arrays import Float64Array, IntArray
from junctura.dna.model import QUANTUM_RESISTANCE_OHM, RISE_NM_PER_BASE_PAIR

MECHANISMS = ("ballistic", "intermediate", "hopping")
# In G ∝ γ_d^α, ballistic transport has α ≲ 0, the intermediate kind 0 ≲ α ≲ 1, and hopping α ≈ 2.
MECHANISM_EDGES = (0.1, 1.5)
MIN_FITTED_LENGTHS = 3
# The two γ_d between which Korol and Segal take α.
_PAPER_PAIR_MEV = (1.0, 10.0)
# A series that varies by less than 12% is flat.
_FLAT_DECADES = 0.05
# A law that explains less of the variance does not describe the series.
_MIN_R_SQUARED = 0.96
# Below this, the squares of the resistances could overflow.
_INSULATOR_LOG10_G = -100


class LengthLaws(TypedDict):
    """Two laws fitted to one series by least squares: in log G, and in resistance."""

    # "mixed" if neither law describes it.
    trend: Literal["exponential", "ohmic", "flat", "mixed"]
    # G = G(0) exp(−β L).
    decay_constant_per_nm: float
    exponential_r_squared: float
    # R = R(0) + slope × base pairs. None for an insulator.
    ohmic_slope_ohm_per_bp: float | None
    ohmic_r_squared: float | None


class LengthFit(NamedTuple):
    laws: LengthLaws
    log10_g_at_zero: float
    resistance_at_zero_ohm: float | None


class LengthFitRow(ConditionRow, LengthLaws):
    pass


class DephasingPair(TypedDict):
    lower_gamma_d_mev: float
    higher_gamma_d_mev: float


class TrendSummary(TypedDict, total=False):
    # These two need two values of γ_d above 0.
    alpha_between: DephasingPair
    # Each is a condition without its γ_d, and a count under the name of each of MECHANISMS.
    mechanisms: list[dict[str, object]]
    length_fits: list[LengthFitRow]


def dephasing_exponent(
    log10_g: tuple[Float64Array, Float64Array], gamma_d: tuple[float, float]
) -> Float64Array:
    """α in G ∝ γ_d^α, between two probe strengths."""
    return (log10_g[1] - log10_g[0]) / (np.log10(gamma_d[1]) - np.log10(gamma_d[0]))


def mechanism_index(alpha: Float64Array) -> IntArray:
    """Indices into MECHANISMS; −1 where α is NaN."""
    return np.where(np.isnan(alpha), -1, np.digitize(alpha, MECHANISM_EDGES))


def median_by_length(lengths: IntArray, log10_g: Float64Array) -> tuple[IntArray, Float64Array]:
    known = np.isfinite(log10_g)
    lengths, log10_g = lengths[known], log10_g[known]
    distinct = np.flatnonzero(np.bincount(lengths))
    return distinct, np.array([np.median(log10_g[lengths == n]) for n in distinct])


def fit_length(lengths: IntArray, log10_g: Float64Array) -> LengthFit:
    """From at least MIN_FITTED_LENGTHS distinct lengths."""
    decades_per_bp, log10_g_at_zero, exponential_r2 = _fit_line(lengths, log10_g)
    ohm_per_bp = ohm_at_zero = ohmic_r2 = None
    if log10_g.min() > _INSULATOR_LOG10_G:
        resistance_ohm = QUANTUM_RESISTANCE_OHM * 10**-log10_g
        ohm_per_bp, ohm_at_zero, ohmic_r2 = _fit_line(lengths, resistance_ohm)
    best_r2 = max(exponential_r2, ohmic_r2 or 0)
    laws = LengthLaws(
        trend="exponential" if best_r2 == exponential_r2 else "ohmic",
        decay_constant_per_nm=-decades_per_bp * math.log(10) / RISE_NM_PER_BASE_PAIR,
        exponential_r_squared=exponential_r2,
        ohmic_slope_ohm_per_bp=ohm_per_bp,
        ohmic_r_squared=ohmic_r2,
    )
    if np.ptp(log10_g) < _FLAT_DECADES:
        laws["trend"] = "flat"
    elif decades_per_bp > 0 or best_r2 < _MIN_R_SQUARED:
        laws["trend"] = "mixed"
    return LengthFit(laws, log10_g_at_zero, ohm_at_zero)


def summarise_trends(
    lengths: IntArray, log10_g: Float64Array, conditions: list[ConditionRow]
) -> tuple[list[pl.Series], TrendSummary]:
    """The columns `alpha` and `mechanism` and the summary's entries, where the run has them."""
    columns, summary = _classify_mechanisms(log10_g, conditions)
    for condition, values in zip(conditions, log10_g.T, strict=True):
        distinct, medians = median_by_length(lengths, values)
        if len(distinct) >= MIN_FITTED_LENGTHS:
            row: LengthFitRow = {**condition, **fit_length(distinct, medians).laws}
            summary.setdefault("length_fits", []).append(row)
    return columns, summary


def _fit_line(x: IntArray, y: Float64Array) -> tuple[float, float, float]:
    """The least-squares slope, intercept and R²."""
    slope, intercept = np.polyfit(x, y, 1)
    unexplained = np.var(y - slope * x) / np.var(y) if np.ptp(y) else 0
    return float(slope), float(intercept), float(1 - unexplained)


def _classify_mechanisms(
    log10_g: Float64Array, conditions: list[ConditionRow]
) -> tuple[list[pl.Series], TrendSummary]:
    """α is taken between the paper's two γ_d, or else between the two weakest above 0."""
    values = sorted({condition["gamma_d_mev"] for condition in conditions} - {0})
    if len(values) < 2:
        return [], {}
    pair = _PAPER_PAIR_MEV if set(_PAPER_PAIR_MEV) <= set(values) else (values[0], values[1])
    low, high = (
        [conditions.index({**condition, "gamma_d_mev": gamma_d}) for condition in conditions]
        for gamma_d in pair
    )
    alpha = dephasing_exponent((log10_g[:, low], log10_g[:, high]), pair)
    index = mechanism_index(alpha)
    counts = [
        {key: value for key, value in conditions[column].items() if key != "gamma_d_mev"}
        | {name: int((index[:, column] == i).sum()) for i, name in enumerate(MECHANISMS)}
        for column in dict.fromkeys(low)
    ]
    labels = pl.Series("mechanism", [None, *MECHANISMS]).gather(index.ravel() + 1)
    between = DephasingPair(lower_gamma_d_mev=pair[0], higher_gamma_d_mev=pair[1])
    columns = [pl.Series("alpha", alpha.ravel(), nan_to_null=True), labels]
    return columns, {"alpha_between": between, "mechanisms": counts}
