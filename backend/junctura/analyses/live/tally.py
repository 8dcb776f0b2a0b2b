"""Adds new traces to the live result.

Traces are taken in batches with fixed boundaries, on bins that the first traces settle. So the
result depends on the traces alone, not on the portions in which they arrived. Each trace is read
and fitted once; the verdict is drawn afresh from the table of their plateaus.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
import polars as pl

from junctura.analyses.base import Result, Selection, Summary
from junctura.analyses.shared.classes import name_column
from junctura.analyses.shared.detection import fit_and_filter
from junctura.analyses.shared.levels import level_rows, unassigned_notes, verdict_phrase
from junctura.analyses.shared.parameters import TraceParameters
from junctura.analyses.shared.scan import scan_selection
from junctura.analyses.shared.summaries import TRACE_KINDS, AnyResult, LevelRow
from junctura.core.arrays import NamedArrays
from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress
from junctura.core.wording import counted
from junctura.traces.classification.verdict import TUNNELLING, UNASSIGNED, Verdict, classify
from junctura.traces.filtering.model import FilterModel
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0
from junctura.traces.histograms.quality import drift_arrays
from junctura.traces.histograms.records import Grid, Levels
from junctura.traces.histograms.scan import scan
from junctura.traces.steps.fitting import Steps
from junctura.traces.steps.records import PLATEAU, PULL, unfitted_pulls
from junctura.traces.traceset import TraceSet, has_distance

# The levels and bins are chosen again on reaching each of these counts, and then stay.
_CALIBRATION_COUNTS = (100, 400, 1600)
# (first trace, size of the batches from there on)
_BATCH_SIZES = ((0, 100), (1600, 200), (6400, 400))
# A recording's last traces may be cut differently once it grows, so their batch stays open.
_UNSETTLED_TRACES = 32
_MIN_DRIFT_TRACES = 20
_SUMMED_ARRAYS = ("traces", "aligned_traces", "counts", "image", "initial_counts", "initial_traces")
_BATCH_ARRAYS = ("batch_counts", "batch_traces", "drift_rows", "drift_gold_g0", "drift_floor_g0")
NO_TRACES = pl.DataFrame(schema={"trace": pl.Int64, "class": pl.String})


class Frame(TypedDict):
    """What every batch is binned with."""

    # The fields of `Levels` and `Grid`, in order.
    levels: list[Any]
    grid: list[Any]
    in_nm: bool
    digitiser_g0: float
    # How many of the first traces chose it; None while there are too few.
    basis: int | None


class LiveSummary(Summary):
    traces: int
    molecular_share: float | None
    levels: list[LevelRow]
    frame: Frame
    # The numbers of traces and of batches that can no longer change.
    closed: list[int]


def tally(
    selection: Selection,
    parameters: TraceParameters,
    earlier: AnyResult | None = None,
    unchanged_rows: int = 0,
    progress: Progress = no_progress,
) -> Result[LiveSummary]:
    """`earlier` is the tally, under these parameters, of a dataset that had the same first rows."""
    usable = selection.columns["problem"].is_null().arg_true().to_numpy()
    numbers, traces = selection.ids["trace"][usable], selection.traces.take(usable)
    reached = [count for count in _CALIBRATION_COUNTS if count + _UNSETTLED_TRACES <= len(traces)]
    basis = max(reached, default=None)
    if earlier and basis and _can_resume(earlier, basis, numbers, unchanged_rows):
        frame, closed = earlier.summary["frame"], _closed_arrays(earlier)
    else:
        first = usable[:basis]
        ids, columns = selection.ids[first], selection.columns[first]
        chosen = Selection(ids, columns, traces.take(range(len(first))))
        frame, closed = _choose_frame(chosen, parameters, basis), {}
    if frame["in_nm"] and not has_distance(traces):
        raise InputError("Some of the traces have no distance axis. Set the read option `step_nm`.")

    model, parts, settled = FilterModel.load(), [closed], 1
    for start, stop in _batches(len(closed.get("pulls", ())), len(traces)):
        progress(start / len(traces), "Adding the new traces")
        batch = traces.take(range(start, stop))
        arrays = _bin_batch(batch, start, frame) | _fit_batch(batch, start, parameters, model)
        parts.append(arrays)
        settled += stop + _UNSETTLED_TRACES <= len(traces)
    closed = _merge_batches(parts[:settled])
    whole = _merge_batches([closed, *parts[settled:]])
    steps = Steps(whole["pulls"], whole["plateaus"], frame["in_nm"])
    verdict = classify(steps, whole["probability"])
    summary: LiveSummary = {
        "headline": _headline(verdict),
        "traces": len(verdict.labels),
        "molecular_share": verdict.yield_share,
        "levels": level_rows(verdict),
        "frame": frame,
        "closed": [len(closed.get(name, ())) for name in ("pulls", "batch_traces")],
    }
    sums = {f"closed_{name}": closed.get(name, np.array(0)) for name in _SUMMED_ARRAYS}
    labels = verdict.labels
    kinds = np.select([labels >= 0, labels == TUNNELLING, labels == UNASSIGNED], [0, 1, 2], -1)
    table = pl.DataFrame([numbers, name_column(TRACE_KINDS, kinds).alias("class")])
    return Result(summary, table, whole | sums, notes=[*unassigned_notes(verdict)])


def _can_resume(earlier: AnyResult, basis: int, numbers: pl.Series, unchanged_rows: int) -> bool:
    if earlier.summary.get("frame", {}).get("basis") != basis:
        return False
    # Another release's table of plateaus may be missing, or have other fields.
    for name, dtype in (("pulls", PULL), ("plateaus", PLATEAU)):
        if name not in earlier.arrays or earlier.arrays[name].dtype.names != dtype.names:
            return False
    closed = earlier.table["trace"][: earlier.summary["closed"][0]]
    return closed.equals(numbers[: len(closed)]) and closed[-1] < unchanged_rows


def _closed_arrays(result: AnyResult) -> NamedArrays:
    traces, batches = result.summary["closed"]
    arrays = {name: result.arrays[f"closed_{name}"] for name in _SUMMED_ARRAYS}
    arrays |= {name: result.arrays[name][:batches] for name in _BATCH_ARRAYS}
    arrays |= {name: result.arrays[name][:traces] for name in ("pulls", "probability")}
    plateaus = result.arrays["plateaus"]
    return arrays | {"plateaus": plateaus[plateaus["row"] < traces]}


def _choose_frame(selection: Selection, parameters: TraceParameters, basis: int | None) -> Frame:
    found = scan_selection(selection, parameters)
    return {
        "levels": [value if isinstance(value, bool) else float(value) for value in found.levels],
        "grid": list(found.grid),
        "in_nm": found.in_nm,
        "digitiser_g0": found.instrument.digitiser_step_g0 or 0.0,
        "basis": basis,
    }


def _batches(start: int, count: int) -> Iterator[tuple[int, int]]:
    while start < count:
        stop = start + max(size for first, size in _BATCH_SIZES if first <= start)
        yield start, min(stop, count)
        start = stop


def _bin_batch(traces: TraceSet, start: int, frame: Frame) -> NamedArrays:
    levels, grid = Levels(*frame["levels"]), Grid(*frame["grid"])
    digitisers_g0 = np.full(len(traces), frame["digitiser_g0"], np.float32)
    found = scan(traces, levels, grid, in_nm=frame["in_nm"], digitisers_g0=digitisers_g0)
    drift = drift_arrays(traces, found, 0 if levels.contact_g0 == GOLD_CONTACT_G0 else None)
    histograms = replace(found.histograms, gold_lengths=np.empty(0, np.float32))
    arrays = histograms.to_arrays() | {
        "batch_counts": histograms.counts[None].astype(np.float32),
        "batch_traces": np.array([histograms.traces]),
        "drift_rows": np.array([start + len(traces) // 2]),
    }
    for name in ("drift_gold_g0", "drift_floor_g0"):
        values = drift[name][np.isfinite(drift[name])]
        is_reliable = len(values) and len(traces) >= _MIN_DRIFT_TRACES
        arrays[name] = np.array([np.median(values) if is_reliable else np.nan])
    return arrays


def _fit_batch(
    traces: TraceSet, start: int, parameters: TraceParameters, model: FilterModel
) -> NamedArrays:
    try:
        steps, filtered = fit_and_filter(traces, model=model, floor_g0=parameters.noise_floor_g0)
        pulls, plateaus, probability = steps.pulls, steps.candidates, filtered.probability
    except InputError:
        # As while the tip is stuck.
        pulls, plateaus = unfitted_pulls(len(traces)), np.zeros(0, PLATEAU)
        probability = np.full(len(traces), np.nan, np.float32)
    plateaus["row"] += start
    return {"pulls": pulls, "plateaus": plateaus, "probability": probability}


def _merge_batches(parts: list[NamedArrays]) -> NamedArrays:
    if not (parts := [part for part in parts if part]):
        return {}
    summed = {name: np.asarray(sum(part[name] for part in parts)) for name in _SUMMED_ARRAYS}
    names = (*_BATCH_ARRAYS, "pulls", "plateaus", "probability")
    return parts[-1] | summed | {n: np.concatenate([part[n] for part in parts]) for n in names}


def _headline(verdict: Verdict) -> str:
    found = "no molecule so far"
    if verdict.yield_share is not None:
        found = f"{verdict.yield_share:.0%} with a molecule; {verdict_phrase(verdict)}"
    return f"{counted(len(verdict.labels), 'trace')}, {found}."
