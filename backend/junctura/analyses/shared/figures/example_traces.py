"""A few single traces, side by side."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from junctura.analyses.base import Parameters
from junctura.analyses.shared.figures.trace_histograms import distance_title
from junctura.plotting import style
from junctura.plotting.style import PlotlyFigure
from junctura.traces.histograms.aligned import aligned, drawn_log_g, thinned
from junctura.traces.histograms.counts import Histograms
from junctura.traces.histograms.instrument import sample_rows

if TYPE_CHECKING:
    from junctura.analyses.shared.trace_scan import TraceScan

_KEPT = 24
_POINTS = 600


class TracesView(Parameters):
    count: int = Field(
        5, ge=1, le=_KEPT, title="Traces", description="Taken evenly from the selection."
    )
    side_by_side: bool = Field(
        True, title="Side by side", description="Otherwise they share one alignment point."
    )


def example_arrays(scan: "TraceScan") -> dict[str, NDArray[Any]]:
    """What `traces_figure` needs of a few traces: the part near the rupture, thinned."""
    rows = sample_rows(scan.traces, _KEPT)
    near, far = scan.histograms.distance_edges[[0, -1]]
    distances, conductances = np.full((2, len(rows), _POINTS), np.nan, np.float32)
    for number, row in enumerate(rows):
        in_nm = scan.histograms.distance_unit == "nm"
        distance, conductance = aligned(scan.traces[row], scan.found.marks[row], in_nm)
        shown = np.flatnonzero((distance >= near) & (distance <= far))
        shown = shown[thinned(conductance[shown], _POINTS)]
        distances[number, : len(shown)] = distance[shown]
        conductances[number, : len(shown)] = conductance[shown]
    return {"example_rows": rows, "example_distance": distances, "example_g0": conductances}


def traces_figure(
    arrays: Mapping[str, NDArray[Any]], names: Mapping[int, tuple[str, int]], view: TracesView
) -> PlotlyFigure:
    """`names` gives the label and the trace number for each of `example_rows`."""
    histograms, rows = Histograms.from_arrays(arrays), arrays["example_rows"]
    spacing = 0.6 * histograms.distance_edges[-1] if view.side_by_side else 0
    chosen = np.linspace(0, len(rows) - 1, min(view.count, len(rows))).round().astype(int)
    curves = []
    for place, number in enumerate(chosen):
        label, trace = names[int(rows[number])]
        drawn = np.isfinite(arrays["example_distance"][number])
        conductance = arrays["example_g0"][number, drawn]
        curves.append(
            {
                "type": "scatter",
                "mode": "lines",
                "name": style.plain_text(label),
                "x": (arrays["example_distance"][number, drawn] + place * float(spacing)).round(4),
                "y": drawn_log_g(conductance, histograms.log_g_edges[0]),
                "customdata": np.full(len(conductance), trace),
                "line": {"width": 1.1},
                "hovertemplate": "log G %{y:.2f}",
            }
        )
    return style.figure(
        curves,
        xaxis=style.axis(distance_title(histograms)),
        yaxis=style.axis(style.LOG_G_TITLE),
        showlegend=len(curves) <= 5,
    )
