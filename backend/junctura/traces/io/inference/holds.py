"""Tells numbered files of one held junction each from the pieces of a continuous recording."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.spool import spread

_BLOCKS = 16
_BLOCK_SAMPLES = 256
_MOST_FILES = 64


def are_separate_holds(samples: NDArray[Any], edges: NDArray[np.int64]) -> bool:
    """Whether most files stay at one level, which changes far more between them than within."""
    lengths = np.diff(edges)
    firsts = np.flatnonzero(np.minimum(lengths[:-1], lengths[1:]) >= _BLOCKS)
    if len(firsts) < 2:
        return False
    firsts = firsts[spread(len(firsts), _MOST_FILES)]
    own, following = (
        np.array([_log_levels(samples[edges[i] : edges[i + 1]]) for i in files])
        for files in (firsts, firsts + 1)
    )
    between, within = np.abs(following[:, 0] - own[:, -1]), np.median(np.abs(np.diff(own)), axis=1)
    is_steady = np.ptp(own, axis=1) < 1
    return bool(np.mean(is_steady & (between > 3 * within)) > 0.4)


def _log_levels(signal: NDArray[Any]) -> NDArray[np.float64]:
    """At even places from one end to the other; NaN where it is not positive."""
    width = min(len(signal) // _BLOCKS, _BLOCK_SAMPLES)
    starts = np.linspace(0, len(signal) - width, _BLOCKS).astype(np.int64)
    means = signal[starts[:, None] + np.arange(width)].mean(axis=1, dtype=np.float64)
    return np.log10(np.where((means > 0) & (means < np.inf), means, np.nan))
