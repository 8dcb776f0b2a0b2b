"""Each trace's plateaus, gathered into the few distinct levels that its junction takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from junctura.core.arrays import (
    BoolArray,
    Float64Array,
    IntArray,
)
from junctura.traces.classification.mixture import (
    LEAST_LEVEL_SPREAD,
    MIN_CLASS_TRACES,
    Chance,
    find_gatherings,
    split_by_length,
)
from junctura.traces.steps.fitting import Steps

# Plateaus of one trace that are nearer than this are one state: flicker alone moves them so far.
STATE_GAP_DECADES = 0.4
MOST_STATES = 4
_LEAST_JUMP_DECADES = 0.3


@dataclass(frozen=True)
class States:
    """Of the traces that have a plateau, even a faint one. Distances count from the rupture."""

    rows: IntArray
    count: IntArray
    # (traces, MOST_STATES), from the highest state; NaN where there is none.
    level: Float64Array
    slope: Float64Array
    start: Float64Array
    end: Float64Array
    clear_length: Float64Array
    evidence: Float64Array
    # Where it jumps up to its strongest plateau; 0 if it comes down to that.
    binding: Float64Array
    # Times that it jumps up to a higher state, and that it comes back after being off.
    rises: IntArray
    returns: IntArray

    @cached_property
    def main(self) -> IntArray:
        """The state with the most evidence."""
        return np.asarray(np.nan_to_num(self.evidence, nan=-1).argmax(axis=1))

    def of_main(self, values: Float64Array) -> Float64Array:
        return values[np.arange(len(values)), self.main]

    @cached_property
    def reach(self) -> Float64Array:
        """The end of the last plateau."""
        return np.asarray(np.fmax.reduce(self.end, axis=1))

    @cached_property
    def mean_level(self) -> Float64Array:
        """Over the whole junction: what a fit that missed the steps would find."""
        lengths = np.nan_to_num(self.end - self.start) + 1e-12 * np.isfinite(self.level)
        return np.asarray(np.nansum(self.level * lengths, axis=1) / lengths.sum(axis=1))


def find_states(steps: Steps) -> States:
    plateaus = steps.candidates
    rows, trace = np.unique(plateaus["row"], return_inverse=True)
    level, start, length = (
        plateaus[name].astype(float) for name in ("level_log_g0", "start", "length")
    )
    follows = np.diff(trace, prepend=-1) == 0
    is_return = follows & (start > np.roll(start + 1.001 * length, 1))

    # A sloping plateau that was cut in two has two levels, but no jump between them.
    jumps = is_return | (
        follows & (np.abs(np.roll(plateaus["drop_decades"], 1)) > _LEAST_JUMP_DECADES)
    )
    order = np.lexsort((-level, trace))
    is_gap = follows & (-np.diff(level[order], prepend=0) > STATE_GAP_DECADES)
    gaps = np.cumsum(is_gap & (np.bincount(trace, jumps, len(rows)) > 0)[trace])
    state = np.empty(len(trace), np.intp)
    state[order] = (gaps - gaps[np.flatnonzero(~follows)][trace]).clip(max=MOST_STATES - 1)

    cell, shape = trace * MOST_STATES + state, (len(rows), MOST_STATES)

    def total(values: Any) -> Float64Array:
        return np.bincount(cell, values, len(rows) * MOST_STATES).astype(float).reshape(shape)

    def extreme(choose: np.ufunc, values: Float64Array) -> Float64Array:
        found = np.full(len(rows) * MOST_STATES, np.nan)
        choose.at(found, cell, values)
        return found.reshape(shape)

    is_rise = follows & (state < np.roll(state, 1))
    rises = np.bincount(trace[is_rise], minlength=len(rows))
    # The parts of a sloping plateau add up by their lengths. But where a junction switches, a
    # plateau with an uncertain level is one that holds stays too short to resolve.
    precision = 1 / np.square(plateaus["level_stderr_decades"].astype(float))
    weight = np.where(rises[trace] > 0, precision, length + 1e-12)
    strongest = np.lexsort((-plateaus["evidence"], trace))[~follows]
    weights = np.where(total(weight) > 0, total(weight), np.nan)
    return States(
        rows=rows,
        count=np.isfinite(weights).sum(axis=1),
        level=total(weight * level) / weights,
        slope=total(weight * plateaus["slope"]) / weights,
        start=extreme(np.fmin, start),
        end=extreme(np.fmax, start + length),
        clear_length=total(plateaus["clear_length"]) + 0 * weights,
        evidence=total(plateaus["evidence"]) + 0 * weights,
        binding=(start * (~follows | is_return | is_rise))[strongest],
        rises=rises,
        returns=np.bincount(trace[is_return], minlength=len(rows)),
    )


Behaviour = Literal["single", "stepped", "switching"]

# A fit cuts a plateau in two, or misses its start, in well under this share of the traces.
_LEAST_PATTERN_SHARE = 0.1
# Such a cut makes a step smaller than this.
_FALSE_STEP_DECADES = 0.9
# Second or late plateaus are a pattern if this share of them gather; else they come by chance.
_GATHERED_SHARE = 0.7
# A class switches if this share of its traces go up, and as many down: a stepped one goes one way.
_SWITCHING_SHARE = 0.2
# Traces that show only part of a stepped class are a class of their own from this ratio to it.
_PARTIAL_RATIO = 1 / 3
# A plateau binds late if it starts after this share of tunnelling's usual way to the floor.
_LATE_SHARE = 0.3
# A second plateau needs no fall of its own to be seen, and so shows this far into the noise.
_SUNK_DECADES = 0.5


@dataclass(frozen=True)
class Pattern:
    """A class, over the traces of `States`."""

    behaviour: Behaviour
    # That each trace belongs to it.
    chances: Float64Array
    # (levels, traces): the trace's state at each of the class's levels, or -1 if it shows none.
    states: IntArray
    binds_late: bool = False

    def level_of(self, states: States, number: int, seeds: BoolArray) -> tuple[float, float]:
        """The mean and deviation of one of its levels."""
        shown = np.flatnonzero((self.states[number] >= 0) & seeds)
        return _moments(states.level[shown, self.states[number, shown]], self.chances[shown])


def _moments(levels: Float64Array, weights: Float64Array) -> tuple[float, float]:
    weights = (weights + 1e-12) / (weights + 1e-12).sum()
    mean = weights @ levels
    return float(mean), max(float(np.sqrt(weights @ (levels - mean) ** 2)), LEAST_LEVEL_SPREAD)


def find_patterns(
    states: States, seeds: BoolArray, usual_way: Float64Array, chance: Chance
) -> list[Pattern]:
    """`seeds` are the traces whose plateaus are beyond doubt."""
    paired = _paired_patterns(states, seeds, chance)
    singles: list[Pattern] = []
    left = _unclaimed(paired, len(seeds))
    blinks = (seeds * left) @ (states.returns > 0) > _SWITCHING_SHARE * (seeds @ left)
    late = (states.binding > _LATE_SHARE * usual_way) & ~blinks
    if (seeds * left) @ late > _LEAST_PATTERN_SHARE * (seeds @ left):
        paired, singles = _single_patterns(states, seeds, left * late, paired, chance)
        gathered = sum(each.chances @ seeds for each in singles)
        is_pattern = gathered > _GATHERED_SHARE * (seeds * late @ _unclaimed(paired, len(seeds)))
        singles = [replace(each, binds_late=True) for each in singles if is_pattern]
    left = _unclaimed(paired + singles, len(seeds))
    paired, prompt = _single_patterns(states, seeds, left, paired, chance)
    singles, prompt = _with_partial_joined(states, seeds, singles, prompt)
    paired, singles = _with_partial_joined(states, seeds, paired, singles + prompt)
    return paired + [part for each in singles for part in _by_length(states, seeds, each)]


def _unclaimed(patterns: list[Pattern], count: int) -> Float64Array:
    return np.clip(1 - sum((each.chances for each in patterns), np.zeros(count)), 0, 1)


def _paired_patterns(states: States, seeds: BoolArray, chance: Chance) -> list[Pattern]:
    """Among the traces with two states or more: their highest gathers, and then their second."""
    several, found = states.count > 1, []
    if np.sum(seeds & several) < MIN_CLASS_TRACES:
        return []
    upper, lower = states.level[:, 0], np.where(several, states.level[:, 1], 0)
    numbers = np.arange(MOST_STATES)[:, None]
    shown = np.where((states.count > numbers) & several, numbers, -1)
    for at_upper in several * find_gatherings(upper, 1.0 * seeds * several, states.rows, chance)[0]:
        level, spread = _moments(upper, at_upper * seeds)
        near = seeds & (np.abs(upper - level) < 2 * spread)
        is_rare = at_upper @ seeds < _LEAST_PATTERN_SHARE * near.sum()
        if is_rare and _moments(upper - lower, at_upper * seeds)[0] < _FALSE_STEP_DECADES:
            continue
        below = Chance(chance.floor_log_g0 - _SUNK_DECADES, level, chance.traces, np.empty(0))
        seconds = at_upper * find_gatherings(lower, at_upper * seeds, states.rows, below)[0]
        if seconds.sum(axis=0) @ seeds < _GATHERED_SHARE * np.sum(near & several):
            continue
        for chances in seconds[seconds @ seeds > _LEAST_PATTERN_SHARE * (at_upper @ seeds)]:
            ways = states.rises > 0, states.end[:, 1] > 1.001 * states.start[:, 0]
            switches = np.average(ways, axis=1, weights=chances).min() > _SWITCHING_SHARE
            own = shown[(shown >= 0) @ chances > chances.sum() / 2]
            pattern = Pattern("switching" if switches else "stepped", chances, own)
            found.append(_by_nearest_state(states, seeds, pattern) if switches else pattern)
    return found


def _by_nearest_state(states: States, seeds: BoolArray, pattern: Pattern) -> Pattern:
    """Switching too fast to resolve reads as a further state, between the true ones."""
    means = np.array([pattern.level_of(states, n, seeds)[0] for n in range(len(pattern.states))])
    nearest = np.nan_to_num(np.abs(states.level - means[:, None, None]), nan=np.inf).argmin(axis=2)
    has_more = (states.count > len(means)) & (np.diff(nearest, axis=0) > 0).all(axis=0)
    return replace(pattern, states=np.where(has_more, nearest, pattern.states))


def _single_patterns(
    states: States, seeds: BoolArray, offered: Float64Array, paired: list[Pattern], chance: Chance
) -> tuple[list[Pattern], list[Pattern]]:
    """Among the `offered` traces, by the level of their main state.

    A trace of a paired class may show one level only: its steps were too small to tell apart, or
    it never switched. So the paired classes take their part, and are returned with it.
    """
    known, owners = [], []
    for number, pattern in enumerate(paired):
        if pattern.behaviour == "stepped":
            known.append(_moments(states.mean_level, pattern.chances * seeds * (states.count > 1)))
            owners.append((number, -1))
        else:
            known += [
                pattern.level_of(states, place, seeds) for place in range(len(pattern.states))
            ]
            owners += [(number, place) for place in range(len(pattern.states))]
    levels = states.of_main(states.level)
    gatherings, taken = find_gatherings(levels, offered * seeds, states.rows, chance, known)
    paired = list(paired)
    for (number, place), shares in zip(owners, taken, strict=True):
        paired[number] = _with_singles(states, paired[number], shares * offered, place)
    singles = []
    for chances in gatherings * offered:
        blinks = np.average(states.returns > 0, weights=chances) > 2 * _SWITCHING_SHARE
        singles.append(Pattern("switching" if blinks else "single", chances, states.main[None]))
    return paired, singles


def _with_singles(states: States, pattern: Pattern, chances: Float64Array, place: int) -> Pattern:
    """Adds traces that show one level of a paired class, or with -1 a blend of them."""
    shown = pattern.states.copy()
    if place >= 0:
        shown[place, (chances > 0.5) & (states.count == 1)] = 0
    return replace(pattern, chances=pattern.chances + chances, states=shown)


def _with_partial_joined(
    states: States, seeds: BoolArray, paired: list[Pattern], singles: list[Pattern]
) -> tuple[list[Pattern], list[Pattern]]:
    """A few traces at or between the levels of a paired or late class had part of it hidden."""
    paired, kept = list(paired), []
    for single in singles:
        level, size = single.level_of(states, 0, seeds)[0], single.chances @ seeds
        for number, pattern in enumerate(paired):
            is_small = size < _PARTIAL_RATIO * (pattern.chances @ seeds)
            if (pattern.behaviour == "stepped" or pattern.binds_late) and not is_small:
                continue
            places = range(len(pattern.states))
            means, spreads = np.array([pattern.level_of(states, each, seeds) for each in places]).T
            deviations = np.abs(level - means) / spreads
            if deviations.min() < 2 or (is_small and means[-1] < level < means[0]):
                place = int(deviations.argmin()) if deviations.min() < 1 else -1
                paired[number] = _with_singles(states, pattern, single.chances, place)
                break
        else:
            kept.append(single)
    return paired, kept


def _by_length(states: States, seeds: BoolArray, pattern: Pattern) -> list[Pattern]:
    parts = split_by_length(np.log(states.of_main(states.end) + 1e-9), pattern.chances * seeds)
    return [replace(pattern, chances=pattern.chances * shares) for shares in parts]
