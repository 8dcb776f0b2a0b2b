"""Traces as points about their reference: the polar and cylindrical plots."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from junctura.analyses.base import Parameters
from junctura.learning.preprocessing import subsample
from junctura.plotting.links import link_rows, with_meta
from junctura.plotting.style import INK, MUTED, PlotlyFigure, class_colors, figure, plain_text

_GRID_COLOR = "#DDE2E8"
_HOVER = (
    "trace %{customdata[0]}<br>distance %{customdata[1]:.3g}<br>angle %{customdata[2]:.1f}°"
    "<br>share above %{customdata[3]:.2f}"
)


class PointsView(Parameters):
    traces: int = Field(
        3000, ge=1, le=10_000, title="Traces shown", description="A random sample of this many."
    )


def polar_figure(table: pl.DataFrame, view: PointsView) -> PlotlyFigure:
    points = [
        {
            "type": "scatterpolar",
            "r": rows["distance"].to_numpy(),
            "theta": rows["angle"].to_numpy(),
        }
        | marks
        for rows, marks in _classes(table, view, size=4)
    ]
    lines = {"gridcolor": _GRID_COLOR, "linecolor": MUTED}
    polar = {
        "sector": [0, 180],
        "bgcolor": "#FFFFFF",
        "radialaxis": lines
        | {"rangemode": "tozero", "title": {"text": "Distance ‖Y‖ (decades)"}, "nticks": 6},
        "angularaxis": lines | {"dtick": 30},
    }
    shown = figure(points, polar=polar, showlegend=True)
    shown["layout"]["margin"] = {"l": 48, "r": 40, "t": 48, "b": 48}
    shown["layout"]["legend"]["itemsizing"] = "constant"
    return _linked(shown, table)


def cylinder_figure(table: pl.DataFrame, view: PointsView) -> PlotlyFigure:
    points = [
        {
            "type": "scatter3d",
            "x": (rows["distance"] * rows["angle"].radians().cos()).round(3).to_numpy(),
            "y": (rows["distance"] * rows["angle"].radians().sin()).round(3).to_numpy(),
            "z": rows["share_above"].to_numpy(),
        }
        | marks
        for rows, marks in _classes(table, view, size=2)
    ]
    scene = {
        "xaxis": _scene_axis("‖Y‖ cos θ"),
        "yaxis": _scene_axis("‖Y‖ sin θ"),
        "zaxis": _scene_axis("Share above") | {"range": [-0.02, 1.02]},
        "aspectratio": {"x": 1.6, "y": 1, "z": 0.9},
        "camera": {"eye": {"x": 0.7, "y": -1.9, "z": 0.7}, "center": {"x": 0, "y": 0, "z": -0.18}},
    }
    shown = figure(points, scene=scene, showlegend=True)
    shown["layout"]["margin"] = {"l": 0, "r": 0, "t": 30, "b": 0}
    shown["layout"]["legend"]["itemsizing"] = "constant"
    return with_meta(_linked(shown, table), select="points")


def _linked(shown: PlotlyFigure, table: pl.DataFrame) -> PlotlyFigure:
    distance = pl.when(pl.col("class").is_not_null()).then("distance")
    angle = pl.col("angle_deg").fill_null(0).radians()
    return link_rows(shown, *table.select(x=distance * angle.cos(), y=distance * angle.sin()))


def _classes(
    table: pl.DataFrame, view: PointsView, size: int
) -> Iterator[tuple[pl.DataFrame, dict[str, Any]]]:
    """The rows of each class that are shown, and how they are marked."""
    placed = np.flatnonzero(table["class"].is_not_null().to_numpy())
    shown = table[subsample(placed, view.traces, np.random.default_rng(0))].with_columns(
        pl.col("distance", "share_above").round(3), angle=pl.col("angle_deg").fill_null(0).round(2)
    )
    colors = class_colors(table["class"].drop_nulls().unique())
    values, hover = ["trace", "distance", "angle", "share_above"], _HOVER
    if "dataset" in shown.columns:
        names = shown["dataset"].cast(pl.String).to_list()
        shown = shown.with_columns(dataset=pl.Series(map(plain_text, names)))
        values, hover = [*values, "dataset"], "%{customdata[4]}, " + _HOVER
    for (name,), rows in sorted(shown.partition_by("class", as_dict=True).items()):
        yield (
            rows,
            {
                "mode": "markers",
                "name": f"class {name}" if len(name) == 1 else name,
                "marker": {"color": colors[name], "size": size, "opacity": 0.6},
                "customdata": rows.select(values).rows(),
                "hovertemplate": hover,
            },
        )


def _scene_axis(title: str) -> dict[str, Any]:
    return {
        "title": {"text": title, "font": {"size": 12}},
        "tickfont": {"size": 11, "color": INK},
        "gridcolor": _GRID_COLOR,
        "zerolinecolor": MUTED,
        "nticks": 6,
    }
