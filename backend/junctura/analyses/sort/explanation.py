"""What sets each class apart: the SWP of a network that tells it from the other classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.shared.classes import Classes
from junctura.analyses.shared.scan import TraceScan
from junctura.analyses.shared.summaries import percent
from junctura.core.arrays import FloatArray, IntArray
from junctura.core.threads import one_thread
from junctura.learning.networks.device import DeviceChoice, choose_device
from junctura.learning.preprocessing import subsample

_MOST_OF_A_CLASS = 2000
# Each of so many networks is scored on its own part of the traces, and learns from the others.
_NETWORKS = 3


@dataclass(frozen=True)
class Explanations:
    rows: list[dict[str, Any]]
    arrays: dict[str, NDArray[Any]]


def explain_classes(
    scan: TraceScan, classes: Classes, wanted: list[str], seed: int, device: DeviceChoice
) -> Explanations:
    """Classes too small to learn from are left out, and a lone class has nothing to differ from."""
    random, found = np.random.default_rng(seed), Explanations([], {})
    members = {
        number: subsample(rows, _MOST_OF_A_CLASS, random)
        for number in range(len(classes.names))
        if len(rows := np.flatnonzero(classes.numbers == number)) >= _NETWORKS
    }
    if len(members) < 2:
        return found
    rows = np.concatenate(list(members.values()))
    counts, edges = scan.counts[rows], scan.log_g_edges.round(2).tolist()
    # Every class weighs the same, however few its traces.
    weights = np.concatenate([np.full(len(each), 1 / len(each)) for each in members.values()])
    for number in (number for number in members if classes.names[number] in wanted):
        labels = (classes.numbers[rows] == number).astype(np.intp)
        balanced = weights / np.where(labels, 1, len(members) - 1)
        swp, regions, agreement = _explain(counts, labels, balanced, seed, device)
        found.arrays[f"class_{number}_swp"], found.arrays[f"class_{number}_regions"] = swp, regions
        row: dict[str, Any] = {"class": classes.names[number]}
        for start, stop, favours in regions.tolist():
            side = "lingers" if favours else "avoids"
            row.setdefault(f"{side}_from_log_g0", edges[start])
            row.setdefault(f"{side}_to_log_g0", edges[stop])
        found.rows.append(row | {"network_agrees_percent": percent(agreement)})
    return found


def _explain(
    counts: FloatArray, labels: IntArray, weights: FloatArray, seed: int, choice: DeviceChoice
) -> tuple[FloatArray, IntArray, float]:
    """The SWP of each network, the regions that decide, and the agreement on unseen traces."""
    from junctura.learning.networks.classifier import Trainer
    from junctura.learning.networks.explanation import default_hidden_neurons, find_regions

    device, unseen = choose_device(choice), np.arange(len(labels)) % _NETWORKS
    chances = weights * (unseen != np.arange(_NETWORKS)[:, None])
    with one_thread():
        trainer = Trainer(
            counts, default_hidden_neurons(counts.shape[1]), seed, device, copies=_NETWORKS
        )
        networks = trainer.fit_all(counts, labels.astype(np.float32), chances)
        given = np.array([network.probabilities(counts, device) for network in networks]) > 0.5
        swp = np.array([network.summed_weight_products for network in networks])
        regions = find_regions(swp.mean(axis=0), counts, labels, weights)
    right = given[unseen, np.arange(len(labels))] == labels
    spans = np.array([(each.start, each.stop, each.favours) for each in regions]).reshape(-1, 3)
    return swp, spans, float(np.average(right, weights=weights))
