"""The figures of `iv-curves`."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from junctura.analyses.base import Figure, Parameters, Result
from junctura.analyses.iv_curves.curves import (
    BIAS_TITLE,
    DIRECTION_COLORS,
    CurveView,
    ExampleView,
    example_sweeps,
    fowler_nordheim,
    typical_curves,
)
from junctura.analyses.shared.figures.value_histogram import value_histogram
from junctura.plotting import style
from junctura.plotting.links import linked
from junctura.plotting.style import PlotlyFigure
from junctura.traces.histograms.counts import centers

_MOST_POINTS = 4000
_NEEDED_COLUMNS = {
    "rectification": "rectification_ratio",
    "transition-voltages": "transition_voltage_v",
    "level-and-coupling": "coupling_ev",
}
_LOG_TITLES = {"current": "log(|I|/A)", "differential": "log(dI/dV / G₀)"}


class ImageView(Parameters):
    direction: Literal["both", "rising", "falling"] = Field(
        "both", title="Direction", description="Of the bias. Side by side, if both."
    )
    contrast: float = Field(
        1, ge=0.01, le=100, title="Contrast", description="Above 1, fainter features show."
    )


def figures(result: Result) -> list[Figure]:
    table, used = result.table, result.arrays["example_used"]
    at_v = result.summary["rectification_bias_v"]
    offered = [
        Figure(
            "current-2d",
            "Current against bias",
            "Each sweep counts once at each bias.",
            partial(_image, result, "current"),
            ImageView,
        ),
        Figure(
            "differential-2d",
            "Differential conductance against bias",
            "The slope over a thirtieth of the range. Negative slopes have no logarithm, and are "
            "not drawn.",
            partial(_image, result, "differential"),
            ImageView,
        ),
        Figure(
            "mean-curve",
            "Mean curve",
            "The band holds the middle half of the sweeps. If the directions part, the junctions "
            "have a memory, or change as they are swept.",
            partial(_mean_curve, result),
            CurveView,
        ),
        Figure(
            "rectification",
            "Rectification",
            f"The current at +{at_v} V over that at −{at_v} V. Molecules that bind either way "
            "round give two peaks, either side of zero.",
            lambda _: _rectification(result),
        ),
        Figure(
            "fowler-nordheim",
            "Fowler-Nordheim plot",
            "Single sweeps, with a triangle at each transition voltage, and the median curve.",
            partial(fowler_nordheim, result),
            ExampleView,
        ),
        Figure(
            "transition-voltages",
            "Transition voltages",
            "Where ln(|I|/V²) is least, at each polarity. Some sweeps have no clear minimum.",
            lambda _: _transitions(result),
        ),
        Figure(
            "fits",
            "Single-level fits",
            "Sweeps from across the selection, with their largest current and fit quality.",
            lambda view: example_sweeps(result, True, view.page),
            ExampleView,
        ),
        Figure(
            "level-and-coupling",
            "Level offset and coupling",
            "One point for each sweep that determines both. The coupling is the geometric mean of "
            "the two.",
            lambda _: _levels(result),
        ),
        Figure(
            "flagged",
            "Flagged sweeps",
            "Some of those that were left out, each with its largest current and the reason.",
            lambda _: example_sweeps(result, False),
        ),
    ]
    shown = {name: table[column].count() > 0 for name, column in _NEEDED_COLUMNS.items()}
    shown["flagged"] = not used.all()
    return [figure for figure in offered if shown.get(figure.name, used.any())]


def _image(result: Result, name: str, view: ImageView) -> PlotlyFigure:
    images, log_values = result.arrays[f"{name}_images"], centers(result.arrays[f"{name}_edges"])
    # A few sweeps are all specks in fine bins.
    if images.sum(axis=(0, 1)).max() < 500:
        images, log_values = images[:, ::2] + images[:, 1::2], log_values.reshape(-1, 2).mean(1)
    shown = {
        direction: image
        for direction, image in zip(DIRECTION_COLORS, images, strict=True)
        if view.direction == direction or (view.direction == "both" and image.any())
    }
    top = float(np.quantile(images[images > 0], 0.99)) if images.any() else 1
    data, axes = [], {}
    for number, (direction, image) in enumerate(shown.items()):
        suffix = str(number + 1) * bool(number)
        data.append(
            {
                "type": "heatmap",
                "x": result.arrays["bias_v"].round(4),
                "y": log_values.round(4),
                "z": image,
                "xaxis": f"x{suffix}",
                "coloraxis": "coloraxis",
                "hovertemplate": "%{x:.2f} V, %{y:.2f}: %{z} sweeps<extra></extra>",
            }
        )
        domain = [0, 1] if len(shown) == 1 else [0.52 * number, 0.52 * number + 0.48]
        axes[f"xaxis{suffix}"] = style.axis(f"Bias, {direction} (V)", showgrid=False, domain=domain)
    colorbar = {"thickness": 12, "outlinewidth": 0, "title": {"text": "Sweeps", "side": "right"}}
    limits = {"cmin": 0, "cmax": max(1.15 * top, 2) / view.contrast}
    return style.figure(
        data,
        yaxis=style.axis(_LOG_TITLES[name], showgrid=False),
        coloraxis={"colorscale": style.DENSITY_SCALE, "colorbar": colorbar, **limits},
        **axes,
    )


def _mean_curve(result: Result, view: CurveView) -> PlotlyFigure:
    curves = dict(zip(DIRECTION_COLORS, result.arrays[f"{view.quantity}_curves"][1:], strict=True))
    return typical_curves(result.arrays["bias_v"], curves, DIRECTION_COLORS, view)


def _by_direction(result: Result, *columns: NDArray[Any]) -> Mapping[str, NDArray[Any]]:
    directions = result.table["sweep_direction"].to_numpy()
    return {
        direction: np.concatenate([values[directions == direction] for values in columns])
        for direction in DIRECTION_COLORS
    }


def _rectification(result: Result) -> PlotlyFigure:
    logs = np.log10(result.table["rectification_ratio"].to_numpy())
    groups = _by_direction(result, logs)
    return linked(value_histogram(groups, "log |I(+V) / I(−V)|", "Sweeps", about=0), logs)


def _transitions(result: Result) -> PlotlyFigure:
    sides = (result.table[f"transition_{side}_v"].to_numpy() for side in ("positive", "negative"))
    return value_histogram(_by_direction(result, *sides), BIAS_TITLE, "Sweeps", about=0, peaks=2)


def _levels(result: Result) -> PlotlyFigure:
    table = result.table.drop_nulls("coupling_ev")
    table = table.gather_every(1 + len(table) // _MOST_POINTS)
    data = []
    for direction, color in DIRECTION_COLORS.items():
        own = table.filter(sweep_direction=direction)
        data.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": direction,
                "x": own["level_offset_ev"].to_numpy().round(4),
                "y": (1e3 * own["coupling_ev"].to_numpy()).round(4),
                "customdata": own["trace"].to_numpy(),
                "marker": {"color": color, "size": 4 if len(table) > 200 else 8, "opacity": 0.55},
                "hovertemplate": "#%{customdata}: %{x:.3g} eV, %{y:.3g} meV<extra></extra>",
            }
        )
    figure = style.figure(
        data,
        xaxis=style.axis("Level offset |ε₀| (eV)"),
        yaxis=style.axis("Coupling (meV)", type="log", dtick="D2"),
    )
    return linked(
        figure,
        result.table["level_offset_ev"].to_numpy(),
        1e3 * result.table["coupling_ev"].to_numpy(),
    )
