"""Figures that show why a network decides as it does."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from junctura.analyses.base import Figure
from junctura.analyses.shared.figures.classes import class_title
from junctura.analyses.shared.summaries import (
    FULL_NETWORK,
    MANY_REGION_NETWORK,
    TWO_REGION_NETWORK,
    AnyResult,
    MethodRow,
    ScoreKey,
)
from junctura.core.arrays import FloatArray
from junctura.learning.preprocessing import subsample
from junctura.plotting import style
from junctura.plotting.elements import line_curve, vertical_band
from junctura.plotting.links import link_rows
from junctura.plotting.style import PlotlyFigure, axis, figure, plain_text
from junctura.traces.histograms.records import bin_centers

_POINTS_SHOWN = 1500
_REGION_NETWORKS = (TWO_REGION_NETWORK, MANY_REGION_NETWORK)


def swp_figure(
    log_g_edges: FloatArray,
    swp_by_seed: FloatArray,
    names: Sequence[str],
    regions: Iterable[Any] = (),
    component: tuple[int, FloatArray] | None = None,
    unit: str = "count",
    colors: Sequence[str] = (),
) -> PlotlyFigure:
    """The mean over seeds and their range, with regions shaded, and perhaps a component on top."""
    log_g, colors = bin_centers(log_g_edges), colors or list(style.class_colors(names).values())
    mean, titles = swp_by_seed.mean(axis=0), [plain_text(class_title(name)) for name in names]
    if mean.ndim == 1:
        parts = zip(titles, (np.minimum(mean, 0), np.maximum(mean, 0)), colors, strict=True)
        data = [_bars(log_g, part, f"towards {title}", color) for title, part, color in parts]
        data.append(
            _seed_band(log_g, swp_by_seed, style.INK) | {"showlegend": len(swp_by_seed) > 1}
        )
    else:
        data = [_line(log_g, mean[:, n], titles[n], colors[n]) for n in range(len(names))]
        data += [_seed_band(log_g, swp_by_seed[..., n], colors[n]) for n in range(len(names))]
    layout: dict[str, Any] = {}
    if component:
        number, vector = component
        data.append(_line(log_g, vector, f"PC{number}", style.INK) | {"yaxis": "y2"})
        layout["yaxis2"] = axis(
            f"Weight in PC{number}",
            range=_symmetric_range(vector),
            overlaying="y",
            side="right",
            showgrid=False,
            tickmode="auto",
        )
    limits = _symmetric_range(swp_by_seed)
    shade = partial(vertical_band, opacity=0.1, layer="below")
    return figure(
        data,
        xaxis=axis(style.LOG_G_TITLE),
        yaxis=axis(f"SWP (per {unit})", range=limits, zeroline=True, zerolinecolor=style.MUTED),
        shapes=[shade(*log_g_edges[[a, b]].tolist(), fillcolor=colors[n]) for a, b, n in regions],
        barmode="overlay",
        bargap=0,
        **layout,
    )


def baseline_figures(
    result: AnyResult, names: Sequence[str], score: ScoreKey, unit: str
) -> Iterator[Figure]:
    """`score` is the key of the summary's `methods`, and `unit` what the network's inputs are."""
    summary, arrays = result.summary, result.arrays
    title = "Accuracy" if score == "accuracy_percent" else "Agreement with the network"
    if "region_sums" in arrays:
        yield Figure(
            "two-inputs",
            "The two-input network",
            "Traces by what they hold in the two shaded regions of the SWP figure. The line is "
            "the boundary of a network that sees only these two numbers.",
            lambda _: _two_inputs_figure(result, names, unit),
        )
    if "methods" in summary:
        yield Figure(
            "methods",
            "Simpler methods beside the network",
            "Each is set up on some traces and scored on others. A simple rule that does as "
            "well as the network is the better one to publish.",
            lambda _: _methods_figure(summary["methods"], score, title),
        )
    if "by_bins" in summary:
        yield Figure(
            "accuracy-by-bins",
            f"{title} against the number of bins",
            "Networks that see the same range in fewer bins. The diamond is the network that "
            "sees only the regions found from SWP.",
            lambda _: _by_bins_figure(summary, score, title),
        )


def _two_inputs_figure(result: AnyResult, names: Sequence[str], unit: str) -> PlotlyFigure:
    arrays, colors = result.arrays, style.class_colors(names)
    sums, grid_axes = arrays["region_sums"], arrays["region_axes"]
    drawn = subsample(
        np.flatnonzero(np.isfinite(sums[:, 0])), _POINTS_SHOWN, np.random.default_rng(0)
    )
    # The network that is explained makes only the first split of a tree.
    classes = result.table["class"].gather(drawn)
    classes = classes.str.head(1) if "tree" in result.summary else classes
    members = {name: drawn[classes.eq_missing(name).to_numpy()] for name in names}
    boundary = {
        "type": "contour",
        "x": grid_axes[0],
        "y": grid_axes[1],
        "z": arrays["region_surface"].round(4),
        "contours": {"start": 0.5, "end": 0.5, "size": 1, "coloring": "none"},
        "autocontour": False,
        "line": {"color": style.INK, "width": 2},
        "name": "boundary",
        "showscale": False,
        "hoverinfo": "skip",
    }
    points = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": plain_text(class_title(name)),
            "x": sums[rows, 0].round(3),
            "y": sums[rows, 1].round(3),
            "customdata": result.table["trace"].gather(rows).to_numpy(),
            "marker": {"color": colors[name], "size": 5, "opacity": 0.5},
            "hovertemplate": "trace %{customdata}: %{x:.3g}, %{y:.3g}",
        }
        for name, rows in members.items()
    ]
    amount = "Counts" if unit == "count" else "Percent of counts"
    spans = (arrays["log_g_edges"][region[:2]] for region in arrays["regions"])
    x, y = (
        axis(
            f"{amount} in log G {low:.1f} to {high:.1f}".replace("-", "−"),
            range=[-0.02 * grid[-1], grid[-1]],
        )
        for (low, high), grid in zip(spans, grid_axes, strict=True)
    )
    return link_rows(figure([*points, boundary], xaxis=x, yaxis=y), *sums.T)


def _methods_figure(rows: Sequence[MethodRow], score: ScoreKey, title: str) -> PlotlyFigure:
    colors = [
        style.PALETTE[0] if row["method"] in (FULL_NETWORK, TWO_REGION_NETWORK) else style.MUTED
        for row in rows
    ]
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [row["method"] for row in rows],
        "x": [row[score] for row in rows],
        "hovertext": [plain_text(row["uses"]) for row in rows],
        "marker": {"color": colors},
        "texttemplate": "%{x:.1f}%",
        "hovertemplate": "%{hovertext}<extra></extra>",
    }
    return figure(
        [bars],
        xaxis=axis(f"{title} (%)", range=[0, 100]),
        yaxis=axis("", autorange="reversed", ticks="", showgrid=False),
        bargap=0.35,
    )


def _by_bins_figure(summary: Mapping[str, Any], score: ScoreKey, title: str) -> PlotlyFigure:
    bins, scores = ([row[key] for row in summary["by_bins"]] for key in ("bins", score))
    hover = {"hovertemplate": "%{x} inputs: %{y:.1f}%<extra></extra>"}
    even = _line(np.array(bins), np.array(scores), "even bins", style.PALETTE[0]) | hover
    regions = {
        "type": "scatter",
        "mode": "markers",
        "name": "regions from SWP",
        "x": [max(len(summary["regions"]), 1)],
        "y": [row[score] for row in summary["methods"] if row["method"] in _REGION_NETWORKS],
        "marker": {"color": style.PALETTE[1], "size": 12, "symbol": "diamond"},
    }
    return figure(
        [even | {"mode": "lines+markers"}, regions | hover],
        xaxis=axis("Number of inputs", type="log", tickvals=bins),
        yaxis=axis(f"{title} (%)"),
    )


def _bars(log_g: FloatArray, values: FloatArray, name: str, color: str) -> dict[str, Any]:
    return {
        "type": "bar",
        "name": name,
        "x": log_g,
        "y": values,
        "marker": {"color": color, "opacity": 0.75, "line": {"width": 0}},
        "hovertemplate": "log G %{x:.2f}<br>%{y:.3g}<extra></extra>",
    }


def _line(x: FloatArray, y: FloatArray, name: str, color: str) -> dict[str, Any]:
    hover = {"hovertemplate": "log G %{x:.2f}<br>%{y:.3g}"}
    return line_curve(x, y, name, color=color, width=2) | hover


def _seed_band(log_g: FloatArray, by_seed: FloatArray, color: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "none",
        "name": f"range of {len(by_seed)} seeds",
        "x": np.concatenate([log_g, log_g[::-1]]),
        "y": np.concatenate([by_seed.min(axis=0), by_seed.max(axis=0)[::-1]]),
        "fill": "toself",
        "fillcolor": color,
        "opacity": 0.3,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _symmetric_range(values: FloatArray) -> list[float]:
    """Two axes with such ranges share their zero."""
    limit = 1.08 * float(np.abs(values).max()) or 1.0
    return [-limit, limit]
