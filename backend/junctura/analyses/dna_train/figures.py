"""The figures of `dna-train`: how far predictions are from the true values."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pydantic import Field

from junctura.analyses.base import Figure, Parameters, Result
from junctura.analyses.dna_train.schema import TrainSummary
from junctura.analyses.shared.dna.grid import (
    COLORS,
    ResultGrid,
    SeriesView,
    evenly_spaced_indices,
    parity_figure,
    parity_points,
)
from junctura.dna.predictors.descriptors import COMPARED_HIDDEN_UNITS, WORD_LENGTH
from junctura.plotting.elements import line_curve
from junctura.plotting.style import MUTED, PALETTE, PlotlyFigure, axis, figure

_ERROR_TITLE = "Mean absolute error (decades)"
_MAX_POINTS = 3_000
_SET_COLORS = {"training": MUTED, "validation and test": PALETTE[1], "held out": PALETTE[0]}


class ConditionView(SeriesView):
    gamma_d_mev: float | None = Field(
        None, title="γ_d (meV)", description="One of the run's values. Empty: its first."
    )


def figures(result: Result[TrainSummary]) -> list[Figure]:
    grid = ResultGrid.from_result(result)
    view = ConditionView if len(grid.conditions) > 1 else Parameters
    offered = [
        Figure(
            "errors",
            "Errors",
            "Predicted minus true log G, on the training sequences and on others of the lengths in "
            "the summary. The end bars also count everything beyond them.",
            partial(_error_histogram, result, grid),
            view,
        ),
        Figure(
            "predicted",
            "Predicted against true",
            "Each point is a sequence. A perfect model would put all of them on the line.",
            partial(_parity, result, grid),
            view,
        ),
        Figure(
            "length",
            "Error against length",
            "Filled points are held-out sequences, and open ones training sequences.",
            partial(_error_by_length, result, grid),
            grid.view_type(),
        ),
    ]
    if "comparison" in result.arrays:
        caption = (
            "One network of each descriptor and size. Solid lines are its validation and test "
            "sequences, dotted lines its training sequences; a widening gap is overfitting."
        )
        build = partial(_descriptor_comparison, result, grid)
        offered.append(Figure("descriptors", "Descriptors compared", caption, build, view))
    return offered


def _condition_table(result: Result[TrainSummary], grid: ResultGrid, column: int) -> pl.DataFrame:
    """The rows of one condition, each with its `index` in the grid."""
    return result.table.gather_every(len(grid.conditions), column).with_row_index()


def _tables_by_set(
    result: Result[TrainSummary], grid: ResultGrid, column: int
) -> dict[str, pl.DataFrame]:
    table = _condition_table(result, grid, column)
    scored = pl.col("length_bp").is_in(result.summary["held_out_lengths_bp"])
    return {
        "training": table.filter(set="training"),
        "held out": table.filter(scored, set="held out"),
    }


def _error_histogram(
    result: Result[TrainSummary], grid: ResultGrid, view: Parameters
) -> PlotlyFigure:
    [column] = grid.matching_columns(view)
    errors = {
        k: rows["error_decades"].to_numpy()
        for k, rows in _tables_by_set(result, grid, column).items()
    }
    if "validation_errors" in result.arrays:
        values = result.arrays["validation_errors"][:, column]
        errors["validation and test"] = values[np.isfinite(values)]
    limit = max(1.5 * np.quantile(np.abs(errors["held out"]), 0.97), 1e-3)
    bins = int(np.clip(np.sqrt(len(errors["held out"])), 5, 25))
    edges = np.linspace(-limit, limit, 2 * bins + 2)
    data = [
        {
            "type": "scatter",
            "mode": "lines",
            "x": (edges[:-1] + edges[1:]) / 2,
            "y": 100 * np.histogram(errors[name].clip(-limit, limit), edges)[0] / len(errors[name]),
            "name": name,
            "line": {"color": color, "shape": "hvh", "width": 1.8},
            "hovertemplate": "%{y:.1f}% near %{x:.3f}<extra>%{fullData.name}</extra>",
        }
        for name, color in _SET_COLORS.items()
        if name in errors
    ]
    return figure(
        data,
        xaxis=axis("Error (decades)"),
        yaxis=axis("Sequences (%)", rangemode="tozero"),
        **grid.layout([column]),
    )


def _parity(result: Result[TrainSummary], grid: ResultGrid, view: Parameters) -> PlotlyFigure:
    [column] = grid.matching_columns(view)
    data = []
    for name, rows in _tables_by_set(result, grid, column).items():
        drawn = rows[evenly_spaced_indices(len(rows), _MAX_POINTS)]
        indices, true = drawn["index"].to_numpy(), drawn["target_log10_g"].to_numpy()
        data.append(parity_points(grid, indices, true, column, name, _SET_COLORS[name]))
    return parity_figure(data, "True", grid.layout([column]))


def _error_by_length(
    result: Result[TrainSummary], grid: ResultGrid, view: Parameters
) -> PlotlyFigure:
    shown, data = grid.series_columns(view), []
    for column, color in zip(shown, COLORS, strict=False):
        from_trained = pl.col("length_bp") >= pl.col("length_bp").filter(set="training").min()
        scored = _condition_table(result, grid, column).filter(from_trained)
        # Rounded, since polars sums in an order that varies from call to call.
        mean_error = pl.col("error_decades").abs().mean().round_sig_figs(6)
        table = scored.group_by("set", "length_bp").agg(mean_error, pl.len()).sort("length_bp")
        for name in ("held out", "training"):
            rows = table.filter(set=name)
            data.append(
                {
                    **_error_curve(
                        rows["length_bp"], rows["error_decades"], color, name == "held out"
                    ),
                    "name": grid.label(column, shown) if len(shown) > 1 else name,
                    "legendgroup": str(column) if len(shown) > 1 else name,
                    "showlegend": name == "held out" or len(shown) == 1,
                    "text": rows["len"].to_list(),
                    "hovertemplate": "%{x} bp: %{y:.3g}, from %{text}<extra></extra>",
                }
            )
    return figure(
        data,
        xaxis=axis("Length (base pairs)"),
        yaxis=axis(_ERROR_TITLE, type="log", dtick="D2", tickformat="~g"),
        **grid.layout(shown),
    )


def _descriptor_comparison(
    result: Result[TrainSummary], grid: ResultGrid, view: Parameters
) -> PlotlyFigure:
    [column] = grid.matching_columns(view)
    data = [
        {
            **_error_curve(COMPARED_HIDDEN_UNITS, errors[:, held_out], color, bool(held_out)),
            "name": f"NN-{inputs}",
            "legendgroup": str(inputs),
            "showlegend": bool(held_out),
            "hovertemplate": "%{x} units: %{y:.3g}<extra>%{fullData.name}</extra>",
        }
        for inputs, errors, color in zip(
            WORD_LENGTH, result.arrays["comparison"][column], PALETTE, strict=True
        )
        for held_out in (1, 0)
    ]
    return figure(
        data,
        xaxis=axis("Hidden units", tickvals=list(COMPARED_HIDDEN_UNITS)),
        yaxis=axis(_ERROR_TITLE, type="log", dtick="D2", tickformat="~g"),
        **grid.layout([column]),
    )


def _error_curve(x: ArrayLike, y: ArrayLike, color: str, held_out: bool) -> dict[str, Any]:
    line = line_curve(
        np.array(x), np.array(y), color=color, dash="solid" if held_out else "dot", width=1.3
    )
    marker = {"color": color, "symbol": "circle" if held_out else "circle-open", "size": 7}
    return line | {"mode": "lines+markers", "marker": marker}
