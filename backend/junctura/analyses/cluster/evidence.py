"""Why there are so many classes: rows for the summary, notes, and arrays for the figures."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.wording import counted
from junctura.learning.clustering.merging import Partition
from junctura.learning.clustering.pipeline import Clustering
from junctura.learning.separation.splits import MARGINAL_SIGMAS
from junctura.learning.separation.unimodality import CRITICAL_SIGMAS

_BINS = 60


def number_rows(groups: Clustering) -> list[dict[str, Any]]:
    """From one class to a few more than were chosen."""
    return [
        {
            "groups": count,
            "weakest_gap_sigmas": each.gap.separation.rounded_sigmas if each.gap else None,
            "gap_depth_percent": round(100 * each.gap.separation.depth) if each.gap else None,
            "verdict": _verdict(each, groups.chosen),
        }
        for count, each in groups.by_count.items()
        if count <= groups.chosen.count + 3 and len(groups.by_count) > 1
    ]


def _verdict(grouping: Partition, chosen: Partition) -> str:
    if grouping is chosen:
        return "chosen"
    if grouping.count < chosen.count:
        return "too few: more groups stand apart"
    return "too many: two have no gap between them"


def gap_arrays(groups: Clustering, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """The weakest gap among the groups, which have `names`; and the best split that was refused."""
    arrays: dict[str, NDArray[Any]] = {"critical_sigmas": np.array(CRITICAL_SIGMAS)}
    refused = groups.by_count.get(groups.chosen.count + 1)
    for key, grouping in [("weakest", groups.chosen), ("refused", refused)]:
        if grouping and grouping.gap:
            scores = grouping.gap.scores(groups.measures)
            sides = [
                scores[(grouping.labels == n) & np.isfinite(scores)] for n in grouping.weakest_pair
            ]
            if not all(map(len, sides)):
                continue
            origin, step = sides[0].mean(), sides[1].mean() - sides[0].mean()
            sides = [(side - origin) / (step or 1) for side in sides]
            bins = int(np.clip(4 * sum(map(len, sides)) ** (1 / 3), 12, _BINS))
            low, high = np.quantile(np.concatenate(sides), [0.002, 0.998])
            edges = np.linspace(min(low, 0) - 0.2, max(high, 1) + 0.2, bins + 1)
            arrays[f"{key}_edges"] = edges
            arrays[f"{key}_counts"] = np.array([np.histogram(side, edges)[0] for side in sides])
            arrays[f"{key}_sigmas"] = np.array(grouping.gap.separation.rounded_sigmas)
    if groups.chosen.gap:
        arrays["weakest_names"] = np.array([names[label] for label in groups.chosen.weakest_pair])
    return arrays


def evidence_notes(groups: Clustering, names: Sequence[str], noun: str) -> Iterator[str]:
    chosen, fitted, total = groups.chosen, len(groups.sample), len(groups.labels)
    if not chosen.is_separated:
        first, second = (names[label] for label in chosen.weakest_pair)
        yield (
            f"There is no clear gap between {first} and {second}, so they may be two parts of one "
            "population, and their shares depend on where it was cut."
        )
    if len(groups.by_count) == 1 and total < 16:
        yield f"With only {counted(total, noun)}, no second class was sought."
    elif (further := groups.by_count.get(chosen.count + 1)) and further.sigmas >= MARGINAL_SIGMAS:
        yield (
            "One class more is nearly supported. More data would settle it, and "
            f"`clusters={further.count}` shows what a further cut gives."
        )
    elif groups.by_count and chosen.count == 1:
        yield (
            f"No gap parts the {noun}s into two classes. Classes that overlap widely, or have "
            "under about 20 members, go unseen; set `clusters` to cut them all the same."
        )
    if fitted < total:
        yield (
            f"Classes were found in a random sample of {fitted:,} {noun}s. The other "
            f"{total - fitted:,} were assigned to them, by a rule that agrees with "
            f"{groups.agreement:.1%} of the sample."
        )
