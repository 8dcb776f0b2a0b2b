"""The figures of `dna-conductance`, with one sequence's ladder and transmission spectrum."""

import json
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from junctura.analyses.base import Figure, Result, parameter
from junctura.analyses.dna_conductance.schema import ConductanceSummary
from junctura.analyses.shared.dna.figures import conductance_figures
from junctura.analyses.shared.dna.grid import ResultGrid, SeriesView
from junctura.core.arrays import Float64Array, UInt8Array
from junctura.core.errors import InputError
from junctura.dna.model import BOLTZMANN_EV_PER_K, LadderModel
from junctura.dna.sequences import BASES, Sequences
from junctura.dna.solver import spectrum
from junctura.plotting.elements import line_curve, vertical_band, vertical_line
from junctura.plotting.style import INK, MUTED, PALETTE, PlotlyFigure, axis, plain_text

_BASE_COLORS = (PALETTE[2], PALETTE[0], PALETTE[1], PALETTE[3])
# Beyond these, the total transmission is too slow to draw at once, or lost in rounding.
_MAX_TOTAL_BASE_PAIRS = 30
_MIN_TOTAL_GAMMA_D_EV = 1e-6
_CAPTION = (
    "Left: the bases and the two leads; thicker lines are stronger couplings. Right: transmission "
    "against hole energy, with 5 kT shaded on either side of the Fermi energy. The total, which "
    f"includes paths through the probes, is drawn up to {_MAX_TOTAL_BASE_PAIRS} base pairs."
)


class SpectrumView(SeriesView):
    row: int | None = parameter(None, "Row")
    """Empty: the best conductor."""
    gamma_d_mev: float | None = parameter(None, "γ_d (meV)")
    """One of the run's values. Empty: its largest."""
    dataset: str | None = parameter(None, "Dataset")
    """Which dataset the row is in, if the run has several."""


def figures(result: Result[ConductanceSummary]) -> list[Figure]:
    build = partial(_spectrum, result)
    ladder = Figure("spectrum", "Ladder and spectrum", _CAPTION, build, SpectrumView, wide=True)
    return [*conductance_figures(result), ladder]


def _spectrum(result: Result[ConductanceSummary], view: SpectrumView) -> PlotlyFigure:
    grid = ResultGrid.from_result(result)
    columns = grid.matching_columns(view, "gamma_d_mev")
    column = max(columns, key=lambda i: grid.conditions[i]["gamma_d_mev"])
    condition, row = grid.conditions[column], _chosen_row(grid, column, view)
    ladder = LadderModel.from_tables(json.loads(str(result.arrays["tables"][0])))
    codes = Sequences.from_strings([row["sequence"]]).codes
    [h] = ladder.hamiltonians(codes[None])
    fermi = condition["fermi_energy_ev"] - ladder.fermi_energy

    title = f"Row {row['row']}" + (f": {plain_text(row['name'][:40])}" if row["name"] else "")
    position = {"xref": "x domain", "yref": "paper", "x": 0.5, "y": 0.9, "showarrow": False}
    window = 5 * BOLTZMANN_EV_PER_K * condition["temperature_k"]
    band = vertical_band(-window, window, fillcolor="#F6EBCB")
    line = vertical_line(0, color=PALETTE[4], width=1)
    on_spectrum = {"xref": "x2", "yref": "y2 domain", "layer": "below"}
    margin = max(1.6, 0.12 * len(codes))
    plot = grid.figure(
        _ladder_traces(codes, h, ladder.fermi_energy) + _transmission(h, condition, fermi),
        [column],
        annotations=[{"text": title, **position}, *_end_labels(len(codes))],
        shapes=[band | on_spectrum, line | on_spectrum],
        xaxis={"domain": [0, 0.44], "visible": False, "range": [-margin, len(codes) - 1 + margin]},
        yaxis={"visible": False, "range": [-1.6, 2.6], "fixedrange": True},
        xaxis2=axis("E − E<sub>F</sub> (eV)", domain=[0.53, 1], anchor="y2"),
        yaxis2=axis("log T", anchor="x2"),
        showlegend=True,
    )
    plot["layout"]["legend"] |= {"x": 0.53}
    return plot


def _chosen_row(grid: ResultGrid, column: int, view: SpectrumView) -> dict[str, Any]:
    rows = grid.rows.with_columns(
        solved=np.isfinite(grid.log10_g).sum(axis=1) > 0,
        log10_g=pl.Series(grid.log10_g[:, column], nan_to_null=True).fill_null(-np.inf),
    )
    if view.dataset is not None and "dataset" in rows.columns:
        rows = rows.filter(pl.col("dataset").cast(pl.String) == view.dataset)
    rows = rows.filter("solved" if view.row is None else pl.col("row") == view.row)
    if rows.is_empty():
        raise InputError("This run has no such row.")
    if view.row is not None and len(rows) > 1:
        raise InputError(f"Several datasets have a row {view.row}. Set `dataset` too.")
    row = rows.row(rows["log10_g"].arg_max() or 0, named=True)
    if not row["solved"]:
        raise InputError(f"Row {view.row} has no spectrum. {row['problem']}")
    return row


def _transmission(
    h: Float64Array, condition: dict[str, float], fermi: float
) -> list[dict[str, Any]]:
    gamma_lr, gamma_d = condition["gamma_lr_mev"] / 1000, condition["gamma_d_mev"] / 1000
    energies = spectrum.energy_grid(h, gamma_lr, fermi)
    curves = [("rigid", MUTED, 1.0, spectrum.log10_direct_transmission(h, gamma_lr, 0, energies))]
    if gamma_d > 0:
        direct = spectrum.log10_direct_transmission(h, gamma_lr, gamma_d, energies)
        curves.append(("dephased: direct part", PALETTE[5], 1.5, direct))
    if gamma_d >= _MIN_TOTAL_GAMMA_D_EV and len(h) <= 2 * _MAX_TOTAL_BASE_PAIRS:
        total = spectrum.log10_total_transmission(h, gamma_lr, gamma_d, energies)
        curves.append(("dephased: total", PALETTE[0], 2.0, total))
    hover = "%{x:.4f} eV: %{y:.2f}<extra>%{fullData.name}</extra>"
    traces = []
    for name, color, width, values in curves:
        y = np.where(np.isfinite(values), values, np.nan).round(3)
        curve = line_curve(energies - fermi, y, name, color=color, width=width)
        traces.append(curve | {"xaxis": "x2", "yaxis": "y2", "hovertemplate": hover})
    return traces


def _ladder_traces(codes: UInt8Array, h: Float64Array, zero_ev: float) -> list[dict[str, Any]]:
    sites = np.arange(len(h))
    x, y, bases = sites // 2, 1 - sites % 2, np.stack([codes, 3 - codes], axis=1).ravel()
    size = float(np.clip(380 / (len(codes) + 3), 3, 30))
    common = {"type": "scatter", "showlegend": False, "hoverinfo": "skip"}
    # Plotly has one width a trace, so couplings are drawn in steps of 20 meV.
    steps = np.ceil(np.minimum(abs(np.triu(h, 1)), 0.16) / 0.02)
    traces = []
    for step in np.unique(steps[steps > 0]):
        ends = np.argwhere(steps == step)
        gaps = np.full((len(ends), 1), np.nan)
        path = {"x": np.hstack([x[ends], gaps]).ravel(), "y": np.hstack([y[ends], gaps]).ravel()}
        line = {"color": MUTED, "width": max(0.3, float(step) * size / 32)}
        traces.append(common | path | {"mode": "lines", "line": line})
    margin = max(1.0, 0.075 * len(codes))
    for site, lead in ((1, -margin), (-2, x[-1] + margin)):
        wire = line_curve([x[site], lead], [y[site]] * 2, color=PALETTE[4], width=3)
        marker = {"symbol": "square", "size": [0, 26], "color": PALETTE[4], "opacity": 1}
        traces.append(common | wire | {"mode": "lines+markers", "marker": marker})
    nodes = {
        "x": x,
        "y": y,
        "mode": "markers+text" if size >= 11 else "markers",
        "text": [BASES[base] for base in bases],
        "textfont": {"color": "#FFFFFF", "size": max(8, round(0.55 * size))},
        "marker": {"size": size, "color": [_BASE_COLORS[base] for base in bases]},
        "hovertext": [
            f"{BASES[base]} of pair {site // 2 + 1}: {h[site, site] + zero_ev:.3f} eV"
            for site, base in enumerate(bases)
        ],
        "hoverinfo": "text",
    }
    return [*traces, common | nodes]


def _end_labels(length: int) -> list[dict[str, Any]]:
    ends = (("5′", 0, 1), ("3′", length - 1, 1), ("3′", 0, 0), ("5′", length - 1, 0))
    appearance = {"showarrow": False, "font": {"color": INK}}
    return [
        {"text": text, "x": x, "y": y, "xshift": 8 if i % 2 else -8, "yshift": 28 if y else -28}
        | appearance
        for i, (text, x, y) in enumerate(ends)
    ]
