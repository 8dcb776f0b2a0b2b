"""What is kept of the traces' classes: a table, their sizes and their histograms."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.shared.curves import fit_arrays
from junctura.analyses.shared.scan import TraceScan
from junctura.analyses.shared.summaries import format_log_g, percent
from junctura.core.arrays import FloatArray, IntArray
from junctura.core.errors import InputError
from junctura.core.wording import counted
from junctura.traces.histograms.quality import OK
from junctura.traces.histograms.records import align_trace, clipped_log_g, decimation_indices
from junctura.traces.histograms.scan import scan as scan_traces
from junctura.traces.peaks.finding import PeakChoice, find_peaks
from junctura.traces.peaks.fit import GaussianFit
from junctura.traces.peaks.measures import Peak


class Classes(NamedTuple):
    names: tuple[str, ...]
    # For each trace: its place in `names`, or -1; and the probability of that class, or NaN.
    numbers: IntArray
    probability: FloatArray


def name_column(names: tuple[str, ...], numbers: IntArray) -> pl.Series:
    """Empty where the number is -1."""
    return pl.Series(names, dtype=pl.String).gather(pl.Series(numbers).replace(-1, None))


def merge_classes(classes: Classes) -> Classes:
    """Classes that share a name become one, in the place of the first."""
    names = tuple(dict.fromkeys(classes.names))
    numbers = np.array([*map(names.index, classes.names), -1])[classes.numbers]
    return Classes(names, numbers, classes.probability)


def class_table(scan: TraceScan, classes: Classes, **columns: pl.Series) -> pl.DataFrame:
    quality = scan.table["quality"]
    # Any other trace that cannot be analysed already has its reason.
    empty = pl.Series(scan.found.marks["opens"] & ~scan.usable)
    reason = "no samples in range"
    return scan.selection.ids.with_columns(
        name_column(classes.names, classes.numbers).alias("class"),
        probability=pl.Series(classes.probability, nan_to_null=True).round(6),
        **columns,
        quality=pl.when(~empty)
        .then(quality)
        .when(quality == OK)
        .then(pl.lit(reason))
        .otherwise(quality + f"; {reason}"),
    )


def explain_unclassified(table: pl.DataFrame, scan: TraceScan, reason: str) -> pl.DataFrame:
    """Gives `reason` to the traces that have no class, though the scan could use them."""
    unexplained = pl.col("class").is_null() & pl.Series(scan.usable)
    return table.with_columns(
        quality=pl.when(unexplained).then(pl.lit(reason)).otherwise("quality")
    )


def class_arrays(scan: TraceScan, classes: Classes) -> dict[str, NDArray[Any]]:
    """What `figures.classes` draws."""
    arrays = {"class_names": np.array(classes.names), "log_g_edges": scan.log_g_edges}
    for number in range(len(classes.names)):
        if (members := classes.numbers == number).any():
            arrays |= scan.histograms_of(members).to_arrays(f"class_{number}_")
    return arrays


def class_rows(classes: Classes, key: str = "traces") -> list[dict[str, Any]]:
    sizes = np.bincount(classes.numbers + 1, minlength=len(classes.names) + 1)[1:].tolist()
    return [
        {"class": name, key: size, "share_percent": percent(size / sum(sizes))}
        for name, size in zip(classes.names, sizes, strict=True)
    ]


def unclassified_notes(classes: Classes, noun: str = "trace") -> list[str]:
    left_out = int(np.sum(classes.numbers < 0))
    return [f"No class for {counted(left_out, noun)}: `quality` says why."] if left_out else []


_EXAMPLES = 4
_EXAMPLE_POINTS = 300


@dataclass(frozen=True)
class ClassMeasures:
    # A row of the summary for each class, and what figures draw.
    rows: list[dict[str, Any]]
    arrays: dict[str, NDArray[Any]]


def measure_classes(
    scan: TraceScan,
    classes: Classes,
    levels: NDArray[np.floating],
    with_plateau: Collection[str],
) -> ClassMeasures:
    """`levels` is each trace's plateau level, or NaN. Only classes `with_plateau` get a peak."""
    rows = class_rows(classes)
    arrays = {"class_names": np.array(classes.names), "log_g_edges": scan.log_g_edges}
    for number, (name, row) in enumerate(zip(classes.names, rows, strict=True)):
        members = np.flatnonzero(classes.numbers == number)
        if not len(members):
            continue
        part = _scan_of(scan, members)
        peaks, fits = _peaks(part, levels[members]) if name in with_plateau else ([], [])
        row |= _peak_entries(peaks)
        own = part.histograms.to_arrays() | fit_arrays(fits) | _examples(part, members)
        arrays |= {f"class_{number}_{key}": value for key, value in own.items()}
    return ClassMeasures(rows, arrays)


def describe_class(row: dict[str, Any], noun: str = "trace") -> str:
    """A class in a few words, for a headline."""
    keys = (
        ("peak_log_g0", "second_peak_log_g0") if "second_peak_log_g0" in row else ("level_log_g0",)
    )
    places = [format_log_g(row[key], 2) for key in keys if key in row]
    where = f" at log G = {' and '.join(places)}" if places else ""
    return f"{row['class']}{where} ({row['share_percent']:.3g}% of {noun}s)"


def class_measure_notes(
    scan: TraceScan, classes: Classes, rows: list[dict[str, Any]]
) -> Iterator[str]:
    if any("peak_log_g0" in row for row in rows):
        yield (
            "A peak is a Gaussian fitted to the class's histogram, which weighs long and high "
            "plateaus more; its level is the mean of its traces' own. Plateau length is the median "
            "distance from the rupture to the plateau's end, and dwell the part spent on it."
        )
    for row in rows:
        if "second_peak_log_g0" in row:
            yield (
                f"{row['class']} has two peaks: either each trace takes two steps, or it holds two "
                "kinds that overlap. Its 2D histogram and example traces show which."
            )
    masks = [classes.numbers == number for number in range(min(len(classes.names), 8))]
    warnings = (
        note
        for n, one in enumerate(masks)
        for two in masks[:n]
        for note in scan.source_notes(one, two)
    )
    yield from dict.fromkeys(warnings)


def _scan_of(scan: TraceScan, rows: IntArray) -> TraceScan:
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


def _peaks(part: TraceScan, levels: NDArray[np.floating]) -> tuple[list[Peak], list[GaussianFit]]:
    """The molecular ones, largest first. If none is found unaided, one is fitted all the same."""

    def plateau_share(low_log_g0: float, high_log_g0: float) -> float:
        return float(np.mean((levels > low_log_g0) & (levels < high_log_g0)))

    for choice in (None, PeakChoice(count=1)):
        try:
            peaks, fits = find_peaks(part.found, part.instrument, choice, plateau_share)
        except InputError:
            # The range is too narrow for a fit.
            break
        # Where every trace has a plateau, less than a sample from each is the amplifier settling.
        peaks = [peak for peak in peaks if peak.supported and peak.samples_per_trace >= 1]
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


def _examples(part: TraceScan, members: IntArray) -> dict[str, NDArray[Any]]:
    """Traces spread evenly through the class: not the best ones."""
    chosen = np.unique((np.arange(_EXAMPLES) * 2 + 1) * len(members) // (2 * _EXAMPLES))
    far, unit = part.histograms.distance_edges[-1], part.histograms.distance_unit
    curves = np.full((len(chosen), 2, _EXAMPLE_POINTS), np.nan, np.float32)
    for curve, row in zip(curves, chosen.tolist(), strict=True):
        mark = part.found.marks[row]
        distance, conductance_g0 = align_trace(part.traces[row], mark, unit == "nm")
        end = min(distance[min(mark["end"], len(distance) - 1)] + 0.08 * far, far)
        shown = np.flatnonzero((distance >= -0.08 * far) & (distance <= end))
        log_g = clipped_log_g(conductance_g0[shown], part.log_g_edges[0])
        kept = decimation_indices(log_g, _EXAMPLE_POINTS)
        curve[:, : len(kept)] = distance[shown][kept], log_g[kept]
    return {"example_rows": members[chosen], "example_curves": curves}
