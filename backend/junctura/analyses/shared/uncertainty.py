"""Standard errors and intervals that several analyses need."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
