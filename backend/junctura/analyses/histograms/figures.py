"""The figures of `histograms`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from junctura.analyses.base import Figure, Parameters, Result, parameter
from junctura.analyses.histograms.schema import HistogramSummary
from junctura.analyses.shared.figures.drift import drift_figures
from junctura.analyses.shared.figures.trace_histograms import (
    Histogram1dView,
    Histogram2dView,
    LengthView,
    correlation_figure,
    distance_title,
    histogram_1d,
    histogram_2d,
    length_histogram,
    mark_levels,
    rupture_figures,
)
from junctura.analyses.shared.summaries import EXAMPLE_TRACES
from junctura.plotting import style
from junctura.plotting.elements import histogram_curve, line_curve, vertical_band, vertical_line
from junctura.plotting.links import link_rows
from junctura.plotting.style import PlotlyFigure
from junctura.traces.histograms.records import Histograms, bin_centers, clipped_log_g

_FIT_COLOR = style.PALETTE[1]
_SHADE = {"fillcolor": "#EDF0F3", "layer": "below"}


class TracesView(Parameters):
    count: int = parameter(5, "Traces", ge=1, le=EXAMPLE_TRACES)
    """Taken evenly from the selection."""
    side_by_side: bool = parameter(True, "Side by side")
    """Otherwise they share one alignment point."""


class ConditionalView(Parameters):
    difference: bool = parameter(False, "Difference")
    """Subtracts the histogram of all traces from each."""


def figures(result: Result[HistogramSummary]) -> list[Figure]:
    arrays = result.arrays
    histograms, has_levels = Histograms.from_arrays(arrays), bool(result.summary.get("levels"))
    return [
        Figure(
            "histogram-1d",
            "Conductance histogram",
            "Where traces linger. Peaks are fitted over the dotted background; the noise is "
            "shaded. The gold contact may run off the top."
            + " Diamonds mark the molecular levels, with their 95% intervals."
            * has_levels,
            lambda view: _marked_histogram(result, view),
            Histogram1dView,
        ),
        Figure(
            "histogram-2d",
            "Conductance against distance",
            "All traces, aligned. A molecule shows as a level band and tunnelling as a slope. "
            "The colours are scaled to what lies between gold and the floor.",
            lambda view: histogram_2d(histograms, view),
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
            lambda view: _example_traces(result, view),
            TracesView,
        ),
        *drift_figures(result),
        *rupture_figures({"All traces": histograms}),
        *_length_figures(result, histograms),
        *_conditional_figures(result),
    ]


def _length_figures(result: Result[HistogramSummary], histograms: Histograms) -> Iterator[Figure]:
    """The plateau's length; without a plateau, the way to the floor."""
    unit = histograms.distance_unit
    by_column = {row["column"]: row for row in result.summary["lengths"] if row["traces"]}
    for column, name, title in [
        (f"plateau_length_{unit}", "plateau-length", "Plateau length"),
        (f"length_{unit}", "trace-length", "Length from rupture to floor"),
    ]:
        if column in by_column:
            build = partial(_length_figure, result, column, f"{title} ({unit})", histograms.step)
            yield Figure(name, title, by_column[column]["definition"], build, LengthView)
            return


def _length_figure(
    result: Result[HistogramSummary], column: str, title: str, step: float, view: LengthView
) -> PlotlyFigure:
    if column not in result.table:
        sampled = {"Sampled traces": result.arrays["sampled_plateau_lengths"]}
        return length_histogram(sampled, step, title, view)
    lengths = result.table[column].to_numpy()
    return link_rows(length_histogram({"All traces": lengths}, step, title, view), lengths)


def _conditional_figures(result: Result[HistogramSummary]) -> Iterator[Figure]:
    if not (condition := result.summary.get("condition")):
        return
    which = (
        "more samples than average between log G = "
        f"{condition['log_g_min']:.2f} and {condition['log_g_max']:.2f}"
    ).replace("-", "−")
    yield Figure(
        "conditional",
        "Conditional histogram",
        f"The traces with {which} (shaded), and the others. Where the curves part elsewhere, "
        "that conductance goes with this one or excludes it.",
        lambda view: _conditional_histogram(result, view),
        ConditionalView,
    )
    if "condition_image" in result.arrays:
        yield Figure(
            "conditional-2d",
            "Conditional 2D histogram",
            f"Only the traces with {which}.",
            lambda view: histogram_2d(Histograms.from_arrays(result.arrays, "condition_"), view),
            Histogram2dView,
        )


def _conditional_histogram(result: Result[HistogramSummary], view: ConditionalView) -> PlotlyFigure:
    condition, edges = result.summary["condition"], result.arrays["correlation_log_g_edges"]
    sums, log_g = result.arrays["conditional_sums"] / np.diff(edges), bin_centers(edges)
    traces = np.array([condition["traces"], condition["other_traces"]])
    densities, everything = sums / traces.clip(1)[:, None], sums.sum(axis=0) / max(traces.sum(), 1)
    shown = densities - everything if view.difference else densities
    names = [f"Meet it ({traces[0]:,})", f"Others ({traces[1]:,})"]
    curves = [
        histogram_curve(names[k], log_g, shown[k], style.PALETTE[k], "log G %{x:.2f}")
        for k in np.flatnonzero(traces)
    ]
    if not view.difference:
        curve = histogram_curve("All", log_g, everything, style.INK, "log G %{x:.2f}")
        curves.append(curve | {"fill": "none"})
    # Gold may run off the top.
    scaled = shown[:, log_g < max(-0.5, log_g[len(log_g) // 2])][traces > 0]
    limits = [1.12 * float(scaled.min(initial=0)), 1.12 * float(scaled.max(initial=0)) or 1]
    title = "Difference from all traces" if view.difference else "Samples per trace and decade"
    return style.figure(
        curves,
        xaxis=style.axis(style.LOG_G_TITLE),
        yaxis=style.axis(title, range=limits),
        shapes=[vertical_band(condition["log_g_min"], condition["log_g_max"], **_SHADE)],
    )


def _marked_histogram(result: Result[HistogramSummary], view: Histogram1dView) -> PlotlyFigure:
    histograms = Histograms.from_arrays(result.arrays)
    figure = histogram_1d({"All traces": histograms}, view)
    layout, instrument = figure["layout"], result.summary["instrument"]
    figure["data"] += _fit_curves(result)
    mark_levels(figure, result.summary.get("levels", []))
    low, high = histograms.log_g_edges[[0, -1]].tolist()
    layout["shapes"], layout["annotations"] = [], []
    if (floor_g0 := instrument["noise_floor_g0"]) and (top_g0 := instrument["resolved_g0"]):
        floor, top = np.log10([floor_g0, top_g0]).tolist()
        if top > low - 0.5:
            low = min(low, floor - 0.25)
            layout["shapes"].append(vertical_band(low, top, **_SHADE))
            _label_log_g(layout, floor, "noise floor", style.MUTED, "center")
    # Even where the traces stop short of it: a wrong unit or gain then shows at a glance.
    if -4 < high < 0.1 or low < 0 < high:
        high = max(high, 0.3)
        _label_log_g(layout, 0, "1 G₀", style.MUTED, "left")
    for peak in result.summary["peaks"]:
        center = peak["center_log_g0"]
        if peak["kind"] == "gold":
            text = f"gold {peak['conductance_g0']:.2f} G₀"
            _label_log_g(layout, center, text, _FIT_COLOR, "right")
        else:
            text = f"{center:.2f}".replace("-", "−") + "?" * (peak.get("supported") is False)
            _label_log_g(layout, center, text, _FIT_COLOR, "center")
    layout["xaxis"].setdefault("range", [low, high])
    return figure


def _fit_curves(result: Result[HistogramSummary]) -> list[dict[str, Any]]:
    log_g, total, background = result.arrays["fit_curves"].round(4)
    own_log_g, own = result.arrays["fit_gaussians"].round(4)
    return [
        line_curve(log_g, total, "Fit", color=_FIT_COLOR, width=1.6, dash="solid"),
        line_curve(log_g, background, "Background", color=_FIT_COLOR, width=1.6, dash="dot"),
        line_curve(own_log_g, own, "Gaussian", color=_FIT_COLOR, width=0.8, dash="solid"),
    ]


def _label_log_g(layout: dict[str, Any], log_g: float, text: str, color: str, anchor: str) -> None:
    layout["shapes"].append(vertical_line(log_g, color=color, width=1, dash="dash"))
    above = {"x": log_g, "y": 1, "yref": "paper", "yanchor": "bottom", "xanchor": anchor}
    label = {"text": text, "font": {"size": 12, "color": color}, "showarrow": False}
    shift = {"left": 2, "center": 0, "right": -2}[anchor]
    layout["annotations"].append(above | label | {"xshift": shift})


def _example_traces(result: Result[HistogramSummary], view: TracesView) -> PlotlyFigure:
    arrays, curves = result.arrays, []
    histograms, rows = Histograms.from_arrays(arrays), arrays["example_rows"]
    spacing = float(0.6 * histograms.distance_edges[-1]) if view.side_by_side else 0.0
    chosen = np.linspace(0, len(rows) - 1, min(view.count, len(rows))).round().astype(int)
    for position, number in enumerate(chosen):
        ids = result.table.row(int(rows[number]), named=True)
        name = style.plain_text(f"{ids.get('dataset', '')} #{ids['trace']}".strip())
        drawn = np.isfinite(arrays["example_distance"][number])
        x = (arrays["example_distance"][number, drawn] + position * spacing).round(4)
        log_g = clipped_log_g(arrays["example_g0"][number, drawn], histograms.log_g_edges[0])
        hover = {"customdata": np.full(len(x), ids["trace"]), "hovertemplate": "log G %{y:.2f}"}
        curves.append(line_curve(x, log_g, name, width=1.1) | hover)
    return style.figure(
        curves,
        xaxis=style.axis(distance_title(histograms)),
        yaxis=style.axis(style.LOG_G_TITLE),
        showlegend=len(curves) <= 5,
    )
