"""The figures of `steps`."""

import numpy as np

from junctura.analyses.base import Figure, Result
from junctura.analyses.shared.figures.classes import class_names
from junctura.analyses.shared.figures.plateaus import plateau_figures
from junctura.analyses.steps.schema import StepsSummary
from junctura.plotting import style
from junctura.plotting.elements import line_curve
from junctura.plotting.style import PlotlyFigure


def figures(result: Result[StepsSummary]) -> list[Figure]:
    figures = list(plateau_figures(result))
    if "typical_names" in result.arrays:
        typical = Figure(
            "typical-traces",
            "Each class's typical trace",
            "At each distance, the line is the median of the class's traces, and the band holds "
            "the middle half of them. The line falls where half of the plateaus have ended.",
            lambda _: _typical_traces(result),
        )
        figures.insert(1, typical)
    return figures


def _typical_traces(result: Result[StepsSummary]) -> PlotlyFigure:
    arrays, data = result.arrays, []
    colors, distances = style.class_colors(class_names(result)), arrays["typical_distances"]
    for name, quartiles in zip(
        arrays["typical_names"].tolist(), arrays["typical_quartiles_log_g0"], strict=True
    ):
        known = np.isfinite(quartiles[1])
        x, label = distances[known].round(4), style.plain_text(name)
        low, median, high = quartiles[:, known].astype(float).round(3)
        outline = np.append(x, x[::-1]), np.append(low, high[::-1])
        band = line_curve(*outline, f"{label}, middle half", width=0)
        band |= {"fill": "toself", "fillcolor": colors[name], "opacity": 0.2}
        band |= {"legendgroup": label, "showlegend": False, "hoverinfo": "skip"}
        line = line_curve(x, median, label, color=colors[name], width=2.5)
        data += [band, line | {"legendgroup": label, "hovertemplate": "%{x:.3g}: log G %{y:.2f}"}]
    settings = result.summary["settings"]
    origin = f"{settings['align_g0']:.3g} G₀"
    return style.figure(
        data,
        xaxis=style.axis(f"Distance from {origin} ({settings['distance_unit']})"),
        yaxis=style.axis(style.LOG_G_TITLE),
        showlegend=True,
    )
