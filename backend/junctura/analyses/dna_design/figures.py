"""Designed sequences, and what single substitutions do to the first."""

from functools import partial
from typing import Any

import numpy as np

from junctura.analyses.base import Figure, Parameters, Result
from junctura.analyses.shared.dna.grid import Grid
from junctura.dna.sequences import BASES, Sequences
from junctura.plotting.style import (
    DIVERGING_SCALE,
    INK,
    LOG_G_TITLE,
    PALETTE,
    PlotlyFigure,
    axis,
    figure,
)

_MOST_DRAWN = 20
_LONGEST_LETTERED = 60
_BASE_COLOURS = ("#F6D9A0", "#CBE6F6", "#7DB9E0", "#FBEFD6")


def design_figures(result: Result) -> list[Figure]:
    how = "exact" if result.summary["substitutions_are_exact"] else "predicted"
    return [
        Figure(
            "best",
            "Best sequences",
            f"The first {min(_MOST_DRAWN, result.table.height)} from 5′ to 3′, with G·C pairs in "
            "blue, and their exact conductances.",
            partial(_best, result),
            wide=True,
        ),
        Figure(
            "substitutions",
            "Substitution map",
            f"The {how} change in log G when one base pair of the first sequence is replaced, "
            "whether or not the constraints allow it. Letters mark the sequence itself.",
            partial(_substitutions, result),
            wide=True,
        ),
    ]


def _best(result: Result, view: Parameters) -> PlotlyFigure:
    table, grid = result.table.head(_MOST_DRAWN), Grid.of(result)
    codes = Sequences.from_strings(table["sequence"]).codes.reshape(len(table), -1)
    ranks = np.arange(1, len(table) + 1)
    letters = {
        "type": "heatmap",
        "x": np.arange(1, codes.shape[1] + 1),
        "y": ranks,
        "z": codes,
        "zmin": 0,
        "zmax": 3,
        "colorscale": [[code / 3, colour] for code, colour in enumerate(_BASE_COLOURS)],
        "showscale": False,
        "text": [list(strand) for strand in table["sequence"]],
        "hovertemplate": "%{text} at position %{x}<extra></extra>",
        **_lettering(codes.shape[1]),
    }
    values = {
        "type": "scatter",
        "mode": "markers",
        "x": table["log10_g"].to_numpy(),
        "y": ranks,
        "xaxis": "x2",
        "marker": {"color": PALETTE[0], "size": 8},
        "hovertemplate": "%{text}<br>log(G/G₀) = %{x:.4f}<extra></extra>",
        **grid.points(ranks - 1),
    }
    return figure(
        [letters, values],
        xaxis=axis("Position", domain=[0, 0.7], showgrid=False, **_whole(codes.shape[1])),
        xaxis2=axis(LOG_G_TITLE, domain=[0.74, 1], nticks=4),
        yaxis=axis("Rank", range=[len(table) + 0.5, 0.5], showgrid=False, **_whole(len(table))),
        showlegend=False,
        **grid.layout([0]),
    )


def _substitutions(result: Result, view: Parameters) -> PlotlyFigure:
    strand, effects = result.table["sequence"][0], result.arrays["substitutions"]
    heatmap = {
        "type": "heatmap",
        "x": np.arange(1, len(strand) + 1),
        "y": list(BASES),
        "z": effects.T.round(4),
        "zmid": 0,
        "colorscale": DIVERGING_SCALE,
        "colorbar": {"title": {"text": "Δ log G", "side": "right"}, "thickness": 12},
        "text": [[base * (base == own) for own in strand] for base in BASES],
        "hovertemplate": "%{y} at position %{x}: %{z:+.3f} decades<extra></extra>",
        **_lettering(len(strand)),
    }
    return figure(
        [heatmap],
        xaxis=axis("Position, from 5′", showgrid=False, **_whole(len(strand))),
        yaxis=axis("New base", autorange="reversed", showgrid=False),
        **Grid.of(result).layout([0]),
    )


def _lettering(length: int) -> dict[str, Any]:
    if length > _LONGEST_LETTERED:
        return {}
    return {"texttemplate": "%{text}", "textfont": {"color": INK, "size": 11}, "xgap": 1, "ygap": 1}


def _whole(count: int) -> dict[str, Any]:
    return {"dtick": 1} if count <= 12 else {}
