"""From a scan to the result of `histograms`."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import polars as pl

from junctura.analyses.base import Context, Result, Selection
from junctura.analyses.histograms import lengths
from junctura.analyses.histograms.condition import conditional
from junctura.analyses.histograms.levels import first_sample, fit_enough
from junctura.analyses.histograms.parameters import HistogramParameters
from junctura.analyses.histograms.peaks import headline, peak_notes, peak_rows
from junctura.analyses.shared.curves import example_arrays, fit_arrays
from junctura.analyses.shared.detection import SampleFit, fit_sample, sample_fit_notes
from junctura.analyses.shared.levels import level_rows
from junctura.analyses.shared.parameters import peak_choice
from junctura.analyses.shared.scan import TraceScan, scan_selection
from junctura.analyses.shared.sources import InstrumentSurvey
from junctura.core.arrays import NamedArrays
from junctura.core.progress import subprogress
from junctura.core.threads import one_thread
from junctura.traces.histograms.quality import drift_arrays
from junctura.traces.peaks.finding import find_peaks
from junctura.traces.peaks.measures import Peak


def result_of(selection: Selection, parameters: HistogramParameters, context: Context) -> Result:
    survey, floor_g0 = InstrumentSurvey.of(selection), parameters.noise_floor_g0
    scanning, fitting = subprogress(context.progress, 0, 0.5), subprogress(context.progress, 0.5, 1)
    # The scan leaves the interpreter's lock free, and the peaks' fits a core: this takes up both.
    with one_thread(), ThreadPoolExecutor(1) as beside:
        first = beside.submit(fit_sample, survey, first_sample(survey), floor_g0)
        scan = scan_selection(
            selection, parameters, scanning, parameters.initial_length, context.share, survey
        )
        correlation = beside.submit(scan.correlation)

        @cache
        def fitted() -> SampleFit | None:
            return fit_enough(survey, first.result(), floor_g0, fitting)

        def plateau_share(low_log_g0: float, high_log_g0: float) -> float:
            return found.plateau_share(low_log_g0, high_log_g0) if (found := fitted()) else 0

        arrays = scan.histograms.to_arrays() | example_arrays(scan)
        peaks, fits = find_peaks(
            scan.found, scan.instrument, peak_choice(parameters), plateau_share
        )
        gold_log_g0 = next((peak.center_log_g0 for peak in peaks if peak.kind == "gold"), None)
        arrays |= fit_arrays(fits) | drift_arrays(scan.traces, scan.found, gold_log_g0)
        arrays |= {"correlation": correlation.result(), "correlation_log_g_edges": scan.log_g_edges}
        return _result(scan, parameters, fitted(), peaks, arrays)


def _result(
    scan: TraceScan,
    parameters: HistogramParameters,
    fitted: SampleFit | None,
    peaks: list[Peak],
    arrays: NamedArrays,
) -> Result:
    unit = scan.histograms.distance_unit
    molecular = [peak for peak in peaks if peak.kind == "molecular"]
    condition = conditional(
        scan, [p for p in molecular if p.supported], parameters.window("condition")
    )
    verdict = fitted.verdict if fitted else None
    plateaus = lengths.plateau_lengths_of(scan, fitted, parameters.window("plateau"))
    table = pl.concat([scan.selection.ids, scan.table], how="horizontal")
    summary: dict[str, Any] = {
        "headline": headline(len(table), peaks, verdict),
        "molecular_classes": len(verdict.classes) if verdict else 0,
        "levels": level_rows(verdict) if verdict else [],
        "traces_fitted": len(fitted.rows) if fitted else 0,
        "peaks": peak_rows(peaks, verdict),
        "lengths": lengths.length_rows(table, unit, plateaus),
    }
    if plateaus and plateaus.is_whole:
        table = table.with_columns(**plateaus.lengths.columns(unit))
    elif plateaus:
        arrays["sampled_plateau_lengths"] = plateaus.lengths.length
    if condition:
        summary["condition"], table = condition.summary, table.hstack([condition.column])
        arrays |= condition.arrays
    summary |= scan.summary()
    summary["settings"][f"initial_{unit}"] = scan.histograms.initial_length
    summary["notes"] = scan.notes()
    summary["notes"][:0] = [
        *sample_fit_notes(scan.selection, fitted),
        *_sample_notes(fitted),
        *peak_notes(molecular, peak_choice(parameters), verdict),
    ]
    summary["notes"] += lengths.length_notes(scan, fitted, plateaus)
    return Result(summary, table, arrays)


def _sample_notes(fitted: SampleFit | None) -> Iterator[str]:
    if fitted and not fitted.is_whole:
        yield (
            f"Levels and plateau lengths are those of {len(fitted.rows):,} traces from across the "
            "selection. `sort` fits every trace, gives each its length, and can find rarer classes."
        )
