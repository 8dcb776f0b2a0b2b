"""The traces that pass through a box on the 2D histogram."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from junctura.analyses.base import (
    Analysis,
    Context,
    Example,
    Figure,
    Parameters,
    Result,
    Role,
    Selection,
    Shortcut,
)
from junctura.analyses.shared.figures.classes import class_figures
from junctura.analyses.shared.parameters import TraceParameters
from junctura.core.progress import subprogress
from junctura.core.wording import counted
from junctura.plotting.style import PALETTE, PlotlyFigure

CLASS_NAMES = ("inside", "outside")


def _side(title: str, description: str, limit: float) -> Any:
    return Field(ge=-limit, le=limit, title=title, description=description)


class RegionParameters(TraceParameters):
    from_distance: float = _side("From (nm or samples)", "Counted from the alignment point.", 1e9)
    to_distance: float = _side("To (nm or samples)", "Counted from the alignment point.", 1e9)
    from_log_g: float = _side("From log(G/G₀)", "The bottom of the box.", 30)
    to_log_g: float = _side("To log(G/G₀)", "The top of the box.", 30)
    least_samples: int = Field(
        1,
        ge=1,
        le=10**9,
        title="Samples in the box",
        description="A trace needs this many. More than 1 leaves out spikes and brief crossings.",
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for name in ("distance", "log_g"):
            if getattr(self, f"from_{name}") >= getattr(self, f"to_{name}"):
                raise ValueError(f"`from_{name}` must be below `to_{name}`")
        return self


def compute(selection: Selection, parameters: RegionParameters, context: Context) -> Result:
    from junctura.analyses.shared import classes as trace_classes
    from junctura.analyses.shared.scan import scan_selection
    from junctura.traces.histograms.features import samples_in_box

    scan = scan_selection(selection, parameters, subprogress(context.progress, 0, 0.4))
    unit = scan.histograms.distance_unit
    distances = near, far = parameters.from_distance, parameters.to_distance
    log_g = low, high = parameters.from_log_g, parameters.to_log_g
    looking = subprogress(context.progress, 0.4, 0.7)
    counts = samples_in_box(
        scan.traces,
        scan.found.marks,
        distances,
        log_g,
        unit == "nm",
        parameters.end_at_floor,
        looking,
    )
    outside = counts < parameters.least_samples
    classes = trace_classes.Classes(CLASS_NAMES, outside.astype(np.intp), np.ones(len(counts)))
    table = trace_classes.class_table(scan, classes, samples_in_box=pl.Series(counts))
    box = f"from {near:.3g} to {far:.3g} {unit}, and log G = {low:.3g} to {high:.3g}"
    summary = {
        "headline": f"{(~outside).sum():,} of {counted(len(counts), 'trace')} pass through the box "
        f"{box.replace('-', '−')}.",
        "classes": trace_classes.class_rows(classes),
        **scan.summary(),
    }
    arrays = trace_classes.class_arrays(scan, classes) | {"box": np.array([*distances, *log_g])}
    return Result(summary, table.drop("probability"), arrays)


def figures(result: Result) -> list[Figure]:
    corners = dict(zip(("x0", "x1", "y0", "y1"), result.arrays["box"].tolist(), strict=True))
    box = {"type": "rect", "line": {"color": PALETTE[1], "width": 2}, **corners}

    def boxed(figure: Figure, view: Parameters) -> PlotlyFigure:
        drawn = figure.build(view)
        drawn["layout"]["shapes"] = [box]
        return drawn

    return [
        replace(each, build=partial(boxed, each)) if each.name.startswith("histogram-2d") else each
        for each in class_figures(result)
    ]


ANALYSIS = Analysis(
    name="select-region",
    title="Select by a box",
    description="Finds the traces that pass through a box on the 2D histogram. Drawing a box on "
    "any 2D histogram fills this in.",
    takes="traces",
    parameters=RegionParameters,
    compute=compute,
    example=Example({"from_distance": 0.2, "to_distance": 0.6, "from_log_g": -4.5, "to_log_g": -3}),
    figures=figures,
    method="Traces were aligned, and selected if enough of their samples lay within a rectangle in "
    "distance and log G.",
    shortcut=Shortcut(Role.SELECT_BOX, "Find these traces"),
)
