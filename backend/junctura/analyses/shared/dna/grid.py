"""A DNA result as a grid of sequences by conditions, and the choice of conditions to draw."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from junctura.analyses.base import Parameters, Result
from junctura.core.errors import InputError
from junctura.plotting.links import link_rows
from junctura.plotting.style import INK, MUTED, PALETTE, PlotlyFigure

_SYMBOLS = {
    "gamma_lr_mev": "γ<sub>LR</sub> = {:g} meV",
    "gamma_d_mev": "γ<sub>d</sub> = {:g} meV",
    "temperature_k": "{:g} K",
    "fermi_energy_ev": "E<sub>F</sub> = {:g} eV",
}
COLOURS = (*PALETTE, INK, MUTED)
_FIRST = "One of the run's values. Empty: its first."


class SeriesView(Parameters):
    """Fixes everything but γ_d."""

    gamma_lr_mev: float | None = Field(None, title="γ_LR (meV)", description=_FIRST)
    temperature_k: float | None = Field(None, title="Temperature (K)", description=_FIRST)
    fermi_energy_ev: float | None = Field(None, title="Fermi energy (eV)", description=_FIRST)


@dataclass(frozen=True)
class Grid:
    # One row a sequence.
    rows: pl.DataFrame
    conditions: list[dict[str, float]]
    # Of shape (sequences, conditions); NaN where there is no value.
    log10_g: NDArray[np.float64]

    @classmethod
    def of(cls, result: Result) -> "Grid":
        count = len(result.summary["conditions"])
        conditions = result.table.head(count).select(list(_SYMBOLS)).to_dicts()
        log10_g = result.table["log10_g"].to_numpy().reshape(-1, count)
        return cls(result.table.gather_every(count), conditions, log10_g)

    def values(self, key: str) -> list[float]:
        return list(dict.fromkeys(condition[key] for condition in self.conditions))

    def view(self) -> type[Parameters]:
        """Offers a choice only where there is one."""
        return SeriesView if sum(len(self.values(key)) > 1 for key in _SYMBOLS) > 1 else Parameters

    def chosen(self, view: Parameters, free: str | None = None) -> list[int]:
        """The conditions that match the view. Of those that it leaves open, only `free` varies."""
        columns = list(range(len(self.conditions)))
        for key in _SYMBOLS:
            values, wanted = self.values(key), getattr(view, key, None)
            if wanted is not None and wanted not in values:
                listed = ", ".join(f"{value:g}" for value in values[:20])
                raise InputError(f"This run has no `{key}` of {wanted:g}. Choose from: {listed}.")
            if wanted is not None or key != free:
                wanted = values[0] if wanted is None else wanted
                columns = [i for i in columns if self.conditions[i][key] == wanted]
        return columns

    def series(self, view: Parameters) -> list[int]:
        """A legible number of conditions that differ in γ_d, or else in whatever the run varied."""
        varied = [key for key in ("gamma_d_mev", *_SYMBOLS) if len(self.values(key)) > 1]
        columns = self.chosen(view, next(iter(varied), None))
        columns.sort(key=lambda column: tuple(self.conditions[column].values()))
        return [columns[i] for i in evenly_spaced_indices(len(columns), len(COLOURS))]

    def label(self, column: int, among: list[int]) -> str:
        """What sets this condition apart from the others drawn."""
        keys = [k for k in _SYMBOLS if len({self.conditions[i][k] for i in among}) > 1]
        return self._words(column, keys or ["gamma_d_mev"])

    def footnote(self, among: list[int]) -> dict[str, Any]:
        """An annotation of what the drawn conditions have in common."""
        keys = [k for k in _SYMBOLS if len({self.conditions[i][k] for i in among}) == 1]
        place = {"xref": "paper", "yref": "paper", "x": 1, "y": 0, "yanchor": "top", "yshift": -52}
        font = {"size": 11, "color": MUTED}
        return {"text": self._words(among[0], keys), "showarrow": False, "font": font, **place}

    def layout(self, among: list[int]) -> dict[str, Any]:
        margin = {"l": 60, "r": 16, "t": 36, "b": 76}
        return {"annotations": [self.footnote(among)], "margin": margin}

    def points(self, chosen: NDArray[np.int64]) -> dict[str, Any]:
        """What a trace needs for its points to be known as rows. They hold only A, C, G and T."""
        strands = self.rows["sequence"].gather(chosen)
        shown = [s if len(s) <= 30 else f"{s[:20]}… ({len(s)} bp)" for s in strands]
        return {"customdata": self.rows["row"].gather(chosen).to_numpy(), "text": shown}

    def linked(
        self, figure: PlotlyFigure, x: ArrayLike, y: ArrayLike | None = None
    ) -> PlotlyFigure:
        """With a value for each sequence, which its first row in the table stands for."""
        return link_rows(figure, x, y, rows=np.arange(len(self.rows)) * len(self.conditions))

    def _words(self, column: int, keys: list[str]) -> str:
        return ", ".join(_SYMBOLS[key].format(self.conditions[column][key]) for key in keys)


def evenly_spaced_indices(count: int, limit: int) -> NDArray[np.int64]:
    """At most `limit` of the places 0 to count − 1, evenly spaced and with both ends."""
    return np.unique(np.linspace(0, count - 1, min(count, limit)).round().astype(np.int64))
