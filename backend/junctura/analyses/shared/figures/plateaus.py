"""Figures of plateaus, from a table with a row for each; and each class's typical trace."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from junctura.analyses.base import Figure, Result
from junctura.analyses.shared.figures.classes import class_names, class_scatter
from junctura.analyses.shared.figures.value_histogram import value_histogram
from junctura.plotting import style
from junctura.plotting.links import linked
from junctura.plotting.style import PlotlyFigure


def plateau_figures(result: Result) -> Iterator[Figure]:
    """Of a result whose table is a `plateau_table` with a `class`."""
    table, unit = result.table, _unit(result)
    if table.is_empty():
        return
    per = unit.removesuffix("s")
    titles = [f"Plateau length ({unit})", f"Plateau level, {style.LOG_G_TITLE}"]
    yield Figure(
        "level-length",
        "Level against length",
        "Each point is a plateau. A molecule makes a band at one level; a dirty or soft contact "
        "leaves short plateaus at every level.",
        lambda _: class_scatter(result, (f"length_{unit}", "level_log_g0"), titles),
    )
    yield Figure(
        "levels",
        "Plateau levels",
        "Each plateau counts once, however long it is. A conductance histogram weighs the long "
        "and the high ones more.",
        lambda _: _histogram(result, "level_log_g0", titles[1]),
    )
    yield Figure(
        "slopes",
        "Plateau slopes",
        "Positive where the conductance falls as the junction is stretched. A short plateau says "
        "little of its slope, and is drawn towards the usual one.",
        lambda _: _histogram(
            result, f"slope_decades_per_{per}", f"Slope (decades lost per {per})", 0
        ),
    )
    if (table["step"] > 1).any():
        yield Figure(
            "transitions",
            "Which level follows which",
            "Each point is a plateau and the next one of its trace. Under the diagonal the "
            "junction steps down. Crowds on both sides mean that it switches back and forth.",
            lambda _: _transitions(result),
        )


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


def _unit(result: Result) -> str:
    return str(result.summary["settings"]["distance_unit"])


def _histogram(result: Result, column: str, title: str, about: float | None = None) -> PlotlyFigure:
    table, colors = result.table, style.class_colors(class_names(result))
    groups = {name: table[column].filter(table["class"] == name).to_numpy() for name in colors}
    shown = value_histogram(groups, title, "Plateaus", about, colors=list(colors.values()))
    return linked(shown, table[column])


def _transitions(result: Result) -> PlotlyFigure:
    following = pl.when(pl.col("step").shift(-1) > 1).then(pl.col("level_log_g0").shift(-1))
    table = result.table.with_columns(next_log_g0=following)
    titles = [f"{which} plateau, {style.LOG_G_TITLE}" for which in ("One", "The next")]
    columns = "level_log_g0", "next_log_g0"
    shown = class_scatter(Result(result.summary, table, result.arrays), columns, titles)
    levels = table.select(columns).drop_nulls().to_numpy()
    low, high = float(levels.min()) - 0.2, float(levels.max()) + 0.2
    diagonal = {"type": "line", "x0": low, "y0": low, "x1": high, "y1": high, "layer": "below"}
    shown["layout"]["shapes"] = [diagonal | {"line": {"color": style.MUTED, "width": 1}}]
    return shown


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
