"""The stretches of bins on which a network's decision rests, found from its SWP."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from junctura.learning.components import Floats
from junctura.learning.smoothing import gaussian_smoother
from junctura.learning.validation import Labels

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


def find_regions(swp: Floats, counts: Floats, labels: Labels, weights: Floats) -> list[Region]:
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


def region_basis(regions: list[Region], bins: int, width: int | None = None) -> Floats:
    """(bins, regions): sums a histogram over each region. Empty columns fill it to `width`."""
    basis = np.zeros((bins, width or len(regions)), np.float32)
    for column, region in enumerate(regions):
        basis[region.start : region.stop, column] = 1
    return basis


def _regions_for(
    label: int, swp: Floats, counts: Floats, labels: Labels, weights: Floats
) -> list[Region]:
    """Every stretch that favours a class, the one that sets it apart most first."""
    own, others = (weights * rows for rows in (labels == label, labels != label))
    parts = swp * ((own / own.sum() - others / others.sum()).astype(counts.dtype) @ counts)
    # A large weight on a bin that hardly varies decides nothing.
    pull = gaussian_smoother(len(swp), max(len(swp) / 80, 0.3)) @ (swp * counts.std(axis=0))
    regions = []
    for first, last in np.flatnonzero(np.diff(pull > 0, prepend=0, append=0)).reshape(-1, 2):
        strong = first + np.flatnonzero(pull[first:last] >= _EDGE * pull[first:last].max())
        start, stop = int(strong[0]), int(strong[-1]) + 1
        share = parts[start:stop].sum() / (np.abs(parts).sum() or 1)
        regions.append(Region(start, stop, label, float(share)))
    return sorted(regions, key=lambda region: -region.share)


def _overlap(first: Region, second: Region) -> bool:
    return first.start < second.stop and second.start < first.stop


def _explained(sums: Floats, labels: Labels, weights: Floats) -> float:
    """The variance of the labels that a plane through the roots of these sums accounts for."""
    covariance = np.cov(np.vstack([np.sqrt(sums), labels]), aweights=weights)
    return float(covariance[-1, :-1] @ np.linalg.pinv(covariance[:-1, :-1]) @ covariance[-1, :-1])
