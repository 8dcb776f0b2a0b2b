"""From features to clusters: reduce, cluster a sample, choose the number, and assign the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from junctura.core.arrays import FloatArray, IntArray
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.core.threads import one_thread
from junctura.learning.clustering.merging import Partition, best_by_count, merge_sequence
from junctura.learning.clustering.methods import (
    NOISE_LABEL,
    QUADRATIC_METHODS,
    Method,
    cluster_labels,
)
from junctura.learning.clustering.mixtures import MixtureClassifier
from junctura.learning.pca import fit_projection
from junctura.learning.preprocessing import batches, squared_distances, subsample
from junctura.learning.separation.splits import Measures

Reduction = Literal["pca", "tsne", "none"]

# The most points that a method sees.
MAX_SAMPLE = 20_000
MAX_QUADRATIC_SAMPLE = 5_000
# A Gaussian with a full covariance cannot be fitted in many more.
_MAX_MIXTURE_DIMENSIONS = 24
# The numbers of clusters that an automatic choice merges down from, given enough points for each.
_START_COUNTS = (2, 3, 4, 6, 9, 13)
_MIN_POINTS_PER_CLUSTER = 8
# Without measures, gaps are sought on this many principal components.
_TESTED_COMPONENTS = 5
# Of those components, as a share of the root of their total variance.
_RELATIVE_RESOLUTION = 0.03
_TSNE_PERPLEXITY = 30
_TSNE_EARLY_ITERATIONS = 125
_TSNE_ITERATIONS = 250
_FEATURE_BATCH_ROWS = 8192
_NEAREST_BATCH_ROWS = 2048


@dataclass(frozen=True)
class Points:
    count: int
    # Computes the features of the given rows. Those of all at once might not fit in memory.
    features: Callable[[IntArray], FloatArray]
    measures: Measures | None = None


@dataclass(frozen=True)
class ClusterSettings:
    reduction: Reduction = "pca"
    method: Method = "gaussian-mixture"
    # The number of clusters; None chooses it.
    count: int | None = None
    components: int = 10
    seed: int = 0


@dataclass(frozen=True)
class Clustering:
    # For every point: its cluster or `NOISE_LABEL`, that label's probability, and its 2D position.
    labels: IntArray
    probability: FloatArray
    embedding: FloatArray
    # The points that the method saw, and the measures in which gaps were tested.
    sample: IntArray
    measures: Measures
    chosen: Partition
    # If the number was chosen: the best separated partition for each number that was tried.
    by_count: dict[int, Partition]
    # The share of the sample on which the method and the classifier of the other points agree.
    agreement: float

    def ranks_by(self, values: FloatArray) -> IntArray:
        """Each cluster's rank by the median of its points' `values`; 0 for the highest."""
        sampled, labels = values[self.sample], self.chosen.labels
        medians = [-np.median(sampled[labels == label]) for label in range(self.chosen.count)]
        return np.argsort(np.argsort(medians, kind="stable"))


def find_clusters(
    points: Points, settings: ClusterSettings, progress: Progress = no_progress
) -> Clustering:
    quadratic = settings.method in QUADRATIC_METHODS or settings.reduction == "tsne"
    limit = MAX_QUADRATIC_SAMPLE if quadratic else MAX_SAMPLE
    sample = subsample(np.arange(points.count), limit, np.random.default_rng(settings.seed))
    with one_thread():
        progress(0, "Reducing the features")
        coordinates, space, embedding = _reduce(
            points, sample, settings, subprogress(progress, 0.1, 1)
        )
        progress(0.6, "Clustering")
        fitted = coordinates[sample]
        measures = Measures(fitted[:, :_TESTED_COMPONENTS] / _resolution(fitted))
        measures = measures if points.measures is None else points.measures.take(sample)
        proposals = list(_propose(space, settings))
        is_noise = proposals[0] == NOISE_LABEL
        proposals = [_assign_noise(fitted, labels) for labels in proposals]
        chosen, by_count = _choose(measures, proposals, settings.count)

        progress(0.9, "Assigning classes")
        # Noise points are a class of their own, the last.
        sample_labels = np.where(is_noise & (chosen.count > 1), chosen.count, chosen.labels)
        classifier = MixtureClassifier.fit(fitted, sample_labels, _resolution(fitted) ** 2)
        probabilities = classifier.probabilities(coordinates)
    labels = probabilities.argmax(axis=1)
    agreement, labels[sample] = float(np.mean(labels[sample] == sample_labels)), sample_labels
    probability = probabilities[np.arange(points.count), labels].clip(max=1)
    labels[labels == chosen.count] = NOISE_LABEL
    return Clustering(labels, probability, embedding, sample, measures, chosen, by_count, agreement)


def _reduce(
    points: Points, sample: IntArray, settings: ClusterSettings, progress: Progress
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Every point's principal coordinates, the sample as the method sees it, and the embedding."""
    features = points.features(sample)
    wanted = settings.components if settings.reduction != "none" else _MAX_MIXTURE_DIMENSIONS
    project = fit_projection(features, max(min(wanted, features.shape[1]), 2))
    coordinates = fitted = project(features)
    if len(sample) < points.count:
        parts = batches(np.arange(points.count), _FEATURE_BATCH_ROWS)
        coordinates = np.vstack([project(points.features(rows)) for rows in parts])
    if settings.reduction == "tsne":
        positions = _tsne(fitted, settings.seed, progress)
        embedding = (
            positions
            if len(sample) == points.count
            else _nearest_positions(coordinates, fitted, positions)
        )
        embedding[sample] = positions
        return coordinates, positions, embedding
    keeps_all_features = settings.reduction == "none" and settings.method != "gaussian-mixture"
    return (
        coordinates,
        features - features.mean(axis=0) if keeps_all_features else fitted,
        coordinates[:, :2],
    )


def _resolution(points: FloatArray) -> float:
    return _RELATIVE_RESOLUTION * float(np.sqrt(points.var(axis=0).sum())) or 1.0


def _propose(space: FloatArray, settings: ClusterSettings) -> Iterator[IntArray]:
    counts = [count for count in _START_COUNTS if count * _MIN_POINTS_PER_CLUSTER <= len(space)]
    counts = [settings.count] if settings.count else counts
    if max(counts, default=1) == 1:
        return iter([np.zeros(len(space), np.intp)])
    return cluster_labels(settings.method, space, counts, settings.seed, _resolution(space) ** 2)


def _assign_noise(points: FloatArray, labels: IntArray) -> IntArray:
    """Noise points lie in the valleys, so leaving them out would make gaps."""
    if (is_noise := labels == NOISE_LABEL).any():
        classifier = MixtureClassifier.fit(
            points[~is_noise], labels[~is_noise], _resolution(points) ** 2
        )
        return np.where(is_noise, classifier.probabilities(points).argmax(axis=1), labels)
    return labels


def _choose(
    measures: Measures, proposals: list[IntArray], count: int | None
) -> tuple[Partition, dict[int, Partition]]:
    if count:
        return next(
            each for each in merge_sequence(measures, proposals[0]) if each.count <= count
        ), {}
    by_count = best_by_count(measures, proposals)
    return [each for each in by_count.values() if each.is_separated][-1], by_count


def _tsne(coordinates: FloatArray, seed: int, progress: Progress) -> FloatArray:
    """Two dimensions that keep neighbours together. `coordinates` are on principal components."""
    from openTSNE import TSNE

    # Points that coincide would never part.
    start = np.random.default_rng(seed).normal(0, 1e-6, (len(coordinates), 2))
    start += 1e-4 * coordinates[:, :2] / (coordinates[:, 0].std() or 1)
    embedded = TSNE(
        perplexity=min(_TSNE_PERPLEXITY, (len(coordinates) - 1) / 3),
        early_exaggeration_iter=_TSNE_EARLY_ITERATIONS,
        n_iter=_TSNE_ITERATIONS,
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


def _nearest_positions(
    coordinates: FloatArray, known: FloatArray, positions: FloatArray
) -> FloatArray:
    """Each point takes the position of the nearest of the `known` ones."""
    parts = batches(coordinates, _NEAREST_BATCH_ROWS)
    return positions[np.concatenate([squared_distances(p, known).argmin(axis=1) for p in parts])]
