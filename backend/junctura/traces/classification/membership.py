"""Which patterns are molecules, and which traces belong to them.

Here the step model and the filter network check each other. The model's evidence is a
log-likelihood, and the network's word a probability.
"""

from dataclasses import replace

import numpy as np

from junctura.core.arrays import (
    AnyArray,
    BoolArray,
    Float64Array,
)
from junctura.traces.classification.mixture import (
    LEAST_LENGTH_SPREAD,
    LEAST_LEVEL_SPREAD,
    MIN_CLASS_TRACES,
    Chance,
    lengths_gather,
)
from junctura.traces.classification.patterns import Pattern, States, find_patterns
from junctura.traces.steps.fitting import CLEAR_EVIDENCE

SURE_PROBABILITY = 0.9
# A clear plateau seeds a class if the network gives it this probability, or if it is certain.
_SEED_PROBABILITY, _CERTAIN_EVIDENCE = 0.1, 2 * CLEAR_EVIDENCE
# The network must take this share of a class's seeds for a molecule. It knows what else makes
# plateaus gather, such as the amplifier's settling.
_NETWORK_SHARE = 0.4
# Plateaus above this level are the gold contact's last bond as it gives way, if they are shorter
# than any molecule holds: in nm, or without a distance axis as a share of the 1 G0 step.
_NECK_LOG_G0, _NECK_NM, _NECK_SHARE = -2.0, 0.1, 0.3
# The commoner the molecule, the less the network need say of a plateau: at this yield, nothing.
_HIGH_YIELD = 0.6
# Tunnelling's false plateaus lie at every level. So all faint ones count, if under this share of
# them lie away from the classes, and they are fewer than this ratio to the seeds.
_STRAY_SHARE, _FEW_FAINT_RATIO = 0.1, 0.6
# A trace is given its likeliest class if the classes together have this chance against none.
_LEAST_CHANCE = 0.25


def find_classes(
    states: States,
    pulls: AnyArray,
    network: Float64Array,
    traces: int,
    in_nm: bool,
    count: int | None,
) -> list[tuple[Pattern, BoolArray]]:
    """Each class, from the highest, with its members. Its chances are among the classes alone.

    `pulls` and `network` are those of the rows of `states`, out of so many `traces`.
    """
    evidence = pulls["evidence"]
    seeds = evidence >= np.where(network >= _SEED_PROBABILITY, CLEAR_EVIDENCE, _CERTAIN_EVIDENCE)
    if not seeds.any():
        return []
    chance = Chance(
        floor_log_g0=float(np.log10(np.quantile(pulls["resolved_g0"], 0.1))),
        ceiling_log_g0=float(np.log10(pulls["ceiling_g0"].max())),
        traces=traces,
        faint_log_g0=states.level[~seeds & (evidence > 0), 0],
    )
    found = find_patterns(states, seeds, pulls["bend_length"].astype(float), chance)
    patterns = [
        each for each in found if _is_molecular(each, states, seeds, network, pulls, chance, in_nm)
    ]
    if not patterns:
        return []
    measures = measures_of(states, pulls["gold_length"].astype(float))
    together = np.sum([each.chances for each in patterns], axis=0) + 1e-300
    if count and count != len(patterns):
        patterns = cut_into(count, patterns, states, seeds, measures)
    else:
        patterns = refined(patterns, states, seeds, measures)
    patterns.sort(key=lambda each: -each.level_of(states, 0, seeds)[0])

    counted = _is_counted(evidence, network, seeds, together, traces)
    likeliest = np.argmax([each.chances for each in patterns], axis=0)
    classes = [
        (replace(each, chances=counted * each.chances / together), counted & (likeliest == number))
        for number, each in enumerate(patterns)
    ]
    return [each for each in classes if each[1].sum() >= (1 if count else MIN_CLASS_TRACES)]


def _is_molecular(
    pattern: Pattern,
    states: States,
    seeds: BoolArray,
    network: Float64Array,
    pulls: AnyArray,
    chance: Chance,
    in_nm: bool,
) -> bool:
    """A soft contact or an amplifier can make plateaus gather too."""
    members = seeds & (pattern.chances > _LEAST_CHANCE)
    # A trace that the network could not judge has exactly 0.5, and no say against.
    if not members.any() or np.mean(network[members] >= 0.5) < _NETWORK_SHARE:
        return False
    level, spread = pattern.level_of(states, 0, seeds)
    own = replace(chance, ceiling_log_g0=float(np.log10(np.median(pulls["ceiling_g0"][members]))))
    reach = states.reach[members]
    gold = pulls["gold_length"][members & (pulls["gold_length"] > 0)]
    neck = _NECK_NM if in_nm else _NECK_SHARE * np.median(gold) if len(gold) else 0
    is_neck = level > _NECK_LOG_G0 and np.median(reach) < neck
    return bool(lengths_gather(reach) and not is_neck and not own.is_too_high(level, spread))


def _is_counted(
    evidence: Float64Array,
    network: Float64Array,
    seeds: BoolArray,
    together: Float64Array,
    traces: int,
) -> BoolArray:
    """Whose plateau is real, and at the level of a class: `together` is the chance of that."""
    gathered, faint = together @ seeds, ~seeds & (evidence > 0)
    needed = float(np.clip(1 - gathered / traces / _HIGH_YIELD, 0, SURE_PROBABILITY))
    by_network = network > np.where(evidence > 0, needed, max(needed, 0.5))
    by_fit = evidence >= (CLEAR_EVIDENCE if needed < 0.5 else _CERTAIN_EVIDENCE)
    strays = np.sum(faint & (together < _LEAST_CHANCE))
    if faint.sum() < _FEW_FAINT_RATIO * gathered and strays < _STRAY_SHARE * faint.sum():
        by_fit |= faint
    # Where strays are few, one in a class's tail is likelier to be its member than a Gaussian says.
    least_chance = np.clip(1 - gathered / seeds.sum(), 0.01, _LEAST_CHANCE)
    return np.asarray((by_network | by_fit) & (together > least_chance))


# Only a few: left to go on, a border comes to follow one measure alone. It takes more to find the
# traces of a stepped class whose step was too small to fit.
_ROUNDS, _STEPPED_ROUNDS = 2, 6
# A class's covariance is drawn to the pooled one as if by so many more traces.
_POOLED_TRACES = 100
_MOST_LEARNT = 5000


def measures_of(states: States, gold_length: Float64Array) -> Float64Array:
    """(traces, measures), each in units of its resolution."""
    reach = states.reach + 1e-9
    gold = np.sqrt(gold_length / np.median(reach))
    gold[np.isnan(gold)] = np.nanmedian(gold) if np.isfinite(gold).any() else 0
    levels, lengths = states.mean_level / LEAST_LEVEL_SPREAD, np.log(reach) / LEAST_LENGTH_SPREAD
    return np.column_stack([levels, lengths, gold / LEAST_LENGTH_SPREAD * 3])


def refined(
    patterns: list[Pattern], states: States, seeds: BoolArray, measures: Float64Array
) -> list[Pattern]:
    """Moves traces of one state between the classes that may look alike in such a trace."""
    rivals = [
        n
        for n, each in enumerate(patterns)
        if each.behaviour != "switching" and not each.binds_late
    ]
    if len(rivals) < 2:
        return patterns
    rounds = _STEPPED_ROUNDS if any(each.behaviour == "stepped" for each in patterns) else _ROUNDS
    chances = np.array([patterns[n].chances for n in rivals])
    chances = _reshared(chances, states.count == 1, seeds, measures, rounds)
    changed = dict(zip(rivals, chances, strict=True))
    return [replace(each, chances=changed.get(n, each.chances)) for n, each in enumerate(patterns)]


def cut_into(
    count: int, patterns: list[Pattern], states: States, seeds: BoolArray, measures: Float64Array
) -> list[Pattern]:
    """So many classes: the nearest are joined, or the largest halved, valley or none."""
    patterns = list(patterns)
    while len(patterns) > count:
        patterns.sort(key=lambda each: each.level_of(states, 0, seeds))
        n = int(np.diff([each.level_of(states, 0, seeds)[0] for each in patterns]).argmin())
        guest, host = sorted(patterns[n : n + 2], key=lambda each: len(each.states))
        shown = host.states.copy()
        shown[0] = np.where(guest.chances > host.chances, guest.states[0], shown[0])
        patterns[n : n + 2] = [replace(host, chances=host.chances + guest.chances, states=shown)]
    while len(patterns) < count:
        patterns.sort(key=lambda each: np.sum(seeds & (each.chances > 0.5)))
        whole = patterns[-1]
        members = seeds & (whole.chances > 0.5)
        if members.sum() < 2:
            break
        # Along the level or the length, whichever varies more.
        along = measures[:, measures[members, :2].std(axis=0).argmax()]
        upper = along > np.median(along[members])
        patterns[-1:] = [replace(whole, chances=whole.chances * side) for side in (upper, ~upper)]
    return patterns


def _reshared(
    chances: Float64Array, movable: BoolArray, seeds: BoolArray, measures: Float64Array, rounds: int
) -> Float64Array:
    """Rounds of EM on (classes, traces), which keep each trace's chance of being in any."""
    learnt = np.flatnonzero(seeds)[:: 1 + int(seeds.sum()) // _MOST_LEARNT]
    chances, together = chances.copy(), chances.sum(axis=0)
    for number in range(rounds):
        weights, points = chances[:, learnt] + 1e-12, measures[learnt]
        sizes = weights.sum(axis=1)[:, None, None]
        means = weights @ points / sizes[:, 0]
        offsets = points - means[:, None]
        scatters = (offsets * weights[:, :, None]).transpose(0, 2, 1) @ offsets
        pooled = _POOLED_TRACES * scatters.sum(axis=0) / sizes.sum()
        covariances = (scatters + pooled) / (sizes + _POOLED_TRACES) + np.eye(points.shape[1]) / 2
        # At first, a stepped class has as many traces in which no step was found as with one.
        shares = weights @ movable[learnt] if number else sizes.ravel()

        rows = np.flatnonzero(movable) if number == rounds - 1 else learnt[movable[learnt]]
        offsets = measures[rows] - means[:, None]
        squares = np.sum(offsets @ np.linalg.inv(covariances) * offsets, axis=2)
        logs = (np.log(shares) - np.linalg.slogdet(covariances)[1] / 2)[:, None] - squares / 2
        odds = np.exp(logs - logs.max(axis=0))
        chances[:, rows] = together[rows] * odds / odds.sum(axis=0)
    return chances
