"""The yield, gold peak and noise floor against the order of acquisition."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from junctura.analyses.base import Figure
from junctura.analyses.shared.summaries import AnyResult
from junctura.analyses.shared.uncertainty import wilson_interval
from junctura.core.arrays import AnyArray
from junctura.plotting import style
from junctura.plotting.elements import horizontal_line, line_curve
from junctura.plotting.style import PlotlyFigure

_MAX_BATCHES = 16
_MIN_BATCH_TRACES = 25


def drift_figures(result: AnyResult) -> Iterator[Figure]:
    known = np.isfinite([result.arrays["drift_gold_g0"], result.arrays["drift_floor_g0"]])
    if known.any(axis=0).sum() > 1:
        yield Figure(
            "drift",
            "Gold peak and noise floor over time",
            "For batches of consecutive traces. In a sound measurement both stay level, and gold "
            "lies near 1 G₀. A step or a slope points to the gain, the bias or the tip. A batch "
            "without a clear gold peak has no point.",
            lambda _: _drift(result),
        )


def yield_figures(result: AnyResult) -> Iterator[Figure]:
    # Results without `levels` are from release 0.1, whose yield was all that was not tunnelling.
    others = ["tunnelling", "unassigned"] if "levels" in result.summary else ["tunnelling"]
    is_blank = result.summary.get("levels") == []
    if not is_blank and result.table["class"].count() >= 2 * _MIN_BATCH_TRACES:
        yield Figure(
            "yield",
            "Yield over time",
            "The share of traces with a molecule, in batches of consecutive traces, with 95% "
            "intervals. The dashed line is the share among all.",
            lambda _: _yield(result.table, others),
        )


def _acquisition_axis(table: pl.DataFrame, rows: AnyArray) -> tuple[AnyArray, str]:
    if "dataset" in table.columns:
        return rows, "Trace, counted through the datasets"
    return table["trace"].gather(rows).to_numpy(), "Trace, in order of acquisition"


def _batch_curve(name: str, x: AnyArray, y: AnyArray, color: str) -> dict[str, Any]:
    return line_curve(x, y, name, color=color, width=1.3) | {
        "mode": "lines+markers",
        "marker": {"size": 5},
        "hovertemplate": "about trace %{x}: %{y:.3g}<extra></extra>",
    }


def _drift(result: AnyResult) -> PlotlyFigure:
    x, title = _acquisition_axis(result.table, result.arrays["drift_rows"])
    gold, floor = result.arrays["drift_gold_g0"], result.arrays["drift_floor_g0"]
    # Wide enough that the scatter of a steady measurement looks level.
    gold_range = [np.nanmin(gold, initial=1) - 0.1, np.nanmax(gold, initial=1) + 0.1]
    floor_range = [0, 1.5 * np.nanmax(floor, initial=0) or 1]
    panels = [
        ("Noise floor (G₀)", floor, style.PALETTE[0], floor_range),
        ("Gold peak (G₀)", gold, style.PALETTE[4], gold_range),
    ]
    panels = [panel for panel in panels if np.isfinite(panel[1]).any()]
    domains = {"": [0, 0.45], "2": [0.55, 1]} if len(panels) > 1 else {"": [0, 1]}
    curves, axes = [], {}
    for suffix, (name, values, color, limits) in zip(domains, panels, strict=False):
        curves.append(_batch_curve(name, x, values, color) | {"yaxis": f"y{suffix}"})
        axes[f"yaxis{suffix}"] = style.axis(
            name, domain=domains[suffix], range=[*map(float, limits)]
        )
    return style.figure(curves, xaxis=style.axis(title), showlegend=False, **axes)


def _yield(table: pl.DataFrame, others: list[str]) -> PlotlyFigure:
    judged = table["class"].is_not_null().arg_true().to_numpy()
    molecular = ~table["class"].drop_nulls().is_in(others).to_numpy()
    batches = min(len(judged) // _MIN_BATCH_TRACES, _MAX_BATCHES)
    edges = np.arange(batches + 1) * len(judged) // batches
    sizes = np.diff(edges)
    share = np.add.reduceat(molecular, edges[:-1], dtype=np.int64) / sizes
    low, high = wilson_interval(share, sizes)
    x, title = _acquisition_axis(table, judged[(edges[:-1] + edges[1:]) // 2])
    above, below = (100 * (high - share)).round(2), (100 * (share - low)).round(2)
    bars = {"array": above, "arrayminus": below, "thickness": 1, "width": 0}
    overall = 100 * float(molecular.mean())
    return style.figure(
        [_batch_curve("Yield", x, (100 * share).round(2), style.PALETTE[2]) | {"error_y": bars}],
        xaxis=style.axis(title),
        yaxis=style.axis("Traces with a molecule (%)", rangemode="tozero"),
        shapes=[horizontal_line(overall, color=style.MUTED, width=1, dash="dash")],
    )
