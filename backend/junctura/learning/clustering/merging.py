"""How many groups there are: the most that all have a gap between them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from junctura.core.arrays import FloatArray, IntArray
from junctura.learning.preprocessing import compact_labels
from junctura.learning.separation.splits import Measures, Split
from junctura.learning.separation.unimodality import CRITICAL_SIGMAS, regularised_covariance

Pair = tuple[int, int]


@dataclass(frozen=True)
class Partition:
    # Each point's group, from 0 up.
    labels: IntArray
    # If there are two or more groups: two that lack a gap, or else the two with the weakest.
    weakest: Pair = (0, 0)
    gap: Split | None = None

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def sigmas(self) -> float:
        return self.gap.sigmas if self.gap else np.inf

    @property
    def stands(self) -> bool:
        return self.sigmas >= CRITICAL_SIGMAS


def best_by_count(measures: Measures, proposals: Iterable[IntArray]) -> dict[int, Partition]:
    """For each number of groups, the clearest that the proposals pass through as they merge.

    Points that cannot be measured are one group, or else join the group that is hardest to detect.
    """
    detected, whole = measures.detected, Partition(np.zeros(len(measures), np.intp))
    if measures.evidence is None or detected.all():
        return _best_by_count(measures, proposals)
    if not detected.any():
        return {1: whole}
    rows, evidence, apart = np.flatnonzero(detected), measures.evidence, measures.detection_split

    def extended(found: Partition) -> Partition:
        margins = [np.median(evidence[rows[found.labels == n]]) for n in range(found.count)]
        stands_apart = apart is not None and apart.is_significant
        labels = np.full(len(measures), found.count if stands_apart else np.argmin(margins))
        labels[rows] = found.labels
        if apart and stands_apart and apart.sigmas < found.sigmas:
            return Partition(labels, (found.count, int(np.argmin(margins))), apart)
        return replace(found, labels=labels)

    among_detected = _best_by_count(measures.take(rows), (each[rows] for each in proposals))
    return {1: whole} | {each.count: each for each in map(extended, among_detected.values())}


def _best_by_count(measures: Measures, proposals: Iterable[IntArray]) -> dict[int, Partition]:
    best: dict[int, Partition] = {}
    tried: list[Partition] = []

    def consider(labels: IntArray) -> None:
        for grouping in merge_sequence(measures, labels):
            tried.append(grouping)
            if grouping.count not in best or grouping.sigmas > best[grouping.count].sigmas:
                best[grouping.count] = grouping

    for proposal in proposals:
        consider(proposal)
    # A method's border seldom lies quite in a shallow valley, which then falls just short.
    further = 1 + max(count for count, grouping in best.items() if grouping.stands)
    for grouping in [each for each in tried if each.count == further]:
        if (labels := _into_valley(measures, grouping)) is not None:
            consider(labels)
    return dict(sorted(best.items()))


def _into_valley(measures: Measures, grouping: Partition) -> IntArray | None:
    """Cuts the weakest pair anew, if a valley lies near their border."""
    labels = grouping.labels.copy()
    first, second = (np.flatnonzero(labels == number) for number in grouping.weakest)
    split = measures.test(first, second, may_move=True)
    if not split.is_significant:
        return None
    rows = np.isin(labels, grouping.weakest)
    labels[rows] = np.take(grouping.weakest, split.sides(measures)[rows])
    return labels


def _moments(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    return points.mean(axis=0), regularised_covariance(points)


def merge_sequence(measures: Measures, labels: IntArray) -> Iterator[Partition]:
    """The groups as given, and then with the `weakest` two merged, until one is left.

    Of those that lack a gap the nearest go first, since two parts of one crowd can seem to have
    a gap while a third part lies between them.
    """
    labels = compact_labels(labels)
    groups = {number: np.flatnonzero(labels == number) for number in range(labels.max() + 1)}
    moments = {number: _moments(measures.values[rows]) for number, rows in groups.items()}
    gaps: dict[Pair, Split] = {}
    distances: dict[Pair, float] = {}
    while len(groups) > 1:
        order = sorted(groups)
        pairs = list(combinations(order, 2))
        for a, b in (pair for pair in pairs if pair not in distances):
            step = moments[a][0] - moments[b][0]
            distances[a, b] = float(step @ np.linalg.solve(moments[a][1] + moments[b][1], step))
        for a, b in sorted(pairs, key=distances.__getitem__):
            if (a, b) not in gaps:
                gaps[a, b] = measures.test(groups[a], groups[b])
            if not gaps[a, b].is_significant:
                break
        else:
            a, b = min(pairs, key=lambda pair: gaps[pair].sigmas)
        yield Partition(compact_labels(labels), (order.index(a), order.index(b)), gaps[a, b])
        new = order[-1] + 1
        labels = np.where((labels == a) | (labels == b), new, labels)
        groups[new] = np.concatenate([groups.pop(a), groups.pop(b)])
        moments[new] = _moments(measures.values[groups[new]])
    yield Partition(np.zeros(len(labels), np.intp))
