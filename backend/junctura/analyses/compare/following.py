"""Which of each group's levels is compared, so that it is the same step in all of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from junctura.analyses.compare.decay import Vector
from junctura.analyses.shared.levels import is_same_level
from junctura.analyses.shared.parameters import Window
from junctura.analyses.shared.uncertainty import Z_95
from junctura.traces.classification.verdict import Level, Verdict

# Real molecules lie about this far from their series' line.
_SERIES_SCATTER_DECADES = 0.15
# A level with under this share of the commonest one's traces may be an impurity.
_WELL_POPULATED = 0.25


@dataclass(frozen=True)
class Step:
    """A level, with all the classes that have it."""

    log_g0: float
    low_log_g0: float
    high_log_g0: float
    spread_decades: float
    traces: int
    stderr_decades: float


def first_steps(verdict: Verdict, window: Window) -> list[Step]:
    """Of each class, the first level in the window that a pull meets; from the highest.

    A dimer or a second geometry comes later in the pull, however many samples it adds.
    """
    low, high = window
    firsts = []
    for each in verdict.classes:
        inside = [
            level
            for level in each.levels
            if (low is None or level.log_g0 > low) and (high is None or level.log_g0 < high)
        ]
        firsts += inside[:1]
    alike: list[list[Level]] = []
    for level in sorted(firsts, key=lambda level: -level.log_g0):
        if not alike or not is_same_level(alike[-1][0], level):
            alike.append([])
        alike[-1].append(level)
    return [_pooled(levels) for levels in alike]


def _pooled(levels: list[Level]) -> Step:
    traces = [len(level.rows) for level in levels]
    values = [(e.log_g0, e.low_log_g0, e.high_log_g0, e.spread_decades, _stderr(e)) for e in levels]
    # The intervals hold errors that the classes share, so they are averaged and do not shrink.
    level, low, high, spread, stderr = np.average(values, axis=0, weights=traces).tolist()
    return Step(level, low, high, spread, sum(traces), stderr)


def _stderr(level: Level) -> float:
    """Of sampling, and of a bias that is uniform within the rest of the interval (GUM 4.3.7)."""
    reach = max(level.log_g0 - level.low_log_g0, level.high_log_g0 - level.log_g0)
    bias_bound = max(reach - Z_95 * level.stderr_decades, 0)
    # Levels drift, so neighbouring traces are alike: batch means allow for that.
    batches = np.array_split(level.trace_log_g0, int(np.sqrt(len(level.trace_log_g0))))
    means = [batch.mean() for batch in batches]
    by_batches = np.std(means, ddof=1) / np.sqrt(len(means)) if len(means) > 1 else 0
    return float(np.hypot(max(level.stderr_decades, by_batches), bias_bound / np.sqrt(3)))


def follow(
    choices: Mapping[str, list[Step]], lengths: Mapping[str, float]
) -> tuple[dict[str, Step], str]:
    """One step for each group that has any; and in words, which that is."""
    choices = {name: steps for name, steps in choices.items() if steps}
    shares = {
        name: np.array([step.traces for step in steps]) / sum(step.traces for step in steps)
        for name, steps in choices.items()
    }
    places = {name: _highest_well_populated(own) for name, own in shares.items()}
    taken = "each group's highest well-populated one"
    series = [name for name in choices if name in lengths]
    if len({len(steps) for steps in choices.values()}) == 1:
        # Which level is the commonest may change along a series, but their order does not.
        places = dict.fromkeys(choices, _highest_well_populated(np.sum([*shares.values()], axis=0)))
        taken = "the highest well-populated one, at the same place in each group's order"
    elif len({lengths[name] for name in series}) > 2:
        levels = [np.array([step.log_g0 for step in choices[name]]) for name in series]
        # Of two lines that fit, such as the monomers' and the dimers', the first steps' must win.
        priors = [
            np.where(np.arange(len(shares[name])) == places[name], 1, shares[name] / 2)
            for name in series
        ]
        on_line = _along_a_line([lengths[name] for name in series], levels, priors)
        places |= dict(zip(series, on_line, strict=True))
        taken = "the one nearest to the series' line"
    # In a series, one molecule's dimer can lie at the level of another's monomer.
    elif len({lengths[name] for name in series}) < 2 and (common := _common_level(choices)):
        places, taken = common, "the highest that all groups share"
    return {name: choices[name][place] for name, place in places.items()}, taken


def _common_level(choices: Mapping[str, list[Step]]) -> dict[str, int]:
    """Each group's place of the highest level that all have; empty if there is none."""
    for step in min(choices.values(), key=len, default=[]):
        places = {
            name: int(np.argmin([abs(each.log_g0 - step.log_g0) for each in steps]))
            for name, steps in choices.items()
        }
        if all(is_same_level(step, choices[name][place]) for name, place in places.items()):
            return places
    return {}


def _highest_well_populated(shares: Vector) -> int:
    return int(np.argmax(shares >= _WELL_POPULATED * shares.max()))


def _along_a_line(lengths: list[float], levels: list[Vector], priors: list[Vector]) -> list[int]:
    """Of the lines through two groups' levels, the likeliest: near a likely level of each group."""
    tracks = []
    for one, other in combinations(range(len(lengths)), 2):
        if not (apart := lengths[other] - lengths[one]):
            continue
        for start, end in product(levels[one], levels[other]):
            line = start + (end - start) * (np.array(lengths) - lengths[one]) / apart
            costs = [
                ((own - expected) / _SERIES_SCATTER_DECADES) ** 2 / 2 - np.log(prior)
                for own, expected, prior in zip(levels, line, priors, strict=True)
            ]
            tracks.append((sum(map(min, costs)), [int(np.argmin(cost)) for cost in costs]))
    return min(tracks)[1]
