"""The lengths of `histograms`: their columns, and the definition of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from junctura.analyses.shared.detection import SampleFit
from junctura.analyses.shared.figures.trace_histograms import GOLD_LENGTH_DEFINITION
from junctura.analyses.shared.levels import PlateauLengths, fitted_plateau_lengths
from junctura.analyses.shared.parameters import Window
from junctura.analyses.shared.scan import TraceScan
from junctura.analyses.shared.summaries import format_log_g
from junctura.core.errors import InputError
from junctura.core.wording import counted
from junctura.traces.histograms.features import fall_lengths
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0


@dataclass(frozen=True)
class DefinedLengths:
    # Of every trace if `is_whole`, else of a sample.
    lengths: PlateauLengths
    is_whole: bool
    definitions: tuple[str, str]


def plateau_lengths_of(
    scan: TraceScan, fitted: SampleFit | None, window: Window
) -> DefinedLengths | None:
    """Without a molecule there is no plateau to measure, unless the user names a lower edge."""
    low, high = window
    if low is not None:
        return _down_to(scan, low, high)
    if not fitted or not fitted.verdict.classes:
        if high is None:
            return None
        raise InputError("No molecule shows where plateaus end. Set `plateau_log_g_min` too.")
    if high is None and _starts_on_plateau(scan, fitted):
        return None
    lengths = fitted_plateau_lengths(fitted.steps, fitted.verdict, np.inf if high is None else high)
    among = "" if fitted.is_whole else f", among a sample of {len(fitted.rows):,}"
    definitions = (
        f"From the rupture to the end of the fitted plateaus, of the molecular traces{among}.",
        "The part of that spent on a plateau"
        + ("." if high is None else f" under log G = {format_log_g(high, 2)}."),
    )
    return DefinedLengths(lengths, fitted.is_whole, definitions)


def _down_to(scan: TraceScan, low: float, high: float | None) -> DefinedLengths:
    """Of every trace, with a plateau or without."""
    noise, contact = np.log10([scan.levels.floor_g0 or 1e-30, scan.levels.contact_g0]).tolist()
    high = contact if high is None else min(high, contact)
    if not noise <= low < high:
        raise InputError(
            f"Set `plateau_log_g_min` between {noise:.2f}, the top of the noise, and "
            f"{high:.2f}; it is {low:.2f}."
        )
    marks, in_nm = scan.found.marks, scan.histograms.distance_unit == "nm"
    length, dwell = fall_lengths(scan.traces, marks, (low, high), in_nm)
    definitions = (
        f"From the rupture to the last fall through log G = {format_log_g(low, 2)}, past any dip. "
        "Tunnelling traces have one too, and make the peak at short lengths.",
        f"The part of that spent between log G = {format_log_g(low, 2)} and "
        f"{format_log_g(high, 2)}.",
    )
    cut_short = int(np.sum((marks["rupture"] >= 0) & marks["opens"] & np.isnan(length)))
    return DefinedLengths(PlateauLengths(length, dwell, cut_short), True, definitions)


def _starts_on_plateau(scan: TraceScan, fitted: SampleFit | None) -> bool:
    """Without gold, the level that stands in for the rupture can lie within a plateau."""
    contact_g0, classes = scan.levels.contact_g0, fitted.verdict.classes if fitted else ()
    tops = (each.main.log_g0 + 2 * each.main.spread_decades for each in classes)
    return contact_g0 != GOLD_CONTACT_G0 and any(10**top > contact_g0 for top in tops)


def length_rows(
    table: pl.DataFrame, unit: str, plateaus: DefinedLengths | None
) -> list[dict[str, Any]]:
    to_floor = "From the rupture to the first rest at the noise floor; a dip is no rest."
    defined = [
        (table[f"gold_length_{unit}"], GOLD_LENGTH_DEFINITION),
        (table[f"length_{unit}"], to_floor),
    ]
    if plateaus:
        defined += zip(plateaus.lengths.columns(unit).values(), plateaus.definitions, strict=True)
    rows = []
    for values, definition in defined:
        median: Any = values.median()
        rows.append(
            {
                "column": values.name,
                "traces": values.count(),
                f"median_{unit}": median and round(median, 6),
                "definition": definition,
            }
        )
    return rows


def length_notes(
    scan: TraceScan, fitted: SampleFit | None, plateaus: DefinedLengths | None
) -> Iterator[str]:
    """Lengths that the record cuts short are left out, which the histograms cannot show."""
    unit, marks = scan.histograms.distance_unit, scan.found.marks
    broken = int(np.sum((marks["rupture"] >= 0) & marks["opens"]))
    if cut := broken - scan.table[f"gold_length_{unit}"].count():
        yield (
            f"No 1 G0 step length for {counted(cut, 'trace')} never seen above 1.5 G0: the step "
            "may have begun before the record, or lie in the amplifier's saturation."
        )
    if _starts_on_plateau(scan, fitted):
        yield (
            f"Distances count from the last fall through {scan.levels.contact_g0:.3g} G0, which "
            "many traces pass while on the plateau. So lengths lack the plateau's start"
            + ("." if plateaus else ", and plateau lengths are not given.")
        )
    if plateaus:
        yield from plateaus.lengths.notes()  # type: ignore[misc]
