"""Where vectors lie about a reference vector: Albrecht's three coordinates."""

from dataclasses import dataclass

import numpy as np

from junctura.core.arrays import FloatArray, IntArray

_ROWS_AT_A_TIME = 1024


@dataclass(frozen=True)
class Cylinder:
    """Of each vector X, with Y = X − R. All are NaN for a vector with a missing value."""

    # ‖Y‖.
    distance: FloatArray
    # Between Y and −R; NaN where Y is zero.
    angle_deg: FloatArray
    # The share of points where X > R.
    share_above: FloatArray

    def cartesian(self, rows: IntArray) -> FloatArray:
        """(rows, 3): along −R, across it, and the share above."""
        distance, angle = self.distance[rows], np.radians(np.nan_to_num(self.angle_deg[rows]))
        return np.column_stack(
            [distance * np.cos(angle), distance * np.sin(angle), self.share_above[rows]]
        )


def cylinder_of(vectors: FloatArray, reference: FloatArray, origin: float = 0.0) -> Cylinder:
    """X is `origin` plus a row of `vectors`, and R is `origin` plus `reference`."""
    axis = -(reference + origin) / np.linalg.norm(reference + origin)
    squares, along, above = np.empty((3, len(vectors)))
    for start in range(0, len(vectors), _ROWS_AT_A_TIME):
        rows = slice(start, start + _ROWS_AT_A_TIME)
        differences = np.subtract(vectors[rows], reference, dtype=np.float64)
        squares[rows] = np.einsum("ij,ij->i", differences, differences)
        along[rows] = differences @ axis
        above[rows] = np.count_nonzero(differences > 0, axis=1)
    distance = np.sqrt(squares)
    cosine = along / np.where(distance > 0, distance, np.nan)
    return Cylinder(
        distance,
        angle_deg=np.degrees(np.arccos(cosine.clip(-1, 1))),
        share_above=np.where(np.isnan(distance), np.nan, above / len(reference)),
    )
