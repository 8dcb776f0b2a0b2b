"""The figures of `compare`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from junctura.analyses.base import Figure, Parameters, Result
from junctura.analyses.compare.level_figures import compared, group_colors, peak_figures
from junctura.analyses.shared.figures.classes import CROSS_TABLE_CAPTION, cross_table
from junctura.analyses.shared.figures.trace_histograms import (
    Histogram1dView,
    Histogram2dView,
    histogram_1d,
    histogram_2d,
)
from junctura.core.errors import InputError
from junctura.core.wording import listed
from junctura.plotting import style
from junctura.plotting.elements import histogram_curve
from junctura.plotting.links import restrict_to_class
from junctura.plotting.style import PlotlyFigure
from junctura.traces.histograms.records import Histograms, bin_centers

Vector = NDArray[np.float64]

# Above this lies the gold contact.
_GOLD_LOG_G = -0.3


class DifferenceView(Parameters):
    reference: str | None = Field(
        None,
        title="Subtract",
        description="A group's name. Empty: the first blank (with no molecule), or the first.",
    )
    bins_per_decade: int = Field(10, ge=1, le=50, title="Bins per decade", description="Of log G.")


@dataclass(frozen=True)
class Drawn:
    """A group that has histograms."""

    histograms: Histograms
    color: str
    has_molecule: bool
    # From samples to nm, where every group has distances: pulling speed then does not count.
    scale: float
    batches: NDArray[np.int64]
    batch_traces: NDArray[np.intp]

    def density(self, edges: Vector) -> tuple[Vector, Vector]:
        """Per trace and decade in any bins, and its variance from the batches' scatter."""
        below = np.pad(self.batches.cumsum(axis=1), ((0, 0), (1, 0)))
        sums = np.diff([np.interp(edges, self.histograms.log_g_edges, row) for row in below])
        sums *= self.scale / np.diff(edges) / self.histograms.traces
        density, count = sums.sum(axis=0), len(sums)
        deviations = sums - np.outer(self.batch_traces / self.histograms.traces, density)
        return density, (deviations**2).sum(axis=0) * count / max(count - 1, 1)


def figures(result: Result) -> list[Figure]:
    groups, unit = _groups(result)
    step_blind = "" if unit == "nm" else " Without distances, a slower pull gives a taller curve."
    return [
        *_agreement(result),
        Figure(
            "histogram-1d",
            "Conductance histograms",
            "Per trace, so that groups of any size compare directly. Dashes mark each group's "
            f"{'levels' if 'levels' in result.summary else 'peaks'}.{step_blind}",
            partial(_overlay, result, groups, unit),
            Histogram1dView,
        ),
        Figure(
            "difference",
            "Difference between the histograms",
            "Where a band (95%, bin by bin) clears zero, that group's traces linger more or less "
            "than the reference's. Only the range that both resolve is shown.",
            partial(_difference, groups, unit),
            DifferenceView,
        ),
        *peak_figures(result),
        *(
            Figure(
                f"histogram-2d-{number}",
                f"{name}: conductance against distance",
                "All groups share these axes. Each has its own colour scale.",
                partial(_image, groups, name),
                Histogram2dView,
            )
            for number, name in enumerate(groups, 1)
        ),
    ]


def _groups(result: Result) -> tuple[dict[str, Drawn], str]:
    rows, arrays = result.summary["groups"], result.arrays
    colors = group_colors(result)
    found = {
        f"group_{n}_": (row, Histograms.from_arrays(arrays, f"group_{n}_"))
        for n, row in enumerate(rows)
        if row["traces_used"]
    }
    in_nm = all(histograms.distance_unit == "nm" for _, histograms in found.values())
    return {
        row["group"]: Drawn(
            histograms,
            colors[row["group"]],
            compared(row) is not None,
            histograms.step if in_nm else 1,
            arrays[f"{prefix}batches"],
            arrays[f"{prefix}batch_traces"],
        )
        for prefix, (row, histograms) in found.items()
    }, "nm" if in_nm else "Samples"


def _overlay(
    result: Result, groups: dict[str, Drawn], unit: str, view: Histogram1dView
) -> PlotlyFigure:
    counts: dict[str, Any] = {name: g.histograms.counts * g.scale for name, g in groups.items()}
    scaled = {name: replace(g.histograms, counts=counts[name]) for name, g in groups.items()}
    figure = histogram_1d(scaled, view, [each.color for each in groups.values()])
    figure["layout"]["yaxis"]["title"]["text"] = f"{unit} per trace and decade"
    marked = [(row["group"], row["log_g0"]) for row in result.summary.get("levels", ())]
    if "levels" not in result.summary:
        marked = [
            (row["group"], center)
            for row in result.summary["groups"]
            for center in [row["center_log_g0"], *row["other_peaks_log_g0"]]
            if center is not None
        ]
    figure["layout"]["shapes"] = [
        {"type": "line", "line": {"color": groups[name].color, "width": 1, "dash": "dash"}}
        | {"x0": center, "x1": center, "yref": "paper", "y0": 0, "y1": 1}
        for name, center in marked
    ]
    return figure


def _difference(groups: dict[str, Drawn], unit: str, view: DifferenceView) -> PlotlyFigure:
    name = view.reference or min(groups, key=lambda name: groups[name].has_molecule)
    if name not in groups:
        raise InputError(f"There is no group {name!r}. Choose from: {listed(list(groups), 24)}.")
    reference, curves = groups[name], []
    for other, group in groups.items():
        ranges = np.array([each.histograms.log_g_edges[[0, -1]] for each in (reference, group)])
        low, high = ranges[:, 0].max(), min(ranges[:, 1].min(), _GOLD_LOG_G)
        if other == name or low >= high:
            continue
        edges = np.linspace(low, high, max(round((high - low) * view.bins_per_decade), 1) + 1)
        (theirs, variance), (base, base_variance) = group.density(edges), reference.density(edges)
        margin = 2.04 * np.sqrt(variance + base_variance)
        curves += _banded(
            f"{other} − {name}", bin_centers(edges), theirs - base, margin, group.color
        )
    figure = style.figure(
        curves,
        xaxis=style.axis(style.LOG_G_TITLE),
        yaxis=style.axis(f"{unit} per trace and decade", zeroline=True, zerolinecolor=style.MUTED),
        showlegend=True,
    )
    figure["layout"]["legend"]["traceorder"] = "normal"
    return figure


def _banded(name: str, x: Vector, y: Vector, margin: Vector, color: str) -> list[dict[str, Any]]:
    line = histogram_curve(name, x, y, color, "log G %{x:.2f}")
    edge = {"line": {"width": 0}, "showlegend": False, "hoverinfo": "skip", "hovertemplate": None}
    return [
        line | edge | {"name": f"{line['name']}, low", "y": (y - margin).round(5), "fill": "none"},
        line
        | edge
        | {"name": f"{line['name']}, high", "y": (y + margin).round(5), "fill": "tonexty"},
        line | {"line": {"color": color, "width": 2}, "fill": "none"},
    ]


def _image(groups: dict[str, Drawn], name: str, view: Histogram2dView) -> PlotlyFigure:
    own = groups[name].histograms
    alike = [
        g.histograms for g in groups.values() if g.histograms.distance_unit == own.distance_unit
    ]
    figure = histogram_2d(own, view)
    for axis, edges in (("xaxis", "distance_edges"), ("yaxis", "log_g_edges")):
        ends = np.array([getattr(each, edges)[[0, -1]] for each in alike])
        figure["layout"][axis].setdefault("range", [float(ends.min()), float(ends.max())])
    return restrict_to_class(figure, name, column="group")


def _agreement(result: Result) -> Iterator[Figure]:
    if agreement := result.summary.get("agreement"):
        names = [result.arrays[f"agreement_{side}"].tolist() for side in ("first", "second")]
        titles = result.summary["compared_by"], agreement["with"]
        yield Figure(
            "agreement",
            "Agreement between the classifications",
            CROSS_TABLE_CAPTION,
            lambda _: cross_table(result.arrays["agreement_counts"], names, titles),
        )
