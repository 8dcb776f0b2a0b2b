"""What is kept of a comparison."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from junctura.analyses.base import Result, Selection
from junctura.analyses.compare.groups import Group, measure, members_of
from junctura.analyses.compare.series import decay_summary, lengths_by_group
from junctura.analyses.shared.agreement import Agreement, agreement_headline
from junctura.analyses.supervised_nn.labels import column_of
from junctura.core.errors import InputError
from junctura.core.progress import Progress, share_of
from junctura.core.wording import counted, listed

if TYPE_CHECKING:
    from junctura.analyses.compare import CompareParameters

_CHOSEN_BY_CONDUCTANCE = (
    "Classes that were found from these same traces differ by construction: the ± says how well "
    "each peak is placed, not that the classes are real."
)


def result_of(selection: Selection, parameters: "CompareParameters", progress: Progress) -> Result:
    column = column_of(selection, parameters.column)
    members = members_of(column)
    lengths = lengths_by_group(parameters.lengths or {}, list(members))
    agreed, arrays = _agreement(selection, column, parameters.against)
    ends = np.cumsum([0, *map(len, members.values())]) / len(selection)
    groups = [
        measure(name, selection, rows, parameters, share_of(progress, ends[n], ends[n + 1]))
        for n, (name, rows) in enumerate(members.items())
    ]
    if not any(group.histograms for group in groups):
        raise InputError(groups[0].notes[0])

    unit = parameters.length_unit
    decay, notes = decay_summary(groups, lengths, unit)
    summary: dict[str, Any] = {
        "compared_by": column.name,
        "groups": [_row(group, lengths, unit) for group in groups],
        "differences": _differences(groups),
    }
    summary |= {key: part for key, part in [("decay", decay), ("agreement", agreed)] if part}
    notes += _notes(groups, column, len(selection))
    summary = {"headline": _headline(summary, groups, unit), **summary, "notes": notes}

    names, quality = (pl.repeat(None, len(selection), dtype=pl.String, eager=True) for _ in "ab")
    for number, (group, rows) in enumerate(zip(groups, members.values(), strict=True)):
        names, quality = names.scatter(rows, group.name), quality.scatter(rows, group.quality)
        if group.histograms:
            arrays |= group.histograms.to_arrays(f"group_{number}_")
            arrays |= {f"group_{number}_{key}": each for key, each in group.batches.items()}
    table = selection.ids.with_columns(group=names, quality=quality.fill_null("in no group"))
    return Result(summary, table, arrays)


def _agreement(
    selection: Selection, column: pl.Series, against: str | None
) -> tuple[dict[str, Any] | None, dict[str, Any]]:
    if not against:
        return None, {}
    other = column_of(selection, against)
    agreement = Agreement.of(column, other)
    return {"with": other.name, **agreement.summary()}, {
        "agreement_counts": agreement.counts,
        "agreement_first": np.array(agreement.first),
        "agreement_second": np.array(agreement.second),
    }


def _row(group: Group, lengths: dict[str, float], unit: str) -> dict[str, Any]:
    main = next(iter(group.peaks), None)
    keys = ("center_log_g0", "center_stderr_decades", "width_decades")
    return {
        "group": group.name,
        "traces": len(group.quality),
        "traces_used": group.histograms.traces if group.histograms else 0,
        **({f"length_{unit}": lengths.get(group.name)} if lengths else {}),
        **{key: main and round(getattr(main, key), 5) for key in keys},
        "other_peaks_log_g0": [round(peak.center_log_g0, 3) for peak in group.peaks[1:]],
    }


def _differences(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """Of the main peaks, for every pair."""
    rows = []
    for earlier, later in combinations([group for group in groups if group.peaks], 2):
        a, b = earlier.peaks[0], later.peaks[0]
        difference = b.center_log_g0 - a.center_log_g0
        stderr = math.hypot(a.center_stderr_decades, b.center_stderr_decades)
        rows.append(
            {
                "group": later.name,
                "minus": earlier.name,
                "difference_decades": round(difference, 5),
                "stderr_decades": round(stderr, 5),
                "conductance_ratio": float(f"{10**difference:.4g}"),
                "differs_from_zero": abs(difference) > 1.96 * stderr,
            }
        )
    return rows


def _headline(summary: dict[str, Any], groups: Sequence[Group], unit: str) -> str:
    differences, peaked = summary["differences"], [group for group in groups if group.peaks]
    if decay := summary.get("decay"):
        beta, stderr, low, high = (
            decay[f"beta{part}_per_{unit}"] for part in ("", "_stderr", "_low", "_high")
        )
        interval = f"{low:z.2f} to {high:z.2f}".replace("-", "−")
        return (
            f"Over {decay['molecules']} molecules, conductance decays with β = "
            f"{_with_error(beta, stderr)} per {unit} (95% interval {interval})."
        )
    if "agreement" in summary:
        return agreement_headline(summary["agreement"])
    if len(differences) == 1:
        [row] = differences
        size = _with_error(abs(row["difference_decades"]), row["stderr_decades"])
        side = "above" if row["difference_decades"] > 0 else "below"
        doubt = "" if row["differs_from_zero"] else ", which is within their errors"
        apart = f"{size} decades {side} that of {row['minus']}"
        return f"The main peak of {row['group']} lies {apart}{doubt}."
    if not peaked:
        return f"None of the {len(groups)} groups has a clear molecular peak."
    places = [
        " and ".join(_with_error(p.center_log_g0, p.center_stderr_decades) for p in group.peaks)
        + f" in {group.name}"
        for group in peaked
    ]
    without = listed([group.name for group in groups if not group.peaks], 4)
    several = sum(len(group.peaks) for group in peaked) > 1
    found = f"{'Peaks' if several else 'A peak'} at log(G/G0) = {listed(places, 4)}"
    return f"{found}; no clear peak in {without}." if without else f"{found}."


def _with_error(value: float, stderr: float) -> str:
    return f"{value:z.2f} ± {max(stderr, 0.01):.2f}".replace("-", "−")


def _notes(groups: Sequence[Group], column: pl.Series, selected: int) -> Iterator[str]:
    if outside := selected - sum(len(group.quality) for group in groups):
        yield f"In no group, for lack of a value in {column.name!r}: {counted(outside, 'trace')}."
    peaks_differ = sum(bool(group.peaks) for group in groups) > 1
    if column.name.startswith("class") and peaks_differ:
        yield _CHOSEN_BY_CONDUCTANCE
    sayers: dict[str, list[str]] = {}
    for group in groups:
        for note in [*_peak_notes(group, peaks_differ), *group.notes]:
            sayers.setdefault(note, []).append(group.name)
    for note, names in sayers.items():
        yield note if len(names) == len(groups) else f"{listed(names, 24)}: {note}"


def _peak_notes(group: Group, is_compared: bool) -> Iterator[str]:
    if is_compared and len(group.peaks) > 1:
        yield (
            "There are several peaks, and the largest is compared. `fit_log_g_min` and "
            "`fit_log_g_max` choose another."
        )
    if group.peaks and group.peaks[0].cut_off:
        yield "A flank of the peak is cut off, so its centre is less sure than its ± says."
