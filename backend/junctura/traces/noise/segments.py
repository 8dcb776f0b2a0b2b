"""Which stretch of each trace is a steady junction, and which ends are an open one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.traces.histograms.instrument import sample_rows
from junctura.traces.noise.kernels import Floats, Integers, judge_segments
from junctura.traces.traceset import TraceBlock, TraceSet

_SAMPLES_AT_ONCE = 1 << 20
# A hold begins with a step of the bias or a stop of the piezo.
_SETTLING_BLOCKS = 5
_END_S = 0.01
_SAMPLED_ENDS = 200
# The least share of samples at or below zero, in each quarter of an open junction's record.
_OPEN_SHARE = 0.1


@dataclass(frozen=True)
class Batch:
    """A few traces of one block and one sample rate."""

    rows: Integers
    block: TraceBlock
    rate_hz: float


def batches(traces: TraceSet, rates_hz: Floats) -> Iterator[Batch]:
    first_row = 0
    for block in traces.blocks:
        rates = rates_hz[first_row : first_row + len(block)]
        parts = np.cumsum(block.stops - block.starts) // _SAMPLES_AT_ONCE
        cuts = np.flatnonzero((np.diff(parts) != 0) | (np.diff(rates) != 0)) + 1
        for rows in np.split(np.arange(len(block)), cuts) if len(block) else ():
            yield Batch(first_row + rows, block.take(rows), float(rates[rows[0]]))
        first_row += len(block)


def plateau_spans(plateaus: NDArray[Any], traces: int, range_g0: tuple[float, float]) -> Integers:
    """The first and the stop sample of each pull's longest `PLATEAU` in the range; else zeros."""
    level_g0 = 10 ** plateaus["level_log_g0"]
    plateaus = plateaus[(level_g0 > range_g0[0]) & (level_g0 < range_g0[1])]
    plateaus = plateaus[
        np.argsort(plateaus["first_sample"] - plateaus["stop_sample"], kind="stable")
    ]
    rows, longest = np.unique(plateaus["row"], return_index=True)
    spans = np.zeros((traces, 2), np.int64)
    spans[rows] = np.c_[plateaus["first_sample"], plateaus["stop_sample"]][longest]
    return spans


def steady_segments(
    batch: Batch,
    held: NDArray[np.bool_],
    spans: Integers,
    block_s: float,
    range_g0: tuple[float, float],
) -> tuple[Batch, Integers]:
    """The batch cut down to its holds and `plateau_spans`, and a verdict from `kernels` on each."""
    block, width = batch.block, max(round(block_s * batch.rate_hz), 1)
    holds, (first, stop) = held[batch.rows], block.starts + spans[batch.rows].T
    first = np.where(holds, np.minimum(block.starts + _SETTLING_BLOCKS * width, block.stops), first)
    stop = np.where(holds, block.stops, stop)
    found = judge_segments(np.asarray(block.conductance_g0), first, stop, holds, width, *range_g0)
    starts, stops, verdicts = np.ascontiguousarray(found.T)
    return replace(batch, block=replace(block, starts=starts, stops=stops)), verdicts


def open_ends(batch: Batch, duration_s: float) -> Batch:
    """The last stretch of those traces that end in a linear amplifier's noise about zero."""
    length, block = round(duration_s * batch.rate_hz), batch.block
    rows = np.flatnonzero(block.stops - block.starts >= length)
    # Most traces that are not open show it at once.
    glance = block.conductance_g0[block.stops[rows, None] - length + np.arange(length // 4)]
    rows = rows[np.mean(glance < 0, axis=1) >= _OPEN_SHARE]
    ends = block.conductance_g0[block.stops[rows, None] - length + np.arange(length)]
    quarters = [np.mean(part < 0, axis=1) for part in np.array_split(ends, 4, axis=1)]
    rows = rows[(np.min(quarters, axis=0) >= _OPEN_SHARE) & np.isfinite(ends).all(axis=1)]
    opened = replace(block.take(rows), starts=block.stops[rows] - length)
    return Batch(batch.rows[rows], opened, batch.rate_hz)


def lowest_junction_g0(traces: TraceSet, rates_hz: Floats, block_s: float) -> float:
    """The top of an open junction's noise, averaged over `block_s`; 0 if no trace ends open.

    Junctions that are held to the end of the record differ far more than each one wavers.
    """
    ends = []
    for row in sample_rows(traces, _SAMPLED_ENDS):
        samples, width = traces[row].conductance_g0, max(round(block_s * rates_hz[row]), 1)
        length = width * max(round(_END_S / block_s), 4)
        end = np.asarray(samples[-length:], np.float64)
        if len(end) == length and np.isfinite(end).all():
            wavering = end.reshape(-1, width).mean(axis=1).std(ddof=1)
            ends.append((end.mean(), end.std(), wavering, np.mean(end <= 0), samples[:width].max()))
    if not ends:
        return 0
    means, spreads, waverings, zero_shares, beginnings = np.array(ends).T
    is_open = zero_shares >= 2 * _OPEN_SHARE
    if is_open.mean() < 0.05:
        lowest = np.quantile(means, 0.25)
        is_open = (np.abs(means - lowest) <= np.median(spreads[means <= lowest])) & (
            beginnings > 30 * means
        )
        if is_open.mean() < 0.4:
            return 0
    level = abs(np.median(means[is_open]))
    return float(max(level + 4 * np.median(waverings[is_open]), 2 * level))


def mostly_whole(traces: TraceSet, range_g0: tuple[float, float]) -> bool:
    """True if most records begin and end on a junction, so that they are holds and not pulls."""
    records = (traces[row].conductance_g0 for row in sample_rows(traces, _SAMPLED_ENDS))
    ends = np.array(
        [(record[:20].mean(), record[-20:].mean()) for record in records if len(record)]
    )
    if not len(ends):
        return False
    inside = ((ends > range_g0[0]) & (ends < range_g0[1])).all(axis=1)
    return bool(np.mean(inside & (ends[:, 0] < 10 * ends[:, 1])) >= 0.5)
