"""Labelled histograms in folds, so that every method is scored on traces it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.learning.networks.classifier import Classifier, Trainer

# Each row's class, counted from 0.
Labels = NDArray[np.intp]

_STEPS = 300
# Adam moves each weight by about its rate, so few weights need a higher one to get as far.
_FEW_INPUTS, _FEW_INPUTS_STEPS, _FEW_INPUTS_PACE = 5, 120, 5


@dataclass(frozen=True)
class CrossValidation:
    # (rows, bins), in the order of recording.
    counts: FloatArray
    labels: Labels
    # How much each row counts, in training and in `accuracy`.
    weights: FloatArray
    folds: int
    seed: int
    device: torch.device

    @cached_property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def fold_of(self) -> IntArray:
        """A fold is a run of consecutive rows of each class, since neighbours are alike."""
        folds = np.empty(len(self.labels), np.intp)
        for label in range(self.classes):
            rows = np.flatnonzero(self.labels == label)
            folds[rows] = np.arange(len(rows)) * self.folds // max(len(rows), 1)
        return folds

    def fold_weights(self, fold: int) -> FloatArray:
        """For learning without that fold; with any other number, from all rows."""
        return self.weights * (self.fold_of != fold)

    def train(
        self, hidden: int, without: Sequence[int], bases: FloatArray | None
    ) -> list[Classifier]:
        """One network for each entry of `without`, which is the fold that it never sees."""
        copies = len(without)
        trainer = Trainer(
            self.counts,
            hidden,
            self.seed,
            self.device,
            copies=copies,
            classes=self.classes,
            bases=bases,
        )
        chances = np.array([self.fold_weights(fold) for fold in without])
        if bases is not None and bases.shape[2] <= _FEW_INPUTS:
            return trainer.fit_all(
                self.counts, self.labels, chances, _FEW_INPUTS_STEPS, _FEW_INPUTS_PACE
            )
        return trainer.fit_all(self.counts, self.labels, chances, _STEPS)

    def held_out(self, classify: Callable[[int, FloatArray], Labels | BoolArray]) -> Labels:
        """Every row's class, from a rule that is given a fold's number and its counts."""
        found = np.empty_like(self.labels)
        for fold in range(self.folds):
            rows = self.fold_of == fold
            found[rows] = classify(fold, self.counts[rows])
        return found

    def held_out_by(self, networks: Sequence[Classifier]) -> Labels:
        """By networks of which the nth has not seen the nth fold."""
        return self.held_out(
            lambda fold, counts: networks[fold].class_probabilities(counts, self.device).argmax(1)
        )

    def accuracy(self, found: Labels) -> float:
        return float(np.average(found == self.labels, weights=self.weights))

    def accuracy_stderr(self, found: Labels) -> float:
        """From counting, or from the scatter among folds where drift makes that larger."""
        right, shares = found == self.labels, self.weights / self.weights.sum()
        # A perfect score on few rows is not certain.
        accuracy = (self.accuracy(found) * len(right) + 1) / (len(right) + 2)
        counting = np.sqrt(accuracy * (1 - accuracy) * np.sum(shares**2))
        by_fold = np.bincount(self.fold_of, shares * right) / np.bincount(self.fold_of, shares)
        return float(max(counting, by_fold.std(ddof=1) / np.sqrt(len(by_fold))))

    @property
    def chance(self) -> float:
        """The accuracy of always naming the weightiest class."""
        return float(np.bincount(self.labels, self.weights).max() / self.weights.sum())

    def confusion(self, found: Labels) -> NDArray[np.int64]:
        """Rows by their label (down) and by the class found (across)."""
        cells = np.bincount(self.labels * self.classes + found, minlength=self.classes**2)
        return cells.reshape(self.classes, self.classes)


_WINDOW_EDGES = 51
_WINDOWS_TRIED = 12


@dataclass(frozen=True)
class Rule:
    """Names class 1 on one side of a threshold on a weighted sum of the counts."""

    bin_weights: FloatArray
    threshold: float
    above: bool
    # On the rows that it was chosen from.
    accuracy: float

    def __call__(self, counts: FloatArray) -> BoolArray:
        return (counts @ self.bin_weights > self.threshold) == self.above


def sign_rules(
    vectors: FloatArray,
    mean_counts: FloatArray,
    counts: FloatArray,
    labels: Labels,
    weights: FloatArray,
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

    def __init__(self, counts: FloatArray, labels: Labels) -> None:
        self._labels = labels
        bins = counts.shape[1]
        edges = np.unique(np.linspace(0, bins, _WINDOW_EDGES).round())
        self._below_edge = (np.arange(bins) < edges[:, None]).astype(counts.dtype)
        self._sums = self._below_edge @ counts.T

    def rules(self, weights: FloatArray) -> list[Rule]:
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


def _best_threshold(
    window: FloatArray, points: FloatArray, labels: Labels, weights: FloatArray
) -> Rule:
    values, places = np.unique(points, return_inverse=True)
    # The accuracy of naming class 1 above each value.
    gained = np.bincount(places, weights * (1 - 2 * labels)).cumsum()
    right = (weights @ labels + gained) / weights.sum()
    best = int(np.argmax(np.abs(right - 0.5)))
    threshold = float(values[best : best + 2].mean())
    return Rule(window, threshold, bool(right[best] >= 0.5), 0.5 + abs(float(right[best]) - 0.5))
