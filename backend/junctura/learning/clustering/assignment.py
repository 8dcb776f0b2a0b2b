"""How likely each group is for any point, learnt from the points that a method grouped."""

from dataclasses import dataclass

import numpy as np

from junctura.learning.clustering.kmeans import kmeans
from junctura.learning.clustering.mixture import Mixture
from junctura.learning.clustering.number import renumbered
from junctura.learning.components import Floats, Rows

_MOST_PIECES = 4
_POINTS_PER_PIECE = 150
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Assignment:
    """A few Gaussians for each group, so that it may have any shape."""

    mixture: Mixture
    # (groups, Gaussians): which belong to which.
    members: Floats

    @classmethod
    def of(cls, points: Floats, labels: Rows, least_variance: float) -> "Assignment":
        pieces = labels * _MOST_PIECES
        for label in np.unique(labels):
            rows = labels == label
            count = int(np.clip(rows.sum() // _POINTS_PER_PIECE, 1, _MOST_PIECES))
            pieces[rows] += kmeans(points[rows], count, seed=0, starts=1)
        members = np.unique(pieces) // _MOST_PIECES == np.arange(labels.max() + 1)[:, None]
        mixture = Mixture.of_labels(points, renumbered(pieces), least_variance)
        return cls(mixture, members.astype(np.float32))

    def chances(self, points: Floats) -> Floats:
        """(points, groups)."""
        parts = np.array_split(points, 1 + len(points) // _ROWS_AT_ONCE)
        return np.vstack([(self.members @ self.mixture.chances(part)[0]).T for part in parts])
