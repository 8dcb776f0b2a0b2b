"""From the filter's probabilities and the plateaus to the classes of `sort`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.cluster.features import histogram_features, plateau_measures
from junctura.analyses.shared.class_names import TUNNELLING, UNASSIGNED
from junctura.analyses.shared.trace_classes import Classes
from junctura.analyses.shared.trace_scan import TraceScan
from junctura.analyses.shared.tunnelling_filter import Filtered
from junctura.core.progress import Progress
from junctura.learning.clustering.assignment import Assignment
from junctura.learning.clustering.embedding import projector
from junctura.learning.clustering.finding import Groups, Points, Recipe, find_groups
from junctura.learning.clustering.mixture import Mixture
from junctura.learning.clustering.number import Measures
from junctura.learning.clustering.separation import spread_of
from junctura.learning.components import Floats, Mask, Rows

# Classes are sought among the traces that the filter gives at least the first probability of a
# molecule. One with the second is never overruled.
SURE, _CERTAIN = 0.9, 0.999
FEWEST_TRACES = 4
# A group is judged with the traces that look like it and have at least the first probability.
# Their mean must reach the second, even less the margin over the root of their number.
_POSSIBLE, _LIKELY, _MARGIN = 0.1, 0.7, 0.45
_CERTAIN_SHARE = 0.04
# The squared distance from its middle that holds 90% of a Gaussian in seven dimensions.
_ALIKE = 12.0
# Histograms join the measures as so many components, the first with this spread.
_OUTLINE_COMPONENTS, _OUTLINE_SPREAD = 10, 5
_GOLD_WEIGHT = 0.8
_ROUNDS = 3
_MOST_LEARNT = 100_000


@dataclass(frozen=True)
class Sorted:
    # Molecular ones first, from the highest; then `tunnelling`, and `unassigned` if it has traces.
    classes: Classes
    # How the molecular classes were found, if there are any; and the name of each of its groups.
    groups: Groups | None
    group_names: list[str]


def sort_traces(
    scan: TraceScan,
    filtered: Filtered,
    under_range: Mask,
    plateaus: NDArray[Any],
    recipe: Recipe,
    progress: Progress,
) -> Sorted:
    probability = np.where(scan.usable & ~under_range, filtered.probability, np.nan)
    sure = np.flatnonzero(probability >= SURE)
    measures = plateau_measures(scan, plateaus, sure if len(sure) else np.flatnonzero(scan.usable))
    rows, groups = _seek(measures, sure, probability, recipe, progress)
    places = groups.places(plateaus["level_log_g0"][rows]) if groups else np.arange(0)

    tunnelling, unassigned = len(places), len(places) + 1
    numbers = np.where(filtered.tunnelling | np.isfinite(probability), tunnelling, -1)
    numbers[under_range | (probability >= _CERTAIN)] = unassigned
    certainty = np.where(numbers == unassigned, filtered.probability, 1 - filtered.probability)
    if groups:
        labels, chances = _refined(scan, measures, rows, groups)
        numbers[rows], certainty[rows] = places[labels], probability[rows] * chances
        others = np.flatnonzero(scan.usable & (numbers == tunnelling))
        joining, labels = _joining(measures, rows, labels, others, probability, filtered.molecular)
        numbers[joining], certainty[joining] = places[labels], probability[joining]
    names = [*(f"molecular-{place + 1}" for place in range(len(places))), TUNNELLING]
    names += [UNASSIGNED] * bool(np.any(numbers == unassigned))
    classes = Classes(tuple(names), numbers, np.where(numbers < 0, np.nan, certainty.astype(float)))
    return Sorted(classes, groups, [names[place] for place in places])


def _seek(
    measures: Floats, rows: Rows, probability: Floats, recipe: Recipe, progress: Progress
) -> tuple[Rows, Groups | None]:
    """Clusters these traces, and again without those of groups that do not stand, until all do."""

    def cluster(count: int | None) -> Groups:
        own = measures[rows]
        points = Points(len(rows), own.__getitem__, Measures(own, aids=1))
        return find_groups(points, replace(recipe, count=count), progress)

    while len(rows) >= FEWEST_TRACES:
        groups = cluster(None)
        members = (rows[groups.labels == label] for label in range(groups.chosen.count))
        fallen = [each for each in members if not _stands(measures[:, :-1], each, probability)]
        if not fallen:
            return rows, cluster(min(recipe.count, len(rows))) if recipe.count else groups
        # A rare class may be hidden among false alarms, so its certain traces get a second try.
        dropped = np.concatenate(fallen)
        uncertain = dropped[probability[dropped] < _CERTAIN]
        rows = np.setdiff1d(rows, uncertain if len(uncertain) else dropped)
    return rows, None


def _stands(measures: Floats, rows: Rows, probability: Floats) -> bool:
    """False for the far end of the tunnelling traces: the filter doubts most that look like it."""
    others = np.flatnonzero((probability > _POSSIBLE) & (probability < SURE))
    offsets = measures[others] - measures[rows].mean(axis=0)
    distances = np.einsum("ij,ij->i", offsets @ np.linalg.inv(spread_of(measures[rows])), offsets)
    judged = probability[np.append(rows, others[distances < _ALIKE])]
    likely = judged.mean() - _MARGIN / len(judged) ** 0.5 >= _LIKELY
    # A plateau that is often half hidden has many doubtful traces, but many certain ones too.
    certain = int(np.sum(judged >= _CERTAIN))
    often_certain = certain - 2 * certain**0.5 > _CERTAIN_SHARE * len(judged)
    return len(rows) >= FEWEST_TRACES and bool(likely or often_certain)


def _refined(scan: TraceScan, measures: Floats, rows: Rows, groups: Groups) -> tuple[Rows, Floats]:
    """Moves the borders between classes to where the histograms, too, would put them."""
    if groups.chosen.count == 1:
        return groups.labels, groups.probability
    histograms = histogram_features(scan, rows)
    outlines = projector(histograms[groups.sample], _OUTLINE_COMPONENTS)(histograms)
    outlines *= _OUTLINE_SPREAD / (outlines[:, 0].std() or 1)
    points = np.hstack([outlines, measures[rows]])
    points[:, -1] *= _GOLD_WEIGHT
    chances = Mixture.of_labels(points, groups.labels, least_variance=1).tied().chances(points)[0]
    # Only a few rounds: left to go on, a border comes to follow one feature alone.
    for _ in range(_ROUNDS):
        chances = Mixture.of_weights(points, chances, least_variance=1).tied().chances(points)[0]
    labels = chances.argmax(axis=0)
    if len(np.unique(labels)) < groups.chosen.count:
        return groups.labels, groups.probability
    return labels, chances.max(axis=0)


def _joining(
    measures: Floats, rows: Rows, labels: Rows, others: Rows, probability: Floats, kept: Mask
) -> tuple[Rows, Rows]:
    """The kept traces among `others` that are more like a class than like the rest of those."""
    count, doubtful = labels.max() + 1, others[kept[others]]
    if not len(doubtful):
        return doubtful, doubtful
    # Each class is thinned alike, and keeps at least one trace.
    known, own = np.append(labels, np.full(len(others), count)), measures[:, :-1]
    seen = np.union1d(
        np.arange(0, len(known), 1 + len(known) // _MOST_LEARNT),
        np.unique(known, return_index=True)[1],
    )
    assignment = Assignment.of(own[np.append(rows, others)[seen]], known[seen], least_variance=1)
    chances = assignment.chances(own[doubtful])
    odds = probability[doubtful] / (1 - probability[doubtful] + 1e-6)
    joins = chances[:, :count].sum(axis=1) * odds > chances[:, count:].sum(axis=1)
    return doubtful[joins], chances[joins, :count].argmax(axis=1)
