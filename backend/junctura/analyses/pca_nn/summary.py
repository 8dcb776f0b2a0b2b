"""What a `pca-nn` split means, in words and small tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from junctura.analyses.pca_nn.figures import CLASS_NAMES
from junctura.analyses.pca_nn.split import SAMPLE_SIZE, Split
from junctura.analyses.shared.summaries import format_log_g, percent
from junctura.core.arrays import FloatArray
from junctura.learning.preprocessing import tail_size
from junctura.learning.separation.screening import Candidate
from junctura.learning.separation.stability import MIN_STABILITY

if TYPE_CHECKING:
    from junctura.analyses.pca_nn.tree import Node

# Classes stand for two groups if they put this share of the traces on their side of the valley.
_LEAST_AGREEMENT = 0.9


def summarise(split: Split, explanation: dict[str, Any]) -> dict[str, Any]:
    chosen, scanned = split.chosen, split.scan.summary()
    classified, classes = int(split.scan.usable.sum()), _classes(split)
    tail = tail_size(classified, split.parameters.tail_fraction)
    summary = {
        "headline": _headline(split, classes),
        "component": chosen.component,
        "reliable": is_reliable(split),
        "structure": "unknown" if doubt_of(split) else _structure(chosen),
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
    }
    return summary | scanned | {"notes": [*_notes(split), *split.scan.notes()]}


def summarise_tree(first: dict[str, Any], nodes: list["Node"]) -> dict[str, Any]:
    """Adds the tree to the first split's summary, whose `classes` become the final ones."""
    total = first["traces_classified"]
    rows = {"": {"class": "all", "traces": total, "share_percent": 100.0}}
    for node in nodes:
        for path, row in zip(
            node.children, _classes(node.split) if node.split else (), strict=True
        ):
            rows[path] = row | {"class": path, "share_percent": percent(row["traces"] / total)}
    tree = [
        {key: rows[node.path][key] for key in ("class", "traces", "share_percent")}
        | {
            "share_of_parent_percent": percent(
                rows[node.path]["traces"] / rows[node.path.rpartition("/")[0]]["traces"]
            ),
            "verdict": node.verdict,
        }
        for node in nodes
    ]
    leaves = [rows[node.path] for node in nodes if not node.split]
    if len(leaves) == 2:
        headline, notes = f"{first['headline']} Neither class is split again.", []
    else:
        listed = ", ".join(f"{row['class']} ({row['share_percent']:.0f}%)" for row in leaves)
        headline = f"{len(leaves)} groups from {len(leaves) - 1} splits: {listed}."
        notes = [
            "`projection`, and all that concerns components, regions and methods, is of the first "
            "split. A class's excess is over the other side of its last split."
        ]
    changed = {"headline": headline, "classes": leaves, "notes": notes + first["notes"]}
    return {"headline": headline, "tree": tree} | first | changed


def _structure(candidate: Candidate) -> str:
    return "two groups" if candidate.has_two_groups else "continuum"


def _follows(candidate: Candidate) -> str:
    return f"follows {candidate.confounding.name} (r = {candidate.confounding.correlation:.2f})"


def doubt_of(split: Split) -> str | None:
    """Why the classes cannot be relied on, if they cannot."""
    chosen = split.chosen
    if chosen.confounding.is_strong and split.parameters.component == "auto":
        return "every leading component follows an artefact of the recording"
    if not chosen.is_stable:
        return (
            f"resampling does not reproduce the split on component {chosen.component} "
            f"(stability {chosen.stability:.2f}, under {MIN_STABILITY})"
        )
    if not all(members.any() for members in split.members):
        return "the network puts every trace in one class"
    return None


def is_reliable(split: Split) -> bool:
    """Whether the classes are two groups, so that their members and shares can be quoted."""
    sound = doubt_of(split) is None and split.chosen.has_two_groups
    return sound and split.valley_agreement >= _LEAST_AGREEMENT


def _headline(split: Split, classes: list[dict[str, Any]]) -> str:
    if doubt := doubt_of(split):
        return f"No reliable classes: {doubt}."
    chosen = split.chosen
    if chosen.confounding.is_strong:
        return f"Component {chosen.component} {_follows(chosen)}, so its classes show an artefact."
    first, second = (
        f"{row['class']} ({row['share_percent']:.0f}% of traces) {_excess_words(row)}"
        for row in sorted(classes, key=lambda row: row["excess_peak_log_g0"] is None)
    )
    if chosen.has_two_groups and not is_reliable(split):
        return (
            f"No reliable classes: there are two groups, but the network puts "
            f"{1 - split.valley_agreement:.0%} of the traces on the wrong side of the valley."
        )
    if chosen.has_two_groups:
        return f"Two groups on component {chosen.component}: {first}, and {second}."
    return f"One continuum, cut in two on component {chosen.component}: {first}, and {second}."


def _excess_words(row: dict[str, Any]) -> str:
    peak = row["excess_peak_log_g0"]
    return "lacks them" if peak is None else f"has more counts near log G = {format_log_g(peak)}"


def _classes(split: Split) -> list[dict[str, Any]]:
    sides = [members[split.recording.rows] for members in split.members]
    counts = split.scan.counts[split.recording.rows]
    means = [counts[side].sum(axis=0) / max(side.sum(), 1) for side in sides]
    # Differences of roots, so that a small change in the tall gold peak does not stand out.
    excess = np.sqrt(means[0]) - np.sqrt(means[1])
    rows = []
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


def _component_row(split: Split, candidate: Candidate) -> dict[str, Any]:
    tested = candidate.valley.split.separation if candidate.valley else None
    share = split.components.variance_shares[candidate.component - 1]
    return {
        "component": candidate.component,
        "variance_percent": percent(share),
        "stability": candidate.stability,
        "gap_depth": round(tested.depth, 2) if tested else None,
        "gap_strength": tested.rounded_sigmas if tested else None,
        "verdict": _verdict(split, candidate),
    }


def _verdict(split: Split, candidate: Candidate) -> str:
    chosen = split.chosen
    if candidate.confounding.is_strong:
        finding = _follows(candidate)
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
        return f"{finding}; partly {_follows(candidate)}"
    return f"{finding}; less variance than component {chosen.component}"


def _notes(split: Split) -> Iterator[str]:
    chosen, classified = split.chosen, int(split.scan.usable.sum())
    best = max(split.candidates, key=lambda candidate: candidate.preference)
    if chosen.confounding.is_strong:
        yield (
            f"Warning: component {chosen.component} {_follows(chosen)}. Its classes describe the "
            "recording, not the junction."
        )
    if best is not chosen:
        found = (
            ", which shows two groups"
            if best.has_two_groups and not best.confounding.is_strong
            else ""
        )
        yield f"`component=auto` would take component {best.component}{found}."
    if doubt_of(split):
        yield "The classes and figures are given for inspection only. More traces may help."
    elif not chosen.has_two_groups:
        yield (
            "Nothing shows separate groups here, so read the classes as the two ends of one "
            "population, and their shares as no measure of yield. Groups that overlap widely "
            "can go unseen."
        )
    elif not is_reliable(split):
        remedy = "`cluster` parts them" if split.parameters.refine else "`refine=true` follows it"
        yield f"The classes are given for inspection only. The valley is real, and {remedy}."
    elif chosen.valley and chosen.valley.split.by_detection:
        yield (
            "The groups are the traces with a plateau and those without. Some plateaus hide under "
            "the tunnelling current; `sort` says how many may."
        )
    yield from split.scan.source_notes(*split.members)  # type: ignore[misc]
    if split.moved_share is not None:
        yield (
            "After learning the tails, the network learnt to put its boundary where traces are "
            f"sparsest. That changed the class of {split.moved_share:.1%} of them; "
            "`refine=false` learns from the tails alone."
        )
    if split.recording.has_loud_traces:
        loud_g0 = split.recording.loud_floor_g0
        yield (
            f"In some traces the noise reaches {loud_g0:.2g} G0. Set "
            f"`noise_floor_g0={loud_g0:.2g}` to keep it out of the histograms."
        )
    if classified > SAMPLE_SIZE:
        yield (
            f"Components were judged on {SAMPLE_SIZE:,} random traces, and the network was trained "
            f"on those and at most {SAMPLE_SIZE:,} of each tail. The components, tails and classes "
            "are those of all the traces."
        )
