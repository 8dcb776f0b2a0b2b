"""The stretches of bins on which a network's decision rests, found from its SWP."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from junctura.core.arrays import FloatArray
from junctura.learning.networks.classifier import Classifier
from junctura.learning.networks.validation import CrossValidation, Labels, Rule, Windows, sign_rules
from junctura.learning.preprocessing import gaussian_kernel_matrix

# A region ends where its pull falls under this share of its peak.
_EDGE = 0.3
_CANDIDATES = 6
# A pair with a region for each class says more, so another must be better by this factor.
_ONE_FOR_EACH = 1.15


@dataclass(frozen=True)
class Region:
    # Bins `start` to `stop - 1`.
    start: int
    stop: int
    # The class that a count here speaks for.
    favours: int
    # Its part in how far the summed weight products set that class apart from the others.
    share: float


def find_regions(
    swp: FloatArray, counts: FloatArray, labels: Labels, weights: FloatArray
) -> list[Region]:
    """For two classes, the pair that parts them best; for more, one for each. Lowest first."""
    towards = np.stack([-swp, swp]) if swp.ndim == 1 else swp.T
    found = [_regions_for(label, own, counts, labels, weights) for label, own in enumerate(towards)]
    if len(towards) > 2:
        chosen = [regions[0] for regions in found if regions]
    else:
        leading = sorted(found[0] + found[1], key=lambda region: -region.share)[:_CANDIDATES]
        pairs = [pair for pair in combinations(leading, 2) if not _overlap(*pair)]
        sums = dict(zip(leading, (counts @ region_basis(leading, len(swp))).T, strict=True))

        def merit(pair: Sequence[Region]) -> float:
            explained = _explained(np.array([sums[region] for region in pair]), labels, weights)
            return explained * (_ONE_FOR_EACH if pair[0].favours != pair[1].favours else 1)

        chosen = list(max(pairs, key=merit, default=leading[:1]))
    return sorted(chosen, key=lambda region: region.start)


def region_basis(regions: list[Region], bins: int, width: int | None = None) -> FloatArray:
    """(bins, regions): sums a histogram over each region. Empty columns fill it to `width`."""
    basis = np.zeros((bins, width or len(regions)), np.float32)
    for column, region in enumerate(regions):
        basis[region.start : region.stop, column] = 1
    return basis


def _regions_for(
    label: int, swp: FloatArray, counts: FloatArray, labels: Labels, weights: FloatArray
) -> list[Region]:
    """Every stretch that favours a class, the one that sets it apart most first."""
    own, others = (weights * rows for rows in (labels == label, labels != label))
    parts = swp * ((own / own.sum() - others / others.sum()).astype(counts.dtype) @ counts)
    # A large weight on a bin that hardly varies decides nothing.
    pull = gaussian_kernel_matrix(len(swp), max(len(swp) / 80, 0.3)) @ (swp * counts.std(axis=0))
    regions = []
    for first, last in np.flatnonzero(np.diff(pull > 0, prepend=0, append=0)).reshape(-1, 2):
        strong = first + np.flatnonzero(pull[first:last] >= _EDGE * pull[first:last].max())
        start, stop = int(strong[0]), int(strong[-1]) + 1
        share = parts[start:stop].sum() / (np.abs(parts).sum() or 1)
        regions.append(Region(start, stop, label, float(share)))
    return sorted(regions, key=lambda region: -region.share)


def _overlap(first: Region, second: Region) -> bool:
    return first.start < second.stop and second.start < first.stop


def _explained(sums: FloatArray, labels: Labels, weights: FloatArray) -> float:
    """The variance of the labels that a plane through the roots of these sums accounts for."""
    covariance = np.cov(np.vstack([np.sqrt(sums), labels]), aweights=weights)
    return float(covariance[-1, :-1] @ np.linalg.pinv(covariance[:-1, :-1]) @ covariance[-1, :-1])


_BIN_NUMBERS = (2, 3, 5, 10, 20, 50)
# With the usual 1.5 to an input, a network of two inputs can fail to train.
_FEWEST_HIDDEN = 8


@dataclass(frozen=True)
class Baseline:
    # As chosen from all the examples, and its place among the rules that were on offer.
    rule: Rule
    place: int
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
    examples: CrossValidation,
    seeds: Sequence[Classifier],
    vectors: FloatArray,
    mean_counts: FloatArray,
    by_fold: Sequence[Classifier] = (),
) -> Explanation:
    """`seeds` differ only in their seed, and `by_fold` in the fold that they have not seen.

    The sign is tried of the projection onto each of `vectors`, less that of `mean_counts`. With
    `by_fold`, each fold's regions come from its own network.
    """
    counts, labels, folds = examples.counts, examples.labels, range(examples.folds)
    swp_by_seed = np.array([network.summed_weight_products for network in seeds])
    regions = find_regions(swp_by_seed.mean(axis=0), counts, labels, examples.weights)
    of_folds = [
        find_regions(network.summed_weight_products, counts, labels, examples.fold_weights(fold))
        for fold, network in enumerate(by_fold)
    ] or [regions] * len(folds)
    bases = [region_basis(each, counts.shape[1], examples.classes) for each in (*of_folds, regions)]
    *small, whole = examples.train(_hidden(examples.classes), [*folds, -1], np.array(bases))
    common = swp_by_seed, regions, whole, examples.accuracy(examples.held_out_by(small))
    if examples.classes > 2:
        return Explanation(*common)

    return Explanation(
        *common,
        _baseline(examples, partial(sign_rules, vectors, mean_counts, counts, labels)),
        _baseline(examples, Windows(counts, labels).rules),
    )


def _baseline(
    examples: CrossValidation, rules_from: Callable[[FloatArray], list[Rule]]
) -> Baseline:
    """The best of the rules that some weights of the rows lead to, chosen anew for each fold."""

    def best(fold: int) -> tuple[int, Rule]:
        rules = rules_from(examples.fold_weights(fold))
        return max(enumerate(rules), key=lambda numbered: numbered[1].accuracy)

    place, rule = best(-1)
    found = examples.held_out(lambda fold, counts: best(fold)[1](counts))
    return Baseline(rule, place, examples.accuracy(found))


def accuracy_by_bins(examples: CrossValidation) -> dict[int, float]:
    """Of networks that see the same range in fewer bins."""
    bins, found = examples.counts.shape[1], {}
    for number in (number for number in _BIN_NUMBERS if number < bins):
        networks = examples.train(
            _hidden(number), range(examples.folds), rebinning_matrix(bins, number)[None]
        )
        found[number] = examples.accuracy(examples.held_out_by(networks))
    return found


def rebinning_matrix(bins: int, fewer: int) -> FloatArray:
    """(bins, fewer): the share of each bin that lies in each of fewer, over the same range."""
    edges = np.linspace(0, bins, fewer + 1)
    return np.diff((edges - np.arange(bins)[:, None]).clip(0, 1), axis=1)


def _hidden(inputs: int) -> int:
    return max(default_hidden_neurons(inputs), _FEWEST_HIDDEN)
