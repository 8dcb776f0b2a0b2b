"""`sort`, from a selection to its result."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from junctura.analyses.base import Context, Result, Selection
from junctura.analyses.cluster.evidence import evidence_notes, gap_arrays, number_rows
from junctura.analyses.cluster.features import plateaus_of
from junctura.analyses.shared.class_measures import described, measure_classes, measure_notes
from junctura.analyses.shared.class_names import TUNNELLING, UNASSIGNED, renamed
from junctura.analyses.shared.trace_classes import (
    Classes,
    class_table,
    level,
    merged_classes,
    percent,
    unclassified_notes,
    with_reason,
)
from junctura.analyses.shared.trace_scan import TraceScan, scan_selection
from junctura.analyses.shared.tunnelling_filter import Filtered, filter_traces, sources_of
from junctura.analyses.sort.classes import FEWEST_TRACES, SURE, Sorted, sort_traces
from junctura.analyses.sort.explanation import explain_classes
from junctura.core.progress import share_of
from junctura.core.wording import counted, listed
from junctura.learning.clustering.finding import Recipe
from junctura.learning.components import Mask
from junctura.traces.defaults import choose_levels, has_distance
from junctura.traces.filtering.outlines import find_setting
from junctura.traces.instrument import estimate_instrument
from junctura.traces.traceset import TraceSet

if TYPE_CHECKING:
    from junctura.analyses.sort import SortParameters

_LEFT_OVER = (TUNNELLING, UNASSIGNED)
_MANY_OVERRULED = 0.15


def result_of(selection: Selection, parameters: "SortParameters", context: Context) -> Result:
    progress, seed = context.progress, parameters.seed
    parameters = _with_filters_rest(selection.traces, parameters)
    scan = scan_selection(selection, parameters, share_of(progress, 0, 0.2))
    filtered, under_range = _filter(scan, parameters, context)
    plateaus = plateaus_of(scan)
    recipe = Recipe(count=None if parameters.clusters == "auto" else parameters.clusters, seed=seed)
    found = sort_traces(scan, filtered, under_range, plateaus, recipe, share_of(progress, 0.5, 0.7))
    new = dict(
        zip(found.classes.names, renamed(found.classes.names, parameters.names), strict=True)
    )
    classes = merged_classes(found.classes._replace(names=tuple(new.values())))
    molecular = [name for name in classes.names if name not in _LEFT_OVER]

    progress(0.7, "Fitting each class")
    measured = measure_classes(scan, classes, plateaus["level_log_g0"], molecular, _LEFT_OVER)
    progress(0.85, "Explaining each class")
    explained = explain_classes(scan, classes, molecular, seed, parameters.device)

    summary: dict[str, Any] = {
        "headline": _headline(measured.rows),
        "classes": measured.rows,
        "molecular_classes": len(molecular),
        **_yield(classes),
    }
    summary |= {"what_sets_each_class_apart": explained.rows} if explained.rows else {}
    arrays, notes = measured.arrays | explained.arrays, list(filtered.notes)
    if groups := found.groups:
        names = [new[name] for name in found.group_names]
        summary |= {"number_of_classes": tried} if (tried := number_rows(groups)) else {}
        arrays |= gap_arrays(groups, names)
        notes += evidence_notes(groups, names, "molecular trace")
    notes += _notes(scan, found, filtered, under_range)
    notes += [*unclassified_notes(classes), *measure_notes(scan, classes, measured.rows)]

    with_plateau = ~np.isin(classes.numbers, (-1, classes.names.index(TUNNELLING))) & ~under_range
    levels = np.where(with_plateau, plateaus["level_log_g0"].astype(np.float64), np.nan)
    table = class_table(
        scan,
        classes,
        molecular_probability=_column(filtered.probability, 6),
        plateau_log_g0=_column(levels, 3),
        **measured.columns,
    )
    table, scanned = with_reason(table, scan, "no fall to judge"), scan.summary()
    return Result(summary | scanned | {"notes": notes + scanned["notes"]}, table, arrays)


def _with_filters_rest(traces: TraceSet, parameters: "SortParameters") -> "SortParameters":
    """The filter can wait longer for a late jump, and its plateaus must be in the histograms."""
    if parameters.rest_nm or not has_distance(traces):
        return parameters
    instrument = estimate_instrument(traces)
    if not instrument.highest_g0:
        return parameters
    step_nm = float(np.median(traces.step_nm[traces.lengths > 1]))
    rest_nm = find_setting(traces, instrument).levels.rest * step_nm
    rest_nm = max(rest_nm, choose_levels(traces, instrument).rest)
    return parameters.model_copy(update={"rest_nm": rest_nm})


def _filter(
    scan: TraceScan, parameters: "SortParameters", context: Context
) -> tuple[Filtered, Mask]:
    """Also the traces whose plateau lies under the range, as beside a noisier dataset it can."""
    judge = partial(
        filter_traces,
        scan.traces,
        context.model_path,
        device=parameters.device,
        share=context.share,
    )
    sources, lowest_g0 = sources_of(scan, parameters.noise_floor_g0), 10**scan.grid.log_g_min
    filtered = judge(sources=sources, progress=share_of(context.progress, 0.2, 0.45))
    if all(1.5 * (each.resolved_g0 or lowest_g0) > lowest_g0 for _, each in sources):
        return filtered, np.zeros(len(scan.traces), bool)
    in_range = judge(
        sources=[
            (rows, replace(each, resolved_g0=max(each.resolved_g0 or 0, lowest_g0)))
            for rows, each in sources
        ]
    )
    return filtered, (filtered.probability >= SURE) & ~(in_range.probability >= SURE)


def _column(values: Any, digits: int) -> pl.Series:
    return pl.Series(values, nan_to_null=True).cast(pl.Float64).round(digits)


def _headline(rows: list[dict[str, Any]]) -> str:
    by_name = {row["class"]: row for row in rows}
    molecular = [described(row) for row in rows if row["class"] not in _LEFT_OVER]
    tunnelling = by_name[TUNNELLING]
    if molecular:
        lead = (
            "One molecular class" if len(molecular) == 1 else f"{len(molecular)} molecular classes"
        )
        return f"{lead}: {listed(molecular, 6)}. Tunnelling: {tunnelling['share_percent']:.3g}%."
    headline = f"No molecular class. Tunnelling: {counted(tunnelling['traces'], 'trace')}."
    if strays := by_name.get(UNASSIGNED):
        headline += f" With a plateau, but in no class: {strays['traces']:,}."
    return headline


def _yield(classes: Classes) -> dict[str, float]:
    judged = classes.numbers[classes.numbers >= 0]
    share = np.mean(judged != classes.names.index(TUNNELLING))
    return {"yield_percent": percent(share)}


def _notes(scan: TraceScan, found: Sorted, filtered: Filtered, under_range: Mask) -> Iterator[str]:
    names, numbers = found.classes.names, found.classes.numbers
    if overruled := int(np.sum(filtered.molecular & (numbers == names.index(TUNNELLING)))):
        many = overruled > _MANY_OVERRULED * np.sum(numbers >= 0)
        yield (
            f"{'Warning: tunnelling' if many else 'Tunnelling'} includes "
            f"{counted(overruled, 'borderline trace')} that fit no molecular class, though "
            "`remove-tunnelling` would keep them. `molecular_probability` marks them."
        )
    if under := int(under_range.sum()):
        yield (
            f"{'Warning: ' * (under >= FEWEST_TRACES)}`{UNASSIGNED}` holds "
            f"{counted(under, 'trace')} with a plateau near or under log G = "
            f"{level(scan.grid.log_g_min)}, where the range ends, so a class may be missing or cut "
            "short. Sort each dataset or folder alone, or lower `log_g_min`."
        )
    if UNASSIGNED in names and (rare := (numbers == names.index(UNASSIGNED)) & ~under_range).any():
        traces = scan.selection.ids["trace"].filter(rare).to_list()
        yield (
            f"`{UNASSIGNED}` holds {counted(len(traces), 'trace')} ({listed(traces)}) with a clear "
            "plateau, but too rare to tell from chance. Look at them, or measure more."
        )
