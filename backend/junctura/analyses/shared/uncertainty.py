"""Standard errors and intervals that several analyses need."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from junctura.analyses.base import Selection
from junctura.core.arrays import AnyArray, BoolArray, Float64Array, IntArray

MIN_GROUPS = 5
# Standard errors to either side of a 95% interval.
Z_95 = 1.96


def median_stderr(values: AnyArray, groups: IntArray) -> float | None:
    """Of values that come in groups that vary together.

    Woodruff's: the error of the share below the median, read back through the quantiles.
    """
    members = np.unique(groups, return_inverse=True)[1]
    if (count := members.max(initial=-1) + 1) < MIN_GROUPS:
        return None
    below = np.sign(np.median(values) - values) / 2
    sums = np.bincount(members, below - below.mean())
    share = np.sqrt(count / (count - 1) * (sums @ sums)) / len(values)
    low, high = np.quantile(values, np.clip([0.5 - Z_95 * share, 0.5 + Z_95 * share], 0, 1))
    return float((high - low) / (2 * Z_95))


def wilson_interval(share: ArrayLike, count: ArrayLike) -> Float64Array:
    """The low and high end of Wilson's 95% interval, which stays valid at a share of 0 or 1."""
    share, z2_n = np.asarray(share), Z_95**2 / np.asarray(count)
    center, half_width = share + z2_n / 2, np.sqrt(z2_n * share * (1 - share) + z2_n**2 / 4)
    return (np.array([center - half_width, center + half_width]) / (1 + z2_n)).clip(0, 1)


def junction_numbers(selection: Selection, rows: BoolArray | None = None) -> IntArray:
    """From 0 and without gaps, for all rows or those marked. One that names none has its own."""
    junction = selection.columns.get_column("junction", default=None)
    keys = selection.ids.with_columns(junction=pl.lit(junction).cast(pl.String))
    keys = keys if rows is None else keys.filter(rows)
    keys = keys.with_columns(pl.when(pl.col("junction").is_null()).then("trace").alias("trace"))
    return keys.select(pl.struct(pl.all()).rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()
