"""The compared levels of groups: side by side, and against molecular length."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from junctura.analyses.base import Figure, Result
from junctura.analyses.shared.uncertainty import Z_95
from junctura.plotting import style
from junctura.plotting.style import PlotlyFigure


def compared(row: dict[str, Any]) -> tuple[float, float, float] | None:
    """A group's level and its 95% interval. Results of release 0.1 compared the largest peak."""
    if "level_log_g0" in row:
        level, low, high = (row[f"{name}_log_g0"] for name in ("level", "low", "high"))
        return None if level is None else (level, low, high)
    if (center := row["center_log_g0"]) is None:
        return None
    margin = Z_95 * row["center_stderr_decades"]
    return center, center - margin, center + margin


def group_colors(result: Result) -> dict[str, str]:
    """Classes keep their colours. Among datasets, the first without a molecule is grey."""
    rows = result.summary["groups"]
    names = [row["group"] for row in rows]
    if result.summary["compared_by"] not in ("dataset", "folder", "file"):
        return style.class_colors(names)
    blank = next((row["group"] for row in rows if not compared(row)), None)
    others = [name for name in names if name != blank]
    return {n: style.MUTED if n == blank else style.nth_color(others.index(n)) for n in names}


def peak_figures(result: Result) -> Iterator[Figure]:
    rows, colors = result.summary["groups"], group_colors(result)
    peaked = [row for row in rows if compared(row)]
    what = "level" if "levels" in result.summary else "main peak"
    if decay := result.summary.get("decay"):
        yield Figure(
            "decay",
            "Conductance against molecular length",
            f"Each group's {what} with its 95% interval, and the fit of G = G_c exp(−β L).",
            lambda _: _decay(peaked, colors, decay),
        )
    elif len(peaked) > 1:
        yield Figure(
            "peaks",
            f"{what.capitalize()}s",
            f"Each group's {what}, with its 95% interval.",
            lambda _: _side_by_side(peaked, colors),
        )


def _point(row: dict[str, Any], x: float, color: str) -> dict[str, Any]:
    level, low, high = compared(row) or (np.nan,) * 3
    return {
        "type": "scatter",
        "mode": "markers",
        "name": style.plain_text(row["group"]),
        "x": [x],
        "y": [level],
        "error_y": {"array": [high - level], "arrayminus": [level - low], "color": color},
        "marker": {"color": color, "size": 9},
        "hovertemplate": "log G %{y:.3f}",
    }


def _side_by_side(rows: list[dict[str, Any]], colors: dict[str, str]) -> PlotlyFigure:
    points = [_point(row, place, colors[row["group"]]) for place, row in enumerate(rows)]
    ticks = {"tickvals": list(range(len(rows))), "ticktext": [point["name"] for point in points]}
    return style.figure(
        points,
        xaxis=style.axis("", range=[-0.6, len(rows) - 0.4], showgrid=False, **ticks),
        yaxis=style.axis(style.LOG_G_TITLE),
        showlegend=False,
    )


def _decay(
    rows: list[dict[str, Any]], colors: dict[str, str], decay: dict[str, float]
) -> PlotlyFigure:
    unit = "nm" if "beta_per_nm" in decay else "unit"
    key, beta = f"length_{unit}", decay[f"beta_per_{unit}"]
    rows = [row for row in rows if row[key] is not None]
    lengths = [row[key] for row in rows]
    ends = np.array([min(lengths), max(lengths)]) + 0.08 * np.ptp(lengths) * np.array([-1, 1])
    fit = {
        "type": "scatter",
        "mode": "lines",
        "name": f"β = {beta:.2f} ± {max(decay[f'beta_stderr_per_{unit}'], 0.01):.2f} per {unit}",
        "x": ends,
        "y": decay["contact_log_g0"] - beta / np.log(10) * ends,
        "line": {"color": style.INK, "width": 1.3},
        "hoverinfo": "skip",
    }
    return style.figure(
        [fit, *(_point(row, row[key], colors[row["group"]]) for row in rows)],
        xaxis=style.axis("Molecular length (nm)" if unit == "nm" else "Repeat units"),
        yaxis=style.axis(style.LOG_G_TITLE),
    )
