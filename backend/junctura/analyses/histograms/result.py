"""From a scan to the result of `histograms`."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl

from junctura.analyses.base import Result
from junctura.analyses.figures.example_traces import example_arrays
from junctura.analyses.figures.histograms import fit_arrays
from junctura.analyses.histograms import lengths
from junctura.analyses.histograms.condition import conditional
from junctura.analyses.histograms.parameters import HistogramParameters
from junctura.analyses.histograms.peaks import choice_of, headline, peak_notes, peak_rows
from junctura.analyses.shared.trace_scan import TraceScan
from junctura.core.threads import one_thread
from junctura.traces.drift import drift_arrays
from junctura.traces.peaks.finding import find_peaks


def result_of(scan: TraceScan, parameters: HistogramParameters) -> Result:
    # The fits hold the interpreter's lock, so what does not need it goes on beside them.
    with one_thread(), ThreadPoolExecutor(1) as beside:
        correlation = beside.submit(scan.correlation)
        peaks, fits = find_peaks(scan.found, scan.instrument, choice_of(parameters))
        molecular = [peak for peak in peaks if peak.kind == "molecular"]
        window = lengths.plateau_window(scan, molecular, parameters.window("plateau"))
        plateaus = beside.submit(lengths.plateau_columns, scan, window)
        condition = conditional(scan, molecular, parameters.window("condition"))
        table = pl.concat([scan.selection.ids, scan.table], how="horizontal")
        rows = peak_rows(scan, peaks, fits)
    table = table.hstack(plateaus.result())
    summary: dict[str, Any] = {
        "headline": headline(len(table), peaks),
        "peaks": rows,
        "lengths": lengths.length_rows(table, scan.histograms.distance_unit, window),
    }
    gold_log_g0 = next((peak.center_log_g0 for peak in peaks if peak.kind == "gold"), None)
    arrays = {
        **scan.histograms.to_arrays(),
        "correlation": correlation.result(),
        "correlation_log_g_edges": scan.log_g_edges,
        **fit_arrays(fits),
        **drift_arrays(scan.traces, scan.found, gold_log_g0),
        **example_arrays(scan),
    }
    if condition:
        summary["condition"], table = condition.summary, table.hstack([condition.column])
        arrays |= condition.arrays
    summary |= scan.summary()
    summary["settings"] |= lengths.length_settings(scan, window)
    summary["notes"][:0] = peak_notes(molecular, parameters.peaks)
    summary["notes"] += lengths.length_notes(scan, table, molecular)
    return Result(summary, table, arrays)
