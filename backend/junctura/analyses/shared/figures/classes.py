"""The figures of any analysis that gives classes of traces."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from junctura.analyses.base import Figure, Result
from junctura.analyses.shared.figures.trace_histograms import (
    Histogram1dView,
    Histogram2dView,
    histogram_1d,
    histogram_2d,
    outline,
)
from junctura.analyses.shared.figures.trace_lengths import start_figures
from junctura.learning.components import at_most
from junctura.plotting.links import linked, of_class
from junctura.plotting.style import PlotlyFigure, axis, class_colors, figure, plain_text
from junctura.traces.histograms.counts import Histograms, centers

# In the tree, a class that is split again.
_SPLIT_COLOR = "#DDE3E9"
_POINTS_SHOWN = 3000
_FEWEST_SHOWN = 100


def class_names(result: Result) -> list[str]:
    names: list[str] = result.arrays["class_names"].tolist()
    return names


def class_title(name: str) -> str:
    """A bare letter or number reads badly in a legend."""
    return f"class {name}" if re.fullmatch(r"[-\d.]+|[A-Z](/[A-Z])*", name) else name


def slugs(names: Sequence[str]) -> list[str]:
    """For figure names, which go into addresses: the names if they are plain, else 1, 2, …"""
    plain = [name.replace("/", "-") for name in names]
    if len(set(plain)) == len(plain) and all(re.fullmatch(r"[\w-]{1,40}", n, re.A) for n in plain):
        return plain
    return [str(number) for number in range(1, len(names) + 1)]


def class_histograms(result: Result) -> dict[str, Histograms]:
    """Of each class that holds traces."""
    return {
        name: Histograms.from_arrays(result.arrays, f"class_{number}_")
        for number, name in enumerate(class_names(result))
        if f"class_{number}_counts" in result.arrays
    }


def class_figures(result: Result) -> list[Figure]:
    """The 1D histogram, each class's 2D histogram, then step lengths and initial configurations."""
    names, histograms = class_names(result), class_histograms(result)
    titled = {class_title(name): each for name, each in histograms.items()}
    colors = [color for name, color in class_colors(names).items() if name in histograms]
    return [
        Figure(
            "histogram-1d",
            "Conductance histogram of each class",
            "Counts per trace, so that classes of different sizes compare directly.",
            lambda view: histogram_1d(titled, view, colors),
            Histogram1dView,
        ),
        *(
            Figure(
                f"histogram-2d-{slug}",
                f"Class {name}: conductance against distance",
                "A plateau is a level band, and tunnelling a falling one.",
                partial(_class_image, name, histograms[name]),
                Histogram2dView,
            )
            for name, slug in zip(names, slugs(names), strict=True)
            if name in histograms
        ),
        *start_figures(titled, colors),
    ]


def _class_image(name: str, histograms: Histograms, view: Histogram2dView) -> PlotlyFigure:
    return of_class(histogram_2d(histograms, view), name)


def class_scatter(result: Result, columns: tuple[str, str], titles: list[str]) -> PlotlyFigure:
    """Two columns, by class. Large classes are thinned, but never so far as to lose a small one."""
    table, random, data = result.table, np.random.default_rng(0), []
    x, y = (table[column].to_numpy() for column in columns)
    placed = np.isfinite(x + y)
    for name, color in class_colors(class_names(result)).items():
        rows = np.flatnonzero((table["class"] == name).fill_null(False).to_numpy() & placed)
        if len(rows):
            shown = at_most(
                rows, max(_POINTS_SHOWN * len(rows) // placed.sum(), _FEWEST_SHOWN), random
            )
            few = placed.sum() < 1000
            data.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "name": plain_text(name),
                    "x": x[shown],
                    "y": y[shown],
                    "customdata": table["trace"].to_numpy()[shown],
                    "marker": {"color": color, "size": 7 if few else 4, "opacity": 0.6},
                    "hovertemplate": "trace %{customdata}: %{x:.3g}, %{y:.3g}",
                }
            )
    axes = {"xaxis": axis(titles[0]), "yaxis": axis(titles[1])}
    return linked(figure(data, **axes, showlegend=True), x, y)


def probability_figure(result: Result) -> Figure:
    def build(_: object) -> PlotlyFigure:
        names, table = class_names(result), result.table
        edges = np.linspace(
            np.floor(10 * table["probability"].drop_nulls().to_numpy().min() - 1) / 10, 1, 41
        )
        curves = []
        for name, color in class_colors(names).items():
            values = table["probability"].filter(table["class"] == name).to_numpy()
            counts = np.histogram(values, edges)[0].astype(float)
            curves.append(outline(class_title(name), centers(edges), counts, color, "%{x:.2f}"))
        drawn = figure(
            curves,
            xaxis=axis("Probability of the class given"),
            yaxis=axis("Traces", rangemode="tozero"),
        )
        return linked(drawn, table["probability"])

    return Figure(
        "probability",
        "How sure the network is",
        "Clear traces lie near 1. A network can also be sure of traces unlike any that it knows.",
        build,
    )


def tree_figure(nodes: Sequence[dict[str, Any]], leaves: Sequence[str]) -> PlotlyFigure:
    """`nodes` are the rows of a summary's `tree`, parents first."""
    colors = class_colors(leaves)
    paths = [node["class"] for node in nodes]
    icicle = {
        "type": "icicle",
        "ids": paths,
        "labels": list(map(plain_text, paths)),
        "parents": ["", *(path.rpartition("/")[0] or paths[0] for path in paths[1:])],
        "values": [node["traces"] for node in nodes],
        "customdata": [node["verdict"] for node in nodes],
        "branchvalues": "total",
        "sort": False,
        "tiling": {"orientation": "v"},
        "marker": {
            "colors": [colors.get(path, _SPLIT_COLOR) for path in paths],
            "line": {"width": 2},
        },
        "leaf": {"opacity": 1},
        "textposition": "middle center",
        "texttemplate": "<b>%{label}</b><br>%{percentRoot:.1%}<br>%{value:,} traces",
        "hovertemplate": "%{percentParent:.1%} of %{parent}<br>%{customdata}<extra></extra>",
    }
    return figure([icicle], margin={"l": 8, "r": 8, "t": 24, "b": 8})
