"""Simple rules for two classes, to hold a network against."""

from dataclasses import dataclass

import numpy as np

from junctura.learning.components import Floats, Mask
from junctura.learning.validation import Labels

_WINDOW_EDGES = 51
_WINDOWS_TRIED = 12


@dataclass(frozen=True)
class Rule:
    """Names class 1 on one side of a threshold on a weighted sum of the counts."""

    bin_weights: Floats
    threshold: float
    above: bool
    # On the rows that it was chosen from.
    accuracy: float

    def __call__(self, counts: Floats) -> Mask:
        return (counts @ self.bin_weights > self.threshold) == self.above


def sign_rules(
    vectors: Floats, mean_counts: Floats, counts: Floats, labels: Labels, weights: Floats
) -> list[Rule]:
    """For each component, the sign of the centred projection. Labels say which sign is which."""
    rules = []
    for vector in vectors.astype(counts.dtype):
        projection = counts @ vector
        middle = float(mean_counts @ vector)
        right = float(np.average((projection > middle) == labels, weights=weights))
        rules.append(Rule(vector, middle, right >= 0.5, max(right, 1 - right)))
    return rules


class Windows:
    """Rules that count the points in one window of bins."""

    def __init__(self, counts: Floats, labels: Labels) -> None:
        self._labels = labels
        bins = counts.shape[1]
        edges = np.unique(np.linspace(0, bins, _WINDOW_EDGES).round())
        self._below_edge = (np.arange(bins) < edges[:, None]).astype(counts.dtype)
        self._sums = self._below_edge @ counts.T

    def rules(self, weights: Floats) -> list[Rule]:
        """Only the windows that correlate best with the labels get a search for a threshold."""
        covariance = np.cov(np.vstack([self._sums, self._labels]), aweights=weights)
        starts, stops = np.triu_indices(len(self._sums), 1)
        variance = np.diag(covariance)[[starts, stops]].sum(axis=0) - 2 * covariance[starts, stops]
        fit = (covariance[-1, stops] - covariance[-1, starts]) ** 2 / np.maximum(variance, 1e-9)
        return [
            _best_threshold(
                self._below_edge[stops[at]] - self._below_edge[starts[at]],
                self._sums[stops[at]] - self._sums[starts[at]],
                self._labels,
                weights,
            )
            for at in np.argsort(-fit)[:_WINDOWS_TRIED]
        ]


def _best_threshold(window: Floats, points: Floats, labels: Labels, weights: Floats) -> Rule:
    values, places = np.unique(points, return_inverse=True)
    # The accuracy of naming class 1 above each value.
    gained = np.bincount(places, weights * (1 - 2 * labels)).cumsum()
    right = (weights @ labels + gained) / weights.sum()
    best = int(np.argmax(np.abs(right - 0.5)))
    threshold = float(values[best : best + 2].mean())
    return Rule(window, threshold, bool(right[best] >= 0.5), 0.5 + abs(float(right[best]) - 0.5))
