"""Two classifications of the same rows, or two values of each, against each other."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.plotting import style
from junctura.plotting.style import PlotlyFigure

CROSS_TABLE_CAPTION = (
    "Traces by their class in each classification. Percentages and colours are shares of the row."
)


def cross_table(
    counts: NDArray[np.number], names: Sequence[Sequence[str]], titles: Sequence[str]
) -> PlotlyFigure:
    """`names` and `titles` are those of the rows, and then of the columns."""
    heatmap = {
        "type": "heatmap",
        "z": (100 * counts / counts.sum(axis=1, keepdims=True).clip(1)).round(1),
        "text": counts.tolist(),
        "zmin": 0,
        "zmax": 100,
        "colorscale": style.DENSITY_SCALE,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "texttemplate": "%{text}<br>%{z:.0f}%" if max(counts.shape) <= 6 else "%{text}",
        "hovertemplate": "%{y} and %{x}: %{text} traces, %{z}%<extra></extra>",
    }
    down, across = (
        style.axis(
            style.plain_text(title),
            tickvals=list(range(len(ticks))),
            ticktext=list(map(style.plain_text, ticks)),
            showgrid=False,
        )
        for ticks, title in zip(names, titles, strict=True)
    )
    return style.figure([heatmap], xaxis=across, yaxis=down | {"autorange": "reversed"})


def paired_conductances(pairs: pl.DataFrame, titles: Sequence[str]) -> PlotlyFigure:
    """`pairs` has `sequence`, `first` and `second`."""
    points = {
        "type": "scatter",
        "mode": "markers",
        "x": pairs["first"].round(4).to_numpy(),
        "y": pairs["second"].round(4).to_numpy(),
        "text": [s if len(s) <= 30 else f"{s[:30]}…" for s in pairs["sequence"]],
        "marker": {"color": style.PALETTE[0], "size": 8 if len(pairs) < 60 else 4, "opacity": 0.7},
        "hovertemplate": "%{text}<br>%{x:.3f} and %{y:.3f}<extra></extra>",
    }
    values = pairs.select("first", "second").to_numpy()
    low, high = float(values.min()) - 0.2, float(values.max()) + 0.2
    line = {"color": style.MUTED, "width": 1, "dash": "dot"}
    across, up = (style.axis(f"{style.LOG_G_TITLE}, {title}") for title in titles)
    equal = {"type": "line", "line": line, "x0": low, "y0": low, "x1": high, "y1": high}
    return style.figure([points], xaxis=across, yaxis=up, shapes=[equal])
