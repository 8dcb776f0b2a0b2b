"""The mechanism labels and length fits of a table of conductances, for its summary."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.dna import trends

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
