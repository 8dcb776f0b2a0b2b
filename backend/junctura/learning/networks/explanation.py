"""Why a network decides as it does: its regions, and how far simpler methods get."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from junctura.learning.baselines import Rule, Windows, sign_rules
from junctura.learning.components import Floats
from junctura.learning.networks.classifier import Classifier
from junctura.learning.networks.regions import Region, find_regions, region_basis
from junctura.learning.validation import Examples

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
    swp_by_seed: Floats
    regions: list[Region]
    # Sees only the sum over each region.
    region_network: Classifier
    region_accuracy: float
    # For two classes only.
    sign: Baseline | None = None
    window: Baseline | None = None


def hidden_neurons(inputs: int) -> int:
    return round(1.5 * inputs)


def explain(
    examples: Examples,
    seeds: Sequence[Classifier],
    vectors: Floats,
    mean_counts: Floats,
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


def _baseline(examples: Examples, rules_from: Callable[[Floats], list[Rule]]) -> Baseline:
    """The best of the rules that some weights of the rows lead to, chosen anew for each fold."""

    def best(fold: int) -> tuple[int, Rule]:
        rules = rules_from(examples.fold_weights(fold))
        return max(enumerate(rules), key=lambda numbered: numbered[1].accuracy)

    place, rule = best(-1)
    found = examples.held_out(lambda fold, counts: best(fold)[1](counts))
    return Baseline(rule, place, examples.accuracy(found))


def accuracy_by_bins(examples: Examples) -> dict[int, float]:
    """Of networks that see the same range in fewer bins."""
    bins, found = examples.counts.shape[1], {}
    for number in (number for number in _BIN_NUMBERS if number < bins):
        networks = examples.train(
            _hidden(number), range(examples.folds), merging(bins, number)[None]
        )
        found[number] = examples.accuracy(examples.held_out_by(networks))
    return found


def merging(bins: int, fewer: int) -> Floats:
    """(bins, fewer): the share of each bin that lies in each of fewer, over the same range."""
    edges = np.linspace(0, bins, fewer + 1)
    return np.diff((edges - np.arange(bins)[:, None]).clip(0, 1), axis=1)


def _hidden(inputs: int) -> int:
    return max(hidden_neurons(inputs), _FEWEST_HIDDEN)
