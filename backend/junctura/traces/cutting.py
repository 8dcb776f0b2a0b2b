"""Cuts a continuous recording of G/G0 into breaking and making traces.

The junction is closed above one level and open below a tenth of it. A trace runs from the middle
of one rest to the middle of the next, so neighbours touch and no sample is lost between them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.traces.spool import CHUNK_VALUES, excerpt, fetched, pieces, release

GOLD_CLOSED_G0 = 0.5
# A stay this much shorter than is typical is a spike, or a contact that flickers as it breaks.
_GLITCH_SHARE = 0.02
_SHORTEST_STAY = 4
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
    return _without_glitches(Switches(at, bool(states and states[0] > 0)), len(samples))


def _without_glitches(switches: Switches, size: int) -> Switches:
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
        return Cuts(edges[:-1], edges[1:], np.zeros(len(edges) - 1, bool))
    bounds = np.r_[0, at, size]
    edges = np.empty(len(at) + 1, np.int64)
    released = 0
    for stay in range(len(edges)):
        start, stop = bounds[stay : stay + 2]
        middle, turned = _rest(samples[start:stop], switches.closed_after(stay))
        edges[stay] = start + middle
        # At either end, leave out only what belongs to a trace that was not recorded whole.
        if stay == 0 and not turned[0]:
            edges[stay] = 0
        if stay == len(at) and not turned[1]:
            edges[stay] = size
        if stop - released > 8 * CHUNK_VALUES:
            release(samples)
            released = stop
    return Cuts(edges[:-1], edges[1:], making)


def _rest(stay: NDArray[Any], closed: bool) -> tuple[int, tuple[bool, bool]]:
    """The middle of the time at the top or at the floor; and whether each end lies far from it."""
    stride = max(1, len(stay) // 1024)
    thinned = stay[::stride] if len(stay) < CHUNK_VALUES else fetched(stay[::stride])
    width = max(1, min(16, len(thinned) // 8))
    blocks = np.abs(thinned[: len(thinned) // width * width]).reshape(-1, width)
    level = np.fmax.reduce(blocks, axis=1)
    if closed:
        top = np.fmax.reduce(level)
        resting, far = level >= 0.95 * top, level < 0.4 * top
    else:
        positive = level[level > 0]
        floor = positive.min() if len(positive) else 0
        resting, far = level <= 4 * floor, level > 30 * floor
    rest = np.flatnonzero(resting)
    block = rest[len(rest) // 2] if len(rest) else len(level) // 2
    return int((block * width + width // 2) * stride), (bool(far[0]), bool(far[-1]))


def _restarts_abruptly(samples: NDArray[Any], at: NDArray[np.int64], making: NDArray[Any]) -> bool:
    """True of breaking traces laid end to end: each jumps from its floor to its highest level."""
    abrupt: dict[bool, list[bool]] = {True: [], False: []}
    bounds = np.r_[0, at, len(samples)]
    for index in range(min(len(at), 40)):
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
