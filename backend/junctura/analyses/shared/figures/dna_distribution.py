"""Conductances over a set of sequences: their histogram, their order, and their mechanisms."""

from functools import partial
from typing import Any

import numpy as np

from junctura.analyses.base import Figure, Parameters, Result
from junctura.analyses.shared.figures.dna_grid import COLOURS, Grid, spread_over
from junctura.dna import trends
from junctura.plotting.style import INK, LOG_G_TITLE, MUTED, PALETTE, PlotlyFigure, axis, figure

_MAX_POINTS = 10_500
_LETTERS_ON_AXIS = 50
_MECHANISM_COLOURS = (PALETTE[2], PALETTE[0], PALETTE[1])
_HOVER = "%{text}<br>row %{customdata}<br>log(G/G₀) = %{y:.3f}<extra>%{fullData.name}</extra>"


def distribution_figures(result: Result) -> list[Figure]:
    """For a table with a row per sequence and condition, and `conditions` in its summary."""
    grid = Grid.of(result)
    caption = "How many sequences have each conductance."
    figures = [Figure("histogram", "Conductances", caption, partial(_histogram, grid), grid.view())]
    if len(grid.rows) > 1:
        caption = (
            "Sequences in order of their conductance under the first condition in the legend. "
            "Dephasing lifts poor conductors by decades, and barely moves good ones."
        )
        figures += [
            Figure("sorted", "Sorted conductances", caption, partial(_sorted, grid), grid.view())
        ]
    if between := result.summary.get("alpha_between"):
        ballistic, hopping = trends.MECHANISM_EDGES
        caption = (
            f"Each point is a sequence, with G ∝ γ_d^α. It is ballistic below α = {ballistic}, and "
            f"hopping above {hopping}. The lines mark α = 0, 1 and 2."
        )
        pair = (between["lower_gamma_d_mev"], between["higher_gamma_d_mev"])
        build = partial(_mechanism, grid, pair)
        figures += [Figure("mechanism", "Transport mechanisms", caption, build, grid.view())]
    return figures


def _histogram(grid: Grid, view: Parameters) -> PlotlyFigure:
    columns = grid.series(view)
    series = [values[np.isfinite(values)] for values in grid.log10_g[:, columns].T]
    lowest = min((values.min() for values in series if len(values)), default=0.0)
    highest = max((values.max() for values in series if len(values)), default=0.0)
    bins = np.clip(2 * np.sqrt(len(grid.rows)), 10, 100) * (1 + (len(columns) > 1))
    width = max(highest - lowest, 0.5) / bins
    edges = lowest + width * np.arange(-1.5, (highest - lowest) / width + 2)
    if len(edges) < 10:
        edges = lowest + width * np.arange(-5.5, 12)
    data = []
    for column, values, colour in zip(columns, series, COLOURS, strict=False):
        if len(columns) == 1:
            look: dict[str, Any] = {"type": "bar", "marker": {"color": colour}}
        else:
            line = {"color": colour, "shape": "hvh", "width": 1.5}
            look = {"type": "scatter", "mode": "lines", "line": line}
            look |= {"fill": "tozeroy", "fillcolor": _faint(colour)}
        data.append(
            {
                "x": (edges[:-1] + edges[1:]) / 2,
                "y": np.histogram(values, edges)[0],
                "name": grid.label(column, columns),
                "hovertemplate": "%{y} near %{x:.2f}<extra>%{fullData.name}</extra>",
                **look,
            }
        )
    whole = {"dtick": 1} if max(trace["y"].max() for trace in data) < 6 else {}
    plot = figure(
        data,
        xaxis=axis(LOG_G_TITLE),
        yaxis=axis("Sequences", rangemode="tozero", **whole),
        bargap=0.05,
        **grid.layout(columns),
    )
    # Under several conditions, a range would not say which one it means.
    return grid.linked(plot, grid.log10_g[:, columns[0]]) if len(columns) == 1 else plot


def _faint(colour: str) -> str:
    return "rgba({},{},{},0.12)".format(*bytes.fromhex(colour[1:]))


def _sorted(grid: Grid, view: Parameters) -> PlotlyFigure:
    columns = grid.series(view)
    solved = np.flatnonzero(np.isfinite(grid.log10_g[:, columns]).any(axis=1))
    # Ties keep their order while every point is drawn; a stable sort is several times slower.
    order = solved[np.argsort(grid.log10_g[solved, columns[0]], stable=len(solved) <= 2_500)]
    ranks = spread_over(len(order), min(2_500, _MAX_POINTS // len(columns)))
    points = grid.points(order[ranks])
    data = [
        {
            "type": "scatter",
            "mode": "markers",
            "x": ranks + 1,
            "y": grid.log10_g[order[ranks], column].round(4),
            "name": grid.label(column, columns),
            "marker": {"color": colour, "size": 8 if len(ranks) < 60 else 3.5},
            "hovertemplate": _HOVER,
            **points,
        }
        for column, colour in zip(columns, COLOURS, strict=False)
    ]
    shown = "" if len(ranks) == len(order) else f" ({len(ranks):,} of {len(order):,} drawn)"
    across = axis(f"Rank{shown}", tickformat=",d", **({"dtick": 1} if len(order) < 10 else {}))
    if len(order) * (max(map(len, points["text"]), default=0) + 1) <= _LETTERS_ON_AXIS:
        across |= {"tickvals": ranks + 1, "ticktext": points["text"], "tickangle": 0}
    plot = figure(data, xaxis=across, yaxis=axis(LOG_G_TITLE), **grid.layout(columns))
    plot["layout"]["legend"] |= {"itemsizing": "constant"}
    rank = np.full(len(grid.rows), np.nan)
    rank[order] = np.arange(len(order)) + 1
    return grid.linked(plot, rank)


def _mechanism(grid: Grid, pair: tuple[float, float], view: Parameters) -> PlotlyFigure:
    by_gamma_d = {grid.conditions[i]["gamma_d_mev"]: i for i in grid.chosen(view, "gamma_d_mev")}
    columns = [by_gamma_d[gamma_d] for gamma_d in pair]
    x, y = grid.log10_g[:, columns].T
    alpha = trends.dephasing_exponent((x, y), pair)
    kinds, data = trends.mechanism_index(alpha), []
    for kind, name in enumerate(trends.MECHANISMS):
        members = np.flatnonzero(kinds == kind)
        drawn = members[np.argsort(x[members])][spread_over(len(members), _MAX_POINTS // 3)]
        points = grid.points(drawn)
        labels = zip(points["text"], alpha[drawn], strict=True)
        data.append(
            {
                "type": "scatter",
                "mode": "markers",
                "x": x[drawn].round(4),
                "y": y[drawn].round(4),
                "name": f"{name} ({len(members):,})",
                "marker": {"color": _MECHANISM_COLOURS[kind], "size": 8 if len(x) < 60 else 3.5},
                "customdata": points["customdata"],
                "text": [f"{strand}<br>α = {value:.2f}" for strand, value in labels],
                "hovertemplate": _HOVER,
            }
        )
    known = kinds >= 0
    (left, right), (bottom, top) = _padded(x[known]), _padded(y[known])
    layout = grid.layout(columns)
    for exponent in range(3):
        lift = exponent * np.log10(pair[1] / pair[0])
        line = {"color": MUTED, "width": 1, "dash": "dot"}
        ends = {"x0": left, "x1": right, "y0": left + lift, "y1": right + lift}
        layout.setdefault("shapes", []).append({"type": "line", "line": line, **ends})
        # At the upper end, where there are fewest points.
        end = min(right, top - lift - 0.04 * (top - bottom))
        if end > left and end + lift > bottom:
            label = {"text": f"α = {exponent}", "showarrow": False, "font": {"color": INK}}
            place = {"x": end, "y": end + lift, "xanchor": "right", "yanchor": "middle"}
            layout["annotations"].append(label | place | {"yshift": 6})
    titles = [f"{LOG_G_TITLE} at {grid.label(column, columns)}" for column in columns]
    plot = figure(
        data,
        xaxis=axis(titles[0], range=[left, right]),
        yaxis=axis(titles[1], range=[bottom, top]),
        showlegend=True,
        **layout,
    )
    plot["layout"]["legend"] |= {"itemsizing": "constant"}
    return grid.linked(plot, x, y)


def _padded(values: np.ndarray) -> tuple[float, float]:
    lowest, highest = (float(values.min()), float(values.max())) if len(values) else (-1.0, 0.0)
    margin = max(0.08 * (highest - lowest), 0.3)
    return lowest - margin, highest + margin
