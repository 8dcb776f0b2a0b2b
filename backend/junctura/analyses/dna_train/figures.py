"""How far predictions are from the values that they stand for."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from junctura.analyses.base import Figure, Parameters, Result
from junctura.analyses.shared.dna.grid import COLOURS, Grid, SeriesView, evenly_spaced_indices
from junctura.dna.predictors.descriptors import COMPARED_UNITS, WORD_LENGTH
from junctura.plotting.style import LOG_G_TITLE, MUTED, PALETTE, PlotlyFigure, axis, figure

_ERROR_TITLE = "Mean absolute error (decades)"
_HOVER = "%{text}<br>row %{customdata}<br>%{x:.3f}, predicted %{y:.3f}<extra></extra>"
_MAX_POINTS = 3_000
_SET_COLOURS = {"training": MUTED, "validation and test": PALETTE[1], "held out": PALETTE[0]}


class ConditionView(SeriesView):
    gamma_d_mev: float | None = Field(
        None, title="γ_d (meV)", description="One of the run's values. Empty: its first."
    )


def check_figures(result: Result) -> list[Figure]:
    """For `dna-predict`."""
    if not len(result.arrays["checked"]):
        return []
    grid = Grid.of(result)
    caption = (
        "A random sample of this run's predictions against the exact solver, with their 90% "
        "intervals. About nine bars in ten should reach the line."
    )
    return [Figure("check", "Checked sample", caption, partial(_check, result, grid), grid.view())]


def training_figures(result: Result) -> list[Figure]:
    """For `dna-train`."""
    grid = Grid.of(result)
    view = ConditionView if len(grid.conditions) > 1 else Parameters
    entries: list[tuple[Any, ...]] = [
        (
            "errors",
            "Errors",
            "Predicted minus true log G, on the training sequences and on others of the lengths in "
            "the summary. The end bars also count everything beyond them.",
            _error_histogram,
            view,
        ),
        (
            "predicted",
            "Predicted against true",
            "Each point is a sequence. A perfect model would put all of them on the line.",
            _predicted,
            view,
        ),
        (
            "length",
            "Error against length",
            "Filled points are held-out sequences, and open ones training sequences.",
            _error_by_length,
            grid.view(),
        ),
    ]
    if "comparison" in result.arrays:
        caption = (
            "One network of each descriptor and size. Solid lines are its validation and test "
            "sequences, dotted lines its training sequences; a widening gap is overfitting."
        )
        entries.append(("descriptors", "Descriptors compared", caption, _comparison, view))
    return [
        Figure(name, title, caption, partial(build, result, grid), choice)
        for name, title, caption, build, choice in entries
    ]


def _check(result: Result, grid: Grid, view: Parameters) -> PlotlyFigure:
    rows, columns = np.divmod(result.arrays["checked"], len(grid.conditions))
    widths = result.table["uncertainty_decades"].gather(result.arrays["checked"]).to_numpy()
    shown, data = grid.series(view), []
    for column, colour in zip(shown, COLOURS, strict=False):
        own = columns == column
        bars = {"array": widths[own].round(4), "color": colour, "thickness": 1, "width": 0}
        exact = result.arrays["checked_log10_g"][own]
        points = _points(grid, rows[own], exact, column, grid.label(column, shown), colour)
        data.append(points | {"error_y": bars})
    return _against_diagonal(data, "Exact", grid.layout(shown))


def _under(result: Result, grid: Grid, column: int) -> pl.DataFrame:
    """The rows of one condition, each with its `place` in the grid."""
    return result.table.gather_every(len(grid.conditions), column).with_row_index("place")


def _sets(result: Result, grid: Grid, column: int) -> dict[str, pl.DataFrame]:
    table = _under(result, grid, column)
    scored = pl.col("length_bp").is_in(result.summary["held_out_lengths_bp"])
    return {
        "training": table.filter(set="training"),
        "held out": table.filter(scored, set="held out"),
    }


def _error_histogram(result: Result, grid: Grid, view: Parameters) -> PlotlyFigure:
    [column] = grid.chosen(view)
    errors = {
        k: rows["error_decades"].to_numpy() for k, rows in _sets(result, grid, column).items()
    }
    if "validation_errors" in result.arrays:
        values = result.arrays["validation_errors"][:, column]
        errors["validation and test"] = values[np.isfinite(values)]
    reach = max(1.5 * np.quantile(np.abs(errors["held out"]), 0.97), 1e-3)
    bins = int(np.clip(np.sqrt(len(errors["held out"])), 5, 25))
    edges = np.linspace(-reach, reach, 2 * bins + 2)
    data = [
        {
            "type": "scatter",
            "mode": "lines",
            "x": (edges[:-1] + edges[1:]) / 2,
            "y": 100 * np.histogram(errors[name].clip(-reach, reach), edges)[0] / len(errors[name]),
            "name": name,
            "line": {"color": colour, "shape": "hvh", "width": 1.8},
            "hovertemplate": "%{y:.1f}% near %{x:.3f}<extra>%{fullData.name}</extra>",
        }
        for name, colour in _SET_COLOURS.items()
        if name in errors
    ]
    return figure(
        data,
        xaxis=axis("Error (decades)"),
        yaxis=axis("Sequences (%)", rangemode="tozero"),
        **grid.layout([column]),
    )


def _predicted(result: Result, grid: Grid, view: Parameters) -> PlotlyFigure:
    [column] = grid.chosen(view)
    data = []
    for name, rows in _sets(result, grid, column).items():
        drawn = rows[evenly_spaced_indices(len(rows), _MAX_POINTS)]
        places, true = drawn["place"].to_numpy(), drawn["target_log10_g"].to_numpy()
        data.append(_points(grid, places, true, column, name, _SET_COLOURS[name]))
    return _against_diagonal(data, "True", grid.layout([column]))


def _points(
    grid: Grid, rows: Any, true: Any, column: int, name: str, colour: str
) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": true.round(4),
        "y": grid.log10_g[rows, column].round(4),
        "name": name,
        "marker": {"color": colour, "size": 5 if len(rows) < 300 else 3.5, "opacity": 0.75},
        "hovertemplate": _HOVER,
        **grid.points(rows),
    }


def _against_diagonal(data: list[Any], truth: str, layout: dict[str, Any]) -> PlotlyFigure:
    values = np.concatenate([trace["x"] for trace in data])
    low, high = (values.min() - 0.1, values.max() + 0.1) if len(values) else (-1, 0)
    line = {"color": MUTED, "width": 1}
    ends = {"x0": float(low), "y0": float(low), "x1": float(high), "y1": float(high)}
    plot = figure(
        data,
        xaxis=axis(f"{truth} {LOG_G_TITLE}"),
        yaxis=axis(f"Predicted {LOG_G_TITLE}"),
        shapes=[{"type": "line", "layer": "below", "line": line, **ends}],
        **layout,
    )
    plot["layout"]["legend"] |= {"itemsizing": "constant"}
    return plot


def _error_by_length(result: Result, grid: Grid, view: Parameters) -> PlotlyFigure:
    shown, data = grid.series(view), []
    for column, colour in zip(shown, COLOURS, strict=False):
        from_trained = pl.col("length_bp") >= pl.col("length_bp").filter(set="training").min()
        means = _under(result, grid, column).filter(from_trained).group_by("set", "length_bp")
        # Rounded, since polars sums in an order that varies from call to call.
        mean_error = pl.col("error_decades").abs().mean().round_sig_figs(6)
        table = means.agg(mean_error, pl.len()).sort("length_bp")
        for name, symbol, dash in (
            ("held out", "circle", "solid"),
            ("training", "circle-open", "dot"),
        ):
            rows = table.filter(set=name)
            data.append(
                {
                    **_line(rows["length_bp"], rows["error_decades"], colour, symbol, dash),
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


def _comparison(result: Result, grid: Grid, view: Parameters) -> PlotlyFigure:
    [column] = grid.chosen(view)
    data = [
        {
            **_line(COMPARED_UNITS, errors[:, unseen], colour, symbol, dash),
            "name": f"NN-{inputs}",
            "legendgroup": str(inputs),
            "showlegend": bool(unseen),
            "hovertemplate": "%{x} units: %{y:.3g}<extra>%{fullData.name}</extra>",
        }
        for inputs, errors, colour in zip(
            WORD_LENGTH, result.arrays["comparison"][column], PALETTE, strict=True
        )
        for unseen, symbol, dash in ((1, "circle", "solid"), (0, "circle-open", "dot"))
    ]
    return figure(
        data,
        xaxis=axis("Hidden units", tickvals=list(COMPARED_UNITS)),
        yaxis=axis(_ERROR_TITLE, type="log", dtick="D2", tickformat="~g"),
        **grid.layout([column]),
    )


def _line(x: Any, y: Any, colour: str, symbol: str, dash: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "x": np.array(x),
        "y": np.array(y),
        "marker": {"color": colour, "symbol": symbol, "size": 7},
        "line": {"color": colour, "dash": dash, "width": 1.3},
    }
