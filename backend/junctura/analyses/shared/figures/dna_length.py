"""Conductance and resistance against length."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.base import Figure, Parameters, Result
from junctura.analyses.shared.figures.dna_grid import COLOURS, Grid
from junctura.dna import trends
from junctura.dna.model import QUANTUM_RESISTANCE_OHM, RISE_NM_PER_BASE_PAIR
from junctura.plotting.style import LOG_G_TITLE, PlotlyFigure, axis, figure

_CAPTION = (
    "Tunnelling is a straight line on the left, and hopping on the right; dashes are the law that "
    "fits. Several sequences of one length are drawn as their median. If any series is ohmic, the "
    "right shows only those."
)


def length_figures(result: Result) -> list[Figure]:
    grid = Grid.of(result)
    lengths = grid.rows["sequence"].str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
    if np.count_nonzero(np.bincount(lengths[np.isfinite(grid.log10_g).any(axis=1)])) < 3:
        return []
    build = partial(_against_length, grid, lengths)
    return [Figure("length", "Against length", _CAPTION, build, grid.view(), wide=True)]


def _against_length(grid: Grid, lengths: NDArray[np.int64], view: Parameters) -> PlotlyFigure:
    columns = grid.series(view)
    medians = [trends.median_by_length(lengths, grid.log10_g[:, column]) for column in columns]
    fits = [trends.fit_length(n, log10_g) if len(n) >= 3 else None for n, log10_g in medians]
    any_ohmic = any(map(_is_ohmic, fits))
    shown = [
        g
        for (_, g), fit in zip(medians, fits, strict=True)
        if len(g) and _is_ohmic(fit) == any_ohmic
    ]
    # On one linear axis, the largest resistance would flatten all the others.
    relative = bool(shown) and (np.ptp([g.min() for g in shown]) > 1.3 or shown[0].min() < -200)
    data = []
    for column, (n, log10_g), fit, colour in zip(columns, medians, fits, COLOURS, strict=False):
        name = grid.label(column, columns) + _verdict(fit)
        trace = partial(_trace, n, name, colour)
        ohmic = _is_ohmic(fit)
        exponential = fit is not None and fit.trend == "exponential"
        data.append(trace(log10_g, "markers" if exponential else "lines+markers", showlegend=True))
        if fit and exponential:
            decades = fit.decay_constant_per_nm * RISE_NM_PER_BASE_PAIR * n / np.log(10)
            data.append(trace(fit.log10_g_at_zero - decades, "lines"))
        right = partial(trace, xaxis="x2", yaxis="y2")
        log10_unit = log10_g.min(initial=0) if relative else np.log10(QUANTUM_RESISTANCE_OHM)
        if ohmic == any_ohmic:
            resistance = 10 ** np.minimum(log10_unit - log10_g, 300)
            data.append(right(resistance, "markers" if ohmic else "lines+markers"))
        if fit and ohmic:
            line = (fit.resistance_at_zero_ohm or 0) + (fit.ohmic_slope_ohm_per_bp or 0) * n
            data.append(right(line * 10**log10_unit / QUANTUM_RESISTANCE_OHM, "lines"))
    title = "Resistance / its largest value" if relative else "Resistance (Ω)"
    return figure(
        data,
        xaxis=axis("Length (base pairs)", domain=[0, 0.45]),
        yaxis=axis(LOG_G_TITLE),
        xaxis2=axis("Length (base pairs)", domain=[0.55, 1], anchor="y2"),
        yaxis2=axis(title, anchor="x2", rangemode="tozero", exponentformat="SI"),
        showlegend=True,
        **grid.layout(columns),
    )


def _is_ohmic(fit: trends.LengthFit | None) -> bool:
    return fit is not None and fit.trend == "ohmic"


def _trace(
    x: np.ndarray, name: str, colour: str, y: np.ndarray, mode: str, **settings: Any
) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": mode,
        "x": x,
        "y": y,
        "name": name,
        "legendgroup": name,
        "showlegend": False,
        "marker": {"color": colour, "size": 7},
        "line": {"color": colour, "width": 1.2, "dash": "dash" if mode == "lines" else "solid"},
        "hovertemplate": "%{x} bp: %{y:.4g}<extra></extra>",
        **settings,
    }


def _verdict(fit: trends.LengthFit | None) -> str:
    if fit is None:
        return ""
    if fit.trend == "exponential":
        return f": β = {fit.decay_constant_per_nm:.3g} /nm"
    if fit.trend == "ohmic":
        slope = fit.ohmic_slope_ohm_per_bp or 1.0
        power = int(np.clip(np.log10(abs(slope)) // 3, 0, 4))
        return f": {slope / 1000**power:.4g} {('', 'k', 'M', 'G', 'T')[power]}Ω/bp"
    return ": flat" if fit.trend == "flat" else ": neither law"
