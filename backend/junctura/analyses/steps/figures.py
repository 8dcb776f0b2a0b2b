"""The figures of `steps`."""

from collections.abc import Iterator

import numpy as np

from junctura.analyses.base import Figure, Result
from junctura.analyses.shared.figures.classes import class_names
from junctura.analyses.shared.figures.plateaus import _unit, plateau_figures
from junctura.plotting import style
from junctura.plotting.style import PlotlyFigure


def figures(result: Result) -> list[Figure]:
    of_plateaus = list(plateau_figures(result))
    return [*of_plateaus[:1], *typical_figures(result), *of_plateaus[1:]]


def typical_figures(result: Result) -> Iterator[Figure]:
    """Of a result with `typical_arrays`."""
    if "typical_names" in result.arrays:
        yield Figure(
            "typical-traces",
            "Each class's typical trace",
            "At each distance, the line is the median of the class's traces, and the band holds "
            "the middle half of them. The line falls where half of the plateaus have ended.",
            lambda _: _typical_traces(result),
        )


def _typical_traces(result: Result) -> PlotlyFigure:
    arrays, data = result.arrays, []
    colors, distances = style.class_colors(class_names(result)), arrays["typical_distances"]
    for name, quartiles in zip(
        arrays["typical_names"].tolist(), arrays["typical_quartiles_log_g0"], strict=True
    ):
        known = np.isfinite(quartiles[1])
        x, (low, median, high) = (
            distances[known].round(4),
            quartiles[:, known].astype(float).round(3),
        )
        curve = {"type": "scatter", "mode": "lines", "legendgroup": style.plain_text(name)}
        band = {
            "name": f"{style.plain_text(name)}, middle half",
            "x": np.append(x, x[::-1]),
            "y": np.append(low, high[::-1]),
            "fill": "toself",
            "fillcolor": colors[name],
            "opacity": 0.2,
            "line": {"width": 0},
            "showlegend": False,
            "hoverinfo": "skip",
        }
        line = {
            "name": style.plain_text(name),
            "x": x,
            "y": median,
            "line": {"color": colors[name], "width": 2.5},
            "hovertemplate": "%{x:.3g}: log G %{y:.2f}",
        }
        data += [curve | band, curve | line]
    origin = f"{result.summary['settings']['align_g0']:.3g} G₀"
    return style.figure(
        data,
        xaxis=style.axis(f"Distance from {origin} ({_unit(result)})"),
        yaxis=style.axis(style.LOG_G_TITLE),
        showlegend=True,
    )
