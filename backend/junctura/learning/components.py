"""Principal components of a correlation matrix, and the tails of a projection onto one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Components:
    # (components, inputs), of unit length, largest eigenvalue first.
    vectors: Floats
    # Each eigenvalue over the sum of all.
    variance_shares: Floats

    def __len__(self) -> int:
        return len(self.vectors)


def principal_components(matrix: Floats, count: int) -> Components:
    """Up to `count` leading eigenvectors of a correlation or covariance matrix.

    Those that hold no variance are left out. Each is signed so that its weights rise, on the
    whole, from the first input to the last.
    """
    values, vectors = np.linalg.eigh(matrix)
    leading = np.flatnonzero(values > 1e-6 * max(values[-1], 1e-6))[::-1][:count]
    vectors = vectors[:, leading].T
    trend = vectors @ np.linspace(-1, 1, len(matrix))
    return Components(
        vectors=np.where(trend[:, None] < 0, -vectors, vectors),
        variance_shares=values[leading] / np.trace(matrix),
    )


def standardised(values: Floats) -> Floats:
    """Each column with mean 0 and variance 1; a constant one becomes 0."""
    # Taking the first row off leaves a constant column at exactly zero. Sums run down columns.
    centred = np.subtract(values, values[0], order="F")
    centred -= centred.mean(axis=0)
    spread = np.sqrt(np.mean(centred**2, axis=0))
    return centred / np.where(spread > 0, spread, np.inf)


def tail_size(rows: int, fraction: float) -> int:
    # Without the margin, 0.29 × 100 rounds down to 28.
    return int(rows * fraction + 1e-9)


def tails(projection: Floats, fraction: float) -> tuple[Rows, Rows]:
    """The rows with the lowest values and those with the highest, `fraction` of all in each."""
    order = np.argsort(projection, kind="stable")
    size = tail_size(len(order), fraction)
    return order[:size], order[len(order) - size :]


def at_most(rows: Rows, limit: int, random: np.random.Generator) -> Rows:
    """All of `rows`, or a random sample of `limit` of them."""
    return rows if len(rows) <= limit else np.sort(random.choice(rows, limit, replace=False))
