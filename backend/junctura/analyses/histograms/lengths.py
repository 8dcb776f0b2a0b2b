"""The lengths of `histograms`: their columns, and the definition of each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from junctura.analyses.figures.trace_lengths import GOLD_LENGTH
from junctura.analyses.histograms.parameters import Window
from junctura.analyses.shared.trace_scan import TraceScan
from junctura.core.errors import InputError
from junctura.core.wording import counted
from junctura.traces.instrument import GOLD_CONTACT_G0
from junctura.traces.peaks.measures import Peak
from junctura.traces.plateau_lengths import plateau_lengths

_REACH_WIDTHS = 3


def plateau_window(
    scan: TraceScan, molecular: list[Peak], given: Window
) -> tuple[float, float] | None:
    """In log G. Without a peak there is no plateau to measure, unless the user names one."""
    noise, contact = np.log10([scan.levels.floor_g0 or 1e-30, scan.levels.contact_g0]).tolist()
    ends = [
        p.center_log_g0 + side * _REACH_WIDTHS * p.width_decades
        for p in molecular
        for side in (-1, 1)
    ]
    low, high = given
    if given == (None, None) and _starts_on_plateau(scan, molecular):
        return None
    if low is None and not ends:
        if high is None:
            return None
        raise InputError("No peak shows where plateaus end. Set `plateau_log_g_min` too.")
    if low is None:
        low = float(np.ceil(100 * max(min(ends), noise))) / 100
    if high is None:
        high = round(max(ends), 2) if ends and low < max(ends) < contact else contact
    if not noise <= low < min(high, contact):
        raise InputError(
            f"Set `plateau_log_g_min` between {noise:.2f}, the top of the noise, and "
            f"{min(high, contact):.2f}; it is {low:.2f}."
        )
    return low, high


def _starts_on_plateau(scan: TraceScan, molecular: list[Peak]) -> bool:
    """Without gold, the level that stands in for the rupture can lie within a plateau."""
    contact_g0 = scan.levels.contact_g0
    tops = (peak.center_log_g0 + _REACH_WIDTHS * peak.width_decades for peak in molecular)
    return contact_g0 != GOLD_CONTACT_G0 and any(10**top > contact_g0 for top in tops)


def plateau_columns(scan: TraceScan, window: tuple[float, float] | None) -> list[pl.Series]:
    if window is None:
        return []
    unit = scan.histograms.distance_unit
    lengths = plateau_lengths(scan.traces, scan.found.marks, window, unit == "nm")
    return [
        pl.Series(f"plateau_{name}_{unit}", values.round(6), nan_to_null=True)
        for name, values in zip(("length", "dwell"), lengths, strict=True)
    ]


def length_rows(
    table: pl.DataFrame, unit: str, window: tuple[float, float] | None
) -> list[dict[str, Any]]:
    definitions = {
        "gold_length": GOLD_LENGTH,
        "length": "From the rupture to the first rest at the noise floor; a dip is no rest.",
    }
    if window:
        low, high = (f"{edge:.2f}".replace("-", "−") for edge in window)
        definitions |= {
            "plateau_length": f"From the rupture to the last fall through log G = {low}, past any "
            "dip. Tunnelling traces have one too, and make the peak at short lengths.",
            "plateau_dwell": f"The part of that spent between log G = {low} and {high}.",
        }
    rows = []
    for name, definition in definitions.items():
        values = table[f"{name}_{unit}"]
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


def length_settings(scan: TraceScan, window: tuple[float, float] | None) -> dict[str, float]:
    settings = {f"initial_{scan.histograms.distance_unit}": scan.histograms.initial_length}
    if window:
        settings |= {"plateau_log_g_min": window[0], "plateau_log_g_max": window[1]}
    return settings


def length_notes(scan: TraceScan, table: pl.DataFrame, molecular: list[Peak]) -> Iterator[str]:
    """Lengths that the record cuts short are left out, which the histograms cannot show."""
    unit, marks = scan.histograms.distance_unit, scan.found.marks
    broken = int(np.sum((marks["rupture"] >= 0) & marks["opens"]))
    if cut := broken - table[f"gold_length_{unit}"].count():
        yield (
            f"No 1 G0 step length for {counted(cut, 'trace')} never seen above 1.5 G0: the step "
            "may have begun before the record, or lie in the amplifier's saturation."
        )
    plateau = f"plateau_length_{unit}"
    if _starts_on_plateau(scan, molecular):
        yield (
            f"Distances count from the last fall through {scan.levels.contact_g0:.3g} G0, which "
            "many traces pass while on the plateau. So lengths lack the plateau's start"
            + ("." if plateau in table else ", and plateau lengths are not given.")
        )
    if plateau in table and (cut := broken - table[plateau].count()):
        yield (
            f"No plateau length for {counted(cut, 'trace')} whose record ends above the plateau's "
            "lower edge. The longest plateaus are the likeliest to be missing."
        )
