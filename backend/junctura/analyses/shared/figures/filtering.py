"""The figures of a set that has been split into molecular and tunnelling traces."""

from typing import Any

import numpy as np

from junctura.analyses.base import Figure
from junctura.analyses.shared.figures.classes import class_figures
from junctura.analyses.shared.figures.drift import yield_figures
from junctura.analyses.shared.figures.trace_histograms import distance_title
from junctura.analyses.shared.summaries import TRACE_KINDS, AnyResult
from junctura.plotting import style
from junctura.plotting.elements import line_curve, vertical_line
from junctura.plotting.links import link_rows
from junctura.plotting.style import PlotlyFigure
from junctura.traces.histograms.records import Histograms, bin_centers

KIND_COLORS = style.class_colors(TRACE_KINDS)
_PANEL_COLUMNS = 4


def filter_figures(result: AnyResult) -> list[Figure]:
    histogram_1d, *images = (f for f in class_figures(result) if f.name.startswith("histogram-"))
    return [
        *images,
        histogram_1d,
        Figure(
            "probability",
            "How sure the network is",
            "Left of the dashed line, the network takes a trace for tunnelling; colours give the "
            "final class. In a clean split, few lie between the ends. Counts are logarithmic.",
            lambda _: _probabilities(result),
        ),
        Figure(
            "least-certain",
            "The least certain traces",
            "Those nearest the threshold, each with its probability of being molecular and in the "
            "colour of its class. If they look clear to you, move `threshold`.",
            lambda _: _least_certain(result),
            wide=True,
        ),
        *yield_figures(result),
    ]


def _probabilities(result: AnyResult) -> PlotlyFigure:
    values, edges = result.table["molecular_probability"], np.linspace(0, 1, 51)
    bars = []
    for name in (row["class"] for row in result.summary["classes"]):
        counts = np.histogram(values.filter(result.table["class"] == name), edges)[0]
        bar = {"type": "bar", "name": name, "x": bin_centers(edges).round(2), "y": counts}
        bars.append(
            bar | {"marker": {"color": KIND_COLORS[name]}, "hovertemplate": "%{x}: %{y} traces"}
        )
    limit = 1 - result.summary["network"]["threshold"]
    figure = style.figure(
        bars,
        xaxis=style.axis("Probability of being molecular", range=[0, 1]),
        yaxis=style.axis("Traces", type="log", dtick=1, range=[-0.2, np.log10(2 * len(values))]),
        barmode="stack",
        bargap=0.08,
        shapes=[vertical_line(limit, color=style.INK, width=1, dash="dash")],
    )
    return link_rows(figure, values.to_numpy())


def _least_certain(result: AnyResult) -> PlotlyFigure:
    arrays, curves, titles = result.arrays, [], []
    filled = next(n for n in range(len(KIND_COLORS)) if f"class_{n}_counts" in arrays)
    histograms = Histograms.from_arrays(arrays, f"class_{filled}_")
    lowest, count = histograms.log_g_edges[0] - 0.7, len(arrays["example_rows"])
    across, down = min(count, _PANEL_COLUMNS), -(-count // _PANEL_COLUMNS)
    axes: dict[str, Any] = {}
    for panel, row in enumerate(result.table[arrays["example_rows"]].iter_rows(named=True)):
        number, drawn = str(panel + 1) * (panel > 0), np.isfinite(arrays["example_distance"][panel])
        conductance_g0 = arrays["example_g0"][panel, drawn].astype(np.float64)
        x = arrays["example_distance"][panel, drawn].astype(np.float64).round(4)
        log_g = np.log10(np.maximum(conductance_g0, 10**lowest)).round(2)
        curve = line_curve(x, log_g, width=1.2, color=KIND_COLORS[row["class"]])
        curve |= {
            "customdata": np.full(len(x), row["trace"]),
            "xaxis": f"x{number}",
            "yaxis": f"y{number}",
        }
        curves.append(curve | {"hovertemplate": "log G %{y:.2f}<extra></extra>"})
        name = style.plain_text(f"{row.get('dataset', 'trace')} {row['trace']}")
        corner = {"xref": f"x{number} domain", "yref": f"y{number} domain", "x": 1, "y": 1}
        text = f"{name}: {row['molecular_probability']:.2f}"
        titles.append(corner | {"text": text, "showarrow": False, "font": {"size": 12}})
        axes[f"xaxis{number}"] = style.axis(
            distance_title(histograms) * (panel >= count - across),
            range=histograms.distance_edges[[0, -1]].tolist(),
        )
        axes[f"yaxis{number}"] = style.axis(
            style.LOG_G_TITLE * (panel % across == 0),
            range=[float(lowest), float(histograms.log_g_edges[-1])],
        )
    grid = {"rows": down, "columns": across, "pattern": "independent", "xgap": 0.15, "ygap": 0.22}
    return style.figure(
        curves, grid=grid, annotations=titles, showlegend=False, height=90 + 170 * down, **axes
    )
