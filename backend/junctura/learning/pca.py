"""Principal component analysis."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from junctura.core.arrays import FloatArray


@dataclass(frozen=True)
class Components:
    # (components, inputs), of unit length, largest eigenvalue first.
    vectors: FloatArray
    # Each eigenvalue over the sum of all.
    variance_shares: FloatArray

    def __len__(self) -> int:
        return len(self.vectors)


def principal_components(matrix: FloatArray, count: int) -> Components:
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


def fit_projection(points: FloatArray, count: int) -> Callable[[FloatArray], FloatArray]:
    """A function that projects onto the `count` leading components; 0 for any that is missing."""
    mean = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = points - mean
    vectors = principal_components((centred.T @ centred).astype(np.float64), count).vectors
    basis = np.zeros((points.shape[1], count), np.float32)
    basis[:, : len(vectors)] = vectors.T
    return lambda others: (others - mean) @ basis
