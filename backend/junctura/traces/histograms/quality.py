"""What is amiss with each trace. Flagged traces are kept."""

from typing import Any

import numpy as np
import polars as pl

from junctura.core.arrays import (
    AnyArray,
    BoolArray,
    Float64Array,
)
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0, Instrument, estimate_instrument
from junctura.traces.histograms.records import bin_centers, samples_at
from junctura.traces.histograms.scan import Scan, choose_levels, scan
from junctura.traces.traceset import TraceSet, has_distance

OK = "ok"
# Less than either near 1 G0 is a fall through it, not a plateau.
_GOLD_SAMPLES = 3
_GOLD_NM = 0.01
# Among fewer making traces than this, they are pulls gone wrong rather than what was selected.
_MAKING_SHARE = 0.2


def quality_flags(traces: TraceSet) -> pl.Series:
    """For each trace, "ok" or the reasons why not."""
    instrument = estimate_instrument(traces)
    marks = scan(traces, choose_levels(traces, instrument), in_nm=has_distance(traces)).marks
    return describe_flags(find_flags(traces, marks, instrument))


def find_flags(traces: TraceSet, marks: AnyArray, instrument: Instrument) -> dict[str, BoolArray]:
    """The traces that each reason applies to."""
    filled = marks["missing"] < traces.lengths
    short_step = marks["gold_samples"] < _GOLD_SAMPLES
    if has_distance(traces):
        short_step |= marks["gold_length"] < _GOLD_NM
    # An amplifier that cannot reach 1 G0 says nothing of the contact.
    shows_gold = instrument.contact_g0 == GOLD_CONTACT_G0
    return {
        "no samples": ~filled,
        "never closes": filled & ~marks["closes"],
        "never opens": filled & ~marks["opens"],
        "closes again": marks["closes_again"],
        "closes instead of opening": marks["making"]
        & (marks["making"].sum() < _MAKING_SHARE * filled.sum()),
        "no gold plateau": (marks["rupture"] >= 0) & marks["opens"] & short_step & shows_gold,
        "missing samples": marks["has_gaps"],
    }


def describe_flags(flags: dict[str, BoolArray]) -> pl.Series:
    codes = sum(applies.astype(np.uint32) << bit for bit, applies in enumerate(flags.values()))
    texts = [
        "; ".join(reason for bit, reason in enumerate(flags) if code >> bit & 1) or OK
        for code in range(1 << len(flags))
    ]
    return pl.Series("quality", texts).gather(np.asarray(codes))


_FEWEST_TRACES = 25
_TRACES_FOR_FLOOR = 15
_SAMPLES_FOR_FLOOR = 64
# Short of the 2 G0 peak, which lies 0.3 decades up.
_GOLD_REACH_DECADES = 0.2
_GOLD_SMOOTHING_DECADES = 0.025
# Between the two halves of a batch.
_AGREEMENT_DECADES = 0.03


def drift_arrays(traces: TraceSet, found: Scan, gold_log_g0: float | None) -> dict[str, Any]:
    """For each batch: its middle row, gold peak and floor. NaN where the traces show none."""
    count = max(min(len(traces) // _FEWEST_TRACES, len(found.batches) // 2), 1)
    halves = np.arange(2 * count) * len(found.batches) // (2 * count)
    edges = np.append(np.searchsorted(found.batch_of, halves[::2]), len(traces))
    gold = np.full(count, np.nan)
    if gold_log_g0 is not None:
        log_g = bin_centers(found.histograms.log_g_edges)
        modes = _modes(np.add.reduceat(found.batches, halves), log_g, gold_log_g0).reshape(-1, 2)
        # Where gold is faint, the highest bin is one trace's plateau, and would pass for drift.
        gold = np.where(np.ptp(modes, axis=1) <= _AGREEMENT_DECADES, modes.mean(axis=1), np.nan)
    return {
        "drift_rows": (edges[:-1] + edges[1:]) // 2,
        "drift_gold_g0": 10**gold,
        "drift_floor_g0": _floors(traces, found.marks, edges),
    }


def _modes(counts: AnyArray, log_g: AnyArray, near: float) -> Float64Array:
    tried = near + np.linspace(-_GOLD_REACH_DECADES, _GOLD_REACH_DECADES, 201)
    close = np.abs(log_g - near) < 2 * _GOLD_REACH_DECADES
    width = max(_GOLD_SMOOTHING_DECADES, log_g[1] - log_g[0])
    smooth = counts[:, close] @ np.exp(-0.5 * ((log_g[close, None] - tried) / width) ** 2)
    best = smooth.argmax(axis=1)
    stands_out = smooth.max(axis=1) > 2 * np.quantile(smooth, 0.3, axis=1)
    return np.where(stands_out & (best > 0) & (best < len(tried) - 1), tried[best], np.nan)


def _floors(traces: TraceSet, marks: AnyArray, edges: AnyArray) -> Float64Array:
    """The median over a batch's traces of the root mean square at their open end."""
    floors = np.full(len(edges) - 1, np.nan)
    usable = np.flatnonzero(marks["opens"] & (marks["rested"] | ~marks["closes_again"]))
    if not marks["rested"].any():
        return floors
    bounds = np.searchsorted(usable, edges)
    filled = np.diff(bounds) > 0
    spread = np.linspace(bounds[:-1], bounds[1:] - 1, _TRACES_FOR_FLOOR, axis=1)[filled]
    picked, places = np.unique(usable[spread.astype(int)], return_inverse=True)
    sizes = _open_end_sizes(traces.take(picked), marks[picked])
    floors[filled] = np.median(sizes[places].reshape(spread.shape), axis=1)
    return floors


def _open_end_sizes(traces: TraceSet, marks: AnyArray) -> Float64Array:
    last = traces.lengths - 1
    # A trace that never rests may only have a louder floor, which is what this must show.
    first = np.where(marks["rested"], np.minimum(marks["end"], last), last * 0.95)
    stop = np.where(marks["closes_again"], first + (last - first) / 4, last)
    # The first half may still hold the end of the decay.
    places = np.linspace((first + stop) / 2, stop, _SAMPLES_FOR_FLOOR, axis=1).astype(np.int64)
    samples = samples_at(traces, places, marks["making"])
    finite = np.isfinite(samples)
    return np.sqrt(np.sum(samples**2, axis=1, where=finite) / finite.sum(axis=1).clip(1))
