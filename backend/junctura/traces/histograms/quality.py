"""The quality of a measurement: flags on single traces, and drift of the gold peak and floor.

Flagged traces are kept.
"""

import numpy as np
import polars as pl

from junctura.core.arrays import AnyArray, BoolArray, Float64Array, NamedArrays
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0, Instrument, estimate_instrument
from junctura.traces.histograms.records import bin_centers, samples_at
from junctura.traces.histograms.scan import Scan, choose_levels, scan
from junctura.traces.traceset import TraceSet, has_distance

OK = "ok"
_MIN_GOLD_SAMPLES = 3  # Any less near 1 G0 is a fall through it, not a plateau.
_MIN_GOLD_NM = 0.01
_MIN_MAKING_SHARE = 0.2  # Fewer making traces are failed pulls, and were not selected on purpose.

_MIN_BATCH_TRACES = 25  # For each point of the drift.
_TRACES_FOR_FLOOR = 15  # Sampled from each batch.
_SAMPLES_FOR_FLOOR = 64  # Sampled from the open end of each.
_GOLD_SEARCH_DECADES = 0.2  # Short of the 2 G0 peak, which lies 0.3 decades up.
_GOLD_SMOOTHING_DECADES = 0.025
_AGREEMENT_DECADES = 0.03  # Between the gold peaks of the two halves of a batch.


def quality_flags(traces: TraceSet) -> pl.Series:
    """For each trace, "ok" or the reasons why not."""
    instrument = estimate_instrument(traces)
    marks = scan(traces, choose_levels(traces, instrument), in_nm=has_distance(traces)).marks
    return describe_flags(find_flags(traces, marks, instrument))


def find_flags(traces: TraceSet, marks: AnyArray, instrument: Instrument) -> dict[str, BoolArray]:
    """The traces that each reason applies to."""
    filled = marks["missing"] < traces.lengths
    short_step = marks["gold_samples"] < _MIN_GOLD_SAMPLES
    if has_distance(traces):
        short_step |= marks["gold_length"] < _MIN_GOLD_NM
    # An amplifier that cannot reach 1 G0 says nothing of the contact.
    shows_gold = instrument.contact_g0 == GOLD_CONTACT_G0
    making_is_rare = marks["making"].sum() < _MIN_MAKING_SHARE * filled.sum()
    return {
        "no samples": ~filled,
        "never closes": filled & ~marks["closes"],
        "never opens": filled & ~marks["opens"],
        "closes again": marks["closes_again"],
        "closes instead of opening": marks["making"] & making_is_rare,
        "no gold plateau": (marks["rupture"] >= 0) & marks["opens"] & short_step & shows_gold,
        "missing samples": marks["has_gaps"],
    }


def describe_flags(flags: dict[str, BoolArray]) -> pl.Series:
    """The `quality` column: each trace's reasons joined by semicolons, or "ok"."""
    codes = sum(applies.astype(np.uint32) << bit for bit, applies in enumerate(flags.values()))
    texts = [
        "; ".join(reason for bit, reason in enumerate(flags) if code >> bit & 1) or OK
        for code in range(1 << len(flags))
    ]
    return pl.Series("quality", texts).gather(np.asarray(codes))


def drift_arrays(traces: TraceSet, found: Scan, gold_log_g0: float | None) -> NamedArrays:
    """For each batch: its middle row, gold peak and floor. NaN where the traces show none."""
    count = max(min(len(traces) // _MIN_BATCH_TRACES, len(found.batches) // 2), 1)
    halves = np.arange(2 * count) * len(found.batches) // (2 * count)
    edges = np.append(np.searchsorted(found.batch_of, halves[::2]), len(traces))
    gold = np.full(count, np.nan)
    if gold_log_g0 is not None:
        log_g = bin_centers(found.histograms.log_g_edges)
        counts = np.add.reduceat(found.batches, halves)
        modes = _smoothed_modes(counts, log_g, gold_log_g0).reshape(-1, 2)
        # Where gold is faint, the highest bin is one trace's plateau, and would pass for drift.
        gold = np.where(np.ptp(modes, axis=1) <= _AGREEMENT_DECADES, modes.mean(axis=1), np.nan)
    return {
        "drift_rows": (edges[:-1] + edges[1:]) // 2,
        "drift_gold_g0": 10**gold,
        "drift_floor_g0": _batch_floors(traces, found.marks, edges),
    }


def _smoothed_modes(counts: AnyArray, log_g: AnyArray, near: float) -> Float64Array:
    """The maximum of each row's smoothed histogram about `near`; NaN without a clear one."""
    grid = near + np.linspace(-_GOLD_SEARCH_DECADES, _GOLD_SEARCH_DECADES, 201)
    close = np.abs(log_g - near) < 2 * _GOLD_SEARCH_DECADES
    width = max(_GOLD_SMOOTHING_DECADES, log_g[1] - log_g[0])
    smooth = counts[:, close] @ np.exp(-0.5 * ((log_g[close, None] - grid) / width) ** 2)
    best = smooth.argmax(axis=1)
    is_prominent = smooth.max(axis=1) > 2 * np.quantile(smooth, 0.3, axis=1)
    return np.where(is_prominent & (best > 0) & (best < len(grid) - 1), grid[best], np.nan)


def _batch_floors(traces: TraceSet, marks: AnyArray, edges: AnyArray) -> Float64Array:
    """The median over a batch's traces of the root mean square at their open end."""
    floors = np.full(len(edges) - 1, np.nan)
    usable = np.flatnonzero(marks["opens"] & (marks["rested"] | ~marks["closes_again"]))
    if not marks["rested"].any():
        return floors
    bounds = np.searchsorted(usable, edges)
    filled = np.diff(bounds) > 0
    sampled = np.linspace(bounds[:-1], bounds[1:] - 1, _TRACES_FOR_FLOOR, axis=1)[filled]
    picked, places = np.unique(usable[sampled.astype(int)], return_inverse=True)
    rms = _open_end_rms(traces.take(picked), marks[picked])
    floors[filled] = np.median(rms[places].reshape(sampled.shape), axis=1)
    return floors


def _open_end_rms(traces: TraceSet, marks: AnyArray) -> Float64Array:
    last = traces.lengths - 1
    # A trace that never rests may only have a louder floor, which is what this must show.
    first = np.where(marks["rested"], np.minimum(marks["end"], last), last * 0.95)
    stop = np.where(marks["closes_again"], first + (last - first) / 4, last)
    # The first half may still hold the end of the decay.
    places = np.linspace((first + stop) / 2, stop, _SAMPLES_FOR_FLOOR, axis=1).astype(np.int64)
    samples = samples_at(traces, places, marks["making"])
    finite = np.isfinite(samples)
    return np.sqrt(np.sum(samples**2, axis=1, where=finite) / finite.sum(axis=1).clip(1))
