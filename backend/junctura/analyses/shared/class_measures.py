"""Each class's histograms, fitted peaks and plateau lengths, as `histograms` would give them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.figures.histograms import fit_arrays
from junctura.analyses.histograms.lengths import plateau_columns, plateau_window
from junctura.analyses.shared.trace_classes import Classes, class_rows, level
from junctura.analyses.shared.trace_scan import TraceScan
from junctura.core.errors import InputError
from junctura.learning.components import Rows
from junctura.traces.aligned import aligned, drawn_log_g, thinned
from junctura.traces.peaks.choice import PeakChoice
from junctura.traces.peaks.finding import find_peaks
from junctura.traces.peaks.fit import Fit
from junctura.traces.peaks.measures import Peak
from junctura.traces.scan import scan as scan_traces

_EXAMPLES = 4
_EXAMPLE_POINTS = 300
# Without a peak, a plateau is taken to reach this far beyond the class's own levels.
_MARGIN_DECADES = 0.4


@dataclass(frozen=True)
class Measured:
    # A row of the summary for each class; columns of the table; and what figures draw.
    rows: list[dict[str, Any]]
    columns: dict[str, pl.Series]
    arrays: dict[str, NDArray[Any]]


def measure_classes(
    scan: TraceScan,
    classes: Classes,
    levels: NDArray[np.floating],
    with_plateau: Collection[str] = (),
    without_plateau: Collection[str] = (),
) -> Measured:
    """`levels` is each trace's plateau level. A class in neither collection has one if it peaks."""
    unit, rows = scan.histograms.distance_unit, class_rows(classes)
    lengths = {f"plateau_{key}_{unit}": np.full(len(levels), np.nan) for key in ("length", "dwell")}
    arrays = {"class_names": np.array(classes.names), "log_g_edges": scan.log_g_edges}
    for number, (name, row) in enumerate(zip(classes.names, rows, strict=True)):
        members = np.flatnonzero(classes.numbers == number)
        if not len(members):
            continue
        part = _scan_of(scan, members)
        peaks, fits = ([], []) if name in without_plateau else _peaks(part, name in with_plateau)
        row |= _peak_entries(peaks)
        window = plateau_window(part, peaks, (None, None))
        if name in with_plateau and not peaks:
            spread = np.quantile(levels[members].astype(float), [0.1, 0.9]).round(2).tolist()
            row["levels_from_log_g0"], row["levels_to_log_g0"] = spread
            window = _window_about(levels[members], scan)
        for column in plateau_columns(part, window):
            lengths[column.name][members] = column.to_numpy()
            median: Any = column.median()
            row[column.name] = median and round(median, 3)
        own = part.histograms.to_arrays() | fit_arrays(fits) | _examples(part, members)
        arrays |= {f"class_{number}_{key}": value for key, value in own.items()}
    columns = {name: pl.Series(values, nan_to_null=True) for name, values in lengths.items()}
    return Measured(rows, columns, arrays)


def described(row: dict[str, Any], noun: str = "trace") -> str:
    """A class in a few words, for a headline."""
    peaks = [level(row[key], 2) for key in ("peak_log_g0", "second_peak_log_g0") if key in row]
    where = f" at log G = {' and '.join(peaks)}" if peaks else ""
    if "levels_from_log_g0" in row:
        low, high = (level(row[f"levels_{end}_log_g0"]) for end in ("from", "to"))
        where = f" with no peak, between log G = {low} and {high}"
    return f"{row['class']}{where} ({row['share_percent']:.3g}% of {noun}s)"


def measure_notes(scan: TraceScan, classes: Classes, rows: list[dict[str, Any]]) -> Iterator[str]:
    if any("peak_log_g0" in row for row in rows):
        yield (
            "A peak is a Gaussian fitted to the class's histogram; its error is from sampling "
            "alone. Plateau length is the median distance from the rupture to the plateau's end, "
            "and dwell the part of that spent on it."
        )
    for row in rows:
        if "second_peak_log_g0" in row:
            yield (
                f"{row['class']} has two peaks: either each trace takes two steps, or it holds two "
                "kinds that overlap. Its 2D histogram and example traces show which."
            )
        if "levels_from_log_g0" in row:
            yield (
                f"No peak could be fitted to {row['class']}: its traces are too few, too widely "
                "spread or too near the noise. The range given holds 80% of their plateaus."
            )
        elif "peak_log_g0" in row and not any(key.startswith("plateau_length") for key in row):
            yield (
                f"{row['class']} has no plateau length, since its traces start on the plateau: "
                "there is no rupture to count from."
            )
    masks = [classes.numbers == number for number in range(min(len(classes.names), 8))]
    warnings = (
        note
        for n, one in enumerate(masks)
        for two in masks[:n]
        for note in scan.source_notes(one, two)
    )
    yield from dict.fromkeys(warnings)


def _scan_of(scan: TraceScan, rows: Rows) -> TraceScan:
    traces, digitisers_g0 = scan.traces.take(rows), scan.digitisers_g0[rows]
    found = scan_traces(
        traces,
        scan.levels,
        scan.grid,
        in_nm=scan.histograms.distance_unit == "nm",
        bins=scan.counts.shape[1],
        digitisers_g0=digitisers_g0,
    )
    return replace(scan, traces=traces, digitisers_g0=digitisers_g0, found=found)


def _peaks(part: TraceScan, expected: bool) -> tuple[list[Peak], list[Fit]]:
    """The molecular ones, largest first. Less is asked of a peak where one is expected."""
    for choice in (None, PeakChoice(count=1))[: 1 + expected]:
        try:
            peaks, fits = find_peaks(part.found, part.instrument, choice)
        except InputError:
            # The range is too narrow for a fit.
            break
        # Where every trace has a plateau, less than a sample from each is the amplifier settling.
        peaks = [peak for peak in peaks if not expected or peak.samples_per_trace >= 1]
        if molecular := [peak for peak in peaks if peak.kind == "molecular"]:
            centers = [peak.center_log_g0 for peak in molecular]
            return molecular, [fit for fit in fits if np.isin(fit.centers, centers).any()]
    return [], []


def _peak_entries(peaks: list[Peak]) -> dict[str, float]:
    if not peaks:
        return {}
    entries = {
        "peak_log_g0": round(peaks[0].center_log_g0, 3),
        "peak_stderr_decades": float(f"{peaks[0].center_stderr_decades:.2g}"),
        "peak_width_decades": round(peaks[0].width_decades, 3),
        "conductance_g0": float(f"{10 ** peaks[0].center_log_g0:.3g}"),
    }
    if len(peaks) > 1:
        entries["second_peak_log_g0"] = round(peaks[1].center_log_g0, 3)
    return entries


def _window_about(levels: NDArray[np.floating], scan: TraceScan) -> tuple[float, float]:
    low, high = np.quantile(levels, [0.05, 0.95]).tolist()
    noise = float(np.log10(scan.levels.floor_g0 or 1e-30))
    return max(low - _MARGIN_DECADES, noise), high + _MARGIN_DECADES


def _examples(part: TraceScan, members: Rows) -> dict[str, NDArray[Any]]:
    """Traces spread evenly through the class: not the best ones."""
    chosen = np.unique((np.arange(_EXAMPLES) * 2 + 1) * len(members) // (2 * _EXAMPLES))
    far, unit = part.histograms.distance_edges[-1], part.histograms.distance_unit
    curves = np.full((len(chosen), 2, _EXAMPLE_POINTS), np.nan, np.float32)
    for curve, row in zip(curves, chosen.tolist(), strict=True):
        mark = part.found.marks[row]
        distance, conductance_g0 = aligned(part.traces[row], mark, unit == "nm")
        end = min(distance[min(mark["end"], len(distance) - 1)] + 0.08 * far, far)
        shown = np.flatnonzero((distance >= -0.08 * far) & (distance <= end))
        log_g = drawn_log_g(conductance_g0[shown], part.log_g_edges[0])
        kept = thinned(log_g, _EXAMPLE_POINTS)
        curve[:, : len(kept)] = distance[shown][kept], log_g[kept]
    return {"example_rows": members[chosen], "example_curves": curves}
