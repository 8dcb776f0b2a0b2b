"""From the filter's probabilities and the plateaus to the classes of `sort`."""

from dataclasses import dataclass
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
from junctura.learning.clustering.finding import MOST_FITTED, Groups, Points, Recipe, find_groups
from junctura.learning.clustering.mixture import Mixture
from junctura.learning.clustering.separation import spread_of
from junctura.learning.components import Floats, Mask, Rows

# Classes are sought among the traces that the filter gives at least this probability of a molecule.
SURE = 0.9
FEWEST_TRACES = 4
# A group is judged with the traces that look like it and have at least the first probability.
# Their mean must reach the second, less this over the root of their number.
_POSSIBLE, LIKELY, _MARGIN = 0.1, 0.7, 0.45
# The squared distance from its middle that holds 90% of a Gaussian in seven dimensions.
_ALIKE = 12.0
# Histograms join the measures as so many components, the first with this spread.
_OUTLINE_COMPONENTS, _OUTLINE_SPREAD = 10, 5
_ROUNDS = 3


@dataclass(frozen=True)
class Candidate:
    """A group of sure traces, which may be a class or only the far end of the tunnelling ones."""

    rows: Rows
    # Over the group and the doubtful traces that look like it.
    doubtful: int
    mean_probability: float

    @property
    def stands(self) -> bool:
        margin = _MARGIN / np.sqrt(len(self.rows) + self.doubtful)
        return len(self.rows) >= FEWEST_TRACES and self.mean_probability - margin >= LIKELY

    @property
    def is_tunnelling(self) -> bool:
        return self.mean_probability < LIKELY


@dataclass(frozen=True)
class Sorted:
    # Molecular ones first, from the highest; then `tunnelling`, and `unassigned` if it has traces.
    classes: Classes
    # How the molecular classes were found, if there are any; and the name of each of its groups.
    groups: Groups | None
    group_names: list[str]
    refused: list[Candidate]


def sort_traces(
    scan: TraceScan,
    filtered: Filtered,
    plateaus: NDArray[Any],
    recipe: Recipe,
    progress: Progress,
) -> Sorted:
    probability = np.where(scan.usable, filtered.probability, np.nan)
    kept = filtered.molecular & scan.usable
    rows = np.flatnonzero(kept & (probability >= SURE))
    measures = plateau_measures(scan, plateaus, rows if len(rows) else np.flatnonzero(scan.usable))
    groups, standing, refused = _seek(measures, rows, probability, recipe, progress)

    count = len(standing)
    numbers = np.where(filtered.tunnelling | kept, count, -1)
    certainty = 1 - filtered.probability.astype(np.float64)
    for candidate in (each for each in refused if not each.is_tunnelling):
        numbers[candidate.rows] = count + 1
        certainty[candidate.rows] = probability[candidate.rows]
    places = np.arange(0)
    if groups:
        rows = np.sort(np.concatenate([candidate.rows for candidate in standing]))
        places = groups.places(plateaus["level_log_g0"][rows])
        labels, chances = _refined(scan, measures, rows, groups)
        numbers[rows], certainty[rows] = places[labels], probability[rows] * chances
        others = np.flatnonzero(scan.usable & (numbers == count))
        joining, labels = _joining(measures[:, :-1], rows, labels, others, probability, kept)
        numbers[joining], certainty[joining] = places[labels], probability[joining]
    names = [*(f"molecular-{place + 1}" for place in range(count)), TUNNELLING]
    names += [UNASSIGNED] * bool(np.any(numbers > count))
    classes = Classes(tuple(names), numbers, certainty)
    return Sorted(classes, groups, [names[place] for place in places], refused)


def _seek(
    measures: Floats, rows: Rows, probability: Floats, recipe: Recipe, progress: Progress
) -> tuple[Groups | None, list[Candidate], list[Candidate]]:
    """Clusters these traces, and again without the groups that do not stand, until all do."""
    refused: list[Candidate] = []

    def cluster(count: int | None) -> tuple[Groups, list[Candidate]]:
        own = measures[rows]
        points = Points(len(rows), own.__getitem__, own, aids=1)
        groups = find_groups(points, Recipe(count=count, seed=recipe.seed), progress)
        members = [rows[groups.labels == label] for label in range(groups.chosen.count)]
        return groups, [_judged(measures[:, :-1], each, probability) for each in members]

    while len(rows):
        groups, candidates = cluster(None)
        if all(candidate.stands for candidate in candidates):
            if recipe.count:
                groups, candidates = cluster(min(recipe.count, len(rows)))
            return groups, candidates, refused
        refused += [candidate for candidate in candidates if not candidate.stands]
        rows = np.setdiff1d(rows, np.concatenate([candidate.rows for candidate in refused]))
    return None, [], refused


def _judged(measures: Floats, rows: Rows, probability: Floats) -> Candidate:
    offsets = measures - measures[rows].mean(axis=0)
    distances = np.einsum("ij,ij->i", offsets @ np.linalg.inv(spread_of(measures[rows])), offsets)
    alike = (distances < _ALIKE) & (probability > _POSSIBLE) & (probability < SURE)
    mean = np.append(probability[rows], probability[alike]).mean(dtype=np.float64)
    return Candidate(rows, int(alike.sum()), float(mean))


def _refined(scan: TraceScan, measures: Floats, rows: Rows, groups: Groups) -> tuple[Rows, Floats]:
    """Moves the borders between classes to where the histograms, too, would put them."""
    if groups.chosen.count == 1:
        return groups.labels, groups.probability
    histograms = histogram_features(scan, rows)
    outlines = projector(histograms[groups.sample], _OUTLINE_COMPONENTS)(histograms)
    outlines *= _OUTLINE_SPREAD / (outlines[:, 0].std() or 1)
    points = np.hstack([outlines, measures[rows]])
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
    everything = np.concatenate([rows, others])
    known = np.append(labels, np.full(len(others), count))
    seen = slice(None, None, 1 + len(everything) // MOST_FITTED)
    chances = Assignment.of(measures[everything[seen]], known[seen], 1).chances(measures[doubtful])
    odds = probability[doubtful] / (1 - probability[doubtful] + 1e-6)
    joins = chances[:, :count].sum(axis=1) * odds > chances[:, count:].sum(axis=1)
    return doubtful[joins], chances[joins, :count].argmax(axis=1)
