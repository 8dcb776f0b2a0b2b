"""Labelled histograms in folds, so that every method is scored on traces it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from junctura.learning.components import Floats, Mask, Rows
from junctura.learning.networks.classifier import Classifier, Trainer

# Each row's class, counted from 0.
Labels = NDArray[np.intp]

_STEPS = 300
# Adam moves each weight by about its rate, so few weights need a higher one to get as far.
_FEW_INPUTS, _FEW_INPUTS_STEPS, _FEW_INPUTS_PACE = 5, 120, 5


@dataclass(frozen=True)
class Examples:
    # (rows, bins), in the order of recording.
    counts: Floats
    labels: Labels
    # How much each row counts, in training and in `accuracy`.
    weights: Floats
    folds: int
    seed: int
    device: torch.device

    @cached_property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def fold_of(self) -> Rows:
        """A fold is a run of consecutive rows of each class, since neighbours are alike."""
        folds = np.empty(len(self.labels), np.intp)
        for label in range(self.classes):
            rows = np.flatnonzero(self.labels == label)
            folds[rows] = np.arange(len(rows)) * self.folds // max(len(rows), 1)
        return folds

    def fold_weights(self, fold: int) -> Floats:
        """For learning without that fold; with any other number, from all rows."""
        return self.weights * (self.fold_of != fold)

    def train(self, hidden: int, without: Sequence[int], bases: Floats | None) -> list[Classifier]:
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

    def held_out(self, classify: Callable[[int, Floats], Labels | Mask]) -> Labels:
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
