"""Designed sequences, and what single substitutions do to the first."""

from functools import partial
from typing import Any

import numpy as np

from junctura.analyses.base import Figure, Parameters, Result
from junctura.analyses.dna_design.schema import DesignSummary
from junctura.analyses.shared.dna.grid import ResultGrid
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
    letters = {
        "type": "heatmap",
        "x": np.arange(1, codes.shape[1] + 1),
        "y": ranks,
        "z": codes,
        "zmin": 0,
        "zmax": 3,
        "colorscale": [[code / 3, color] for code, color in enumerate(_BASE_COLORS)],
        "showscale": False,
        "text": [list(strand) for strand in table["sequence"]],
        "hovertemplate": "%{text} at position %{x}<extra></extra>",
        **_cell_labels(codes.shape[1]),
    }
    values = {
        "type": "scatter",
        "mode": "markers",
        "x": table["log10_g"].to_numpy(),
        "y": ranks,
        "xaxis": "x2",
        "marker": {"color": PALETTE[0], "size": 8},
        "hovertemplate": "%{text}<br>log(G/G₀) = %{x:.4f}<extra></extra>",
        **grid.point_labels(ranks - 1),
    }
    return figure(
        [letters, values],
        xaxis=axis("Position", domain=[0, 0.7], showgrid=False, **_integer_ticks(codes.shape[1])),
        xaxis2=axis(LOG_G_TITLE, domain=[0.74, 1], nticks=4),
        yaxis=axis(
            "Rank", range=[len(table) + 0.5, 0.5], showgrid=False, **_integer_ticks(len(table))
        ),
        showlegend=False,
        **grid.layout([0]),
    )


def _substitution_map(result: Result[DesignSummary], view: Parameters) -> PlotlyFigure:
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
        **_cell_labels(len(strand)),
    }
    return figure(
        [heatmap],
        xaxis=axis("Position, from 5′", showgrid=False, **_integer_ticks(len(strand))),
        yaxis=axis("New base", autorange="reversed", showgrid=False),
        **ResultGrid.from_result(result).layout([0]),
    )


def _cell_labels(length: int) -> dict[str, Any]:
    if length > _MAX_LETTERED_BP:
        return {}
    return {"texttemplate": "%{text}", "textfont": {"color": INK, "size": 11}, "xgap": 1, "ygap": 1}


def _integer_ticks(count: int) -> dict[str, Any]:
    return {"dtick": 1} if count <= 12 else {}
