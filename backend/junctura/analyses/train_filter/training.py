"""Balancing the examples, and training either network on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from junctura.analyses.train_filter import TrainParameters
from junctura.analyses.train_filter.examples import Examples
from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.core.progress import Progress
from junctura.learning.networks.convolutional import Inputs, Schedule, Weights, probabilities, train
from junctura.learning.networks.device import choose_device
from junctura.traces.filtering import rebuild
from junctura.traces.filtering.model import FilterModel

_HELD_OUT = 0.2
# Examples of each class in an epoch; fewer are repeated.
_FEWEST_SHOWN, _MOST_SHOWN = 300, 10_000
# A molecule with fewer examples of a class weighs less than the others.
_FULL_WEIGHT = 30
_REHEARSED_LABS = 240


@dataclass(frozen=True)
class Lesson:
    examples: Examples
    # Of each example: 1 molecular, 0 tunnelling, or -1; and its molecule's number.
    labels: IntArray
    molecules: IntArray
    parameters: TrainParameters

    @cached_property
    def first_model(self) -> FilterModel:
        if self.parameters.network == "fine-tune":
            return FilterModel.load()
        return FilterModel.untrained("images", self.parameters.seed)

    @cached_property
    def _rehearsed(self) -> rebuild.Examples:
        """Shown beside a lab's own, so that blanks alone do not teach it to drop everything."""
        first = rebuild.FIRST_SEED
        return rebuild.simulated_examples(range(first, first + _REHEARSED_LABS))

    def split(self) -> tuple[IntArray, IntArray]:
        """The training and validation rows: 80 and 20% of each class of each molecule."""
        rng, held = np.random.default_rng(self.parameters.seed), np.zeros(len(self.labels), bool)
        for label in (0, 1):
            rows = rng.permutation(np.flatnonzero(self.labels == label))
            rows = rows[np.argsort(self.molecules[rows], kind="stable")]
            held[rows[:: round(1 / _HELD_OUT)]] = True
        return np.flatnonzero((self.labels >= 0) & ~held), np.flatnonzero(held)

    def balanced(self, rows: IntArray, size: int | None = None) -> IntArray:
        """As many of each class, and within it of each molecule, by repeating or leaving out."""
        classes = [each for label in (0, 1) if len(each := rows[self.labels[rows] == label])]
        sizes = [len(each) for each in classes]
        size = size or int(np.clip(min(max(sizes), 4 * min(sizes)), _FEWEST_SHOWN, _MOST_SHOWN))
        rng, chosen = np.random.default_rng(self.parameters.seed), []
        for members in classes:
            members = rng.permutation(members)
            members = members[np.argsort(self.molecules[members], kind="stable")]
            counts = np.bincount(self.molecules[members]).clip(_FULL_WEIGHT)
            reach = np.cumsum(1 / counts[self.molecules[members]])
            chosen.append(
                members[np.searchsorted(reach, (np.arange(size) + 0.5) / size * reach[-1])]
            )
        return np.concatenate(chosen)

    def inputs(self, rows: IntArray) -> Inputs:
        paper = self.parameters.network == "paper"
        return [
            each[rows] for each in ([self.examples.images] if paper else self.examples.outlines)
        ]

    def predict(self, weights: Weights, rows: IntArray) -> FloatArray:
        device = choose_device(self.parameters.device)
        return probabilities(self.first_model.logits, weights, self.inputs(rows), device)

    def keeps(self, probability: FloatArray) -> BoolArray:
        return 1 - probability < self.parameters.threshold

    def learn(
        self,
        rows: IntArray,
        progress: Progress,
        after_epoch: Callable[[Weights], None] = lambda weights: None,
    ) -> Weights:
        parameters, model, shown = self.parameters, self.first_model, self.balanced(rows)
        inputs, labels = self.inputs(shown), self.labels[shown] == 1
        schedule = Schedule(parameters.epochs or 20, parameters.batch)
        if parameters.network == "fine-tune":
            simulated, their_labels = self._rehearsed
            again = np.arange(max(len(their_labels), len(labels))) % len(their_labels)
            pairs = zip(inputs, simulated, strict=True)
            inputs = [np.concatenate([own, more[again]]) for own, more in pairs]
            labels = np.concatenate([labels, their_labels[again]])
            schedule = replace(
                schedule, epochs=parameters.epochs or 6, learning_rate=5e-4, anneals=True
            )
        device = choose_device(parameters.device)
        return train(
            model.logits,
            model.weights,
            inputs,
            labels,
            schedule,
            device,
            parameters.seed,
            after_epoch,
            progress,
        )
