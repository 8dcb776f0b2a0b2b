"""Chooses the number of clusters, by merging until every pair has a significant gap."""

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
    # Each point's cluster, from 0 up.
    labels: IntArray
    # Of two or more clusters: two that lack a gap, or else the two with the weakest.
    weakest_pair: Pair = (0, 0)
    gap: Split | None = None

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def sigmas(self) -> float:
        return self.gap.sigmas if self.gap else np.inf

    @property
    def is_separated(self) -> bool:
        return self.sigmas >= CRITICAL_SIGMAS


def best_by_count(measures: Measures, proposals: Iterable[IntArray]) -> dict[int, Partition]:
    """For each number of clusters, the best separated partition met in merging the proposals.

    Undetected points are one cluster, or else join the cluster that is hardest to detect.
    """
    detected, single = measures.detected, Partition(np.zeros(len(measures), np.intp))
    if measures.evidence is None or detected.all():
        return _best_by_count(measures, proposals)
    if not detected.any():
        return {1: single}
    rows, evidence, detection = (
        np.flatnonzero(detected),
        measures.evidence,
        measures.detection_split,
    )

    def with_undetected(found: Partition) -> Partition:
        margins = [np.median(evidence[rows[found.labels == n]]) for n in range(found.count)]
        is_own_cluster = detection is not None and detection.is_significant
        labels = np.full(len(measures), found.count if is_own_cluster else np.argmin(margins))
        labels[rows] = found.labels
        if detection and is_own_cluster and detection.sigmas < found.sigmas:
            return Partition(labels, (found.count, int(np.argmin(margins))), detection)
        return replace(found, labels=labels)

    among_detected = _best_by_count(measures.take(rows), (each[rows] for each in proposals))
    return {1: single} | {
        each.count: each for each in map(with_undetected, among_detected.values())
    }


def merge_sequence(measures: Measures, labels: IntArray) -> Iterator[Partition]:
    """The clusters as given, and then with the weakest pair merged, until one is left.

    Of the pairs without a gap the nearest merges first, since two parts of one cluster can seem
    to have a gap while a third part lies between them.
    """
    labels = compact_labels(labels)
    clusters = {number: np.flatnonzero(labels == number) for number in range(labels.max() + 1)}
    moments = {number: _moments(measures.values[rows]) for number, rows in clusters.items()}
    gaps: dict[Pair, Split] = {}
    distances: dict[Pair, float] = {}
    while len(clusters) > 1:
        order = sorted(clusters)
        pairs = list(combinations(order, 2))
        for a, b in (pair for pair in pairs if pair not in distances):
            step = moments[a][0] - moments[b][0]
            distances[a, b] = float(step @ np.linalg.solve(moments[a][1] + moments[b][1], step))
        for a, b in sorted(pairs, key=distances.__getitem__):
            if (a, b) not in gaps:
                gaps[a, b] = measures.test_split(clusters[a], clusters[b])
            if not gaps[a, b].is_significant:
                break
        else:
            a, b = min(pairs, key=lambda pair: gaps[pair].sigmas)
        yield Partition(compact_labels(labels), (order.index(a), order.index(b)), gaps[a, b])
        new = order[-1] + 1
        labels = np.where((labels == a) | (labels == b), new, labels)
        clusters[new] = np.concatenate([clusters.pop(a), clusters.pop(b)])
        moments[new] = _moments(measures.values[clusters[new]])
    yield Partition(np.zeros(len(labels), np.intp))


def _best_by_count(measures: Measures, proposals: Iterable[IntArray]) -> dict[int, Partition]:
    best: dict[int, Partition] = {}
    tried: list[Partition] = []

    def consider(labels: IntArray) -> None:
        for partition in merge_sequence(measures, labels):
            tried.append(partition)
            if partition.count not in best or partition.sigmas > best[partition.count].sigmas:
                best[partition.count] = partition

    for proposal in proposals:
        consider(proposal)
    # A method's boundary seldom lies exactly in a shallow valley, which then just fails the test.
    next_count = 1 + max(count for count, partition in best.items() if partition.is_separated)
    for partition in [each for each in tried if each.count == next_count]:
        if (labels := _recut_at_valley(measures, partition)) is not None:
            consider(labels)
    return dict(sorted(best.items()))


def _recut_at_valley(measures: Measures, partition: Partition) -> IntArray | None:
    """Cuts the weakest pair anew, if a valley lies near their border."""
    labels = partition.labels.copy()
    first, second = (np.flatnonzero(labels == number) for number in partition.weakest_pair)
    split = measures.test_split(first, second, may_move=True)
    if not split.is_significant:
        return None
    rows = np.isin(labels, partition.weakest_pair)
    labels[rows] = np.take(partition.weakest_pair, split.sides(measures)[rows])
    return labels


def _moments(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    return points.mean(axis=0), regularised_covariance(points)
