"""The histogram of one measured value per row, which may have either sign."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.plotting import style
from junctura.plotting.elements import histogram_curve
from junctura.plotting.style import PlotlyFigure
from junctura.traces.histograms.records import bin_centers


def value_histogram(
    groups: Mapping[str, NDArray[Any]],
    title: str,
    rows_title: str,
    about: float | None = None,
    peaks: int = 1,
    step: float = 0,
    colors: Sequence[str] = style.PALETTE,
) -> PlotlyFigure:
    """A curve for each group. The axis includes `about`. Bins are whole `step`s, if given."""
    known = {name: values[np.isfinite(values)] for name, values in groups.items()}
    pooled = np.concatenate(list(known.values()))
    low, high = np.quantile(pooled, [0.005, 0.995], method="nearest")
    margin = 0.1 * (high - low) or 0.05
    if about is not None:
        low, high = min(low, about), max(high, about)
    width = (high - low + 2 * margin) / (peaks * np.clip(3.5 * len(pooled) ** (1 / 3), 10, 70))
    width = step * max(round(width / step), 1) if step else width
    first, last = np.floor((low - margin) / width) - 1, np.ceil((high + margin) / width) + 2
    edges = np.arange(first, last) * width - step / 2
    curves = [
        histogram_curve(
            name, bin_centers(edges), np.histogram(values, edges)[0] * 1.0, color, "%{x:.3g}"
        )
        for (name, values), color in zip(known.items(), colors, strict=False)
        if len(values)
    ]
    if beyond := int(((pooled < edges[0]) | (pooled > edges[-1])).sum()):
        title += f"; off the axis: {beyond:,}"
    return style.figure(
        curves,
        xaxis=style.axis(title),
        yaxis=style.axis(rows_title, rangemode="tozero"),
        showlegend=len(groups) > 1,
    )
