"""The figures of `vector-classification`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from junctura.analyses.base import Figure, Parameters, Result, parameter
from junctura.analyses.shared.figures.components import (
    ComponentsView,
    components_figure,
    distribution_figure,
)
from junctura.analyses.shared.figures.trace_histograms import (
    Histogram1dView,
    Histogram2dView,
    correlation_figure,
    distance_title,
    histogram_1d,
    histogram_2d,
    rupture_figures,
)
from junctura.analyses.vector_classification.schema import PartedBy, VectorSummary
from junctura.core.arrays import FloatArray
from junctura.learning.preprocessing import subsample
from junctura.plotting import style
from junctura.plotting.elements import line_curve
from junctura.plotting.links import link_rows, restrict_to_class, with_meta
from junctura.plotting.style import PlotlyFigure, axis, figure, plain_text
from junctura.traces.histograms.records import Histograms

_REFERENCE_COLOR = "#C8102E"
_SCORE_TITLES: dict[str | None, str] = {
    PartedBy.LENGTH: "Plateau length, rescaled and counted from the boundary",
    PartedBy.SHAPE: "Plateau measures combined (the means lie 1 apart)",
    PartedBy.DETECTION: "Logarithm of the evidence for a plateau (the means lie 1 apart)",
    PartedBy.COORDINATES: "Vector coordinates combined (standard deviations)",
}


_ARM_NAMES = ("A", "B")
_GRID_COLOR = "#DDE2E8"
_HOVER = (
    "trace %{customdata[0]}<br>distance %{customdata[1]:.3g}<br>angle %{customdata[2]:.1f}°"
    "<br>share above %{customdata[3]:.2f}"
)


class PointsView(Parameters):
    traces: int = parameter(3000, "Traces shown", ge=1, le=10_000)
    """A random sample of this many."""


def figures(result: Result[VectorSummary]) -> list[Figure]:
    return [
        Figure(
            "polar",
            "Distance and angle from the reference",
            "Each point is a trace. The higher it lies, as a longer plateau does, the smaller "
            "its angle. At 90° it lies as much above the reference as below.",
            partial(_polar_figure, result.table),
            PointsView,
        ),
        Figure(
            "reference",
            "The reference over all traces",
            "Distances and angles are measured from the red curve, over its length.",
            partial(_reference_figure, result),
            Histogram2dView,
        ),
        *_class_figures(result),
        Figure(
            "cylinder",
            "Cylindrical plot",
            "The polar plot, with the share of points at which a trace lies above the reference "
            "as its height. Drag to turn it.",
            partial(_cylinder_figure, result.table),
            PointsView,
        ),
        *(_component_figures(result) if len(result.arrays["components"]) else []),
    ]


def _class_figures(result: Result[VectorSummary]) -> list[Figure]:
    arrays, names = result.arrays, [row["class"] for row in result.summary["classes"]]
    classes = {n: Histograms.from_arrays(arrays, f"{n}_") for n in names if f"{n}_counts" in arrays}
    shown = [
        Figure(
            f"histogram-2d-{name}",
            f"Class {name}: conductance against distance",
            "The line is the class's mean vector.",
            partial(_class_image_figure, result, name, histograms),
            Histogram2dView,
        )
        for name, histograms in classes.items()
    ]
    titled = {f"class {name}": each for name, each in classes.items()}
    if classes:
        shown.append(
            Figure(
                "histogram-1d",
                "Conductance histogram of each class",
                "Counts per trace: at one conductance, longer plateaus give the taller peak.",
                partial(histogram_1d, titled),
                Histogram1dView,
            )
        )
    if "separation" in arrays:
        scores, parted_by = arrays["separation"], result.summary["parted_by"]
        rows = arrays["separation_rows"]
        in_b = (result.table["class"].gather(rows) == _ARM_NAMES[1]).to_numpy()
        linked_rows = None if arrays.get("separation_is_sample") else rows
        title = _SCORE_TITLES.get(parted_by, f"Projection onto {parted_by} (decades)")
        shown.append(
            Figure(
                "separation",
                "Two groups or a continuum?",
                "The measure that parts the classes. Groups leave a hump on "
                "each side. Along a component, so can plateaus that outlast the window.",
                lambda _: distribution_figure(scores, in_b, _ARM_NAMES, title, rows=linked_rows),
            )
        )
    return shown + (rupture_figures(titled) if classes else [])


def _component_figures(result: Result[VectorSummary]) -> list[Figure]:
    arrays = result.arrays
    distances_nm, title = arrays["distances_nm"], distance_title(Histograms.from_arrays(arrays))
    half_step = (distances_nm[1] - distances_nm[0]) / 2
    edges = np.append(distances_nm - half_step, distances_nm[-1] + half_step)

    def correlation(_: object) -> PlotlyFigure:
        shown = correlation_figure(arrays["correlation"], edges)
        hover = "%{x:.2f} nm with %{y:.2f} nm: %{z:.2f}<extra></extra>"
        shown["data"][0] |= {"zmin": -1, "zmax": 1, "hovertemplate": hover}
        shown["layout"] |= dict.fromkeys(("xaxis", "yaxis"), axis(title, showgrid=False))
        return shown

    def components(_: object) -> PlotlyFigure:
        vectors, shares = arrays["components"], arrays["variance_shares"]
        shown = components_figure(edges, vectors, shares, 1, ComponentsView())
        for line in shown["data"]:
            line["hovertemplate"] = "%{x:.2f} nm<br>%{y:.3f}"
        shown["layout"]["xaxis"] = axis(title)
        return shown

    return [
        Figure(
            "correlation",
            "Correlation between distances",
            "Orange: a trace that lies high at one distance also lies high at the other.",
            correlation,
        ),
        Figure(
            "components",
            "Principal components",
            "Eigenvectors of the correlation map, with their shares of its variance. The pc1 "
            "reference is the mean trace plus the black one.",
            components,
        ),
    ]


def _reference_figure(result: Result[VectorSummary], view: Histogram2dView) -> PlotlyFigure:
    name = "tunnelling curve" if result.summary["reference"] == "tunnelling" else "mean + PC1"
    line = _line(result, result.arrays["reference_log_g0"], f"reference: {name}", _REFERENCE_COLOR)
    return _overlaid(histogram_2d(Histograms.from_arrays(result.arrays), view), line)


def _class_image_figure(
    result: Result[VectorSummary], name: str, histograms: Histograms, view: Histogram2dView
) -> PlotlyFigure:
    mean = result.arrays[f"{name}_mean_log_g0"]
    image = restrict_to_class(histogram_2d(histograms, view), name)
    return _overlaid(image, _line(result, mean, "mean vector", style.PALETTE[4]))


def _line(
    result: Result[VectorSummary], log_g: FloatArray, name: str, color: str
) -> dict[str, Any]:
    distances_nm = result.arrays["distances_nm"].round(4)
    hover = {"hovertemplate": "%{x:.2f} nm: log G %{y:.2f}<extra></extra>"}
    return line_curve(distances_nm, log_g.round(3), name, color=color, width=2.5) | hover


def _overlaid(shown: PlotlyFigure, line: dict[str, Any]) -> PlotlyFigure:
    return {"data": [*shown["data"], line], "layout": shown["layout"] | {"showlegend": True}}


def _polar_figure(table: pl.DataFrame, view: PointsView) -> PlotlyFigure:
    points = [
        {
            "type": "scatterpolar",
            "r": rows["distance"].to_numpy(),
            "theta": rows["angle"].to_numpy(),
        }
        | markers
        for rows, markers in _class_points(table, view, size=4)
    ]
    lines = {"gridcolor": _GRID_COLOR, "linecolor": style.MUTED}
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


def _cylinder_figure(table: pl.DataFrame, view: PointsView) -> PlotlyFigure:
    points = [
        {
            "type": "scatter3d",
            "x": (rows["distance"] * rows["angle"].radians().cos()).round(3).to_numpy(),
            "y": (rows["distance"] * rows["angle"].radians().sin()).round(3).to_numpy(),
            "z": rows["share_above"].to_numpy(),
        }
        | markers
        for rows, markers in _class_points(table, view, size=2)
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


def _class_points(
    table: pl.DataFrame, view: PointsView, size: int
) -> Iterator[tuple[pl.DataFrame, dict[str, Any]]]:
    """The rows of each class that are shown, and how they are marked."""
    placed = np.flatnonzero(table["class"].is_not_null().to_numpy())
    shown = table[subsample(placed, view.traces, np.random.default_rng(0))].with_columns(
        pl.col("distance", "share_above").round(3), angle=pl.col("angle_deg").fill_null(0).round(2)
    )
    colors = style.class_colors(table["class"].drop_nulls().unique())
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
        "tickfont": {"size": 11, "color": style.INK},
        "gridcolor": _GRID_COLOR,
        "zerolinecolor": style.MUTED,
        "nticks": 6,
    }
