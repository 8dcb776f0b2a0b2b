"""Figures of curves against the bias: typical ones, single sweeps and Fowler-Nordheim plots."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from junctura.analyses.base import Parameters, Result
from junctura.plotting import style
from junctura.plotting.style import PlotlyFigure

BIAS_TITLE = "Bias (V)"
DIRECTION_COLORS = {"rising": style.PALETTE[0], "falling": style.PALETTE[1]}

_AT_A_TIME = 6


class CurveView(Parameters):
    quantity: Literal["current", "differential"] = Field(
        "current", title="Quantity", description="The current, or dI/dV."
    )
    statistic: Literal["mean", "median"] = Field(
        "mean", title="Line", description="The mean leans towards the best conducting junctions."
    )
    logarithmic: bool = Field(False, title="Logarithmic", description="Shows the size alone.")


class ExampleView(Parameters):
    page: int = Field(1, ge=1, le=4, title="Page", description="Six further sweeps on each.")


def typical_curves(
    bias_v: NDArray[np.float64],
    curves: Mapping[str, NDArray[np.float64]],
    colors: Mapping[str, str],
    view: CurveView,
) -> PlotlyFigure:
    """Each of `curves` holds a mean, lower quartile, median and upper quartile."""
    is_current, bands, lines = view.quantity == "current", [], []
    for name, rows in curves.items():
        known = np.isfinite(rows[0])
        if not known.any():
            continue
        x, shown = bias_v[known], rows[:, known] * (1e9 if is_current else 1)
        mean, low, median, high = np.abs(shown) if view.logarithmic else shown
        red, green, blue = bytes.fromhex(colors[name].removeprefix("#"))
        band = {"fill": "toself", "fillcolor": f"rgba({red},{green},{blue},0.16)"}
        edge = _line(np.r_[x, x[::-1]], np.r_[low, high[::-1]], name, colors[name], width=0)
        bands.append(edge | band | {"showlegend": False, "hoverinfo": "skip"})
        lines.append(_line(x, mean if view.statistic == "mean" else median, name, colors[name]))
    title = ("|I| (nA)" if view.logarithmic else "Current (nA)") if is_current else "dI/dV (G₀)"
    scale = {"type": "log", "dtick": 1} if view.logarithmic else {"zeroline": True}
    return style.figure(
        bands + lines,
        xaxis=style.axis(BIAS_TITLE),
        yaxis=style.axis(title, zerolinecolor="#C9D0D7", **scale),
        showlegend=True,
    )


def example_sweeps(result: Result, used: bool, page: int = 1) -> PlotlyFigure:
    """Each is scaled to its largest current, and shifted up."""
    arrays, data = result.arrays, []
    places = _page(np.flatnonzero(arrays["example_used"] == used), page)
    for number, place in enumerate(places):
        row, color = _row(result, place), style.nth_color(number)
        current_a, fit_a = arrays["example_current_a"][place], arrays["example_fit_a"][place]
        top_a = float(np.nanmax(np.abs(current_a))) or 1.0
        shift = 0.7 * (len(places) - 1 - number)
        verdict = row["fit_quality" if used else "sweep_quality"]
        name = f"{_name(row)}: {top_a * 1e9:.3g} nA, {verdict}"
        dots = {"mode": "markers" if used else "lines", "marker": {"size": 3.5, "color": color}}
        sweep = _line(arrays["bias_v"], current_a / top_a + shift, name, color, width=1.3)
        data.append(sweep | dots | {"customdata": [row["trace"]] * len(current_a)})
        if used and np.isfinite(fit_a).any():
            fit = _line(arrays["bias_v"], fit_a / top_a + shift, name, color, width=1.2)
            data.append(fit | {"showlegend": False, "hoverinfo": "skip"})
    return style.figure(
        data,
        xaxis=style.axis(BIAS_TITLE),
        yaxis=style.axis("Current, scaled and shifted", showticklabels=False, ticks=""),
        legend={"x": 1.01, "y": 1, "font": {"size": 12}, "itemsizing": "constant"},
        showlegend=True,
    )


def fowler_nordheim(result: Result, view: ExampleView) -> PlotlyFigure:
    arrays, data = result.arrays, []
    bias_v = arrays["bias_v"]
    # Near zero bias 1/V runs away, and squeezes the minimum to one side.
    inverse = np.where(np.abs(bias_v) > 0.2 * np.abs(bias_v).max(), 1 / bias_v, np.nan)

    def plotted(current_a: NDArray[Any]) -> NDArray[Any]:
        follows = current_a * bias_v > 0
        return np.log(np.where(follows, np.abs(current_a) * inverse**2, np.nan))

    for number, place in enumerate(_page(np.flatnonzero(arrays["example_used"]), view.page)):
        row, y = _row(result, place), plotted(arrays["example_current_a"][place])
        line = _line(inverse, y, _name(row), style.nth_color(number), width=1)
        data.append(line | {"customdata": [row["trace"]] * len(y), "opacity": 0.8})
        found_v = np.array([row["transition_positive_v"], row["transition_negative_v"]], float)
        if (known := np.isfinite(y)).any():
            heights = np.interp(found_v, bias_v[known], y[known])
            marker = {"size": 10, "symbol": "triangle-up", "color": style.nth_color(number)}
            marks = _line(1 / found_v, heights, _name(row), style.INK)
            data.append(marks | {"mode": "markers", "marker": marker, "showlegend": False})
    data.append(_line(inverse, plotted(arrays["current_curves"][0, 2]), "Median", style.INK))
    return style.figure(
        data, xaxis=style.axis("1/V (V⁻¹)"), yaxis=style.axis("ln(|I|/V²), in A and V")
    )


def _page(places: NDArray[np.intp], page: int) -> NDArray[np.intp]:
    pages = max(1, -(-len(places) // _AT_A_TIME))
    return places[(page - 1) % pages :: pages]


def _row(result: Result, place: int) -> dict[str, Any]:
    return result.table.row(int(result.arrays["example_rows"][place]), named=True)


def _name(row: Mapping[str, Any]) -> str:
    return f"{row.get('dataset', '')} #{row['trace']}".strip()


def _line(x: Any, y: Any, name: str, color: str, width: float = 2.2) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": style.plain_text(name),
        "legendgroup": style.plain_text(name),
        "x": np.round(x, 4),
        "y": np.asarray(y, np.float32),
        "line": {"color": color, "width": width},
        "hovertemplate": "%{x:.3g}, %{y:.3g}",
    }
