"""A DNA result as a grid of sequences by conditions, and the choice of conditions to draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pydantic import Field

from junctura.analyses.base import Parameters
from junctura.analyses.shared.summaries import AnyResult
from junctura.core.arrays import Float64Array, FloatArray, IntArray
from junctura.core.errors import InputError
from junctura.plotting.elements import marker_curve
from junctura.plotting.links import link_rows
from junctura.plotting.style import INK, LOG_G_TITLE, MUTED, PALETTE, PlotlyFigure, axis, figure

COLORS = (*PALETTE, INK, MUTED)
_LABEL_FORMATS = {
    "gamma_lr_mev": "γ<sub>LR</sub> = {:g} meV",
    "gamma_d_mev": "γ<sub>d</sub> = {:g} meV",
    "temperature_k": "{:g} K",
    "fermi_energy_ev": "E<sub>F</sub> = {:g} eV",
}
_VIEW_HELP = "One of the run's values. Empty: its first."
_FOOTNOTE_AT = {"xref": "paper", "yref": "paper", "x": 1, "y": 0, "yanchor": "top", "yshift": -52}


class SeriesView(Parameters):
    """Fixes everything but γ_d."""

    gamma_lr_mev: float | None = Field(None, title="γ_LR (meV)", description=_VIEW_HELP)
    temperature_k: float | None = Field(None, title="Temperature (K)", description=_VIEW_HELP)
    fermi_energy_ev: float | None = Field(None, title="Fermi energy (eV)", description=_VIEW_HELP)


@dataclass(frozen=True)
class ResultGrid:
    # One row a sequence.
    rows: pl.DataFrame
    conditions: list[dict[str, float]]
    # Of shape (sequences, conditions); NaN where there is no value.
    log10_g: Float64Array

    @classmethod
    def from_result(cls, result: AnyResult) -> Self:
        count = len(result.summary["conditions"])
        conditions = result.table.head(count).select(list(_LABEL_FORMATS)).to_dicts()
        log10_g = result.table["log10_g"].to_numpy().reshape(-1, count)
        return cls(result.table.gather_every(count), conditions, log10_g)

    def values(self, key: str) -> list[float]:
        return list(dict.fromkeys(condition[key] for condition in self.conditions))

    def view_type(self) -> type[Parameters]:
        """Offers a choice only where there is one."""
        return SeriesView if len(self._varying(range(len(self.conditions)))) > 1 else Parameters

    def matching_columns(self, view: Parameters, free: str | None = None) -> list[int]:
        """The conditions that match the view. Of those that it leaves open, only `free` varies."""
        columns = list(range(len(self.conditions)))
        for key in _LABEL_FORMATS:
            values, wanted = self.values(key), getattr(view, key, None)
            if wanted is not None and wanted not in values:
                listed = ", ".join(f"{value:g}" for value in values[:20])
                raise InputError(f"This run has no `{key}` of {wanted:g}. Choose from: {listed}.")
            if wanted is not None or key != free:
                wanted = values[0] if wanted is None else wanted
                columns = [i for i in columns if self.conditions[i][key] == wanted]
        return columns

    def series_columns(self, view: Parameters) -> list[int]:
        """A legible number of conditions that differ in γ_d, or else in whatever the run varied."""
        varied = [key for key in ("gamma_d_mev", *_LABEL_FORMATS) if len(self.values(key)) > 1]
        columns = self.matching_columns(view, next(iter(varied), None))
        columns.sort(key=lambda column: tuple(self.conditions[column].values()))
        return [columns[i] for i in evenly_spaced_indices(len(columns), len(COLORS))]

    def label(self, column: int, drawn: list[int]) -> str:
        """What sets this condition apart from the others drawn."""
        return self._describe(column, self._varying(drawn) or ["gamma_d_mev"])

    def figure(self, data: list[dict[str, Any]], drawn: list[int], **layout: Any) -> PlotlyFigure:
        """With a footnote of what the drawn conditions have in common."""
        keys = [key for key in _LABEL_FORMATS if key not in self._varying(drawn)]
        footnote = {"text": self._describe(drawn[0], keys), "showarrow": False, **_FOOTNOTE_AT}
        footnote |= {"font": {"size": 11, "color": MUTED}}
        layout["annotations"] = [footnote, *layout.get("annotations", [])]
        return figure(data, margin={"l": 60, "r": 16, "t": 36, "b": 76}, **layout)

    def point_labels(self, indices: IntArray) -> dict[str, Any]:
        """Each point's row number and hover text. Strands hold only bases, so need no escaping."""
        strands = self.rows["sequence"].gather(indices)
        shown = [s if len(s) <= 30 else f"{s[:20]}… ({len(s)} bp)" for s in strands]
        return {"customdata": self.rows["row"].gather(indices).to_numpy(), "text": shown}

    def linked(
        self, figure: PlotlyFigure, x: ArrayLike, y: ArrayLike | None = None
    ) -> PlotlyFigure:
        """Links a figure with one value per sequence to each sequence's first table row."""
        return link_rows(figure, x, y, rows=np.arange(len(self.rows)) * len(self.conditions))

    def _varying(self, columns: Sequence[int]) -> list[str]:
        return [k for k in _LABEL_FORMATS if len({self.conditions[i][k] for i in columns}) > 1]

    def _describe(self, column: int, keys: list[str]) -> str:
        return ", ".join(_LABEL_FORMATS[key].format(self.conditions[column][key]) for key in keys)


def evenly_spaced_indices(count: int, limit: int) -> IntArray:
    """At most `limit` of the indices 0 to count − 1, evenly spaced and with both ends."""
    return np.unique(np.linspace(0, count - 1, min(count, limit)).round().astype(np.int64))


def parity_points(
    grid: ResultGrid, rows: IntArray, true: FloatArray, column: int, name: str, color: str
) -> dict[str, Any]:
    predicted, size = grid.log10_g[rows, column].round(4), 5 if len(rows) < 300 else 3.5
    points = marker_curve(true.round(4), predicted, name, color=color, size=size, opacity=0.75)
    hover = "%{text}<br>row %{customdata}<br>%{x:.3f}, predicted %{y:.3f}<extra></extra>"
    return points | grid.point_labels(rows) | {"hovertemplate": hover}


def parity_figure(
    grid: ResultGrid, data: list[dict[str, Any]], drawn: list[int], truth: str
) -> PlotlyFigure:
    """Predicted against true values, with the line on which they are equal."""
    values = np.concatenate([trace["x"] for trace in data])
    low, high = (values.min() - 0.1, values.max() + 0.1) if len(values) else (-1, 0)
    ends = {"x0": float(low), "y0": float(low), "x1": float(high), "y1": float(high)}
    diagonal = {"type": "line", "layer": "below", "line": {"color": MUTED, "width": 1}, **ends}
    x, y = axis(f"{truth} {LOG_G_TITLE}"), axis(f"Predicted {LOG_G_TITLE}")
    plot = grid.figure(data, drawn, xaxis=x, yaxis=y, shapes=[diagonal])
    plot["layout"]["legend"] |= {"itemsizing": "constant"}
    return plot
