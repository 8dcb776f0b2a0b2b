"""The figures of the `histograms` analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.base import Figure, PlotlyFigure, Result
from junctura.analyses.figures import style
from junctura.analyses.figures.example_traces import TracesView, traces_figure
from junctura.analyses.figures.trace_histograms import (
    Histogram1dView,
    Histogram2dView,
    correlation_figure,
    histogram_1d,
    histogram_2d,
)
from junctura.traces.histograms import Histograms
from junctura.traces.peak_fit import Fit

_FIT_COLOR = style.PALETTE[1]


def fit_arrays(fits: Sequence[Fit]) -> dict[str, NDArray[Any]]:
    """The fitted curves end to end, with a gap after each."""
    curves = [np.array([fit.log_g, fit.total, fit.background]) for fit in fits]
    gap = np.full((3, 1), np.nan)
    return {"fit_curves": np.hstack([gap, *(part for curve in curves for part in (curve, gap))])}


def figures(result: Result) -> list[Figure]:
    arrays = result.arrays
    return [
        Figure(
            "histogram-1d",
            "Conductance histogram",
            "Where traces linger. Peaks are fitted over the dotted background; the noise is "
            "shaded. The gold contact may run off the top.",
            lambda view: _marked_histogram(result, view),
            Histogram1dView,
        ),
        Figure(
            "histogram-2d",
            "Conductance against distance",
            "All traces, aligned. A molecule shows as a level band and tunnelling as a slope. "
            "The colours are scaled to what lies between gold and the floor.",
            lambda view: histogram_2d(Histograms.from_arrays(arrays), view),
            Histogram2dView,
        ),
        Figure(
            "correlation",
            "Correlation map",
            "Orange: traces that linger at one conductance also linger at the other. "
            "Blue: they avoid it.",
            lambda _: correlation_figure(arrays["correlation"], arrays["correlation_log_g_edges"]),
        ),
        Figure(
            "traces",
            "Example traces",
            "Single traces from across the selection, shifted apart. Samples far below the "
            "noise, and negative ones, are drawn along the bottom.",
            lambda view: traces_figure(arrays, _trace_names(result), view),
            TracesView,
        ),
    ]


def _trace_names(result: Result) -> dict[int, tuple[str, int]]:
    names = {}
    for row in result.arrays["example_rows"].tolist():
        ids = result.table.row(row, named=True)
        names[row] = f"{ids.get('dataset', '')} #{ids['trace']}".strip(), ids["trace"]
    return names


def _marked_histogram(result: Result, view: Histogram1dView) -> PlotlyFigure:
    histograms = Histograms.from_arrays(result.arrays)
    figure = histogram_1d({"All traces": histograms}, view)
    layout, instrument = figure["layout"], result.summary["instrument"]
    log_g, total, background = result.arrays["fit_curves"].round(4)
    for name, curve, dash in [("Fit", total, "solid"), ("Background", background, "dot")]:
        line = {"color": _FIT_COLOR, "width": 1.6, "dash": dash}
        figure["data"].append(
            {"type": "scatter", "mode": "lines", "name": name, "x": log_g, "y": curve, "line": line}
        )
    low, high = histograms.log_g_edges[[0, -1]].tolist()
    layout["shapes"], layout["annotations"] = [], []
    if instrument["noise_floor_g0"]:
        floor, top = np.log10([instrument["noise_floor_g0"], instrument["resolved_g0"]]).tolist()
        if top > low - 0.5:
            low = min(low, floor - 0.25)
            shade = {"type": "rect", "fillcolor": "#EDF0F3", "line": {"width": 0}, "layer": "below"}
            layout["shapes"].append(shade | _upright(low, top))
            _mark(layout, floor, "noise floor", style.MUTED, "center")
    # Even where the traces stop short of it: a wrong unit or gain then shows at a glance.
    if -4 < high < 0.1 or low < 0 < high:
        high = max(high, 0.3)
        _mark(layout, 0, "1 G₀", style.MUTED, "left")
    for peak in result.summary["peaks"]:
        center = peak["center_log_g0"]
        if peak["kind"] == "gold":
            _mark(layout, center, f"gold {peak['conductance_g0']:.2f} G₀", _FIT_COLOR, "right")
        else:
            _mark(layout, center, f"{center:.2f}".replace("-", "−"), _FIT_COLOR, "center")
    layout["xaxis"]["range"] = [low, high]
    return figure


def _upright(left: float, right: float) -> dict[str, Any]:
    return {"x0": left, "x1": right, "yref": "paper", "y0": 0, "y1": 1}


def _mark(layout: dict[str, Any], log_g: float, text: str, color: str, anchor: str) -> None:
    line = {"color": color, "width": 1, "dash": "dash"}
    layout["shapes"].append({"type": "line", "line": line} | _upright(log_g, log_g))
    layout["annotations"].append(
        {
            "x": log_g,
            "y": 1,
            "yref": "paper",
            "xanchor": anchor,
            "xshift": {"left": 2, "center": 0, "right": -2}[anchor],
            "yanchor": "bottom",
            "text": text,
            "font": {"size": 12, "color": color},
            "showarrow": False,
        }
    )
