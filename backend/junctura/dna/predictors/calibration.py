"""Turns a network's own error scale into the half-width of a 90% interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

COVERAGE = 0.9
# Lengths are pooled until a group has this many, which fixes its coverage to about ±5%.
SMALLEST_GROUP = 40


@dataclass(frozen=True)
class Calibration:
    """Split conformal prediction, by length."""

    lengths: NDArray[Any]  # (groups,), the mean of each, rising
    factors: NDArray[Any]  # (groups, outputs)
    span: NDArray[Any]  # the shortest and longest length that was checked

    def __post_init__(self) -> None:
        shaped = self.factors.ndim == 2 and self.lengths.shape == self.factors.shape[:1]
        if not shaped or self.span.shape != (2,) or min(self.factors.min(), *self.span) <= 0:
            raise ValueError("the arrays do not form a calibration")

    @classmethod
    def fit(
        cls, lengths: NDArray[Any], errors: NDArray[Any], scales: NDArray[Any]
    ) -> "Calibration":
        """From sequences drawn without regard to the training set."""
        scores = np.maximum(np.abs(errors) / scales, 1e-9)
        groups = _groups(lengths)
        ranks = [min(int(np.ceil((len(rows) + 1) * COVERAGE)), len(rows)) - 1 for rows in groups]
        factors = [np.sort(scores[rows], 0)[rank] for rows, rank in zip(groups, ranks, strict=True)]
        means = [lengths[rows].mean() for rows in groups]
        return cls(np.array(means), np.array(factors), np.array([lengths.min(), lengths.max()]))

    def factor(self, lengths: NDArray[Any], output: int) -> NDArray[np.float64]:
        every = np.arange(lengths.max(initial=0) + 1).clip(1)
        # Nothing was measured outside the span, so the interval widens in step with the distance.
        widening = np.maximum(1, np.maximum(self.span[0] / every, every / self.span[1]))
        return (np.interp(every, self.lengths, self.factors[:, output]) * widening)[lengths]


def _groups(lengths: NDArray[Any]) -> list[NDArray[Any]]:
    groups, waiting = [], np.empty(0, int)
    for length in np.unique(lengths):
        waiting = np.r_[waiting, np.flatnonzero(lengths == length)]
        if len(waiting) >= SMALLEST_GROUP and (lengths > length).sum() >= SMALLEST_GROUP:
            groups.append(waiting)
            waiting = np.empty(0, int)
    return [*groups, waiting]
