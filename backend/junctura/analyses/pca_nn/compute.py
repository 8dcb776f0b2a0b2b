"""What is kept of `pca-nn`: its summary, table, arrays and model."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.base import Result
from junctura.analyses.pca_nn.figures import CLASS_NAMES
from junctura.analyses.pca_nn.split import Split
from junctura.analyses.pca_nn.summary import summarise, summarise_tree
from junctura.analyses.pca_nn.tree import grow
from junctura.analyses.shared.classes import class_arrays, class_table, unclassified_notes
from junctura.analyses.shared.network_explanation import ExplanationReport
from junctura.analyses.shared.plateau_measures import EVIDENCE_RESOLUTION
from junctura.analyses.shared.trace_network import TraceNetwork
from junctura.core.progress import Progress, subprogress
from junctura.core.threads import one_thread
from junctura.learning.networks.device import choose_device
from junctura.learning.networks.explanation import accuracy_by_bins, explain
from junctura.learning.networks.validation import CrossValidation

_FOLDS = 2


def result_of(split: Split, progress: Progress) -> Result:
    scan, nodes = split.scan, grow(split, subprogress(progress, 0, 0.7))
    deeper = {node.path: node.split for node in nodes[1:] if node.split}
    branches = {path: each.classifier for path, each in deeper.items()}
    network = TraceNetwork.of_scan(scan, split.classifier, CLASS_NAMES, branches=branches)
    with one_thread():
        progress(0.7, "Trying simpler methods")
        explained = _explained(split)
        classes = network.classify(scan.counts, scan.usable, choose_device(split.parameters.device))
    summary = summarise(split, explained.summary("agreement_percent") if explained else {})
    summary["notes"] += unclassified_notes(classes)
    if split.parameters.depth > 1:
        summary = summarise_tree(summary, nodes)
    arrays = class_arrays(scan, classes) | _arrays(split)
    arrays |= explained.arrays(scan.usable) if explained else {}
    for path, each in deeper.items():
        arrays |= _weights(each, path.replace("/", "") + "_")
    projection = pl.Series(split.projection, nan_to_null=True).cast(pl.Float64).round(4)
    table = class_table(scan, classes, projection=projection)
    return Result(summary, table, arrays, network.to_bytes())


def _explained(split: Split) -> ExplanationReport | None:
    """There are no labels, so simpler methods are scored on reproducing the network's classes."""
    rows, parameters, scan = split.recording.rows, split.parameters, split.scan
    labels = split.members[1][rows].astype(np.intp)
    if np.bincount(labels, minlength=2).min() < 2 * _FOLDS:
        return None
    device, number = choose_device(parameters.device), split.chosen.component
    counts = scan.counts[rows]
    examples = CrossValidation(counts, labels, np.ones(len(rows)), _FOLDS, parameters.seed, device)
    vectors = split.components.vectors[[number - 1]]
    explanation = explain(examples, split.seeds, vectors, counts.mean(axis=0))
    by_bins = accuracy_by_bins(examples) if parameters.bin_sweep else {}
    return ExplanationReport(
        explanation,
        examples,
        rows,
        CLASS_NAMES,
        scan.log_g_edges,
        by_bins,
        None,
        [number],
        scan.counts,
    )


def _arrays(split: Split) -> dict[str, NDArray[Any]]:
    return (
        _weights(split, "")
        | _separation(split)
        | {
            "correlation": split.correlation.astype(np.float32),
            "components": split.components.vectors,
            "variance_shares": split.components.variance_shares,
            "tail_limits": np.array(split.tail_limits),
        }
    )


def _separation(split: Split) -> dict[str, NDArray[Any]]:
    """The sample along the axis of its valley, or else along the best one between its classes."""
    in_b, valley = split.members[1][split.recording.rows], split.chosen.valley
    measures, sides = split.measures, (np.flatnonzero(~in_b), np.flatnonzero(in_b))
    tested = valley.split if valley else measures.test_split(*sides)
    scores, axis = tested.scores(measures), "Plateau measures combined (the means lie 1 apart)"
    few_plateaus = not valley and measures.detected.mean() < 0.5
    if measures.evidence is not None and (tested.by_detection or few_plateaus):
        scores = measures.evidence * EVIDENCE_RESOLUTION
        axis = "Logarithm of the evidence for a plateau"
    placed = np.isfinite(scores)
    return {
        "separation": scores[placed].astype(np.float32),
        "separation_in_b": in_b[placed],
        "separation_axis": np.array(axis),
    }


def _weights(split: Split, prefix: str) -> dict[str, NDArray[Any]]:
    number = split.chosen.component
    return {
        f"{prefix}swp_by_seed": np.array([each.summed_weight_products for each in split.seeds]),
        f"{prefix}component": np.array(number),
        f"{prefix}component_weights": split.components.vectors[number - 1],
    }
