"""Why there are so many classes: rows for the summary, notes, and arrays for the figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from junctura.analyses.cluster.schema import ClassCountRow
from junctura.analyses.shared.summaries import CHOSEN_VERDICT
from junctura.core.arrays import NamedArrays
from junctura.core.notes import Note
from junctura.core.wording import counted
from junctura.learning.clustering.merging import Partition
from junctura.learning.clustering.pipeline import Clustering
from junctura.learning.separation.splits import MARGINAL_SIGMAS
from junctura.learning.separation.unimodality import CRITICAL_SIGMAS

_MAX_GAP_BINS = 60


def class_count_rows(clustering: Clustering) -> list[ClassCountRow]:
    """From one class to a few more than were chosen."""
    return [
        {
            "groups": count,
            "weakest_gap_sigmas": each.gap.separation.rounded_sigmas if each.gap else None,
            "gap_depth_percent": round(100 * each.gap.separation.depth) if each.gap else None,
            "verdict": _verdict(each, clustering.chosen),
        }
        for count, each in clustering.by_count.items()
        if count <= clustering.chosen.count + 3 and len(clustering.by_count) > 1
    ]


def _verdict(partition: Partition, chosen: Partition) -> str:
    if partition is chosen:
        return CHOSEN_VERDICT
    if partition.count < chosen.count:
        return "too few: more groups stand apart"
    return "too many: two have no gap between them"


def gap_arrays(clustering: Clustering, names: Sequence[str]) -> NamedArrays:
    """The weakest gap among the clusters, which have `names`; and the best rejected split."""
    arrays: NamedArrays = {"critical_sigmas": np.array(CRITICAL_SIGMAS)}
    rejected = clustering.by_count.get(clustering.chosen.count + 1)
    for key, partition in [("weakest", clustering.chosen), ("refused", rejected)]:
        if partition and partition.gap:
            scores = partition.gap.scores(clustering.measures)
            sides = [
                scores[(partition.labels == n) & np.isfinite(scores)]
                for n in partition.weakest_pair
            ]
            if not all(map(len, sides)):
                continue
            origin, step = sides[0].mean(), sides[1].mean() - sides[0].mean()
            sides = [(side - origin) / (step or 1) for side in sides]
            bins = int(np.clip(4 * sum(map(len, sides)) ** (1 / 3), 12, _MAX_GAP_BINS))
            low, high = np.quantile(np.concatenate(sides), [0.002, 0.998])
            edges = np.linspace(min(low, 0) - 0.2, max(high, 1) + 0.2, bins + 1)
            arrays[f"{key}_edges"] = edges
            arrays[f"{key}_counts"] = np.array([np.histogram(side, edges)[0] for side in sides])
            arrays[f"{key}_sigmas"] = np.array(partition.gap.separation.rounded_sigmas)
    if clustering.chosen.gap:
        arrays["weakest_names"] = np.array(
            [names[label] for label in clustering.chosen.weakest_pair]
        )
    return arrays


def evidence_notes(clustering: Clustering, names: Sequence[str], noun: str) -> Iterator[Note]:
    chosen, fitted, total = clustering.chosen, len(clustering.sample), len(clustering.labels)
    if not chosen.is_separated:
        first, second = (names[label] for label in chosen.weakest_pair)
        yield Note(
            "no_gap",
            f"There is no clear gap between {first} and {second}, so they may be two parts of one "
            "population, and their shares depend on where it was cut.",
        )
    if len(clustering.by_count) == 1 and total < 16:
        yield Note(
            "too_few_to_split", f"With only {counted(total, noun)}, no second class was sought."
        )
    elif (
        further := clustering.by_count.get(chosen.count + 1)
    ) and further.sigmas >= MARGINAL_SIGMAS:
        yield Note(
            "further_class_likely",
            "One class more is nearly supported. More data would settle it, and "
            f"`clusters={further.count}` shows what a further cut gives.",
        )
    elif clustering.by_count and chosen.count == 1:
        yield Note(
            "one_class",
            f"No gap parts the {noun}s into two classes. Classes that overlap widely, or have "
            "under about 20 members, go unseen; set `clusters` to cut them all the same.",
        )
    if fitted < total:
        yield Note(
            "clustered_on_sample",
            f"Classes were found in a random sample of {fitted:,} {noun}s. The other "
            f"{total - fitted:,} were assigned to them, by a rule that agrees with "
            f"{clustering.agreement:.1%} of the sample.",
        )
