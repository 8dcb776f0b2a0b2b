"""Designed sequences, and what single substitutions do to the first."""

from functools import partial
from typing import Any

import numpy as np

from junctura.analyses.base import Figure, Parameters, Result
from junctura.analyses.dna_design.schema import DesignSummary
from junctura.analyses.shared.dna.grid import ResultGrid
from junctura.dna.sequences import BASES, Sequences
from junctura.plotting import style
from junctura.plotting.elements import heatmap, marker_curve
from junctura.plotting.style import PlotlyFigure, axis

_MAX_DRAWN = 20
_MAX_LETTERED_BP = 60
_BASE_COLORS = ("#F6D9A0", "#CBE6F6", "#7DB9E0", "#FBEFD6")


def figures(result: Result[DesignSummary]) -> list[Figure]:
    how = "exact" if result.summary["substitutions_are_exact"] else "predicted"
    return [
        Figure(
            "best",
            "Best sequences",
            f"The first {min(_MAX_DRAWN, result.table.height)} from 5′ to 3′, with G·C pairs in "
            "blue, and their exact conductances.",
            partial(_best_sequences, result),
            wide=True,
        ),
        Figure(
            "substitutions",
            "Substitution map",
            f"The {how} change in log G when one base pair of the first sequence is replaced, "
            "whether or not the constraints allow it. Letters mark the sequence itself.",
            partial(_substitution_map, result),
            wide=True,
        ),
    ]


def _best_sequences(result: Result[DesignSummary], view: Parameters) -> PlotlyFigure:
    table, grid = result.table.head(_MAX_DRAWN), ResultGrid.from_result(result)
    codes = Sequences.from_strings(table["sequence"]).codes.reshape(len(table), -1)
    ranks = np.arange(1, len(table) + 1)
    colors = [[code / 3, color] for code, color in enumerate(_BASE_COLORS)]
    length, count = codes.shape[1], len(table)
    letters = heatmap(np.arange(1, length + 1), ranks, codes, zmin=0, zmax=3, colorscale=colors)
    letters |= _cell_labels([list(strand) for strand in table["sequence"]])
    letters |= {"showscale": False, "hovertemplate": "%{text} at position %{x}<extra></extra>"}
    values = marker_curve(table["log10_g"].to_numpy(), ranks, color=style.PALETTE[0], size=8)
    values |= {"xaxis": "x2", "hovertemplate": "%{text}<br>log(G/G₀) = %{x:.4f}<extra></extra>"}
    return grid.figure(
        [letters, values | grid.point_labels(ranks - 1)],
        [0],
        xaxis=_cell_axis("Position", length, domain=[0, 0.7]),
        xaxis2=axis(style.LOG_G_TITLE, domain=[0.74, 1], nticks=4),
        yaxis=_cell_axis("Rank", count, range=[count + 0.5, 0.5]),
        showlegend=False,
    )


def _substitution_map(result: Result[DesignSummary], view: Parameters) -> PlotlyFigure:
    strand, effects = result.table["sequence"][0], result.arrays["substitutions"]
    cells = heatmap(np.arange(1, len(strand) + 1), list(BASES), effects.T.round(4), zmid=0)
    cells |= _cell_labels([[base * (base == own) for own in strand] for base in BASES]) | {
        "colorscale": style.DIVERGING_SCALE,
        "colorbar": {"title": {"text": "Δ log G", "side": "right"}, "thickness": 12},
        "hovertemplate": "%{y} at position %{x}: %{z:+.3f} decades<extra></extra>",
    }
    x_axis = _cell_axis("Position, from 5′", len(strand))
    y_axis = axis("New base", autorange="reversed", showgrid=False)
    return ResultGrid.from_result(result).figure([cells], [0], xaxis=x_axis, yaxis=y_axis)


def _cell_labels(text: list[list[str]]) -> dict[str, Any]:
    if len(text[0]) > _MAX_LETTERED_BP:
        return {"text": text}
    font = {"color": style.INK, "size": 11}
    return {"text": text, "texttemplate": "%{text}", "textfont": font, "xgap": 1, "ygap": 1}


def _cell_axis(title: str, cells: int, **settings: Any) -> dict[str, Any]:
    return axis(title, showgrid=False, **settings) | ({"dtick": 1} if cells <= 12 else {})
