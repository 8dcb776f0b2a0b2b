"""What is kept of a filtering: the classes, the yield, and the least certain traces."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import bdtrc

from junctura.analyses.base import Result, Selection
from junctura.analyses.shared.classes import (
    Classes,
    class_arrays,
    class_rows,
    class_table,
    unclassified_notes,
)
from junctura.analyses.shared.curves import example_arrays
from junctura.analyses.shared.detection import FilterOutput, noise_only_notes
from junctura.analyses.shared.levels import level_rows, unassigned_notes, verdict_phrase
from junctura.analyses.shared.parameters import TraceParameters
from junctura.analyses.shared.scan import TraceScan, scan_selection
from junctura.analyses.shared.summaries import TRACE_KINDS, percent
from junctura.analyses.shared.uncertainty import wilson_interval
from junctura.core.progress import Progress
from junctura.core.wording import counted
from junctura.traces.classification.verdict import TUNNELLING, UNASSIGNED, Verdict, classify
from junctura.traces.filtering.model import THRESHOLD
from junctura.traces.steps.fitting import Steps

_LEAST_CERTAIN = 12
# A model is taken to keep at least this share of a blank, whatever it did in its own trial.
_LEAST_FALSE_ALARMS = 0.05
_ERROR_RATE = 0.001


def scan_for_filter(
    selection: Selection, noise_floor_g0: float | None, progress: Progress
) -> TraceScan:
    # No use is made of each trace's own histogram, which would take most of the memory.
    parameters = TraceParameters(bins=2, noise_floor_g0=noise_floor_g0)
    return scan_selection(selection, parameters, progress)


def filter_result(
    scan: TraceScan, steps: Steps, filtered: FilterOutput, is_own_model: bool, **columns: pl.Series
) -> Result:
    molecular = filtered.probability.astype(np.float64)
    verdict = classify(steps, filtered.probability)
    classes = _classes(filtered, verdict, is_own_model)
    scanned = scan.summary()
    summary = _yield_summary(classes, verdict) | {
        "molecular_classes": len(verdict.classes),
        "levels": level_rows(verdict),
        "classes": class_rows(classes),
        "network": {"trained_on": filtered.model.trained_on, "threshold": filtered.threshold},
    }
    notes = [
        *noise_only_notes(scan.selection, filtered.refused),
        *unassigned_notes(verdict),
        *filtered.notes,
        *unclassified_notes(classes),
        *(note.replace(" Set `end_at_floor=false` to keep them.", "") for note in scanned["notes"]),
    ]
    table = class_table(
        scan,
        classes,
        molecular_probability=pl.Series(molecular, nan_to_null=True).round(6),
        **columns,
    )
    arrays = class_arrays(scan, classes) | _least_certain(scan, filtered)
    return Result(summary | scanned | {"notes": notes}, table, arrays)


def _classes(filtered: FilterOutput, verdict: Verdict, is_own_model: bool) -> Classes:
    """A trace is tunnelling from the threshold on. Others are molecular if there is a molecule."""
    if is_own_model:
        chance, dropped = 1 - filtered.probability.astype(np.float64), filtered.tunnelling
        is_stray = not (verdict.classes or _keeps_more_than_of_a_blank(filtered))
    else:
        chance = _tunnelling_probability(filtered, verdict)
        dropped = chance >= filtered.threshold
        is_stray = not verdict.classes
    strays = is_stray | ((verdict.labels == UNASSIGNED) & (not is_own_model))
    numbers = np.select([np.isnan(chance), dropped, strays], [-1, 1, 2], 0)
    names = TRACE_KINDS[: 2 + bool(np.any(numbers == 2))]
    return Classes(names, numbers, np.where(dropped, chance, 1 - chance))


def _tunnelling_probability(filtered: FilterOutput, verdict: Verdict) -> NDArray[np.float64]:
    """Of the network and the fit together, scaled so that `sort`'s border lies at `THRESHOLD`."""
    sure_of_plateau = np.fmax(verdict.certainty, filtered.probability).clip(min=1e-6)
    return np.where(
        verdict.labels == TUNNELLING,
        THRESHOLD + (1 - THRESHOLD) * verdict.certainty,
        THRESHOLD * (1 - sure_of_plateau),
    )


def _keeps_more_than_of_a_blank(filtered: FilterOutput) -> bool:
    kept, judged = filtered.molecular.sum(), np.isfinite(filtered.probability).sum()
    false_alarms = max(filtered.model.false_alarm_share or 0, _LEAST_FALSE_ALARMS)
    return bool(kept and bdtrc(kept - 1, judged, false_alarms) < _ERROR_RATE)


def _yield_summary(classes: Classes, verdict: Verdict) -> dict[str, Any]:
    """With Wilson's 95% interval, which covers counting alone. A blank has no yield."""
    kept, judged = int(np.sum(classes.numbers == 0)), int(np.sum(classes.numbers >= 0))
    keys = "yield_percent", "yield_low_percent", "yield_high_percent"
    if not kept:
        headline = f"No molecule in {counted(judged, 'trace')}"
        if verdict.classes:
            headline = f"At this threshold, none of {counted(judged, 'trace')} is molecular"
        elif strays := int(np.sum(classes.numbers == 2)):
            headline += f": {strays:,} may have a plateau, but at no common level"
        return {"headline": f"{headline}.", **dict.fromkeys(keys)}
    share, low, high = map(percent, [kept / judged, *wilson_interval(kept / judged, judged)])
    at_least = "at least " * any(each.share_is_lower_bound for each in verdict.classes)
    found = f"with {verdict_phrase(verdict)}"
    if not verdict.classes:
        found = "by your model alone: the step model finds no common level"
    headline = (
        f"{kept:,} of {judged:,} traces hold a molecule: a yield of {at_least}{share}% (95% "
        f"interval {low} to {high}%), {found}."
    )
    return {"headline": headline, **dict(zip(keys, (share, low, high), strict=True))}


def _least_certain(scan: TraceScan, filtered: FilterOutput) -> dict[str, NDArray[Any]]:
    doubt = np.abs(1 - filtered.probability - filtered.threshold)
    rows = np.argsort(doubt, kind="stable")[: min(_LEAST_CERTAIN, np.isfinite(doubt).sum())]
    found = replace(scan.found, marks=scan.found.marks[rows])
    arrays = example_arrays(replace(scan, traces=scan.traces.take(rows), found=found))
    return arrays | {"example_rows": rows}
