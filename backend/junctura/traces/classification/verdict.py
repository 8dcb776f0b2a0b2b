"""A class's level: the mean of its traces' own, with an interval that allows for hidden ones."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import ndtri, stdtrit

from junctura.core.arrays import (
    AnyArray,
    BoolArray,
    Float64Array,
    FloatArray,
    IntArray,
)
from junctura.traces.classification.membership import SURE_PROBABILITY, find_classes
from junctura.traces.classification.patterns import (
    STATE_GAP_DECADES,
    Behaviour,
    Pattern,
    States,
    find_states,
)
from junctura.traces.steps.fitting import Steps, tunnelling_log_g0

# The fit's own bias, which no number of traces averages away: up to this on simulated pulls.
_MODEL_ERROR_DECADES = 0.012
# Stays too short to resolve draw the levels of a junction that switches together.
_SWITCHING_ERROR_DECADES = 0.025
# A plateau is seen if it ends above tunnelling, and so many deviations above the noise.
_SEEN_DEVIATIONS = 2.5
# The plateaus that were seen are those least easily hidden, so hiding them again does too little.
_HIDDEN_MARGIN = 2.5
_TRIALS = 2000
# Steps are all resolved if their mean lies so many deviations above the smallest.
_GAP_DEVIATIONS = 2.3


@dataclass(frozen=True)
class Level:
    """Distances are in nm or samples, as in `steps.records`."""

    log_g0: float
    # The 95% interval: sampling, the fit's own error, and downwards what hidden plateaus could do.
    low_log_g0: float
    high_log_g0: float
    # Of sampling alone; and the deviation from trace to trace.
    stderr_decades: float
    spread_decades: float
    # Medians over its traces.
    slope: float
    length: float
    # About this share of such plateaus would end under tunnelling or noise, and go unseen.
    hidden_share: float
    # The traces that show it, and each one's own level.
    rows: IntArray
    trace_log_g0: Float64Array


@dataclass(frozen=True)
class Plateaus:
    """Those that may be at one level, a trace each."""

    rows: IntArray
    # That each belongs to the class, and whether it was given that class.
    chances: Float64Array
    is_member: BoolArray
    log_g0: Float64Array
    slope: Float64Array
    length: Float64Array
    end: Float64Array


def measure_level(plateaus: Plateaus, pulls: AnyArray, switches: bool) -> Level:
    """Where classes overlap, a trace counts by its chance, or each would push the other away."""
    weights, members = plateaus.chances, plateaus.is_member
    mean = float(np.average(plateaus.log_g0, weights=weights))
    squares = np.square(plateaus.log_g0 - mean)
    size = max(float(weights.sum()), 2)
    variance = float(weights @ squares / (size - 1)) + 1e-12
    # Doubt about who belongs takes away information (Louis 1982), for the mean and the share.
    informative = max(1 - 1.5 * float((weights * (1 - weights)) @ squares) / variance / size, 0.1)
    stderr = np.sqrt(variance / size / informative)
    margin = stdtrit(size - 1, 0.975) * stderr + (
        _SWITCHING_ERROR_DECADES if switches else _MODEL_ERROR_DECADES
    )
    hidden_share, shift = _hidden(plateaus, mean, np.sqrt(variance), pulls)
    return Level(
        log_g0=mean,
        low_log_g0=float(mean - margin - _HIDDEN_MARGIN * shift),
        high_log_g0=float(mean + margin),
        stderr_decades=float(stderr),
        spread_decades=float(np.sqrt(variance)),
        slope=float(np.median(plateaus.slope[members])),
        length=median_length(plateaus.length[members]),
        hidden_share=hidden_share,
        rows=plateaus.rows[members],
        trace_log_g0=plateaus.log_g0[members],
    )


def with_unresolved_steps(levels: list[Level]) -> tuple[Level, ...]:
    """Pulls with a small step show one level, so the means of the rest lie too far apart.

    Where the steps' sizes reach down to the smallest that is resolved, the intervals reach inwards.
    """
    widened = list(levels)
    for n, (upper, lower) in enumerate(pairwise(levels)):
        _, above, below = np.intersect1d(upper.rows, lower.rows, return_indices=True)
        gaps = upper.trace_log_g0[above] - lower.trace_log_g0[below]
        if len(gaps):
            inwards = max(float(_GAP_DEVIATIONS * gaps.std() - gaps.mean()) + STATE_GAP_DECADES, 0)
            widened[n] = replace(widened[n], low_log_g0=widened[n].low_log_g0 - inwards)
            widened[n + 1] = replace(lower, high_log_g0=lower.high_log_g0 + inwards)
    return tuple(widened)


def median_length(lengths: Float64Array) -> float:
    """Lengths are whole numbers of samples, so the median is interpolated among equal ones."""
    values, counts = np.unique(lengths.astype(np.float32).round(5), return_counts=True)
    return float(np.interp(len(lengths) / 2, np.cumsum(counts) - counts / 2, values))


def _hidden(plateaus: Plateaus, mean: float, spread: float, pulls: AnyArray) -> tuple[float, float]:
    """Lays the class's plateaus over other pulls' tunnelling and noise.

    Returns the share that is then hidden, and how far that raises the mean of the rest.
    """
    random = np.random.default_rng(0)
    own = random.choice(np.flatnonzero(plateaus.is_member), _TRIALS)
    others = pulls[random.choice(np.flatnonzero(np.isfinite(pulls["tunnelling_decay"])), _TRIALS)]
    offsets = spread * ndtri((np.arange(_TRIALS) + 0.5) / _TRIALS)
    at_end = mean + offsets - plateaus.slope[own] * plateaus.length[own] / 2
    cover = np.maximum(
        tunnelling_log_g0(others, plateaus.end[own]),
        np.log10(_SEEN_DEVIATIONS * others["noise_g0"]),
    )
    seen = at_end > cover
    return float(1 - seen.mean()), max(float(offsets[seen].mean()), 0) if seen.any() else spread


TUNNELLING, UNASSIGNED, NOT_JUDGED = -1, -2, -3

# From this probability of the network's, a trace is no tunnelling even if no plateau was fitted.
_CERTAIN_PROBABILITY = 0.99
# Evidence ranks traces as a certainty of 1 − exp(−evidence / this).
_EVIDENCE_SCALE = 4.0
# A class's share is a lower bound once this share of its plateaus may be hidden.
_MANY_HIDDEN = 0.03


@dataclass(frozen=True)
class MolecularClass:
    behaviour: Behaviour
    rows: IntArray
    # Of the traces that were judged.
    share: float
    # From the highest.
    levels: tuple[Level, ...]
    # The median distance from the rupture to the junction's end.
    length: float

    @property
    def main(self) -> Level:
        """The level that a pull meets first, or the upper one of a class that switches."""
        return self.levels[0]

    @property
    def share_is_lower_bound(self) -> bool:
        return min(level.hidden_share for level in self.levels) > _MANY_HIDDEN


@dataclass(frozen=True)
class Verdict:
    # From the highest; none if there is no molecule.
    classes: tuple[MolecularClass, ...]
    # For each trace: its place in `classes`, or one of the three negative labels above.
    labels: IntArray
    # Of that label; it ranks traces and is not calibrated.
    certainty: Float64Array
    # NaN without a plateau. Of the trace's plateau at its class's `main` level, or else its
    # clearest: its level, and its end from the rupture; or the end of all switching.
    level_log_g0: Float64Array
    main_length: Float64Array
    # From the rupture to the end of the last plateau at any of its class's levels.
    length: Float64Array
    in_nm: bool

    @property
    def yield_share(self) -> float | None:
        """Of the judged traces, those in a molecular class. None if there is no such class."""
        return sum(each.share for each in self.classes) if self.classes else None


def classify(steps: Steps, probability: FloatArray, count: int | None = None) -> Verdict:
    """`probability` is the filter network's, or NaN. `count` asks for so many classes, if any."""
    pulls, states = steps.pulls, find_states(steps)
    judged = pulls["fitted"] | np.isfinite(probability)
    network, traces = np.nan_to_num(probability.astype(float), nan=0.5), int(judged.sum())
    # The network takes a bridged gap for a plateau.
    network[pulls["has_gap"]] = np.minimum(network[pulls["has_gap"]], 0.5)
    # And it knows a plateau by its fall, which one that outlasts the record does not show.
    outlasting = steps.plateaus["row"][steps.plateaus["drop_decades"] == 0]
    network[outlasting] = np.maximum(network[outlasting], 0.5)
    labels = np.where(judged, TUNNELLING, NOT_JUDGED)
    needed = np.where(pulls["evidence"] > 0, SURE_PROBABILITY, _CERTAIN_PROBABILITY)
    labels[steps.has_plateau | (network >= needed)] = UNASSIGNED
    sure = np.maximum(network, steps.has_plateau * -np.expm1(-pulls["evidence"] / _EVIDENCE_SCALE))
    certainty = np.where(judged, np.where(labels == TUNNELLING, 1 - network, sure), np.nan)
    measures = np.full((3, len(pulls)), np.nan)
    measures[:, states.rows] = _measures(states, None)

    classes: list[MolecularClass] = []
    found = find_classes(
        states, pulls[states.rows], network[states.rows], traces, steps.in_nm, count
    )
    for pattern, members in found:
        rows, reach = states.rows[members], median_length(states.reach[members])
        labels[rows], certainty[rows] = len(classes), sure[rows] * pattern.chances[members]
        measures[:, rows] = _measures(states, pattern)[:, members]
        levels = _levels(steps, states, pattern, members)
        classes.append(MolecularClass(pattern.behaviour, rows, len(rows) / traces, levels, reach))
    measures[:, (labels == TUNNELLING) | ~judged] = np.nan
    level, main_length, length = measures
    return Verdict(tuple(classes), labels, certainty, level, main_length, length, steps.in_nm)


def _measures(states: States, pattern: Pattern | None) -> Float64Array:
    """(3, traces): the level, main length and length of `Verdict`."""
    shown = states.main[None] if pattern is None else np.array(pattern.states)
    traces, first = np.arange(len(states.rows)), shown[0].clip(0)
    level, end = states.level[traces, first], states.end[traces, first]
    if pattern is None:
        return np.array([level, end, states.reach])
    if pattern.behaviour == "switching":
        return np.array([level, states.reach, states.reach])
    return np.array([level, end, np.fmax.reduce(states.end[traces, shown.clip(0)])])


def _levels(
    steps: Steps, states: States, pattern: Pattern, members: BoolArray
) -> tuple[Level, ...]:
    levels = []
    for shown in pattern.states:
        own = np.flatnonzero((shown >= 0) & (pattern.chances > 1e-3))
        if not members[own].any():
            continue
        at = own, shown[own]
        # The states of a junction that switches share its whole length.
        switches = pattern.behaviour == "switching"
        end = states.reach[own] if switches else states.end[at]
        plateaus = Plateaus(
            rows=states.rows[own],
            chances=pattern.chances[own],
            is_member=members[own],
            log_g0=states.level[at],
            slope=states.slope[at],
            length=end if switches else end - states.start[at],
            end=end,
        )
        levels.append(measure_level(plateaus, steps.pulls, switches))
    return with_unresolved_steps(levels) if pattern.behaviour == "stepped" else tuple(levels)
