"""Decides whether neighbouring signals are one trace each or one recording, and cuts the latter."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.traces.io.inference.cutting import Switches, cut, without_glitches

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


def find_traces(samples: NDArray[Any], plan: Plan) -> Pieces:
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
