"""Finds copies that lost their noise floor to a fixed number of decimals, or their signs to |G|.

Their fingerprints are not the originals', so their samples are compared. Two linear projections,
to which the floor adds next to nothing, say which pairs are worth it.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from junctura.core.arrays import BoolArray, Float32Array, Float64Array, IntArray
from junctura.traces.traceset import BlockArrays, TraceSet, map_blocks

# A six-digit log10(G) is off by this share of G; six decimals by this share of the largest sample.
_RELATIVE_ERROR = 1.5e-5
_ABSOLUTE_ERROR = 1e-6
# In standard deviations of a sum of such errors.
_TOLERANCE_SIGMAS = 4.0
# For each trace: rows that are looked at, and pairs whose samples are compared.
_MAX_NEIGHBOURS = 256
_MAX_CANDIDATES = 4
_WEIGHTS = np.random.default_rng(0).uniform(-1, 1, (2, 4096)).astype(np.float32)


def find_rounded_copies(
    traces: TraceSet, files: NDArray[np.integer], eligible: BoolArray
) -> IntArray:
    """Pairs of `eligible` rows in different `files`, of which one is a rounding of the other."""
    projections = np.empty((len(traces), 3))

    def work(arrays: BlockArrays, rows: slice) -> None:
        samples, _, starts, stops = arrays
        _project(samples, starts, stops, _WEIGHTS, projections[rows])

    map_blocks(work, traces, in_nm=False)
    rows = np.flatnonzero(eligible & np.isfinite(projections).all(axis=1))
    rows = rows[np.argsort(projections[rows, 0])]
    pairs = np.sort(rows[_candidate_pairs(projections[rows], files[rows].astype(np.int64))], axis=1)
    samples = (
        (
            block.conductance_g0[start:stop]
            for block in side.blocks
            for start, stop in zip(block.starts, block.stops, strict=True)
        )
        for side in map(traces.take, pairs.T)
    )
    are_copies = [_is_rounding(*map(np.array, both)) for both in zip(*samples, strict=True)]
    return pairs[np.array(are_copies, bool)]


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _project(
    samples: Float32Array,
    starts: IntArray,
    stops: IntArray,
    weights: Float32Array,
    found: Float64Array,
) -> None:
    """Both projections of |G|, and how far rounding could move them."""
    for row in range(len(starts)):
        first = second = squares = 0.0
        for start in range(starts[row], stops[row], weights.shape[1]):
            piece = samples[start : min(start + weights.shape[1], stops[row])]
            one = other = power = np.float32(0)
            for i in range(len(piece)):
                size = abs(piece[i]) if piece[i] == piece[i] else np.float32(0)
                one += weights[0, i] * size
                other += weights[1, i] * size
                power += size * size
            first, second = first + float(one), second + float(other)
            squares += float(power)
        # The largest sample's square is at most the sum of squares, and seldom a tenth of it.
        variance = _RELATIVE_ERROR**2 + _ABSOLUTE_ERROR**2 * (stops[row] - starts[row]) / 10
        found[row] = first, second, _TOLERANCE_SIGMAS * np.sqrt(variance * squares / 9)


@njit(cache=True, nogil=True)
def _candidate_pairs(projections: Float64Array, files: IntArray) -> IntArray:
    """Pairs in different files whose projections agree. Rows are sorted by the first one."""
    pairs = [(0, 0) for _ in range(0)]
    for i in range(len(files)):
        first, second, tolerance = projections[i]
        max_pairs = len(pairs) + _MAX_CANDIDATES
        for j in range(i + 1, min(i + _MAX_NEIGHBOURS, len(files))):
            if projections[j, 0] - first > tolerance or len(pairs) == max_pairs:
                break
            if files[i] != files[j] and abs(projections[j, 1] - second) <= tolerance:
                pairs.append((i, j))
    found = np.empty((len(pairs), 2), np.int64)
    for row, pair in enumerate(pairs):
        found[row] = pair
    return found


@njit(cache=True, nogil=True)
def _is_rounding(one: Float32Array, other: Float32Array) -> bool:
    """Beyond the last digits, they may differ by half a step of the grid that the coarser is on."""
    largest = excess = 0.0
    for i in range(max(len(one), len(other))):
        a, b = _magnitude(one, i), _magnitude(other, i)
        largest, excess = max(largest, a), max(excess, abs(a - b) - _RELATIVE_ERROR * a)
    if excess > _ABSOLUTE_ERROR * largest:
        return False
    return excess <= 0.51 * max(_grid_step(one), _grid_step(other))


@njit(cache=True, nogil=True)
def _magnitude(samples: Float32Array, i: int) -> float:
    return abs(float(samples[i])) if i < len(samples) and samples[i] == samples[i] else 0.0


@njit(cache=True, nogil=True)
def _grid_step(samples: Float32Array) -> float:
    """No two neighbouring samples differ by less, unless they are equal."""
    step = np.inf
    for i in range(1, len(samples)):
        change = abs(float(samples[i]) - float(samples[i - 1]))
        if 0 < change < step:
            step = change
    return step
