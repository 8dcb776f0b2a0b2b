"""How well a filter does on traces that it has not seen, and how plain clustering compares."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from junctura.analyses.shared.summaries import percent
from junctura.analyses.train_filter.labels import FEWEST_IN_CLASS
from junctura.analyses.train_filter.training import Lesson
from junctura.analyses.train_filter.wall import leading_components
from junctura.core.arrays import BoolArray, IntArray
from junctura.core.progress import Progress, subprogress
from junctura.learning.clustering.mixtures import gaussian_mixture, kmeans
from junctura.learning.networks.convolutional import Weights

_RATIOS = (1, 2, 3, 4, 6, 8, 10)
_MOST_COMPARED = 2000
_CURVE_EXAMPLES = 400
_MIXTURE_COMPONENTS = 10


class Trial(NamedTuple):
    """Labelled examples that a network had not seen, and which of them it kept."""

    rows: IntArray
    kept: BoolArray


def accuracies(lesson: Lesson, trial: Trial) -> dict[str, Any]:
    molecular = lesson.labels[trial.rows] == 1
    right = trial.kept == molecular
    parts = {
        "accuracy_percent": right,
        "molecular_kept_percent": right[molecular],
        "tunnelling_removed_percent": right[~molecular],
    }
    shares = {name: percent(part.mean()) if len(part) else None for name, part in parts.items()}
    return {"traces": len(right)} | shares


def trial_of(lesson: Lesson, weights: Weights, rows: IntArray) -> Trial:
    return Trial(rows, lesson.keeps(lesson.predict(weights, rows)))


def curve_point(lesson: Lesson, weights: Weights, rows: IntArray) -> tuple[float, float]:
    """The loss and the accuracy, on a balanced sample."""
    rows = lesson.balanced(rows, _CURVE_EXAMPLES)
    found, molecular = lesson.predict(weights, rows), lesson.labels[rows] == 1
    loss = -np.log(np.where(molecular, found, 1 - found).clip(1e-7)).mean()
    return float(loss), float(np.mean(lesson.keeps(found) == molecular))


def leave_one_out(lesson: Lesson, progress: Progress) -> Iterator[tuple[int, Trial]]:
    """For each molecule that the others can teach: a network that was trained on those alone."""
    labelled = lesson.labels >= 0
    molecules = np.unique(lesson.molecules[labelled]).tolist()
    for turn, molecule in enumerate(molecules):
        own = lesson.molecules == molecule
        others = np.flatnonzero(labelled & ~own)
        if np.bincount(lesson.labels[others], minlength=2).min() >= FEWEST_IN_CLASS:
            share = subprogress(progress, turn / len(molecules), (turn + 1) / len(molecules))
            weights = lesson.learn(others, share)
            yield molecule, trial_of(lesson, weights, np.flatnonzero(labelled & own))


def compare_at_ratios(lesson: Lesson, trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """The mean over the trials, at each ratio that all of them can make up."""
    sizes = [np.bincount(lesson.labels[trial.rows], minlength=2) for trial in trials]
    trials = [trial for trial, size in zip(trials, sizes, strict=True) if size.min() >= 5]
    fewest = min((size[0] for size in sizes if size.min() >= 5), default=0)
    table = []
    for ratio in (ratio for ratio in _RATIOS if fewest // ratio >= 3):
        means = np.mean([_compare(lesson, trial, ratio) for trial in trials], axis=0)
        names = ("network_percent", "k_means_percent", "gaussian_mixture_percent")
        scores = dict(zip(names, map(percent, means), strict=True))
        table.append({"tunnelling_per_molecular": ratio} | scores)
    return table


def _compare(lesson: Lesson, trial: Trial, ratio: int) -> list[float]:
    """The mean of both classes' accuracies: at 1:10, plain accuracy would reward dropping all."""
    seed, labels = lesson.parameters.seed, lesson.labels[trial.rows]
    rng = np.random.default_rng([seed, ratio])
    tunnelling, molecular = (rng.permutation(np.flatnonzero(labels == n)) for n in (0, 1))
    count = min(len(molecular), len(tunnelling) // ratio, _MOST_COMPARED // (1 + ratio))
    mixed = np.concatenate([molecular[:count], tunnelling[: count * ratio]])
    points = leading_components(lesson.examples.images[trial.rows[mixed]], 40)

    def score(kept: BoolArray) -> float:
        return float(kept[:count].mean() + 1 - kept[count:].mean()) / 2

    leading = points[:, :_MIXTURE_COMPONENTS]
    clusterings = kmeans(points, 2, seed), gaussian_mixture(leading, 2, seed, 1e-4)
    # Clusters have no names, so each gets the better of the two ways to name them.
    rivals = (max(score(found == 0), score(found != 0)) for found in clusterings)
    return [score(trial.kept[mixed]), *rivals]
