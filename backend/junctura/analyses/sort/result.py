"""`sort`, from a selection to its result."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from junctura.analyses.base import Context, Result, Selection
from junctura.analyses.shared.classes import (
    Classes,
    class_measure_notes,
    class_table,
    explain_unclassified,
    measure_classes,
    merge_classes,
    unclassified_notes,
)
from junctura.analyses.shared.detection import fit_and_filter, noise_only_notes
from junctura.analyses.shared.levels import (
    PlateauLengths,
    fitted_plateau_lengths,
    format_level,
    level_rows,
)
from junctura.analyses.shared.parameters import rename_classes
from junctura.analyses.shared.scan import TraceScan, scan_selection
from junctura.analyses.shared.summaries import TUNNELLING_CLASS, UNASSIGNED_CLASS, percent
from junctura.analyses.sort.explanation import explain_classes
from junctura.core.progress import subprogress
from junctura.core.wording import counted, listed
from junctura.traces.classification import verdict as labels
from junctura.traces.classification.mixture import SATURATION_DECADES
from junctura.traces.classification.verdict import MolecularClass, Verdict, classify
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0
from junctura.traces.steps.fitting import Steps

if TYPE_CHECKING:
    from junctura.analyses.sort import SortParameters

_LEFT_OVER = (TUNNELLING_CLASS, UNASSIGNED_CLASS)
# Of the traces: fewer plateaus than this are what any instrument gives now and then.
_MANY_UNASSIGNED = 0.05
# Fewer than this may lie at one level and still not be beyond chance.
_TELLING_STRAYS = 10
# Histograms are made again if they would cut off this share of a class's plateaus.
_CUT_OFF_SHARE = 0.05


def result_of(selection: Selection, parameters: "SortParameters", context: Context) -> Result:
    progress = context.progress
    scan = scan_selection(selection, parameters, subprogress(progress, 0, 0.1))
    steps, filtered = fit_and_filter(
        scan.traces,
        scan.sources(parameters.noise_floor_g0),
        context.model_path,
        floor_g0=parameters.noise_floor_g0,
        device=parameters.device,
        progress=subprogress(progress, 0.1, 0.7),
        share=context.share,
    )
    count = None if parameters.clusters == "auto" else parameters.clusters
    verdict = classify(steps, filtered.probability, count)
    scan = _showing_every_class(scan, parameters, steps, verdict)
    classes, names = _named(verdict, parameters.names)
    molecular = [name for name in classes.names if name not in _LEFT_OVER]
    parts = {
        name: [each for each, its in zip(verdict.classes, names, strict=True) if its == name]
        for name in molecular
    }

    progress(0.7, "Fitting each class")
    measured = measure_classes(scan, classes, verdict.level_log_g0, molecular)
    progress(0.85, "Explaining each class")
    explained = explain_classes(scan, classes, molecular, parameters.seed, parameters.device)

    lengths, unit = fitted_plateau_lengths(steps, verdict), scan.histograms.distance_unit
    rows = [_class_row(row, parts.get(row["class"], []), lengths, unit) for row in measured.rows]  # type: ignore[arg-type]
    share = sum(each.share for name in molecular for each in parts[name])
    summary: dict[str, Any] = {
        "headline": _headline(rows, parts),
        "levels": _level_rows(verdict, names, molecular),
        "classes": rows,
        "molecular_classes": len(molecular),
        "yield_percent": percent(share) if molecular else None,
    }
    summary |= {"what_sets_each_class_apart": explained.rows} if explained.rows else {}
    notes = [*filtered.notes, *_notes(scan, classes, parts), *_saturation_notes(steps, verdict)]
    notes[:0] = noise_only_notes(selection, filtered.noise_rows)
    notes += [*unclassified_notes(classes), *lengths.notes()]
    notes += class_measure_notes(scan, classes, [_sizes(row) for row in rows])  # type: ignore[misc]

    columns = {
        "molecular_probability": _column(filtered.probability, 6),
        "plateau_log_g0": _column(verdict.level_log_g0, 3),
        f"plateau_end_{unit}": _column(verdict.main_length, 4),
        **lengths.columns(unit),
    }
    table = explain_unclassified(class_table(scan, classes, **columns), scan, "no fall to judge")
    arrays, scanned = measured.arrays | explained.arrays | _level_arrays(parts), scan.summary()
    return Result(summary | scanned | {"notes": notes + scan.notes()}, table, arrays)


def _showing_every_class(
    scan: TraceScan, parameters: "SortParameters", steps: Steps, verdict: Verdict
) -> TraceScan:
    """The histograms end at the noisiest floor and the first rest, and a class may lie beyond."""
    changes: dict[str, float] = {}
    marks = scan.found.marks
    for each in verdict.classes:
        pulls = steps.pulls[each.rows]
        floor_g0 = float(np.median(pulls["resolved_g0"]))
        lowest_g0 = 10 ** np.quantile(each.levels[-1].trace_log_g0, _CUT_OFF_SHARE)
        if 2 * floor_g0 < scan.levels.floor_g0 > lowest_g0 / 2 and not parameters.noise_floor_g0:
            changes["noise_floor_g0"] = min(floor_g0, changes.get("noise_floor_g0", np.inf))
        cut_off = marks["length"][each.rows] < 0.9 * verdict.length[each.rows]
        if cut_off.mean() > _CUT_OFF_SHARE and verdict.in_nm and not parameters.rest_nm:
            changes["rest_nm"] = max(each.length, scan.levels.rest, changes.get("rest_nm", 0))
    return (
        scan_selection(scan.selection, parameters.model_copy(update=changes)) if changes else scan
    )


def _named(verdict: Verdict, renamings: str) -> tuple[Classes, list[str]]:
    """The classes under the user's names, and the name that each of the verdict's now has."""
    count = len(verdict.classes)
    names = [*(f"molecular-{number + 1}" for number in range(count)), TUNNELLING_CLASS]
    names += [UNASSIGNED_CLASS] * bool(np.any(verdict.labels == labels.UNASSIGNED))
    kinds = [
        verdict.labels == each for each in (labels.TUNNELLING, labels.UNASSIGNED, labels.NOT_JUDGED)
    ]
    numbers, names = (
        np.select(kinds, [count, count + 1, -1], verdict.labels),
        rename_classes(names, renamings),
    )
    return merge_classes(Classes(tuple(names), numbers, verdict.certainty)), names[:count]


def _sizes(row: dict[str, Any]) -> dict[str, Any]:
    return {key: row[key] for key in ("class", "traces", "share_percent")}


def _class_row(
    row: dict[str, Any], parts: list[MolecularClass], lengths: PlateauLengths, unit: str
) -> dict[str, Any]:
    """Classes that the user has merged go by the largest of them."""
    if not parts:
        return _sizes(row) | {"behaviour": None}
    largest = max(parts, key=lambda each: each.share)
    members = np.concatenate([each.rows for each in parts])
    return _sizes(row) | {
        "share_is_lower_bound": any(each.share_is_lower_bound for each in parts),
        "behaviour": largest.behaviour,
        "conductance_g0": float(f"{10**largest.main.log_g0:.3g}"),
        **lengths.medians(members, unit),
        **{key: value for key, value in row.items() if "peak" in key},
    }


def _level_rows(verdict: Verdict, names: list[str], molecular: list[str]) -> list[dict[str, Any]]:
    rows = [row for row in level_rows(verdict, names) if row["class"] in molecular]
    return sorted(rows, key=lambda row: (molecular.index(row["class"]), -row["log_g0"]))  # type: ignore[arg-type]


def _level_arrays(parts: dict[str, list[MolecularClass]]) -> dict[str, Any]:
    """The traces' own levels, for each row of the summary's `levels`."""
    levels = [
        level
        for own in parts.values()
        for level in sorted((x for each in own for x in each.levels), key=lambda x: -x.log_g0)
    ]
    return {
        f"level_{n}_log_g0": each.trace_log_g0.astype(np.float32) for n, each in enumerate(levels)
    }


def _column(values: Any, digits: int) -> pl.Series:
    return pl.Series(values, nan_to_null=True).cast(pl.Float64).round(digits)


def _described(row: dict[str, Any], parts: list[MolecularClass]) -> str:
    levels = [format_level(level) for each in parts for level in each.levels]
    behaviour = row["behaviour"] if len(parts) == 1 and len(levels) > 1 else "single"
    where = {
        "single": f"at log G = {listed(levels)}",
        "stepped": f"stepping between log G = {' and '.join(levels)}",
        "switching": f"switching between log G = {' and '.join(levels)}",
    }[behaviour]
    share = f"{'at least ' * row['share_is_lower_bound']}{row['share_percent']:.3g}%"
    return f"{row['class']} {where} in {share} of traces"


def _headline(rows: list[dict[str, Any]], parts: dict[str, list[MolecularClass]]) -> str:
    by_name = {row["class"]: row for row in rows}
    tunnelling, strays = (
        by_name[TUNNELLING_CLASS],
        by_name.get(UNASSIGNED_CLASS, {"traces": 0, "share_percent": 0}),
    )
    many = strays["share_percent"] >= 100 * _MANY_UNASSIGNED
    if parts:
        lead = "One molecular class" if len(parts) == 1 else f"{len(parts)} molecular classes"
        found = "; ".join(_described(by_name[name], own) for name, own in parts.items())
        headline = f"{lead}: {found}. Tunnelling: {tunnelling['share_percent']:.3g}%."
    else:
        headline = f"No molecular class. Tunnelling: {counted(tunnelling['traces'], 'trace')}."
    if many and strays["traces"] >= _TELLING_STRAYS:
        return (
            f"{headline} {strays['share_percent']:.3g}% have a plateau at no common level, which "
            "usually means a dirty or soft contact."
        )
    if strays["traces"] and not parts:
        return (
            f"{headline} With a plateau, but too few to show a common level: {strays['traces']:,}."
        )
    return headline


def _saturation_notes(steps: Steps, verdict: Verdict) -> Iterator[str]:
    ceiling_g0 = steps.pulls["ceiling_g0"]
    # A class at the margin has half of its plateaus somewhat under it.
    near = verdict.level_log_g0 > np.log10(ceiling_g0) - 1.5 * SATURATION_DECADES
    share = np.mean(near & (ceiling_g0 < GOLD_CONTACT_G0) & (verdict.labels == labels.UNASSIGNED))
    if share > _MANY_UNASSIGNED:
        yield (
            f"Warning: {share:.0%} of the traces have a plateau just under the amplifier's "
            "saturation, where a molecule cannot be told from the contact, so a class may be "
            "missing there. Measure again at a lower gain or bias."
        )


def _notes(
    scan: TraceScan, classes: Classes, parts: dict[str, list[MolecularClass]]
) -> Iterator[str]:
    if parts:
        yield (
            "A level is the mean of its traces' own, each fitted beside its tunnelling current, "
            "with a 95% interval. The histogram's peak, which the field quotes, usually lies "
            "higher: low plateaus emerge later from tunnelling, and so count for less in it."
        )
    for name, own in parts.items():
        if any(each.share_is_lower_bound for each in own):
            yield (
                f"Some plateaus of {name} must end under tunnelling or noise, unseen. So its share "
                "is a lower bound, and its interval reaches further down."
            )
    if UNASSIGNED_CLASS in classes.names:
        strays = classes.numbers == classes.names.index(UNASSIGNED_CLASS)
        traces = scan.selection.ids["trace"].filter(strays).to_list()
        yield (
            f"`{UNASSIGNED_CLASS}` holds {counted(len(traces), 'trace')} ({listed(traces)}) with a "
            "plateau, but not at a level where they gather beyond chance."
        )
