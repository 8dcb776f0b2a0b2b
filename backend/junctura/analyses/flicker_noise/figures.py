"""The figures of `flicker-noise`."""

from functools import partial
from typing import Any

import numpy as np

from junctura.analyses.base import Figure, Parameters, Result, parameter
from junctura.analyses.flicker_noise.schema import NoiseSummary
from junctura.plotting import style
from junctura.plotting.elements import heatmap, line_curve, vertical_band
from junctura.plotting.links import link_rows
from junctura.plotting.style import PlotlyFigure

_INSTRUMENT_LINE: dict[str, Any] = {"color": style.MUTED, "width": 1.5, "dash": "dash"}


class MapView(Parameters):
    divide_by_g_to_the: float = parameter(0, "Divide by G to the power", ge=0, le=4)
    """At the exponent, it is level."""
    bins: int = parameter(40, "Bins", ge=5, le=200)
    """Along each axis."""


def figures(result: Result[NoiseSummary]) -> list[Figure]:
    return [
        Figure(
            "noise-map",
            "Noise against conductance",
            "Segments by their mean conductance and their noise within the band, after the "
            "instrument's is subtracted. The line is the fit.",
            partial(_noise_map, result),
            MapView,
        ),
        Figure(
            "spectrum",
            "Mean spectrum",
            "Of all segments, and of each third by conductance, as recorded. Flicker noise falls "
            "as about 1/f. The band is shaded.",
            lambda _: _spectrum(result),
        ),
    ]


def _noise_map(result: Result[NoiseSummary], view: MapView) -> PlotlyFigure:
    table, summary, power = result.table, result.summary, view.divide_by_g_to_the
    log_g = table["mean_conductance_g0"].log10().to_numpy()
    log_noise = table["noise_power"].log10().to_numpy() - power * log_g
    shown = np.isfinite(log_noise)
    counts, x_edges, y_edges = np.histogram2d(log_g[shown], log_noise[shown], view.bins)
    image = heatmap(x_edges, y_edges, counts.T, zmin=0, colorscale=style.DENSITY_SCALE)
    colorbar = {"title": {"text": "Segments", "side": "right"}, "thickness": 12}
    data = [image | {"colorbar": colorbar, "hovertemplate": "%{z} segments<extra></extra>"}]
    ends = x_edges[[0, -1]]
    exponent, intercept = summary["exponent"], summary["intercept_decades"]
    if exponent is not None and intercept is not None:
        fit = intercept + (exponent - power) * ends
        data.append(line_curve(ends, fit, f"n = {exponent:.2f}", color=style.PALETTE[1], width=2))
    if summary["instrument_noise_g0"]:
        level = 2 * np.log10(summary["instrument_noise_g0"]) - power * ends
        data.append(line_curve(ends, level, "Instrument", **_INSTRUMENT_LINE))
    title = f"log(noise / G<sup>{power:g}</sup>), in G₀" if power else "log(noise / G₀²)"
    figure = style.figure(
        data,
        xaxis=style.axis(style.LOG_G_TITLE, showgrid=False, range=ends),
        yaxis=style.axis(title, showgrid=False, range=y_edges[[0, -1]]),
        showlegend=True,
    )
    return link_rows(figure, log_g, log_noise)


def _spectrum(result: Result[NoiseSummary]) -> PlotlyFigure:
    arrays = result.arrays
    frequency_hz = arrays["frequency_hz"]
    data = [line_curve(frequency_hz, arrays["mean_density"], "All", color=style.INK, width=2.5)]
    terciles = zip(arrays["third_densities"], arrays["third_conductances_g0"], strict=True)
    for (density, conductance_g0), color in zip(terciles, style.PALETTE, strict=False):
        name = f"log G {np.log10(conductance_g0):.1f}"
        data.append(line_curve(frequency_hz, density, name, color=color, width=1.5))
    if "instrument_density" in arrays:
        density = arrays["instrument_density"]
        data.append(line_curve(frequency_hz, density, "Instrument", **_INSTRUMENT_LINE))
    low_hz, high_hz = result.summary["band_hz"]
    return style.figure(
        data,
        xaxis=style.axis("Frequency (Hz)", type="log", dtick=1),
        yaxis=style.axis("Power density (G₀²/Hz)", type="log", dtick=1),
        shapes=[vertical_band(low_hz, high_hz, fillcolor=style.MUTED, opacity=0.12)],
    )
