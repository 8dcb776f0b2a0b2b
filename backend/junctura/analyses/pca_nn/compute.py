"""`pca-nn`, from a selection to its result."""

import numpy as np
import polars as pl

from junctura.analyses.base import Context, Result, Selection
from junctura.analyses.pca_nn.schema import CLASS_NAMES, PcaNnParameters, PcaNnSummary
from junctura.analyses.pca_nn.split import ClassSplit, check_tails, grow_tree, split_rows
from junctura.analyses.pca_nn.summary import split_notes, summarise, summarise_tree
from junctura.analyses.shared.classes import class_arrays, class_table, unclassified_notes
from junctura.analyses.shared.network_explanation import ExplanationReport
from junctura.analyses.shared.plateau_measures import EVIDENCE_RESOLUTION
from junctura.analyses.shared.scan import scan_selection
from junctura.analyses.shared.trace_network import TraceNetwork
from junctura.core.arrays import NamedArrays
from junctura.core.notes import Note
from junctura.core.progress import subprogress
from junctura.core.threads import one_thread
from junctura.learning.networks.device import choose_device
from junctura.learning.networks.explanation import accuracy_by_bins, explain
from junctura.learning.networks.validation import CrossValidation

_FOLDS = 2
_FIRST_SPLIT_NOTE = Note(
    "first_split_only",
    "`projection`, and all that concerns components, regions and methods, is of the first split. "
    "A class's excess is over the other side of its last split.",
)


def find_two_classes(
    selection: Selection, parameters: PcaNnParameters, context: Context
) -> Result[PcaNnSummary]:
    first_share = 0.8 if parameters.depth == 1 else 0.4
    progress = subprogress(context.progress, 0, first_share)
    device = choose_device(parameters.device)
    check_tails(len(selection), len(selection), parameters.tail_fraction)
    scan = scan_selection(selection, parameters, subprogress(progress, 0, 0.5))
    split = split_rows(scan, scan.usable, parameters, progress)
    progress = subprogress(context.progress, first_share, 1)
    nodes = grow_tree(split, subprogress(progress, 0, 0.7))
    deeper = {node.path: node.split for node in nodes[1:] if node.split}
    branches = {path: each.classifier for path, each in deeper.items()}
    network = TraceNetwork.from_scan(scan, split.classifier, CLASS_NAMES, branches=branches)
    with one_thread():
        progress(0.7, "Trying simpler methods")
        report = _explain(split)
        classes = network.classify(scan.counts, scan.usable, device)
    summary = summarise(split, report.summary("agreement_percent") if report else {})
    notes = [*split_notes(split), *scan.notes(), *unclassified_notes(classes)]
    if deeper:
        notes.insert(0, _FIRST_SPLIT_NOTE)
    if parameters.depth > 1:
        summary = summarise_tree(summary, nodes)
    arrays = class_arrays(scan, classes) | _weight_arrays(split, "") | _separation_arrays(split)
    arrays |= {
        "correlation": split.correlation.astype(np.float32),
        "components": split.components.vectors,
        "variance_shares": split.components.variance_shares,
        "tail_limits": np.array(split.tail_limits),
    }
    arrays |= report.arrays(scan.usable) if report else {}
    for path, each in deeper.items():
        arrays |= _weight_arrays(each, path.replace("/", "") + "_")
    projection = pl.Series(split.projection, nan_to_null=True).cast(pl.Float64).round(4)
    table = class_table(scan, classes, projection=projection)
    return Result(summary, table, arrays, network.to_bytes(), notes=notes)


def _explain(split: ClassSplit) -> ExplanationReport | None:
    """There are no labels, so simpler methods are scored on reproducing the network's classes."""
    rows, parameters, scan = split.sample.rows, split.parameters, split.scan
    labels = split.members[1][rows].astype(np.intp)
    if np.bincount(labels, minlength=2).min() < 2 * _FOLDS:
        return None
    device, number = choose_device(parameters.device), split.chosen.component
    counts, seed = scan.counts[rows], parameters.seed
    validation = CrossValidation(counts, labels, np.ones(len(rows)), _FOLDS, seed, device)
    vectors, edges = split.components.vectors[[number - 1]], scan.log_g_edges
    explanation = explain(validation, split.seeds, vectors, counts.mean(axis=0))
    by_bins = accuracy_by_bins(validation) if parameters.bin_sweep else {}
    return ExplanationReport(
        explanation, validation, CLASS_NAMES, edges, scan.counts, by_bins, first_component=number
    )


def _separation_arrays(split: ClassSplit) -> NamedArrays:
    """The sample along the axis of its valley, or else along the best one between its classes."""
    in_b, valley = split.members[1][split.sample.rows], split.chosen.valley
    measures, sides = split.measures, (np.flatnonzero(~in_b), np.flatnonzero(in_b))
    tested = valley.split if valley else measures.test_split(*sides)
    scores, axis = tested.scores(measures), "Plateau measures combined (the means lie 1 apart)"
    few_plateaus = not valley and measures.detected.mean() < 0.5
    if measures.evidence is not None and (tested.by_detection or few_plateaus):
        scores = measures.evidence * EVIDENCE_RESOLUTION
        axis = "Logarithm of the evidence for a plateau"
    has_score = np.isfinite(scores)
    return {
        "separation": scores[has_score].astype(np.float32),
        "separation_in_b": in_b[has_score],
        "separation_axis": np.array(axis),
    }


def _weight_arrays(split: ClassSplit, prefix: str) -> NamedArrays:
    number = split.chosen.component
    return {
        f"{prefix}swp_by_seed": np.array([each.summed_weight_products for each in split.seeds]),
        f"{prefix}component": np.array(number),
        f"{prefix}component_weights": split.components.vectors[number - 1],
    }
