"""Measures each group on its own, and then compares their levels and classes."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from junctura.analyses.base import Result, Selection
from junctura.analyses.compare.schema import (
    AgreementWith,
    CompareParameters,
    CompareSummary,
    DifferenceRow,
    GroupRow,
    MolecularLength,
)
from junctura.analyses.compare.series import (
    PooledLevel,
    decay_summary,
    first_levels,
    lengths_by_group,
    match_levels,
)
from junctura.analyses.shared.detection import fit_sample, sample_fit_notes
from junctura.analyses.shared.labels import Agreement, agreement_headline, column_of, factorise
from junctura.analyses.shared.levels import distinct_levels, level_rows, peak_choice
from junctura.analyses.shared.scan import scan_selection
from junctura.analyses.shared.sources import InstrumentSurvey
from junctura.analyses.shared.summaries import format_log_g
from junctura.analyses.shared.uncertainty import Z_95
from junctura.core.arrays import IntArray, NamedArrays
from junctura.core.errors import InputError
from junctura.core.notes import Note
from junctura.core.progress import Progress, subprogress
from junctura.core.sources import natural_key
from junctura.core.wording import counted, listed
from junctura.traces.classification.verdict import Verdict
from junctura.traces.histograms.records import Histograms
from junctura.traces.peaks.finding import find_peaks
from junctura.traces.peaks.measures import Peak

_CIRCULAR_CLASSES = Note(
    "circular_classes",
    "Classes that were found from these same traces differ by construction: the ± says how well "
    "each level is placed, not that the classes are real.",
)
_SEVERAL_LEVELS = (
    "There are several levels. Of the classes' first steps, {} is compared. `fit_log_g_min` and "
    "`fit_log_g_max` choose another."
)
_MAX_GROUPS = 24
# The level that is compared, by the name of its group.
_Levels = Mapping[str, PooledLevel]


@dataclass(frozen=True)
class Group:
    """Measured as `histograms` and `sort` would measure it alone."""

    name: str
    quality: pl.Series
    notes: list[Note]
    # None if nothing of it can be analysed.
    histograms: Histograms | None
    # Molecular ones, the largest first.
    peaks: list[Peak]
    verdict: Verdict | None
    # The 1D histogram of each batch of consecutive traces, and the batches' sizes.
    batches: NamedArrays


def compare_groups(
    selection: Selection, parameters: CompareParameters, progress: Progress
) -> Result[CompareSummary]:
    column = column_of(selection, parameters.column)
    members = group_rows(column)
    lengths = lengths_by_group(parameters.lengths or {}, list(members))
    agreement, arrays = _agreement(selection, column, parameters.against)
    ends = np.cumsum([0, *map(len, members.values())]) / len(selection)
    groups = [
        _measure_group(name, selection, rows, parameters, subprogress(progress, *ends[n : n + 2]))
        for n, (name, rows) in enumerate(members.items())
    ]
    if not any(group.histograms for group in groups):
        raise InputError(groups[0].notes[0].text)

    unit, window = parameters.length_unit, parameters.window("fit")
    choices = {g.name: first_levels(g.verdict, window) for g in groups if g.verdict}
    levels, rule = match_levels(choices, lengths)
    decay, notes = decay_summary(levels, lengths, unit)
    summary: CompareSummary = {
        "headline": "",
        "compared_by": column.name,
        "groups": [_group_row(group, levels.get(group.name), lengths, unit) for group in groups],
        "levels": [
            {"group": group.name, **row}
            for group in groups
            for row in (level_rows(group.verdict) if group.verdict else ())
        ],
        "differences": list(_differences(levels)),
    }
    if decay:
        summary["decay"] = decay
    if agreement:
        summary["agreement"] = agreement
    summary["headline"] = _headline(summary, levels, unit)
    notes += _group_notes(groups, levels, rule, column, len(selection))

    names, quality = (pl.repeat(None, len(selection), dtype=pl.String, eager=True) for _ in "ab")
    for number, (group, rows) in enumerate(zip(groups, members.values(), strict=True)):
        names, quality = names.scatter(rows, group.name), quality.scatter(rows, group.quality)
        if group.histograms:
            arrays |= group.histograms.to_arrays(f"group_{number}_")
            arrays |= {f"group_{number}_{key}": each for key, each in group.batches.items()}
    table = selection.ids.with_columns(group=names, quality=quality.fill_null("in no group"))
    return Result(summary, table, arrays, notes=notes)


def group_rows(column: pl.Series) -> dict[str, IntArray]:
    """Datasets keep the order in which they were given, and C4 comes before C10."""
    names, numbers = factorise(column, _MAX_GROUPS)
    if len(names) < 2:
        found = f"only {names[0]!r}" if names else "no value"
        raise InputError(
            f"Among the selected traces, {column.name!r} has {found}, and a comparison needs two "
            "groups or more. Select more traces, or choose another column."
        )
    members = [(name, np.flatnonzero(numbers == n)) for n, name in enumerate(names)]
    if column.name == "dataset":
        members.sort(key=lambda member: member[1][0])
    elif not column.dtype.is_numeric():
        members.sort(key=lambda member: natural_key(member[0]))
    return dict(members)


def _agreement(
    selection: Selection, column: pl.Series, against: str | None
) -> tuple[AgreementWith | None, NamedArrays]:
    if not against:
        return None, {}
    other = column_of(selection, against)
    agreement = Agreement.of(column, other)
    return {"with": other.name, **agreement.summary()}, {
        "agreement_counts": agreement.counts,
        "agreement_first": np.array(agreement.first),
        "agreement_second": np.array(agreement.second),
    }


def _group_row(
    group: Group, level: PooledLevel | None, lengths: dict[str, float], unit: str
) -> GroupRow:
    """With the histogram's peak that belongs to the compared level; without one, its largest."""
    peak = next(iter(group.peaks), None)
    if level and peak:
        peak = min(group.peaks, key=lambda each: abs(each.center_log_g0 - level.log_g0))
        if abs(peak.center_log_g0 - level.log_g0) > peak.width_decades + level.spread_decades:
            peak = None
    length = MolecularLength()
    if lengths:
        length["length_nm" if unit == "nm" else "length_unit"] = lengths.get(group.name)
    return {
        "group": group.name,
        "traces": len(group.quality),
        "traces_used": group.histograms.traces if group.histograms else 0,
        **length,
        "level_log_g0": round(level.log_g0, 5) if level else None,
        "low_log_g0": round(level.low_log_g0, 5) if level else None,
        "high_log_g0": round(level.high_log_g0, 5) if level else None,
        "level_stderr_decades": round(level.stderr_decades, 5) if level else None,
        "center_log_g0": round(peak.center_log_g0, 5) if peak else None,
        "center_stderr_decades": round(peak.center_stderr_decades, 5) if peak else None,
        "width_decades": round(peak.width_decades, 5) if peak else None,
        "other_peaks_log_g0": [round(p.center_log_g0, 3) for p in group.peaks if p is not peak],
    }


def _differences(levels: _Levels) -> Iterator[DifferenceRow]:
    """For every pair."""
    for (earlier, a), (later, b) in combinations(levels.items(), 2):
        difference, stderr = b.log_g0 - a.log_g0, math.hypot(a.stderr_decades, b.stderr_decades)
        yield {
            "group": later,
            "minus": earlier,
            "difference_decades": round(difference, 5),
            "stderr_decades": round(stderr, 5),
            "conductance_ratio": float(f"{10**difference:.4g}"),
            "differs_from_zero": abs(difference) > Z_95 * stderr,
        }


def _headline(summary: CompareSummary, levels: _Levels, unit: str) -> str:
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
        caveat = "" if row["differs_from_zero"] else ", which is within their errors"
        apart = f"{size} decades {side} that of {row['minus']}"
        return f"The level of {row['group']} lies {apart}{caveat}."
    if not levels:
        return "No group has a molecular level."
    places = [f"{_with_error(s.log_g0, s.stderr_decades)} in {name}" for name, s in levels.items()]
    without = listed([name for name in names if name not in levels], 4)
    found = f"{'Levels' if len(levels) > 1 else 'A level'} at log(G/G0) = {listed(places, 4)}"
    return f"{found}; none in {without}." if without else f"{found}."


def _with_error(value: float, stderr: float) -> str:
    return f"{format_log_g(value, 2)} ± {max(stderr, 0.01):.2f}"


def _group_notes(
    groups: Sequence[Group], levels: _Levels, rule: str, column: pl.Series, selected: int
) -> Iterator[Note]:
    if outside := selected - sum(len(group.quality) for group in groups):
        yield Note(
            "in_no_group",
            f"In no group, for lack of a value in {column.name!r}: {counted(outside, 'trace')}.",
        )
    if re.match(r"class(es)?(\b|_)", column.name) and len(levels) > 1:
        yield _CIRCULAR_CLASSES
    groups_by_note: dict[Note, list[str]] = {}
    several_levels = Note("several_levels", _SEVERAL_LEVELS.format(rule))
    for group in groups:
        own = distinct_levels(group.verdict) if group.verdict else []
        is_choice = len(own) > 1 and len(levels) > 1
        for note in [*[several_levels] * is_choice, *group.notes]:
            groups_by_note.setdefault(note, []).append(group.name)
    for note, names in groups_by_note.items():
        yield note if len(names) == len(groups) else note.about(listed(names, _MAX_GROUPS))


def _measure_group(
    name: str,
    selection: Selection,
    rows: IntArray,
    parameters: CompareParameters,
    progress: Progress,
) -> Group:
    """On its own range: a noisy day's floor must not cut off a quiet day's low peak."""
    own = Selection(selection.ids[rows], selection.columns[rows], selection.traces.take(rows))
    try:
        survey = InstrumentSurvey.of(own)
        scan = scan_selection(own, parameters, subprogress(progress, 0, 0.3), survey=survey)
    except InputError as error:
        quality = pl.repeat("not analysed", len(rows), eager=True)
        note = Note("not_analysed", f"Not analysed. {error}")
        return Group(name, quality, [note], None, [], None, {})
    everything, fitting = np.arange(len(rows)), subprogress(progress, 0.3, 1)
    fitted = fit_sample(survey, everything, parameters.noise_floor_g0, fitting)
    verdict, plateau_share = (fitted.verdict, fitted.plateau_share) if fitted else (None, None)
    notes = [*sample_fit_notes(own, fitted), *scan.notes()]
    try:
        peaks = find_peaks(scan.found, scan.instrument, peak_choice(parameters), plateau_share)[0]
    except InputError as error:
        peaks, notes = [], [*notes, Note("no_peak_fit", f"No peak was fitted. {error}")]
    molecular = [peak for peak in peaks if peak.kind == "molecular" and peak.supported]
    batches = {"batches": scan.found.batches, "batch_traces": scan.found.batch_traces}
    return Group(name, scan.table["quality"], notes, scan.histograms, molecular, verdict, batches)
