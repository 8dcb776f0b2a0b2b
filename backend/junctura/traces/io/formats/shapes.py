"""What numbers show of themselves in any unit: which way time runs, and which line is an axis."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.spool import fetched, spread

_HEAD = 2**16
_FLICKER_SAMPLES = 256


def head_of(line: NDArray[Any]) -> NDArray[np.float64]:
    """The finite values at the start of a line."""
    values = fetched(line[:_HEAD]).astype(np.float64)
    return values[np.isfinite(values)]


def is_axis(values: NDArray[np.float64]) -> bool:
    """Whether these move steadily, as time, distance or a piezo ramp do; they may restart."""
    if len(values) < 4:
        return False
    moves = np.diff(values)
    sizes = np.abs(moves)
    usual = np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]
    steady = np.abs(sizes - usual) < 0.5 * usual
    turns = np.count_nonzero((moves[1:] > 0) != (moves[:-1] > 0))
    # Tunnelling falls steadily too, in logarithms, so a falling axis must be more exact.
    falls = np.count_nonzero(moves < 0) > 0.75 * len(moves)
    if (
        np.count_nonzero(steady) >= (0.98 if falls else 0.85) * len(moves)
        and turns < len(moves) / 4
    ):
        return True
    # Measured with jitter, and perhaps restarting. Logarithms of making traces reach lower.
    if len(values) >= 256 and values.min() > -2:
        coarse = np.diff(values[: len(values) // 8 * 8].reshape(-1, 8).mean(axis=1))
        if np.mean(np.abs(coarse - np.median(coarse)) < 0.3 * np.median(coarse)) > 0.85:
            return True
    # Measured, rounded or unevenly sampled.
    thinned = values[spread(len(values), 64)]
    rise = thinned[-1] - thinned[0]
    if not rise or len(thinned) < 8:
        return False
    bend = np.abs(thinned - np.linspace(thinned[0], thinned[-1], len(thinned))).max() / abs(rise)
    return bool(bend < 0.03 or (bend < 0.3 and (moves >= 0).all() and usual > 0))


def is_constant(values: NDArray[np.float64]) -> bool:
    """As a bias is, within its noise."""
    return len(values) > 0 and bool(np.ptp(values) <= 0.05 * abs(values[0]))


def is_whole(values: NDArray[Any]) -> bool:
    finite = values[np.isfinite(values)]
    return len(finite) > 0 and bool((finite == np.round(finite)).all())


def is_counter(values: NDArray[np.float64]) -> bool:
    """Whether these number traces: whole, never falling, and in long runs."""
    moves = np.diff(values)
    return is_whole(values) and bool((moves >= 0).all() and (moves > 0).sum() < len(moves) / 8)


def time_axis(matrix: NDArray[Any]) -> int | None:
    """The axis along which values change smoothly, as within a trace; None if that is unclear."""
    sample = _thinned(matrix)
    rows, columns = (_used_extent(_is_written(sample).sum(axis=1 - axis)) for axis in (0, 1))
    if min(rows, columns) < 0.5:
        matrix = matrix[: int(rows * len(matrix)) + 8, : int(columns * matrix.shape[1]) + 8]
        sample = _thinned(matrix)
    written = _is_written(sample)
    sample = sample[np.ix_(written.any(axis=1), written.any(axis=0))]
    if not sample.size:
        return None
    # Ranks make the unit irrelevant. Padding ranks lowest, like the floor that it follows.
    _, inverse, counts = np.unique(
        np.where(np.isnan(sample), -np.inf, sample), return_inverse=True, return_counts=True
    )
    ranks = (np.cumsum(counts) - counts / 2)[inverse].reshape(sample.shape)
    variance, lagged = [], []
    for lines in (ranks.T, ranks):
        centred = lines - lines.mean(axis=1, keepdims=True)
        variance.append((centred**2).sum())
        lagged.append((centred[:, 1:] * centred[:, :-1]).sum())
    smooth = [lagged[axis] > 0.3 * variance[axis] for axis in (0, 1)]
    # A run of traces that never open or close makes a matrix smooth across the traces, too.
    nearer = _nearer_neighbours(matrix)
    keeps_level = nearer is not None and variance[nearer] < 0.5 * variance[1 - nearer]
    if nearer is not None and keeps_level and _flickers(matrix if nearer else matrix.T):
        # Holds, unless their levels follow one another as smoothly as a trace's samples do.
        return nearer if lagged[1 - nearer] < 0.65 * variance[1 - nearer] else None
    for axis in (0, 1):
        if (
            smooth[axis]
            and variance[axis] > (1.5 if smooth[1 - axis] else 0.5) * variance[1 - axis]
        ):
            return None if nearer == 1 - axis and smooth[nearer] else axis
    return nearer if nearer is not None and smooth[nearer] else None


def _flickers(lines: NDArray[Any]) -> bool:
    """Held junctions each waver about a level. In a table of values, neighbours are unrelated."""
    patch = fetched(lines[spread(len(lines), 64), :_FLICKER_SAMPLES]).astype(np.float64)
    patch = patch[np.isfinite(patch).all(axis=1)]
    if patch.shape[1] < _FLICKER_SAMPLES or not len(patch):
        return False
    above = patch > np.median(patch, axis=1, keepdims=True)
    agreement = np.mean(above[:, 1:] == above[:, :-1]) - np.mean(above == np.roll(above, 100, 1))
    return bool(agreement > 4 / np.sqrt(above.size))


def _is_written(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Room that was set aside and never filled holds NaN or zeros."""
    written: NDArray[np.bool_] = np.isfinite(values) & (values != 0)
    return written


def _nearer_neighbours(matrix: NDArray[Any]) -> int | None:
    """The axis along which the very next value is the closer one, far more often than by chance."""
    here = _thinned(matrix[:-1, :-1]).astype(np.float64)
    down, along = (np.abs(_thinned(m) - here) for m in (matrix[1:, :-1], matrix[:-1, 1:]))
    votes = np.count_nonzero(down < along), np.count_nonzero(along < down)
    return int(votes[1] > votes[0]) if (votes[0] - votes[1]) ** 2 > 25 * sum(votes) else None


def _thinned(matrix: NDArray[Any]) -> NDArray[Any]:
    return fetched(matrix[spread(len(matrix), 64), spread(matrix.shape[1], 64)])


def _used_extent(present: NDArray[np.int64]) -> float:
    """The share of an axis that is not mostly padding."""
    if (np.diff(present) > 0).any():
        return 1.0
    return float(np.count_nonzero(present >= 0.3 * present[0]) / len(present))


def restarts(axis: NDArray[Any]) -> NDArray[np.int64]:
    """The samples at which an axis jumps back to begin another trace."""
    moves = np.diff(head_of(axis))
    if not len(moves):
        return np.empty(0, np.int64)
    sign = 1 if np.count_nonzero(moves > 0) >= np.count_nonzero(moves < 0) else -1
    usual = np.quantile(np.abs(moves), 0.75)
    found = [np.empty(0, np.int64)]
    for start in range(0, len(axis), 16 * _HEAD):
        moves = np.diff(fetched(axis[start : start + 16 * _HEAD + 1]).astype(np.float64))
        found.append(start + 1 + np.flatnonzero((sign * moves < -5 * usual) & np.isfinite(moves)))
    return np.concatenate(found)
