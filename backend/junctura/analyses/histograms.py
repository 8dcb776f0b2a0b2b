"""Histograms, fitted peaks and lengths of a selection of traces."""

import polars as pl

from junctura.analyses.base import Analysis, Context, Result, Selection
from junctura.analyses.figures.example_traces import example_arrays
from junctura.analyses.figures.histograms import figures, fit_arrays
from junctura.analyses.histogram_parameters import HistogramParameters
from junctura.core.progress import share_of


def compute(selection: Selection, parameters: HistogramParameters, context: Context) -> Result:
    from junctura.analyses import histogram_lengths as lengths
    from junctura.analyses.histogram_condition import conditional
    from junctura.analyses.histogram_peaks import choice_of, headline, peak_notes, peak_rows
    from junctura.analyses.trace_scan import scan_selection
    from junctura.traces.peaks import find_peaks

    scanning = share_of(context.progress, 0, 0.6)
    scan = scan_selection(selection, parameters, scanning, parameters.initial_length)
    context.progress(0.6, "Fitting peaks")
    peaks, fits = find_peaks(scan.found, scan.instrument, choice_of(parameters))
    molecular = [peak for peak in peaks if peak.kind == "molecular"]
    summary = {"headline": headline(len(selection), peaks), "peaks": peak_rows(scan, peaks, fits)}

    context.progress(0.8, "Measuring lengths")
    unit = scan.histograms.distance_unit
    window = lengths.plateau_window(scan, molecular, parameters.window("plateau"))
    table = pl.concat([selection.ids, scan.table], how="horizontal")
    table = table.with_columns(lengths.plateau_columns(scan, window))
    summary |= {"lengths": lengths.length_rows(table, unit, window)}
    arrays = {
        **scan.histograms.to_arrays(),
        "correlation": scan.correlation(),
        "correlation_log_g_edges": scan.log_g_edges,
        **fit_arrays(fits),
        **example_arrays(scan),
    }
    if condition := conditional(scan, molecular, parameters.window("condition")):
        summary["condition"], table = condition.summary, table.with_columns(condition.column)
        arrays |= condition.arrays

    common = scan.summary()
    common["settings"][f"initial_{unit}"] = scan.histograms.initial_length
    if window:
        common["settings"] |= {"plateau_log_g_min": window[0], "plateau_log_g_max": window[1]}
    notes = (
        peak_notes(molecular, parameters.peaks),
        common["notes"],
        lengths.length_notes(scan, table),
    )
    common["notes"] = [note for some in notes for note in some]
    return Result(summary | common, table, arrays)


ANALYSIS = Analysis(
    name="histograms",
    title="Histograms",
    description="Conductance histograms in 1D and 2D, fitted peaks, step and plateau lengths, "
    "and the correlation map.",
    takes="traces",
    parameters=HistogramParameters,
    compute=compute,
    figures=figures,
)
