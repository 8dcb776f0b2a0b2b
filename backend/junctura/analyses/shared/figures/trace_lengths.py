"""Step lengths and the initial configuration, for any analysis that has classes of traces."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from junctura.analyses.base import Figure, Parameters
from junctura.analyses.shared.figures.trace_histograms import (
    Histogram1dView,
    class_color,
    histogram_1d,
    outline,
)
from junctura.plotting import style
from junctura.plotting.style import PlotlyFigure
from junctura.traces.histograms.counts import Histograms, centers

Classes = Mapping[str, Histograms]

GOLD_LENGTH = "Distance spent between 0.5 and 1.5 G0 in the last contact before the rupture."


class LengthView(Parameters):
    bins: int | None = Field(
        None,
        ge=2,
        le=500,
        title="Bins",
        description="Met as nearly as whole steps to a bin allow. Empty: by the number of traces.",
    )
    longest: float | None = Field(
        None,
        gt=0,
        le=1e9,
        title="Longest (nm or samples)",
        description="Empty: enough for 99% of the traces.",
    )
    as_shares: bool = Field(
        False, title="Equal areas", description="Shows each curve as a share of its own traces."
    )


def start_figures(classes: Classes, colors: Sequence[str] | None = None) -> list[Figure]:
    """`step-length` and `initial-configuration`, each only if the traces have one."""
    steps = Figure(
        "step-length",
        "Length of the 1 G₀ step",
        f"{GOLD_LENGTH} Traces at zero broke straight from a thicker contact. A second peak at "
        "greater length suggests a chain of atoms.",
        lambda view: step_length_histogram(classes, view, colors),
        LengthView,
    )
    initial = Figure(
        "initial-configuration",
        "Initial configuration",
        "Only the samples just after the rupture: the state in which junctions form.",
        lambda view: initial_histogram(classes, view, colors),
        Histogram1dView,
    )
    has_steps = any(len(each.gold_lengths) for each in classes.values())
    has_initial = any(each.initial_counts.any() for each in classes.values())
    return [steps] * has_steps + [initial] * has_initial


def initial_histogram(
    classes: Classes,
    view: Histogram1dView = Histogram1dView(),  # noqa: B008
    colors: Sequence[str] | None = None,
) -> PlotlyFigure:
    """The 1D histogram of the first 0.1 nm after the rupture, one curve for each class."""
    initial = {
        name: replace(each, counts=each.initial_counts, traces=each.initial_traces)
        for name, each in classes.items()
    }
    figure, first = histogram_1d(initial, view, colors), next(iter(classes.values()))
    reach = f"{first.initial_length:.3g} {first.distance_unit}"
    low, high = first.log_g_edges[[0, -1]].tolist()
    figure["layout"]["xaxis"] = style.axis(
        f"{style.LOG_G_TITLE} in the first {reach} after the rupture",
        range=[low, min(high, 0) if low < -1 else high],
    )
    return figure


def step_length_histogram(
    classes: Classes,
    view: LengthView = LengthView(),  # noqa: B008
    colors: Sequence[str] | None = None,
) -> PlotlyFigure:
    first = next(iter(classes.values()))
    lengths = {name: each.gold_lengths for name, each in classes.items()}
    step = max(each.step for each in classes.values())
    return length_histogram(
        lengths, step, f"1 G₀ step length ({first.distance_unit})", view, colors
    )


def length_histogram(
    lengths: Mapping[str, NDArray[np.floating]],
    step: float,
    title: str,
    view: LengthView,
    colors: Sequence[str] | None = None,
) -> PlotlyFigure:
    """Traces by a length, for each class and for all of them. NaN is no length."""
    lengths = {name: values[np.isfinite(values)] for name, values in lengths.items()}
    pooled = np.concatenate(list(lengths.values()))
    edges = _edges(pooled, step, view)
    curves = [
        outline(name, centers(edges), _heights(values, edges, view), class_color(n, colors), "%{x}")
        for n, (name, values) in enumerate(lengths.items())
    ]
    if len(curves) > 1:
        both = outline("All", centers(edges), _heights(pooled, edges, view), style.INK, "%{x}")
        curves.append(both | {"fill": "none"})
    if beyond := int((pooled > edges[-1]).sum()):
        title += f"; traces off the axis: {beyond:,}"
    # Each curve runs between bin centres, which would leave out half of the first bin.
    for curve in curves:
        curve["x"], curve["y"] = (
            np.append(2 * edges[0] - curve["x"][0], curve["x"]),
            np.append(0, curve["y"]),
        )
    return style.figure(
        curves,
        xaxis=style.axis(title, range=edges[[0, -1]].tolist()),
        yaxis=style.axis("Share of traces (%)" if view.as_shares else "Traces", rangemode="tozero"),
        showlegend=len(curves) > 1,
    )


def _edges(lengths: NDArray[np.floating], step: float, view: LengthView) -> NDArray[np.float64]:
    """Lengths are whole steps, so each bin takes as many of those: else they would beat."""
    longest = view.longest or 1.25 * float(np.quantile(lengths, 0.99) if len(lengths) else 0)
    bins = view.bins or int(np.clip(3.5 * len(lengths) ** (1 / 3), 10, 80))
    width = step * max(round(longest / bins / step), 1)
    return width * np.arange(max(math.ceil(longest / width), 3) + 2.0) - step / 2


def _heights(
    lengths: NDArray[np.floating], edges: NDArray[np.float64], view: LengthView
) -> NDArray[np.float64]:
    counts = np.histogram(lengths, edges)[0].astype(np.float64)
    return counts * 100 / max(len(lengths), 1) if view.as_shares else counts
