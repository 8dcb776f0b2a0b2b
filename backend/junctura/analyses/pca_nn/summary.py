"""What a `pca-nn` split means, in words and small tables."""

from collections.abc import Iterator

import numpy as np

from junctura.analyses.pca_nn.schema import (
    CLASS_NAMES,
    ComponentRow,
    ExcessRow,
    PcaNnSummary,
    TreeRow,
)
from junctura.analyses.pca_nn.split import SAMPLE_SIZE, ClassSplit, TreeNode
from junctura.analyses.shared.summaries import ExplanationSummary, Structure, format_log_g, percent
from junctura.core.arrays import FloatArray
from junctura.core.notes import Note
from junctura.learning.preprocessing import tail_size
from junctura.learning.separation.screening import Candidate


def summarise(split: ClassSplit, explanation: ExplanationSummary) -> PcaNnSummary:
    chosen = split.chosen
    classified, classes = int(split.scan.usable.sum()), _class_rows(split)
    tail = tail_size(classified, split.parameters.tail_fraction)
    return {
        "headline": _headline(split, classes),
        "component": chosen.component,
        "reliable": split.is_reliable,
        "structure": "unknown" if split.doubt else _structure(chosen),
        "stability": chosen.stability,
        "traces_classified": classified,
        "classes": classes,
        "components": [_component_row(split, candidate) for candidate in split.candidates],
        **explanation,
        "network": {
            "inputs": split.parameters.bins,
            "hidden_neurons": len(split.classifier.hidden_biases),
            "traces_in_each_tail": tail,
            "trained_on_each_tail": min(tail, SAMPLE_SIZE),
            "boundary_moved_into_gap": split.moved_share is not None,
        },
        **split.scan.summary(),
    }


def summarise_tree(first: PcaNnSummary, nodes: list[TreeNode]) -> PcaNnSummary:
    """Adds the tree to the first split's summary, whose `classes` become the leaves."""
    total = first["traces_classified"]
    rows: dict[str, ExcessRow] = {
        path: {**row, "class": path, "share_percent": percent(row["traces"] / total)}
        for node in nodes
        if node.split
        for path, row in zip(node.children, _class_rows(node.split), strict=True)
    }
    sizes = {"": total} | {path: row["traces"] for path, row in rows.items()}
    tree: list[TreeRow] = [
        {
            "class": node.path or "all",
            "traces": sizes[node.path],
            "share_percent": percent(sizes[node.path] / total),
            "share_of_parent_percent": percent(
                sizes[node.path] / sizes[node.path.rpartition("/")[0]]
            ),
            "verdict": node.verdict,
        }
        for node in nodes
    ]
    leaves = [rows[node.path] for node in nodes if not node.split]
    headline = f"{first['headline']} Neither class is split again."
    if len(leaves) > 2:
        listed = ", ".join(f"{row['class']} ({row['share_percent']:.0f}%)" for row in leaves)
        headline = f"{len(leaves)} groups from {len(leaves) - 1} splits: {listed}."
    summary: PcaNnSummary = {"headline": headline, "tree": tree, **first}
    summary.update({"headline": headline, "classes": leaves})
    return summary


def split_notes(split: ClassSplit) -> Iterator[Note]:
    chosen, classified = split.chosen, int(split.scan.usable.sum())
    best = max(split.candidates, key=lambda candidate: candidate.preference)
    if chosen.confounding.is_strong:
        yield Note.warning(
            "follows_artefact",
            f"Warning: component {chosen.component} {_describe_confounding(chosen)}. Its "
            "classes describe the recording, not the junction.",
        )
    if best is not chosen:
        found = (
            ", which shows two groups"
            if best.has_two_groups and not best.confounding.is_strong
            else ""
        )
        yield Note(
            "better_component", f"`component=auto` would take component {best.component}{found}."
        )
    if split.doubt:
        yield Note(
            "unreliable_split",
            "The classes and figures are given for inspection only. More traces may help.",
        )
    elif not chosen.has_two_groups:
        yield Note(
            "continuum",
            "Nothing shows separate groups here, so read the classes as the two ends of one "
            "population, and their shares as no measure of yield. Groups that overlap widely "
            "can go unseen.",
        )
    elif not split.is_reliable:
        remedy = "`cluster` parts them" if split.parameters.refine else "`refine=true` follows it"
        yield Note(
            "network_misses_valley",
            f"The classes are given for inspection only. The valley is real, and {remedy}.",
        )
    elif chosen.valley and chosen.valley.split.by_detection:
        yield Note(
            "split_by_detection",
            "The groups are the traces with a plateau and those without. Some plateaus hide under "
            "the tunnelling current; `sort` says how many may.",
        )
    yield from split.scan.source_notes(*split.members)
    if split.moved_share is not None:
        yield Note.method(
            "boundary_refined",
            "After learning the tails, the network learnt to put its boundary where traces are "
            f"sparsest. That changed the class of {split.moved_share:.1%} of them; "
            "`refine=false` learns from the tails alone.",
        )
    if split.sample.has_noisier_traces:
        floor_g0 = split.sample.highest_floor_g0
        yield Note(
            "noisier_traces",
            f"In some traces the noise reaches {floor_g0:.2g} G0. Set "
            f"`noise_floor_g0={floor_g0:.2g}` to keep it out of the histograms.",
        )
    if classified > SAMPLE_SIZE:
        yield Note.method(
            "trained_on_sample",
            f"Components were judged on {SAMPLE_SIZE:,} random traces, and the network was trained "
            f"on those and at most {SAMPLE_SIZE:,} of each tail. The components, tails and classes "
            "are those of all the traces.",
        )


def _structure(candidate: Candidate) -> Structure:
    return "two groups" if candidate.has_two_groups else "continuum"


def _describe_confounding(candidate: Candidate) -> str:
    return f"follows {candidate.confounding.name} (r = {candidate.confounding.correlation:.2f})"


def _headline(split: ClassSplit, classes: list[ExcessRow]) -> str:
    if doubt := split.doubt:
        return f"No reliable classes: {doubt}."
    chosen = split.chosen
    if chosen.confounding.is_strong:
        follows = _describe_confounding(chosen)
        return f"Component {chosen.component} {follows}, so its classes show an artefact."
    first, second = (
        f"{row['class']} ({row['share_percent']:.0f}% of traces) {_describe_excess(row)}"
        for row in sorted(classes, key=lambda row: row["excess_peak_log_g0"] is None)
    )
    if chosen.has_two_groups and not split.is_reliable:
        return (
            f"No reliable classes: there are two groups, but the network puts "
            f"{1 - split.valley_agreement:.0%} of the traces on the wrong side of the valley."
        )
    if chosen.has_two_groups:
        return f"Two groups on component {chosen.component}: {first}, and {second}."
    return f"One continuum, cut in two on component {chosen.component}: {first}, and {second}."


def _describe_excess(row: ExcessRow) -> str:
    peak = row["excess_peak_log_g0"]
    return "lacks them" if peak is None else f"has more counts near log G = {format_log_g(peak)}"


def _class_rows(split: ClassSplit) -> list[ExcessRow]:
    sides = [members[split.sample.rows] for members in split.members]
    counts = split.scan.counts[split.sample.rows]
    means = [counts[side].sum(axis=0) / max(side.sum(), 1) for side in sides]
    # Differences of roots, so that a small change in the tall gold peak does not stand out.
    excess = np.sqrt(means[0]) - np.sqrt(means[1])
    rows: list[ExcessRow] = []
    for name, members, own in zip(CLASS_NAMES, split.members, (excess, -excess), strict=True):
        start, peak, stop = _largest_excess(own, split.scan.log_g_edges)
        rows.append(
            {
                "class": name,
                "traces": int(members.sum()),
                "share_percent": percent(members.sum() / split.rows.sum()),
                "excess_from_log_g0": start,
                "excess_to_log_g0": stop,
                "excess_peak_log_g0": peak,
            }
        )
    return rows


def _largest_excess(excess: FloatArray, edges: FloatArray) -> tuple[float | None, ...]:
    """The start, centre of weight and end of the stretch of bins that holds the most excess."""
    marked = excess > 0.1 * np.abs(excess).max()
    stretches = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    if not stretches.size:
        return None, None, None
    start, stop = max(stretches, key=lambda ends: np.sum(excess[ends[0] : ends[1]] ** 2))
    centers = (edges[start:stop] + edges[start + 1 : stop + 1]) / 2
    peak = np.average(centers, weights=excess[start:stop] ** 4)
    return tuple(round(float(value), 2) + 0.0 for value in (edges[start], peak, edges[stop]))


def _component_row(split: ClassSplit, candidate: Candidate) -> ComponentRow:
    separation = candidate.valley.split.separation if candidate.valley else None
    share = split.components.variance_shares[candidate.component - 1]
    return {
        "component": candidate.component,
        "variance_percent": percent(share),
        "stability": candidate.stability,
        "gap_depth": round(separation.depth, 2) if separation else None,
        "gap_strength": separation.rounded_sigmas if separation else None,
        "verdict": _verdict(split, candidate),
    }


def _verdict(split: ClassSplit, candidate: Candidate) -> str:
    chosen = split.chosen
    if candidate.confounding.is_strong:
        finding = _describe_confounding(candidate)
    elif not candidate.is_stable:
        finding = "not reproduced by resampling"
    else:
        finding = _structure(candidate)
    if candidate is chosen:
        return f"chosen: {finding}"
    if candidate.confounding.is_strong or not candidate.is_stable:
        return finding
    if split.parameters.component != "auto":
        return f"{finding}; not the one asked for"
    if candidate.valley:
        return f"{finding}; a weaker gap than component {chosen.component}"
    if chosen.valley:
        return "no gap of its own"
    if candidate.confounding.is_moderate and not chosen.confounding.is_moderate:
        return f"{finding}; partly {_describe_confounding(candidate)}"
    return f"{finding}; less variance than component {chosen.component}"
