"""How many groups there are: the most that all have a gap between them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from junctura.learning.clustering.separation import SURE_SIGMAS, Separation, separation, spread_of
from junctura.learning.components import Floats, Mask, Rows

Pair = tuple[int, int]

_PROMISING_SIGMAS = 1.0
_TURNS = 6
# Among fewer points, turning a cut would find a valley that chance has left.
_FEWEST_TO_TURN = 400


@dataclass(frozen=True)
class Measures:
    """What gaps are sought in."""

    # In units of their resolution; with `aids` as for `separation`.
    values: Floats
    aids: int = 0
    # Points for which they mean little. Two groups that are mostly such never have a gap.
    vague: Mask | None = None

    def take(self, rows: Rows) -> "Measures":
        return Measures(
            self.values[rows], self.aids, None if self.vague is None else self.vague[rows]
        )

    def gap(self, first: Rows, second: Rows) -> Separation:
        found = separation(self.values[first], self.values[second], self.aids)
        if (
            self.vague is not None
            and min(self.vague[first].mean(), self.vague[second].mean()) > 0.5
        ):
            return replace(found, dip=replace(found.dip, sigmas=0.0))
        return found


@dataclass(frozen=True)
class Grouping:
    # Each point's group, from 0 up.
    labels: Rows
    # If there are two or more groups: two that lack a gap, or else the two with the weakest.
    weakest: Pair = (0, 0)
    gap: Separation | None = None

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def sigmas(self) -> float:
        return self.gap.dip.sigmas if self.gap else np.inf

    @property
    def stands(self) -> bool:
        return self.sigmas >= SURE_SIGMAS


def renumbered(labels: Rows) -> Rows:
    """Without unused numbers."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def best_by_count(measures: Measures, proposals: Iterable[Rows]) -> dict[int, Grouping]:
    """For each number of groups, the clearest that the proposals pass through as they merge."""
    best: dict[int, Grouping] = {}
    tried: list[Grouping] = []

    def consider(labels: Rows) -> None:
        for grouping in merging(measures, labels):
            tried.append(grouping)
            if grouping.count not in best or grouping.sigmas > best[grouping.count].sigmas:
                best[grouping.count] = grouping

    for labels in proposals:
        consider(labels)
    # A method's border seldom lies quite in a shallow valley, which then falls just short.
    further = 1 + max(count for count, grouping in best.items() if grouping.stands)
    for grouping in [each for each in tried if each.count == further]:
        if grouping.sigmas > _PROMISING_SIGMAS:
            consider(_into_valley(measures, grouping))
    return dict(sorted(best.items()))


def _into_valley(measures: Measures, grouping: Grouping) -> Rows:
    """Cuts the weakest pair anew at its valley, and turns the cut to suit, a few times over."""
    labels, gap = grouping.labels.copy(), grouping.gap
    rows = np.flatnonzero(np.isin(labels, grouping.weakest))
    points, clearest = measures.values[rows], grouping.sigmas
    for _ in range(_TURNS if len(rows) >= _FEWEST_TO_TURN else 0):
        beyond = gap.scores(points) > gap.dip.position if gap else np.zeros(0, bool)
        if beyond.all() or not beyond.any():
            break
        gap = measures.gap(rows[~beyond], rows[beyond])
        if gap.dip.sigmas > clearest:
            labels[rows], clearest = np.take(grouping.weakest, beyond), gap.dip.sigmas
    return labels


def _moments(points: Floats) -> tuple[Floats, Floats]:
    return points.mean(axis=0), spread_of(points)


def merging(measures: Measures, labels: Rows) -> Iterator[Grouping]:
    """The groups as given, and then with the `weakest` two merged, until one is left.

    Of those that lack a gap the nearest go first, since two parts of one crowd can seem to have
    a gap while a third part lies between them.
    """
    labels = renumbered(labels)
    groups = {number: np.flatnonzero(labels == number) for number in range(labels.max() + 1)}
    moments = {number: _moments(measures.values[rows]) for number, rows in groups.items()}
    gaps: dict[Pair, Separation] = {}
    distances: dict[Pair, float] = {}
    while len(groups) > 1:
        order = sorted(groups)
        pairs = list(combinations(order, 2))
        for a, b in (pair for pair in pairs if pair not in distances):
            step = moments[a][0] - moments[b][0]
            distances[a, b] = step @ np.linalg.solve(moments[a][1] + moments[b][1], step)
        for a, b in sorted(pairs, key=distances.__getitem__):
            if (a, b) not in gaps:
                gaps[a, b] = measures.gap(groups[a], groups[b])
            if gaps[a, b].dip.sigmas < SURE_SIGMAS:
                break
        else:
            a, b = min(pairs, key=lambda pair: gaps[pair].dip.sigmas)
        yield Grouping(renumbered(labels), (order.index(a), order.index(b)), gaps[a, b])
        new = order[-1] + 1
        labels = np.where((labels == a) | (labels == b), new, labels)
        groups[new] = np.concatenate([groups.pop(a), groups.pop(b)])
        moments[new] = _moments(measures.values[groups[new]])
    yield Grouping(np.zeros(len(labels), np.intp))
