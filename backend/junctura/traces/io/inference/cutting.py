"""Cuts a continuous recording of G/G0 into breaking and making traces.

The junction is closed above one level and open below a tenth of it. A trace runs from the middle
of one rest to the middle of the next, so neighbours touch and no sample is lost between them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.spool import (
    CHUNK_VALUES,
    even_slice,
    excerpt,
    iter_chunks,
    release_pages,
    unpadded_lengths,
)

GOLD_CLOSED_G0 = 0.5
# A stay this much shorter than is typical is a spike, or a contact that flickers as it breaks.
_GLITCH_SHARE = 0.02
_SHORTEST_STAY = 4
_BLOCKS = 64
_MAX_SWITCHES = 20_000_000


@dataclass(frozen=True)
class Switches:
    """Where a recording opens and closes, in turn."""

    # The first sample in each new state.
    at: NDArray[np.int64]
    starts_closed: bool

    def closed_after(self, switches: Any) -> Any:
        """The state after this many switches."""
        return (switches % 2 == 0) == self.starts_closed


@dataclass(frozen=True)
class Cuts:
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    making: NDArray[np.bool_]


def closed_level(samples: NDArray[Any]) -> float:
    """0.5 G0, or half the top of the range where the amplifier saturates below a gold contact."""
    values = excerpt(samples)
    values = values[np.isfinite(values)]
    if not len(values) or (values > 1.2 * GOLD_CLOSED_G0).mean() > 1e-3:
        return GOLD_CLOSED_G0
    top = float(np.quantile(values, 0.999))
    return top / 2 if top > 0 else GOLD_CLOSED_G0


def find_switches(samples: NDArray[Any], closed_g0: float) -> Switches:
    return without_glitches(find_crossings(samples, closed_g0), len(samples))


def find_crossings(samples: NDArray[Any], closed_g0: float) -> Switches:
    """Every one, however brief."""
    found, states, state, offset, total = [], [], 0, 0, 0
    for piece in iter_chunks(samples):
        level = (piece > closed_g0).view(np.int8) - (piece < closed_g0 / 10).view(np.int8)
        entries = np.r_[0, np.flatnonzero(level[1:] != level[:-1]) + 1]
        entries = entries[level[entries] != 0]
        entries = entries[level[entries] != np.r_[state, level[entries[:-1]]][: len(entries)]]
        if len(entries):
            found.append(entries + offset)
            state = level[entries[-1]]
            states.append(level[entries[0]])
        offset, total = offset + len(piece), total + len(entries)
        if total > _MAX_SWITCHES:
            return Switches(np.empty(0, np.int64), False)
    at = np.concatenate([np.empty(0, np.int64), *found])[1:]
    return Switches(at, bool(states and states[0] > 0))


def without_glitches(switches: Switches, size: int) -> Switches:
    """Drops the shortest stays first, since each one dropped joins its two neighbours."""
    at = switches.at
    stays = np.diff(np.r_[0, at, size])
    if len(at) < 2:
        return switches
    typical = np.array([_typical(stays[0::2]), _typical(stays[1::2])])
    if typical.max() < 2 * _SHORTEST_STAY:
        return Switches(at[:0], switches.starts_closed)  # Noise about zero.
    shortest = np.maximum(typical * _GLITCH_SHARE, np.minimum(_SHORTEST_STAY, typical / 2))
    for _ in range(64):
        # Stay i + 1 of the recording lies between switches i and i + 1.
        inner = np.diff(at) / np.resize(shortest[::-1], len(at) - 1)
        beside = np.r_[np.inf, inner, np.inf]
        least = (inner < 1) & (inner <= beside[:-2]) & (inner <= beside[2:])
        index = np.flatnonzero(least)
        if not len(index):
            break
        # Of equal neighbours, every other one.
        run_start = np.maximum.accumulate(np.where(np.diff(index, prepend=-2) > 1, index, 0))
        index = index[(index - run_start) % 2 == 0]
        at = np.delete(at, np.r_[index, index + 1])
        if len(at) < 2:
            break
    return Switches(at, switches.starts_closed)


def _typical(stays: NDArray[np.int64]) -> float:
    """A median that neither many spikes nor one long pause can move far."""
    ordered = np.sort(stays)
    weight = np.cumsum(np.sqrt(ordered))
    return float(ordered[np.searchsorted(weight, weight[-1] / 2)])


def cut(samples: NDArray[Any], switches: Switches) -> Cuts:
    """One trace for each switch; the whole recording if it has none."""
    at, size = switches.at, len(samples)
    if not len(at):
        return Cuts(np.array([0]), np.array([size]), np.array([False]))
    making = switches.closed_after(np.arange(1, len(at) + 1))
    if _restarts_abruptly(samples, at, making):
        edges = np.unique(np.r_[0, at[making], size])
        lengths = unpadded_lengths([samples[start:stop] for start, stop in pairwise(edges)])
        return Cuts(edges[:-1], edges[:-1] + lengths, np.zeros(len(lengths), bool))
    bounds = np.r_[0, at, size]
    edges, turned = _rests(samples, bounds, switches.closed_after(np.arange(len(at) + 1)))
    # At either end, leave out only what belongs to a trace that was not recorded whole.
    edges[0] = edges[0] if turned[0, 0] else 0
    edges[-1] = edges[-1] if turned[-1, 1] else size
    return Cuts(edges[:-1], edges[1:], making)


def _rests(
    samples: NDArray[Any], bounds: NDArray[np.int64], closed: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """For each stay, the middle of its time at the top or at the floor; and whether its first and
    its last samples lie far from there."""
    starts, lengths = bounds[:-1], np.diff(bounds)
    middles, turned = np.empty(len(starts), np.int64), np.empty((len(starts), 2), bool)
    # Each stay is probed in blocks, whose highest samples rise above noise and ripple.
    probes = (np.arange(_BLOCKS * 4).reshape(_BLOCKS, 4).T + 0.5) / (_BLOCKS * 4)
    batches = np.flatnonzero(np.diff(starts // (4 * CHUNK_VALUES) + np.arange(len(starts)) // 1024))
    for first, stop in pairwise([0, *(batches + 1), len(starts)]):
        own = slice(first, stop)
        places = starts[own, None] + (probes[:, None, :] * lengths[own, None]).astype(np.int64)
        level = np.fmax.reduce(np.abs(samples[places]), axis=0)
        release_pages(samples)
        top = np.fmax.reduce(level, axis=1, keepdims=True)
        # Noise now and then reads near zero, so the very lowest block is no measure of the floor.
        floor = np.sort(level, axis=1)[:, 2:3]
        resting = np.where(closed[own, None], level >= 0.95 * top, level <= 4 * floor).cumsum(
            axis=1
        )
        block = (resting > resting[:, -1:] // 2).argmax(axis=1)
        middles[own] = starts[own] + ((block + 0.5) / _BLOCKS * lengths[own]).astype(np.int64)
        far = np.where(closed[own, None], level < 0.4 * top, (level > 30 * floor) & (floor > 0))
        turned[own] = far[:, [0, -1]]
    return middles, turned


def _restarts_abruptly(samples: NDArray[Any], at: NDArray[np.int64], making: NDArray[Any]) -> bool:
    """True of breaking traces laid end to end: each jumps from its floor to its highest level."""
    abrupt: dict[bool, list[bool]] = {True: [], False: []}
    bounds = np.r_[0, at, len(samples)]
    for index in range(min(len(at), 16)):
        before = samples[max(bounds[index], at[index] - 2**16) : at[index]][::-1]
        after = samples[at[index] : min(bounds[index + 2], at[index] + 2**16)]
        low, high = (before, after) if making[index] else (after, before)
        low, high = np.abs(low[np.isfinite(low)]), high[np.isfinite(high)]
        if len(low) and len(high):
            at_floor = low[0] <= 10 * np.quantile(low, 0.25) or low[0] <= 10 * np.median(low[:32])
            steady = np.median(low[:32]) <= 10 * np.quantile(low, 0.25)
            abrupt[bool(making[index])].append(at_floor and steady and high[0] > 0.6 * high.max())
    closings, openings = abrupt[True], abrupt[False]
    return bool(closings and openings and np.mean(closings) > 0.7 and np.mean(openings) < 0.3)


_HOLD_PROBES = 16
_BLOCK_SAMPLES = 256
_MOST_FILES = 64


def are_separate_holds(samples: NDArray[Any], edges: NDArray[np.int64]) -> bool:
    """Whether most files stay at one level, which changes far more between them than within."""
    lengths = np.diff(edges)
    firsts = np.flatnonzero(np.minimum(lengths[:-1], lengths[1:]) >= _HOLD_PROBES)
    if len(firsts) < 2:
        return False
    firsts = firsts[even_slice(len(firsts), _MOST_FILES)]
    own, following = (
        np.array([_log_levels(samples[edges[i] : edges[i + 1]]) for i in files])
        for files in (firsts, firsts + 1)
    )
    between, within = np.abs(following[:, 0] - own[:, -1]), np.median(np.abs(np.diff(own)), axis=1)
    is_steady = np.ptp(own, axis=1) < 1
    return bool(np.mean(is_steady & (between > 3 * within)) > 0.4)


def _log_levels(signal: NDArray[Any]) -> NDArray[np.float64]:
    """At even places from one end to the other; NaN where it is not positive."""
    width = min(len(signal) // _HOLD_PROBES, _BLOCK_SAMPLES)
    starts = np.linspace(0, len(signal) - width, _HOLD_PROBES).astype(np.int64)
    means = signal[starts[:, None] + np.arange(width)].mean(axis=1, dtype=np.float64)
    return np.log10(np.where((means > 0) & (means < np.inf), means, np.nan))


_TIME_STAMP = re.compile(r"[1-9][0-9]{3,}[^0-9]*(\.\w+)?$|[0-9]{2}[-_:.hm][0-9]{2}[-_:.hm][0-9]{2}")


@dataclass(frozen=True)
class Pieces:
    """Traces as spans of the samples, each with the signal in which it starts."""

    signals: NDArray[np.int64]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    making: NDArray[np.bool_]
    # The signals that were joined and cut, as (first, last).
    recordings: list[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class Signals:
    """Signals of one folder that lie end to end: all that decides how they are cut."""

    files: list[str]
    # Signal i is the samples from `edges[i]` to `edges[i + 1]`.
    edges: NDArray[np.int64]
    # Whether each has the settings of the next.
    alike: NDArray[np.bool_]
    crossings: Switches
    closed_g0: float
    is_level_given: bool
    layout: str | None
    # Whether a signal follows on from the last, where the files' names cannot tell.
    known_joins: dict[int, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    edges: NDArray[np.int64]
    switches: Switches
    # Whether each signal might continue in the next, and whether it does.
    may_join: NDArray[np.bool_]
    joins: NDArray[np.bool_]
    # Whether it is a recording by itself; and if it is one trace, whether that closes.
    alone: NDArray[np.bool_]
    making: NDArray[np.bool_]


def plan_of(signals: Signals) -> Plan:
    edges, layout = signals.edges, signals.layout
    joins = may_continue([name.rpartition("/")[2] for name in signals.files])
    joins[list(signals.known_joins)] = list(signals.known_joins.values())
    may_join = joins = joins & signals.alike
    switches = without_glitches(signals.crossings, edges[-1])
    firsts, lasts = _switches_within(switches, edges)
    inner, jumps = lasts - firsts, firsts[1:] != lasts[:-1]
    alone = inner >= 2
    closings = inner // 2 + inner % 2 * ~switches.closed_after(firsts)
    restarts = jumps & switches.closed_after(firsts[1:])
    if layout == "one_per_file":
        joins, alone = np.zeros_like(joins), np.zeros_like(alone)
    elif layout != "stream" and not _is_continuous(inner, closings, jumps, restarts):
        joins = np.zeros_like(joins)
        if np.mean(alone) <= 0.5:
            # Among single traces, one that closes again is still one; a recording is longer.
            lengths = np.diff(edges)
            alone = (inner >= 4) & (lengths > 1.9 * np.quantile(lengths[~alone], 0.5))
    making = (inner == 1) & ~switches.closed_after(firsts)
    return Plan(edges, switches, may_join, joins, alone, making)


def _switches_within(switches: Switches, edges: NDArray[np.int64]) -> tuple[Any, Any]:
    """The switches before each signal's second sample, and before its end."""
    firsts = np.searchsorted(switches.at, edges[:-1], side="right")
    return firsts, np.maximum(firsts, np.searchsorted(switches.at, edges[1:], side="left"))


def split_signals(samples: NDArray[Any], plan: Plan) -> Pieces:
    edges, switches = plan.edges, plan.switches
    firsts, lasts = _switches_within(switches, edges)
    found: list[tuple[Any, ...]] = []
    recordings = []
    for first, stop in pairwise([0, *(np.flatnonzero(~plan.joins) + 1), len(firsts)]):
        start, end = edges[first], edges[stop]
        if stop - first == 1 and not plan.alone[first]:
            found.append(([first], [start], [end], [plan.making[first]]))
            continue
        at = switches.at[firsts[first] : lasts[stop - 1]] - start
        cuts = cut(samples[start:end], Switches(at, bool(switches.closed_after(firsts[first]))))
        signals = np.searchsorted(edges[first:stop], start + cuts.starts, side="right") - 1 + first
        found.append((signals, start + cuts.starts, start + cuts.stops, cuts.making))
        recordings.append((int(first), int(stop) - 1))
    signals, starts, stops, making = (np.concatenate(column) for column in zip(*found, strict=True))
    return Pieces(signals, starts, stops, making, recordings)


def _is_continuous(
    inner: NDArray[np.int64],
    closings: NDArray[np.int64],
    jumps: NDArray[np.bool_],
    restarts: NDArray[np.bool_],
) -> bool:
    """Files of one trace each end open and start closed; a stream carries on where it was."""
    if not len(jumps) or not inner.sum():
        return False
    if not closings.any():
        return len(jumps) > 1 and not jumps.any()
    # Among few files, a rupture may fall on the boundary by chance. A file that starts closed
    # after one that ended open is another pull, though either may close again within itself.
    by_chance = len(jumps) < 4 and not (restarts.any() and np.mean(closings > 0) < 1)
    return bool(
        jumps.mean() <= 0.34 or (by_chance and inner.sum() + jumps.sum() >= 2.5 * len(inner))
    )


def may_continue(names: Sequence[str]) -> NDArray[np.bool_]:
    """For each file but the last, whether the next has the same stem, and no counter is skipped."""
    parts = [re.split(r"\s*([0-9]{1,18})", name) for name in names]
    steps = []
    for one, other in pairwise(parts):
        changed = [int(b) - int(a) for a, b in zip(one[1::2], other[1::2], strict=False) if a != b]
        same_stem = one[::2] == other[::2]
        steps.append((same_stem, changed[0] if same_stem and len(changed) == 1 else None))
    counted = [step for _, step in steps if step]
    # Times of day and sample offsets also rise by more than one, with no file missing.
    strides = len(counted) > 1 and len(set(counted)) == 1
    is_counter = not strides and not any(_TIME_STAMP.search(name) for name in names)
    counts_by_one = is_counter or counted.count(1) >= max(1, len(counted) / 2)
    numbered = any(same for same, _ in steps)
    return np.array(
        [
            (same or not numbered) and not (counts_by_one and step and step > 1)
            for same, step in steps
        ],
        dtype=bool,
    )
