"""Figures of principal components and projections."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from junctura.analyses.base import Parameters, parameter
from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.plotting import style
from junctura.plotting.elements import line_curve, vertical_band
from junctura.plotting.links import link_rows
from junctura.plotting.style import PlotlyFigure, axis, figure, plain_text
from junctura.traces.histograms.records import bin_centers

# The first two colours are the classes'.
_COMPONENT_COLORS = (*style.PALETTE[2:], style.MUTED)


class ComponentsView(Parameters):
    shown: int = parameter(3, "Components shown", ge=1, le=20)
    """The leading ones. The one used is always shown."""


def components_figure(
    edges: FloatArray,
    vectors: FloatArray,
    variance_shares: FloatArray,
    used: int,
    view: ComponentsView,
) -> PlotlyFigure:
    """`used` counts from 1."""
    lines = [
        line_curve(
            bin_centers(edges),
            vector,
            f"PC{number} ({share:.0%})",
            color=style.INK if number == used else _COMPONENT_COLORS[(number - 1) % 5],
            width=2.5 if number == used else 1.5,
        )
        | {"hovertemplate": "log G %{x:.2f}<br>%{y:.3f}"}
        for number, (vector, share) in enumerate(zip(vectors, variance_shares, strict=True), 1)
        if number <= view.shown or number == used
    ]
    return figure(
        lines,
        xaxis=axis(style.LOG_G_TITLE),
        yaxis=axis("Weight", zeroline=True, zerolinecolor=style.MUTED),
        showlegend=True,
    )


def distribution_figure(
    values: FloatArray,
    in_second: BoolArray,
    classes: Sequence[str],
    title: str,
    tail_limits: FloatArray | None = None,
    rows: IntArray | None = None,
) -> PlotlyFigure:
    """A histogram of one value per trace, whole and by class, with any training tails shaded.

    Given the `rows` of the table that the values belong to, a range of them can be selected.
    """
    edges, colors = _histogram_edges(values), list(style.class_colors(classes).values())
    # Outliers are gathered in the end bins rather than dropped.
    values = values.clip(edges[0], edges[-1])
    curves = [_step_curve(edges, values, "all traces", style.INK, filled=False)]
    for name, members, color in zip(classes, (~in_second, in_second), colors, strict=True):
        curves.append(_step_curve(edges, values[members], f"class {plain_text(name)}", color))
    layout: dict[str, Any] = {}
    if tail_limits is not None:
        ends = (edges[0], edges[-1])
        layout["shapes"] = list(map(_tail_band, ends, tail_limits, colors, ("left", "right")))
    shown = figure(
        curves,
        xaxis=axis(title, range=[edges[0], edges[-1]]),
        yaxis=axis("Traces", rangemode="tozero"),
        **layout,
    )
    return shown if rows is None else link_rows(shown, values, rows=rows)


def _histogram_edges(values: FloatArray) -> FloatArray:
    low, first, third, high = np.quantile(values, [0.005, 0.25, 0.75, 0.995]).tolist()
    margin = 0.12 * (high - low) or 1.0
    # Half of Freedman and Diaconis's width, which is made for a single hump.
    width = (third - first) / len(values) ** (1 / 3) or margin
    bins = int(np.clip((high - low) / width, 12, 100))
    return np.linspace(low - margin, high + margin, bins + 1)


def _step_curve(
    edges: FloatArray, values: FloatArray, name: str, color: str, filled: bool = True
) -> dict[str, Any]:
    counts, width = np.histogram(values, edges)[0], 1.5 if filled else 2.5
    return line_curve(bin_centers(edges), counts, name, shape="hvh", color=color, width=width) | {
        "fill": "tozeroy" if filled else "none",
        "hovertemplate": "%{y} traces near %{x:.3g}",
    }


def _tail_band(end: float, limit: float, color: str, side: str) -> dict[str, Any]:
    label = {"text": "training tail", "textposition": f"top {side}", "padding": 6}
    return vertical_band(
        float(end), float(limit), fillcolor=color, opacity=0.13, layer="below", label=label
    )
