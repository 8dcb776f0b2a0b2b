"""The standard error of a median, where values come in groups that vary together."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FEWEST_GROUPS = 5


def median_stderr(values: NDArray[Any], groups: NDArray[np.integer]) -> float | None:
    """Woodruff's: the error of the share below the median, read back through the quantiles."""
    members = np.unique(groups, return_inverse=True)[1]
    if (count := members.max(initial=-1) + 1) < FEWEST_GROUPS:
        return None
    below = np.sign(np.median(values) - values) / 2
    sums = np.bincount(members, below - below.mean())
    share = np.sqrt(count / (count - 1) * (sums @ sums)) / len(values)
    low, high = np.quantile(values, np.clip([0.5 - 1.96 * share, 0.5 + 1.96 * share], 0, 1))
    return float((high - low) / (2 * 1.96))
