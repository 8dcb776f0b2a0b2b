"""Explains a network: the regions of bins that decide, and how far simpler methods get.

SWP stands for summed weight products: see `Classifier.summed_weight_products`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from junctura.core.arrays import FloatArray, IntArray
from junctura.learning.networks.classifier import Classifier
from junctura.learning.networks.validation import (
    NO_FOLD,
    CrossValidation,
    ThresholdRule,
    WindowRules,
    sign_rules,
)
from junctura.learning.preprocessing import gaussian_kernel_matrix

# A region ends where the smoothed SWP × standard deviation falls under this share of its peak.
_REGION_EDGE_SHARE = 0.3
_CANDIDATE_REGIONS = 6
# A pair with a region for each class says more, so another pair must be better by this factor.
_OPPOSITE_PAIR_BONUS = 1.15
_SWEPT_BIN_COUNTS = (2, 3, 5, 10, 20, 50)
# With the usual 1.5 to an input, a network of two inputs can fail to train.
_MIN_HIDDEN_NEURONS = 8


@dataclass(frozen=True)
class Region:
    # Bins `start` to `stop - 1`.
    start: int
    stop: int
    # The class towards which a count here moves the output.
    favours: int
    # Its share of Σ |SWP × (that class's mean counts − the others')|.
    share: float


@dataclass(frozen=True)
class Baseline:
    # As chosen from all the examples, and its index among the rules tried.
    rule: ThresholdRule
    index: int
    accuracy: float


@dataclass(frozen=True)
class Explanation:
    """Accuracies are on held-out rows."""

    # (seeds, bins), or (seeds, bins, classes) for more than two classes.
    swp_by_seed: FloatArray
    regions: list[Region]
    # Sees only the sum over each region.
    region_network: Classifier
    region_accuracy: float
    # For two classes only.
    sign: Baseline | None = None
    window: Baseline | None = None


def default_hidden_neurons(inputs: int) -> int:
    return round(1.5 * inputs)


def explain(
    validation: CrossValidation,
    seeds: Sequence[Classifier],
    vectors: FloatArray,
    mean_counts: FloatArray,
    by_fold: Sequence[Classifier] = (),
) -> Explanation:
    """`seeds` differ only in their seed, and `by_fold` in the fold that they have not seen.

    The sign baseline projects counts less `mean_counts` onto each of `vectors`. With
    `by_fold`, each fold's regions come from its own network.
    """
    counts, labels, folds = validation.counts, validation.labels, range(validation.folds)
    swp_by_seed = np.array([network.summed_weight_products for network in seeds])
    regions = find_regions(swp_by_seed.mean(axis=0), counts, labels, validation.weights)
    fold_regions = [
        find_regions(network.summed_weight_products, counts, labels, validation.fold_weights(fold))
        for fold, network in enumerate(by_fold)
    ] or [regions] * len(folds)
    bases = [
        region_basis(each, counts.shape[1], validation.classes) for each in (*fold_regions, regions)
    ]
    *fold_networks, region_network = validation.train(
        _hidden_neurons(validation.classes), [*folds, NO_FOLD], np.array(bases)
    )
    common = (
        swp_by_seed,
        regions,
        region_network,
        validation.accuracy(validation.predict_by_networks(fold_networks)),
    )
    if validation.classes > 2:
        return Explanation(*common)

    return Explanation(
        *common,
        _baseline(validation, partial(sign_rules, vectors, mean_counts, counts, labels)),
        _baseline(validation, WindowRules(counts, labels).rules),
    )


def accuracy_by_bins(validation: CrossValidation) -> dict[int, float]:
    """The held-out accuracy of networks that see the same range in fewer bins."""
    bins, found = validation.counts.shape[1], {}
    for number in (number for number in _SWEPT_BIN_COUNTS if number < bins):
        networks = validation.train(
            _hidden_neurons(number), range(validation.folds), rebinning_matrix(bins, number)[None]
        )
        found[number] = validation.accuracy(validation.predict_by_networks(networks))
    return found


def find_regions(
    swp: FloatArray, counts: FloatArray, labels: IntArray, weights: FloatArray
) -> list[Region]:
    """For two classes, the pair that parts them best; for more, one for each. Lowest first."""
    swp_by_class = np.stack([-swp, swp]) if swp.ndim == 1 else swp.T
    found = [
        _regions_for(label, own, counts, labels, weights) for label, own in enumerate(swp_by_class)
    ]
    if len(swp_by_class) > 2:
        chosen = [regions[0] for regions in found if regions]
    else:
        leading = sorted(found[0] + found[1], key=lambda region: -region.share)[:_CANDIDATE_REGIONS]
        pairs = [pair for pair in combinations(leading, 2) if not _is_overlapping(*pair)]
        sums = dict(zip(leading, (counts @ region_basis(leading, len(swp))).T, strict=True))

        def score(pair: Sequence[Region]) -> float:
            explained = _explained_variance(
                np.array([sums[region] for region in pair]), labels, weights
            )
            return explained * (_OPPOSITE_PAIR_BONUS if pair[0].favours != pair[1].favours else 1)

        chosen = list(max(pairs, key=score, default=leading[:1]))
    return sorted(chosen, key=lambda region: region.start)


def region_basis(regions: list[Region], bins: int, width: int | None = None) -> FloatArray:
    """(bins, regions): sums a histogram over each region. Empty columns fill it to `width`."""
    basis = np.zeros((bins, width or len(regions)), np.float32)
    for column, region in enumerate(regions):
        basis[region.start : region.stop, column] = 1
    return basis


def rebinning_matrix(bins: int, new_bins: int) -> FloatArray:
    """(bins, fewer): the share of each bin that lies in each of fewer, over the same range."""
    edges = np.linspace(0, bins, new_bins + 1)
    return np.diff((edges - np.arange(bins)[:, None]).clip(0, 1), axis=1)


def _baseline(
    validation: CrossValidation, rules_from: Callable[[FloatArray], list[ThresholdRule]]
) -> Baseline:
    """The best of the rules that `rules_from` fits to weighted rows, chosen anew for each fold."""

    def best(fold: int) -> tuple[int, ThresholdRule]:
        rules = rules_from(validation.fold_weights(fold))
        return max(enumerate(rules), key=lambda numbered: numbered[1].accuracy)

    index, rule = best(NO_FOLD)
    found = validation.predict_held_out(lambda fold, counts: best(fold)[1](counts))
    return Baseline(rule, index, validation.accuracy(found))


def _regions_for(
    label: int, swp: FloatArray, counts: FloatArray, labels: IntArray, weights: FloatArray
) -> list[Region]:
    """Every stretch that favours a class, the one that sets it apart most first."""
    own, others = (weights * rows for rows in (labels == label, labels != label))
    contributions = swp * ((own / own.sum() - others / others.sum()).astype(counts.dtype) @ counts)
    # A large weight on a bin that hardly varies decides nothing.
    importance = gaussian_kernel_matrix(len(swp), max(len(swp) / 80, 0.3)) @ (
        swp * counts.std(axis=0)
    )
    regions = []
    for first, last in np.flatnonzero(np.diff(importance > 0, prepend=0, append=0)).reshape(-1, 2):
        strong = first + np.flatnonzero(
            importance[first:last] >= _REGION_EDGE_SHARE * importance[first:last].max()
        )
        start, stop = int(strong[0]), int(strong[-1]) + 1
        share = contributions[start:stop].sum() / (np.abs(contributions).sum() or 1)
        regions.append(Region(start, stop, label, float(share)))
    return sorted(regions, key=lambda region: -region.share)


def _is_overlapping(first: Region, second: Region) -> bool:
    return first.start < second.stop and second.start < first.stop


def _explained_variance(sums: FloatArray, labels: IntArray, weights: FloatArray) -> float:
    """The variance of the labels that a plane through the roots of these sums accounts for."""
    covariance = np.cov(np.vstack([np.sqrt(sums), labels]), aweights=weights)
    return float(covariance[-1, :-1] @ np.linalg.pinv(covariance[:-1, :-1]) @ covariance[-1, :-1])


def _hidden_neurons(inputs: int) -> int:
    return max(default_hidden_neurons(inputs), _MIN_HIDDEN_NEURONS)
