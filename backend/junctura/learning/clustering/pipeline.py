"""From features to groups: reduce, group a sample, choose the number, and assign the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from junctura.core.arrays import FloatArray, IntArray
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.core.threads import one_thread
from junctura.learning.clustering.merging import Partition, best_by_count, merge_sequence
from junctura.learning.clustering.methods import NOISE_LABEL, QUADRATIC, Method, group
from junctura.learning.clustering.mixtures import MixtureClassifier
from junctura.learning.pca import fit_projection
from junctura.learning.preprocessing import squared_distances, subsample
from junctura.learning.separation.splits import Measures

Reduction = Literal["pca", "tsne", "none"]

MAX_SAMPLE, MAX_QUADRATIC_SAMPLE = 20_000, 5_000
# A Gaussian with a full covariance cannot be fitted in many more.
MIXTURE_DIMENSIONS = 24
# What an automatic choice starts from, while each group would have so many points.
_COUNTS = (2, 3, 4, 6, 9, 13)
_POINTS_PER_GROUP = 8
# Without measures, gaps are sought on so many components, at this share of the first's spread.
_JUDGED_COMPONENTS, _RESOLUTION = 5, 0.03
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Points:
    count: int
    # Of the points with these numbers. Those of all at once might not fit in memory.
    features: Callable[[IntArray], FloatArray]
    measures: Measures | None = None


@dataclass(frozen=True)
class ClusterSettings:
    reduction: Reduction = "pca"
    method: Method = "gaussian-mixture"
    # None: chosen.
    count: int | None = None
    components: int = 10
    seed: int = 0


@dataclass(frozen=True)
class Clustering:
    # For every point: its group or `NOISE_LABEL`, the probability of that, and its place in a plane.
    labels: IntArray
    probability: FloatArray
    embedding: FloatArray
    # The points that the method saw, and the measures by which their groups were judged.
    sample: IntArray
    measures: Measures
    chosen: Partition
    # If the number was chosen: the clearest grouping for each number that was tried.
    by_count: dict[int, Partition]
    # The share of the sample to which the rule for the other points gives the method's group.
    agreement: float

    def places(self, heights: FloatArray) -> IntArray:
        """Each group's place, from 0 for the one whose points' `heights` have the top median."""
        own, labels = heights[self.sample], self.chosen.labels
        medians = [-np.median(own[labels == label]) for label in range(self.chosen.count)]
        return np.argsort(np.argsort(medians, kind="stable"))


def find_clusters(
    points: Points, recipe: ClusterSettings, progress: Progress = no_progress
) -> Clustering:
    quadratic = recipe.method in QUADRATIC or recipe.reduction == "tsne"
    limit = MAX_QUADRATIC_SAMPLE if quadratic else MAX_SAMPLE
    sample = subsample(np.arange(points.count), limit, np.random.default_rng(recipe.seed))
    with one_thread():
        progress(0, "Reducing the features")
        coordinates, space, embedding = _reduce(
            points, sample, recipe, subprogress(progress, 0.1, 1)
        )
        progress(0.6, "Clustering")
        fitted = coordinates[sample]
        measures = Measures(fitted[:, :_JUDGED_COMPONENTS] / _resolution(fitted))
        measures = measures if points.measures is None else points.measures.take(sample)
        found = list(_proposals(space, recipe))
        strays = found[0] == NOISE_LABEL
        found = [_without_strays(fitted, labels) for labels in found]
        chosen, by_count = _choose(measures, found, recipe.count)

        progress(0.9, "Assigning classes")
        # The last column of the chances is then that of the strays.
        own = np.where(strays & (chosen.count > 1), chosen.count, chosen.labels)
        chances = MixtureClassifier.of(fitted, own, _resolution(fitted) ** 2).chances(coordinates)
    labels = chances.argmax(axis=1)
    agreement, labels[sample] = float(np.mean(labels[sample] == own)), own
    probability = chances[np.arange(points.count), labels].clip(max=1)
    labels[labels == chosen.count] = NOISE_LABEL
    return Clustering(labels, probability, embedding, sample, measures, chosen, by_count, agreement)


def _reduce(
    points: Points, sample: IntArray, recipe: ClusterSettings, progress: Progress
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Every point's principal coordinates, the sample as the method sees it, and the embedding."""
    features = points.features(sample)
    wanted = recipe.components if recipe.reduction != "none" else MIXTURE_DIMENSIONS
    project = fit_projection(features, max(min(wanted, features.shape[1]), 2))
    coordinates = fitted = project(features)
    if len(sample) < points.count:
        parts = np.array_split(np.arange(points.count), 1 + points.count // _ROWS_AT_ONCE)
        coordinates = np.vstack([project(points.features(rows)) for rows in parts])
    if recipe.reduction == "tsne":
        places = tsne(fitted, recipe.seed, progress)
        embedding = places if len(sample) == points.count else placed(coordinates, fitted, places)
        embedding[sample] = places
        return coordinates, places, embedding
    whole = recipe.reduction == "none" and recipe.method != "gaussian-mixture"
    return coordinates, features - features.mean(axis=0) if whole else fitted, coordinates[:, :2]


def _resolution(points: FloatArray) -> float:
    return _RESOLUTION * float(np.sqrt(points.var(axis=0).sum())) or 1.0


def _proposals(space: FloatArray, recipe: ClusterSettings) -> Iterator[IntArray]:
    counts = [count for count in _COUNTS if count * _POINTS_PER_GROUP <= len(space)]
    counts = [recipe.count] if recipe.count else counts
    if max(counts, default=1) == 1:
        return iter([np.zeros(len(space), np.intp)])
    return group(recipe.method, space, counts, recipe.seed, _resolution(space) ** 2)


def _without_strays(points: FloatArray, labels: IntArray) -> IntArray:
    """Strays lie in the valleys, so leaving them out would make gaps."""
    if (strays := labels == NOISE_LABEL).any():
        assignment = MixtureClassifier.of(
            points[~strays], labels[~strays], _resolution(points) ** 2
        )
        return np.where(strays, assignment.chances(points).argmax(axis=1), labels)
    return labels


def _choose(
    measures: Measures, found: list[IntArray], count: int | None
) -> tuple[Partition, dict[int, Partition]]:
    if count:
        return next(each for each in merge_sequence(measures, found[0]) if each.count <= count), {}
    by_count = best_by_count(measures, found)
    return [each for each in by_count.values() if each.stands][-1], by_count


_PERPLEXITY = 30
_EARLY_ROUNDS, _ROUNDS = 125, 250
_NEAREST_BATCH_ROWS = 2048


def tsne(coordinates: FloatArray, seed: int, progress: Progress) -> FloatArray:
    """Two dimensions that keep neighbours together. `coordinates` are on principal components."""
    from openTSNE import TSNE

    # Points that coincide would never part.
    start = np.random.default_rng(seed).normal(0, 1e-6, (len(coordinates), 2))
    start += 1e-4 * coordinates[:, :2] / (coordinates[:, 0].std() or 1)
    embedded = TSNE(
        perplexity=min(_PERPLEXITY, (len(coordinates) - 1) / 3),
        early_exaggeration_iter=_EARLY_ROUNDS,
        n_iter=_ROUNDS,
        theta=0.8,
        initialization=start,
        neighbors="exact",
        negative_gradient_method="bh",
        # Its threads wait for each other at every round, which stalls on a busy machine.
        n_jobs=1,
        random_state=seed,
    )
    progress(0, "Embedding by t-SNE")
    return np.asarray(embedded.fit(coordinates), np.float32)


def placed(coordinates: FloatArray, known: FloatArray, places: FloatArray) -> FloatArray:
    """Each point takes the place of the nearest of the `known` ones."""
    parts = np.array_split(coordinates, 1 + len(coordinates) // _NEAREST_BATCH_ROWS)
    return places[np.concatenate([squared_distances(p, known).argmin(axis=1) for p in parts])]
