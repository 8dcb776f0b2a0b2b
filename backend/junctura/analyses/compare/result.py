"""What is kept of a comparison."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from junctura.analyses.base import Result, Selection
from junctura.analyses.compare.following import Step, first_steps, follow
from junctura.analyses.compare.groups import Group, measure, members_of
from junctura.analyses.compare.series import decay_summary, lengths_by_group
from junctura.analyses.shared.labels import Agreement, agreement_headline, column_of
from junctura.analyses.shared.levels import distinct_levels, level_rows
from junctura.core.errors import InputError
from junctura.core.progress import Progress, subprogress
from junctura.core.wording import counted, listed

if TYPE_CHECKING:
    from junctura.analyses.compare import CompareParameters

_CHOSEN_BY_CONDUCTANCE = (
    "Classes that were found from these same traces differ by construction: the ± says how well "
    "each level is placed, not that the classes are real."
)
_SEVERAL_LEVELS = (
    "There are several levels. Of the classes' first steps, {} is compared. `fit_log_g_min` and "
    "`fit_log_g_max` choose another."
)


def result_of(selection: Selection, parameters: "CompareParameters", progress: Progress) -> Result:
    column = column_of(selection, parameters.column)
    members = members_of(column)
    lengths = lengths_by_group(parameters.lengths or {}, list(members))
    agreed, arrays = _agreement(selection, column, parameters.against)
    ends = np.cumsum([0, *map(len, members.values())]) / len(selection)
    groups = [
        measure(name, selection, rows, parameters, subprogress(progress, ends[n], ends[n + 1]))
        for n, (name, rows) in enumerate(members.items())
    ]
    if not any(group.histograms for group in groups):
        raise InputError(groups[0].notes[0])

    unit = parameters.length_unit
    window = parameters.window("fit")
    choices = {g.name: first_steps(g.verdict, window) for g in groups if g.verdict}
    steps, taken = follow(choices, lengths)
    decay, notes = decay_summary(steps, lengths, unit)
    summary: dict[str, Any] = {
        "compared_by": column.name,
        "groups": [_row(group, steps.get(group.name), lengths, unit) for group in groups],
        "levels": [
            {"group": group.name} | row
            for group in groups
            for row in (level_rows(group.verdict) if group.verdict else ())
        ],
        "differences": _differences(steps),
    }
    summary |= {key: part for key, part in [("decay", decay), ("agreement", agreed)] if part}
    notes += _notes(groups, steps, taken, column, len(selection))
    summary = {"headline": _headline(summary, steps, unit), **summary, "notes": notes}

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


def _row(group: Group, step: Step | None, lengths: dict[str, float], unit: str) -> dict[str, Any]:
    """With the histogram's peak that belongs to the compared level; without one, its largest."""
    peak = next(iter(group.peaks), None)
    if step and peak:
        peak = min(group.peaks, key=lambda each: abs(each.center_log_g0 - step.log_g0))
        if abs(peak.center_log_g0 - step.log_g0) > peak.width_decades + step.spread_decades:
            peak = None
    of_step = {
        "level_log_g0": "log_g0",
        "low_log_g0": "low_log_g0",
        "high_log_g0": "high_log_g0",
        "level_stderr_decades": "stderr_decades",
    }
    of_peak = ("center_log_g0", "center_stderr_decades", "width_decades")
    return {
        "group": group.name,
        "traces": len(group.quality),
        "traces_used": group.histograms.traces if group.histograms else 0,
        **({f"length_{unit}": lengths.get(group.name)} if lengths else {}),
        **{key: step and round(getattr(step, name), 5) for key, name in of_step.items()},
        **{key: peak and round(getattr(peak, key), 5) for key in of_peak},
        "other_peaks_log_g0": [round(p.center_log_g0, 3) for p in group.peaks if p is not peak],
    }


def _differences(steps: Mapping[str, Step]) -> list[dict[str, Any]]:
    """For every pair."""
    rows = []
    for (earlier, a), (later, b) in combinations(steps.items(), 2):
        difference, stderr = b.log_g0 - a.log_g0, math.hypot(a.stderr_decades, b.stderr_decades)
        rows.append(
            {
                "group": later,
                "minus": earlier,
                "difference_decades": round(difference, 5),
                "stderr_decades": round(stderr, 5),
                "conductance_ratio": float(f"{10**difference:.4g}"),
                "differs_from_zero": abs(difference) > 1.96 * stderr,
            }
        )
    return rows


def _headline(summary: dict[str, Any], steps: Mapping[str, Step], unit: str) -> str:
    differences, names = summary["differences"], [row["group"] for row in summary["groups"]]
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
        return f"The level of {row['group']} lies {apart}{doubt}."
    if not steps:
        return "No group has a molecular level."
    places = [f"{_with_error(s.log_g0, s.stderr_decades)} in {name}" for name, s in steps.items()]
    without = listed([name for name in names if name not in steps], 4)
    found = f"{'Levels' if len(steps) > 1 else 'A level'} at log(G/G0) = {listed(places, 4)}"
    return f"{found}; none in {without}." if without else f"{found}."


def _with_error(value: float, stderr: float) -> str:
    return f"{value:z.2f} ± {max(stderr, 0.01):.2f}".replace("-", "−")


def _notes(
    groups: Sequence[Group], steps: Mapping[str, Step], taken: str, column: pl.Series, selected: int
) -> Iterator[str]:
    if outside := selected - sum(len(group.quality) for group in groups):
        yield f"In no group, for lack of a value in {column.name!r}: {counted(outside, 'trace')}."
    if column.name.startswith("class") and len(steps) > 1:
        yield _CHOSEN_BY_CONDUCTANCE
    sayers: dict[str, list[str]] = {}
    for group in groups:
        levels = len(distinct_levels(group.verdict)) if group.verdict else 0
        is_choice = levels > 1 and len(steps) > 1
        for note in [*[_SEVERAL_LEVELS.format(taken)] * is_choice, *group.notes]:
            sayers.setdefault(note, []).append(group.name)
    for note, names in sayers.items():
        yield note if len(names) == len(groups) else f"{listed(names, 24)}: {note}"
