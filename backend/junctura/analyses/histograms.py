"""1D and 2D histograms, the correlation map and fitted peaks of a selection of traces."""

from dataclasses import asdict
from typing import Any

import polars as pl

from junctura.analyses.base import Analysis, Context, Result, Selection
from junctura.analyses.figures.example_traces import example_arrays
from junctura.analyses.figures.histograms import figures, fit_arrays
from junctura.analyses.trace_parameters import TraceParameters
from junctura.analyses.trace_summary import counted
from junctura.core.progress import share_of

_NO_PEAK = (
    "A peak is reported only if batches of consecutive traces agree on it. A bump from a few "
    "traces, or one that runs into the floor, is not; a rare molecule may show after sorting."
)
_ON_BACKGROUND = (
    "A peak's ± is its standard error from sampling alone. Where a plateau emerges from the "
    "tunnelling current, its peak can also lie about 0.1 decade above the molecule's own level."
)


def compute(selection: Selection, parameters: TraceParameters, context: Context) -> Result:
    from junctura.analyses.trace_scan import scan_selection
    from junctura.traces.peaks import find_peaks

    scan = scan_selection(selection, parameters, share_of(context.progress, 0, 0.9))
    context.progress(0.9, "Fitting peaks")
    peaks, fits = find_peaks(scan.found, scan.instrument)
    summary, rows = scan.summary(), [_reported(asdict(peak)) for peak in peaks]
    if not any(peak.kind == "molecular" for peak in peaks):
        summary["notes"].insert(0, _NO_PEAK)
    elif any(peak.kind == "molecular" and peak.own_share < 0.9 for peak in peaks):
        summary["notes"].insert(0, _ON_BACKGROUND)
    arrays = {
        **scan.histograms.to_arrays(),
        "correlation": scan.correlation(),
        "correlation_log_g_edges": scan.log_g_edges,
        **fit_arrays(fits),
        **example_arrays(scan),
    }
    return Result(
        summary={"headline": _headline(summary["traces"], rows), "peaks": rows} | summary,
        table=pl.concat([selection.ids, scan.table], how="horizontal"),
        arrays=arrays,
    )


def _reported(peak: dict[str, Any]) -> dict[str, Any]:
    return {
        "kind": peak["kind"],
        "center_log_g0": round(peak["center_log_g0"], 5),
        "center_stderr_decades": float(f"{peak['center_stderr_decades']:.3g}"),
        "conductance_g0": float(f"{10 ** peak['center_log_g0']:.3g}"),
        "width_decades": round(peak["width_decades"], 4),
        "effective_traces": round(peak["effective_traces"]),
    }


def _headline(traces: int, peaks: list[dict[str, Any]]) -> str:
    places = [
        f"{peak['center_log_g0']:.2f} ± {max(peak['center_stderr_decades'], 0.01):.2f}"
        for peak in peaks
        if peak["kind"] == "molecular"
    ]
    found = "no clear molecular peak"
    if places:
        found = f"{'a peak' if len(places) == 1 else 'peaks'} at log(G/G0) = {', '.join(places)}"
    gold = [f"; gold at {p['conductance_g0']:.2f} G0" for p in peaks if p["kind"] == "gold"]
    return f"{counted(traces, 'trace')}: {found.replace('-', '−')}{''.join(gold)}."


ANALYSIS = Analysis(
    name="histograms",
    title="Histograms",
    description="Conductance histograms in 1D and 2D, the correlation map, and fitted peaks.",
    takes="traces",
    parameters=TraceParameters,
    compute=compute,
    figures=figures,
)
