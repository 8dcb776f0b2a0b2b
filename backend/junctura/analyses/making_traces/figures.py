"""The figures of `making-traces`."""

from functools import partial

import numpy as np

from junctura.analyses.base import Figure, Parameters, Result, parameter
from junctura.analyses.making_traces.schema import MakingSummary
from junctura.analyses.shared.figures.trace_histograms import (
    Histogram1dView,
    Histogram2dView,
    correlation_figure,
    histogram_1d,
    histogram_2d,
    value_histogram,
)
from junctura.plotting import style
from junctura.plotting.elements import line_curve
from junctura.plotting.links import link_rows
from junctura.plotting.style import PlotlyFigure
from junctura.traces.histograms.records import Histograms

_PAIRS_PER_PAGE = 3


class PairsView(Parameters):
    page: int = parameter(1, "Page", ge=1, le=4)
    """Three further pairs on each."""


def figures(result: Result[MakingSummary]) -> list[Figure]:
    both = {n: Histograms.from_arrays(result.arrays, f"{n}_") for n in ("breaking", "making")}
    offered = [
        Figure(
            "cross-correlation",
            "Cross-correlation map",
            "Orange: after a pull that lingered at one conductance, the push lingers at the other. "
            "Blue: it avoids it. A molecule that stays shows on the diagonal.",
            lambda _: _correlation_map(result, "correlation"),
        ),
        Figure(
            "control",
            "The same, with the next cycle's push",
            "What chance and drift give, in the same colours. Only what the first map has beyond "
            "this is the junction's memory.",
            lambda _: _correlation_map(result, "control_correlation"),
        ),
        Figure(
            "histogram-1d",
            "Conductance histograms",
            "Of the paired traces, each from the contact to the noise floor.",
            partial(histogram_1d, both),
            Histogram1dView,
        ),
        Figure(
            "snap-back",
            "Snap-back",
            "How far past the point of rupture the electrodes were pushed before they touched.",
            lambda _: _snap_back_histogram(result, both["making"]),
        ),
        *(
            Figure(
                f"{name}-2d",
                f"{name.capitalize()} traces",
                caption,
                partial(_unlinked_histogram_2d, both[name]),
                Histogram2dView,
            )
            for name, caption in [
                ("breaking", "Aligned at the rupture."),
                ("making", "Aligned at the contact, and drawn backwards: they run from the right."),
            ]
        ),
        Figure(
            "pairs",
            "Example pairs",
            "Each push touches to the left of its pull, by the snap-back or its lower bound.",
            lambda view: _example_pairs(result, both["making"], view),
            PairsView,
            wide=True,
        ),
    ]
    shown = {
        "snap-back": result.summary["snap_back_pairs"],
        "pairs": len(result.arrays["example_curves"]),
    }
    return [figure for figure in offered if shown.get(figure.name, True)]


def _correlation_map(result: Result[MakingSummary], name: str) -> PlotlyFigure:
    edges = result.arrays["log_g_edges"]
    figure = correlation_figure(result.arrays[name], edges)
    limit = max(float(np.quantile(np.abs(result.arrays["correlation"]), 0.998)), 0.1)
    figure["data"][0] |= {"zmin": -limit, "zmax": limit}
    for axis, direction in (("xaxis", "Breaking"), ("yaxis", "Making")):
        figure["layout"][axis] = style.axis(f"{direction}: {style.LOG_G_TITLE}", showgrid=False)
    return figure


def _unlinked_histogram_2d(histograms: Histograms, view: Histogram2dView) -> PlotlyFigure:
    figure = histogram_2d(histograms, view)
    # A box on it would select among the run's own traces, and these may be their partners.
    del figure["layout"]["meta"]
    return figure


def _snap_back_histogram(result: Result[MakingSummary], histograms: Histograms) -> PlotlyFigure:
    unit = histograms.distance_unit
    values = result.table[f"snap_back_{unit}"].to_numpy()
    pairs = {"Pairs": values[result.arrays["pair_rows"]]}
    figure = value_histogram(pairs, f"Snap-back ({unit})", "Pairs", about=0, step=histograms.step)
    return link_rows(figure, values)


def _example_pairs(
    result: Result[MakingSummary], histograms: Histograms, view: PairsView
) -> PlotlyFigure:
    curves, numbers = result.arrays["example_curves"], result.arrays["example_traces"]
    pages = -(-len(curves) // _PAIRS_PER_PAGE)
    data, axes = [], {}
    for panel, index in enumerate(range((view.page - 1) % pages, len(curves), pages)):
        suffix = str(panel + 1) * bool(panel)
        for side, (x, log_g) in enumerate(curves[index]):
            known = np.isfinite(x)
            name, color = ("breaking", "making")[side], style.PALETTE[side]
            curve = line_curve(
                x[known].round(4), log_g[known].round(3), name, color=color, width=1.4
            )
            curve |= {
                "showlegend": not panel,
                "xaxis": f"x{suffix}",
                "customdata": np.full(known.sum(), numbers[index, side]),
                "hovertemplate": "#%{customdata}: %{x:.3g}, log G %{y:.2f}<extra></extra>",
            }
            data.append(curve)
        title = f"From the rupture of #{numbers[index, 0]} ({histograms.distance_unit})"
        domain = [0.34 * panel, 0.34 * panel + 0.32]
        axes[f"xaxis{suffix}"] = style.axis(title, domain=domain)
    return style.figure(data, yaxis=style.axis(style.LOG_G_TITLE), **axes)
