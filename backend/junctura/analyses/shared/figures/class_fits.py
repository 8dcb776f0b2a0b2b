"""The figures of classes that have been measured: fits, example traces and plateau lengths."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from junctura.analyses.base import Figure, Result
from junctura.analyses.shared.figures.classes import class_figures, class_histograms, class_names
from junctura.analyses.shared.figures.trace_histograms import Histogram1dView, distance_title
from junctura.analyses.shared.figures.trace_lengths import LengthView, length_histogram
from junctura.plotting import style
from junctura.plotting.links import linked
from junctura.plotting.style import PlotlyFigure

_MOST_EXAMPLES = 16


def fitted_class_figures(result: Result) -> list[Figure]:
    """As `class_figures`, with fits in the first; then example traces and plateau lengths."""
    first, *others = class_figures(result)
    fitted = replace(
        first,
        caption="Where each class's traces linger: a molecule makes a peak, and tunnelling does "
        "not. Counts are per trace, so small classes show as well as large ones. Dashed: the fits.",
        build=partial(_with_fits, result, first),
    )
    examples = Figure(
        "traces",
        "Example traces of each class",
        "Taken evenly through each class, not picked for their looks, and shifted apart.",
        lambda _: _examples(result),
        wide=True,
    )
    images = [each for each in others if each.name.startswith("histogram-2d")]
    return [fitted, *images, *_length_figures(result), *others[len(images) :], examples]


def _with_fits(result: Result, plain: Figure, view: Histogram1dView) -> PlotlyFigure:
    figure = plain.build(view)
    for number, (name, color) in enumerate(style.class_colors(class_names(result)).items()):
        curves = result.arrays.get(f"class_{number}_fit_curves")
        if curves is not None and np.isfinite(curves).any():
            figure["data"].append(
                {
                    "type": "scatter",
                    "mode": "lines",
                    "name": f"{style.plain_text(name)}, fit",
                    "x": curves[0].round(4),
                    "y": curves[1].round(4),
                    "line": {"color": color, "width": 2, "dash": "dash"},
                    "showlegend": False,
                }
            )
    return figure


def _length_figures(result: Result) -> Iterator[Figure]:
    histograms, table = class_histograms(result), result.table
    first = next(iter(histograms.values()))
    column = table[f"plateau_length_{first.distance_unit}"]
    lengths = {name: column.filter(table["class"] == name).drop_nulls() for name in histograms}
    kept = {name: values.to_numpy() for name, values in lengths.items() if len(values)}
    colors = [c for name, c in style.class_colors(class_names(result)).items() if name in kept]
    title = f"Plateau length ({first.distance_unit})"
    if kept:
        yield Figure(
            "plateau-length",
            "Plateau length of each class",
            "From the rupture to the plateau's end. The gap that the gold leaves as it snaps back "
            "is not included.",
            lambda view: linked(length_histogram(kept, first.step, title, view, colors), column),
            LengthView,
        )


def _examples(result: Result) -> PlotlyFigure:
    histograms, start = class_histograms(result), 0.0
    data: list[dict[str, Any]] = []
    each = max(_MOST_EXAMPLES // len(histograms), 1)
    for number, (name, color) in enumerate(style.class_colors(class_names(result)).items()):
        if name not in histograms:
            continue
        rows, curves = (result.arrays[f"class_{number}_example_{k}"] for k in ("rows", "curves"))
        for place, (row, curve) in enumerate(zip(rows[:each].tolist(), curves, strict=False)):
            distance, log_g = curve[:, np.isfinite(curve[0])].astype(np.float64)
            data.append(
                {
                    "type": "scatter",
                    "mode": "lines",
                    "name": style.plain_text(name),
                    "legendgroup": str(number),
                    "showlegend": place == 0,
                    "x": (distance + start).round(4),
                    "y": log_g.round(3),
                    "customdata": np.full(len(log_g), result.table["trace"][row]),
                    "line": {"color": color, "width": 1.1},
                    "hovertemplate": "trace %{customdata}: log G %{y:.2f}",
                }
            )
            start += 1.05 * distance.max(initial=0)
    return style.figure(
        data,
        xaxis=style.axis(f"{distance_title(next(iter(histograms.values())))}, shifted"),
        yaxis=style.axis(style.LOG_G_TITLE),
    )
