"""Cuts a continuous recording of G/G0 into breaking and making traces.

The junction is closed above one level and open below a tenth of it. A trace runs from the middle
of one rest to the middle of the next, so neighbours touch and no sample is lost between them.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.spool import CHUNK_VALUES, excerpt, pieces, release, unpadded_lengths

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
    for piece in pieces(samples):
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
        release(samples)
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
