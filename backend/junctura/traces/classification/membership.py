"""Which patterns are molecules, and which traces belong to them.

Here the step model and the filter network check each other. The model gives a log-likelihood (its
evidence), and the network a probability. Seeds are the traces whose plateaus are beyond doubt.
"""

from dataclasses import replace

import numpy as np

from junctura.core.arrays import AnyArray, BoolArray, Float64Array
from junctura.traces.classification.mixture import (
    MIN_CLASS_TRACES,
    MIN_LENGTH_SIGMA,
    MIN_LEVEL_SIGMA,
    NullModel,
    has_molecular_lengths,
)
from junctura.traces.classification.patterns import Pattern, States, find_patterns
from junctura.traces.steps.fitting import CLEAR_EVIDENCE

SURE_PROBABILITY = 0.9  # Of the network's: enough to accept a faint plateau at any yield.
_SEED_PROBABILITY = 0.1  # A clear plateau seeds a class if the network gives it this,
_CERTAIN_EVIDENCE = 2 * CLEAR_EVIDENCE  # or with this evidence, whatever the network says.
_NETWORK_SHARE = 0.4  # Of a class's seeds must pass the network, which knows amplifier artefacts.
_NECK_LOG_G0 = -2.0  # Plateaus above this are the last gold bond giving way,
_NECK_NM = 0.1  # if they are shorter than any molecule holds:
_NECK_SHARE = 0.3  # without a distance axis, this share of the 1 G0 step.
_HIGH_YIELD = 0.6  # The probability asked of the network falls linearly, to 0 at this yield.
_STRAY_SHARE = 0.1  # All faint plateaus count if under this share lie away from the classes,
_FEW_FAINT_RATIO = 0.6  # and they are fewer than this ratio to the seeds.
_MIN_MEMBERSHIP = 0.25  # The probability of being in any class, for a trace to be given one.

_EM_ROUNDS = 2  # Only a few: at convergence, a boundary follows one feature alone.
_STEPPED_EM_ROUNDS = 6  # More, to find the traces whose step was too small to fit.
_POOLED_TRACES = 100  # Pseudo-count that shrinks a class's covariance to the pooled one.
_MAX_TRAINING_TRACES = 5000


def find_classes(
    states: States,
    pulls: AnyArray,
    network: Float64Array,
    traces: int,
    in_nm: bool,
    count: int | None,
) -> list[tuple[Pattern, BoolArray]]:
    """Each class, from the highest, with its members. Probabilities are among the classes alone.

    `pulls` and `network` are those of the rows of `states`, out of so many `traces`.
    """
    evidence = pulls["evidence"]
    seeds = evidence >= np.where(network >= _SEED_PROBABILITY, CLEAR_EVIDENCE, _CERTAIN_EVIDENCE)
    if not seeds.any():
        return []
    null = NullModel(
        floor_log_g0=float(np.log10(np.quantile(pulls["resolved_g0"], 0.1))),
        ceiling_log_g0=float(np.log10(pulls["ceiling_g0"].max())),
        traces=traces,
        faint_log_g0=states.level[~seeds & (evidence > 0), 0],
    )
    found = find_patterns(states, seeds, pulls["bend_length"].astype(float), null)
    patterns = [p for p in found if _is_molecular(p, states, seeds, network, pulls, null, in_nm)]
    if not patterns:
        return []
    features = _trace_features(states, pulls["gold_length"].astype(float))
    in_any_class = np.sum([each.membership for each in patterns], axis=0) + 1e-300
    if count and count != len(patterns):
        patterns = _force_class_count(count, patterns, states, seeds, features)
    else:
        patterns = _refine_boundaries(patterns, states, seeds, features)
    patterns.sort(key=lambda each: -each.moments(states, seeds)[0])

    is_member = _is_member(evidence, network, seeds, in_any_class, traces)
    likeliest = np.argmax([each.membership for each in patterns], axis=0)
    classes = []
    for number, each in enumerate(patterns):
        members = is_member & (likeliest == number)
        if members.sum() >= (1 if count else MIN_CLASS_TRACES):
            membership = is_member * each.membership / in_any_class
            classes.append((replace(each, membership=membership), members))
    return classes


def _is_molecular(
    pattern: Pattern,
    states: States,
    seeds: BoolArray,
    network: Float64Array,
    pulls: AnyArray,
    null: NullModel,
    in_nm: bool,
) -> bool:
    """A soft contact or an amplifier can make plateaus cluster too."""
    members = seeds & (pattern.membership > _MIN_MEMBERSHIP)
    # A trace that the network could not judge has exactly 0.5, and counts in favour.
    if not members.any() or np.mean(network[members] >= 0.5) < _NETWORK_SHARE:
        return False
    level, spread = pattern.moments(states, seeds)
    ceiling = float(np.log10(np.median(pulls["ceiling_g0"][members])))
    is_too_high = replace(null, ceiling_log_g0=ceiling).is_too_high(level, spread)
    last_end = states.last_end[members]
    gold = pulls["gold_length"][members & (pulls["gold_length"] > 0)]
    neck = _NECK_NM if in_nm else _NECK_SHARE * np.median(gold) if len(gold) else 0
    is_neck = level > _NECK_LOG_G0 and np.median(last_end) < neck
    return has_molecular_lengths(last_end) and not is_neck and not is_too_high


def _is_member(
    evidence: Float64Array,
    network: Float64Array,
    seeds: BoolArray,
    in_any_class: Float64Array,
    traces: int,
) -> BoolArray:
    """Whose plateau is real, and at the level of some class."""
    clustered, faint = in_any_class @ seeds, ~seeds & (evidence > 0)
    min_probability = float(np.clip(1 - clustered / traces / _HIGH_YIELD, 0, SURE_PROBABILITY))
    by_network = network > np.where(evidence > 0, min_probability, max(min_probability, 0.5))
    by_fit = evidence >= (CLEAR_EVIDENCE if min_probability < 0.5 else _CERTAIN_EVIDENCE)
    strays = np.sum(faint & (in_any_class < _MIN_MEMBERSHIP))
    if faint.sum() < _FEW_FAINT_RATIO * clustered and strays < _STRAY_SHARE * faint.sum():
        by_fit |= faint
    # Where strays are few, one in a class's tail is likelier a member than a Gaussian says.
    min_membership = np.clip(1 - clustered / seeds.sum(), 0.01, _MIN_MEMBERSHIP)
    return np.asarray((by_network | by_fit) & (in_any_class > min_membership))


def _trace_features(states: States, gold_length: Float64Array) -> Float64Array:
    """(traces, 3): level, length and gold length, each in units of its resolution."""
    last_end = states.last_end + 1e-9
    gold = np.sqrt(gold_length / np.median(last_end))
    gold[np.isnan(gold)] = np.nanmedian(gold) if np.isfinite(gold).any() else 0
    levels, lengths = states.mean_level / MIN_LEVEL_SIGMA, np.log(last_end) / MIN_LENGTH_SIGMA
    return np.column_stack([levels, lengths, gold / MIN_LENGTH_SIGMA * 3])


def _refine_boundaries(
    patterns: list[Pattern], states: States, seeds: BoolArray, features: Float64Array
) -> list[Pattern]:
    """Moves traces of one state between the classes that may look alike in such a trace.

    Classes are found by one feature at a time. A mixture over all places doubtful traces better.
    """
    competing = [
        n for n, p in enumerate(patterns) if not (p.behaviour == "switching" or p.binds_late)
    ]
    if len(competing) < 2:
        return patterns
    rounds = _STEPPED_EM_ROUNDS if any(p.behaviour == "stepped" for p in patterns) else _EM_ROUNDS
    membership = np.array([patterns[n].membership for n in competing])
    membership = _reassign_by_em(membership, states.count == 1, seeds, features, rounds)
    changed = dict(zip(competing, membership, strict=True))
    return [replace(p, membership=changed.get(n, p.membership)) for n, p in enumerate(patterns)]


def _force_class_count(
    count: int, patterns: list[Pattern], states: States, seeds: BoolArray, features: Float64Array
) -> list[Pattern]:
    """Merges the nearest classes, or halves the largest, until there are `count`."""
    patterns = list(patterns)
    while len(patterns) > count:
        patterns.sort(key=lambda each: each.moments(states, seeds))
        n = int(np.diff([each.moments(states, seeds)[0] for each in patterns]).argmin())
        merged, kept = sorted(patterns[n : n + 2], key=lambda each: len(each.states))
        numbers = kept.states.copy()
        numbers[0] = np.where(merged.membership > kept.membership, merged.states[0], numbers[0])
        membership = kept.membership + merged.membership
        patterns[n : n + 2] = [replace(kept, membership=membership, states=numbers)]
    while len(patterns) < count:
        patterns.sort(key=lambda each: np.sum(seeds & (each.membership > 0.5)))
        whole = patterns[-1]
        members = seeds & (whole.membership > 0.5)
        if members.sum() < 2:
            break
        # Along the level or the length, whichever varies more.
        along = features[:, features[members, :2].std(axis=0).argmax()]
        upper = along > np.median(along[members])
        patterns[-1:] = [replace(whole, membership=whole.membership * s) for s in (upper, ~upper)]
    return patterns


def _reassign_by_em(
    membership: Float64Array,
    movable: BoolArray,
    seeds: BoolArray,
    features: Float64Array,
    rounds: int,
) -> Float64Array:
    """EM on (classes, traces), which keeps each trace's probability of being in any class."""
    training = np.flatnonzero(seeds)[:: 1 + int(seeds.sum()) // _MAX_TRAINING_TRACES]
    membership, in_any_class = membership.copy(), membership.sum(axis=0)
    for number in range(rounds):
        weights, points = membership[:, training] + 1e-12, features[training]
        sizes = weights.sum(axis=1)[:, None, None]
        means = weights @ points / sizes[:, 0]
        offsets = points - means[:, None]
        scatters = (offsets * weights[:, :, None]).transpose(0, 2, 1) @ offsets
        pooled = _POOLED_TRACES * scatters.sum(axis=0) / sizes.sum()
        covariances = (scatters + pooled) / (sizes + _POOLED_TRACES) + np.eye(points.shape[1]) / 2
        # At first, a stepped class has as many traces in which no step was found as with one.
        shares = weights @ movable[training] if number else sizes.ravel()

        rows = np.flatnonzero(movable) if number == rounds - 1 else training[movable[training]]
        offsets = features[rows] - means[:, None]
        squares = np.sum(offsets @ np.linalg.inv(covariances) * offsets, axis=2)
        logs = (np.log(shares) - np.linalg.slogdet(covariances)[1] / 2)[:, None] - squares / 2
        odds = np.exp(logs - logs.max(axis=0))
        membership[:, rows] = in_any_class[rows] * odds / odds.sum(axis=0)
    return membership
