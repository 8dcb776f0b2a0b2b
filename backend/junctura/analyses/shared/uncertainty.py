"""Standard errors and intervals that several analyses need."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from junctura.analyses.base import Selection

MIN_GROUPS = 5
# Standard errors to either side of a 95% interval.
Z_95 = 1.96


def median_stderr(values: NDArray[Any], groups: NDArray[np.integer]) -> float | None:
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


def wilson_interval(share: ArrayLike, count: ArrayLike) -> NDArray[np.float64]:
    """The low and high end of Wilson's 95% interval, which stays honest at a share of 0 or 1."""
    share, pull = np.asarray(share), Z_95**2 / np.asarray(count)
    middle, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (np.array([middle - reach, middle + reach]) / (1 + pull)).clip(0, 1)


def junction_numbers(
    selection: Selection, rows: NDArray[np.bool_] | None = None
) -> NDArray[np.int64]:
    """From 0 and without gaps, for all rows or those marked. One that names none has its own."""
    junction = selection.columns.get_column("junction", default=None)
    keys = selection.ids.with_columns(junction=pl.lit(junction).cast(pl.String))
    keys = keys if rows is None else keys.filter(rows)
    keys = keys.with_columns(pl.when(pl.col("junction").is_null()).then("trace").alias("trace"))
    return keys.select(pl.struct(pl.all()).rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()
