"""Makes fingerprints. They are stored with labels and tables, so nothing here may ever change.

The bits of a float32, read as an integer, are about 2^23·log2|x|: rounding to six digits moves
every sample by a similar small amount, whatever its size. Projection k sums the samples k, k + 8,
k + 16, … with fixed pseudo-random weights, and is counted in units of the most that rounding could
move it by chance.
"""

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from junctura.core.arrays import Float32Array, IntArray
from junctura.traces.identity.matching import PROJECTION_MODULUS, PROJECTIONS, encode
from junctura.traces.traceset import BlockArrays, TraceBlock, TraceSet, map_blocks

# A six-digit log10(G) is off by up to 1.2e-5 of G, or 200 in the bits; the rms weight is 97.
_COUNT_PER_ROOT_SAMPLE = 20_000.0
# A trace is distinctive if this many neighbours, or half of a short one's, differ by over 0.02%.
_DISTINCTIVE_CHANGES = 16
_CHANGE_BITS = 1 << 11
_MIN_DISTINCTIVE_SAMPLES = 8
# Either side of the rupture.
_WINDOW_SAMPLES = 64
# A window that changes direction this often holds noise, which identifies it.
_NOISY_TURNS = 16
# The weights repeat after this many samples.
_WEIGHT_PERIOD = 2048
# Partial sums that are kept side by side.
_VECTOR_LANES = 64
# Of a float32's bits: all but the sign, and the value of infinity.
_MAGNITUDE_MASK = 0x7FFFFFFF
_INFINITY_BITS = 0x7F800000


def fingerprints(traces: TraceSet) -> pl.Series:
    """One for each trace. Missing samples count as zeros, and zeros at the end as padding."""
    sketches = np.empty((len(traces), PROJECTIONS), np.uint16)
    checksums = np.empty(len(traces), np.uint32)

    def work(arrays: BlockArrays, rows: slice) -> None:
        samples, _, starts, stops = arrays
        _sketch(samples.view(np.int32), starts, stops, sketches[rows], checksums[rows])

    map_blocks(work, traces, in_nm=False)
    return encode(sketches, checksums)


def rupture_windows(block: TraceBlock, lowest: IntArray, highest: IntArray) -> TraceBlock:
    """The samples around each trace's sharpest change, between those bounds.

    Where a recording is cut depends on its unit and gain, and on how much of it there is so far.
    The rupture stays where it is, so it stands for a trace that was cut from one. If little but
    the amplifier's limits surrounds it, all of the trace between its constant ends does instead.
    """
    starts, stops = np.array(lowest, np.int64), np.array(highest, np.int64)

    def work(arrays: BlockArrays, rows: slice) -> None:
        samples, _, firsts, ends = arrays
        _narrow_to_rupture(samples, firsts, ends, starts[rows], stops[rows])

    map_blocks(work, TraceSet((block,)), in_nm=False)
    return TraceBlock(block.conductance_g0, starts, stops, block.step_nm)


@njit(cache=True, nogil=True)
def _splitmix64(seed: np.uint64) -> np.uint64:
    mixed = seed + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@njit(cache=True, nogil=True, inline="always")
def _bits_or_zero(bits: np.int32) -> np.int32:
    return bits if 0 < (bits & _MAGNITUDE_MASK) <= _INFINITY_BITS else np.int32(0)


@njit(cache=True, nogil=True, error_model="numpy")
def _sketch(
    bits: NDArray[np.int32],
    starts: IntArray,
    stops: IntArray,
    sketches: NDArray[np.uint16],
    checksums: NDArray[np.uint32],
) -> None:
    weights = np.empty(_WEIGHT_PERIOD, np.int32)
    for i in range(_WEIGHT_PERIOD):
        drawn = np.int64(_splitmix64(np.uint64(i)) >> np.uint64(57))
        weights[i] = drawn if drawn >= 64 else -64 - drawn
    # Wider than the projections, so that the inner loop fills the vector registers.
    partial, sums = np.empty(_VECTOR_LANES, np.int64), np.empty(PROJECTIONS, np.int64)
    for row in range(len(starts)):
        stop = stops[row]
        while stop > starts[row] and _bits_or_zero(bits[stop - 1]) == 0:
            stop -= 1
        trace = bits[starts[row] : stop]
        sums[:] = 0
        for first in range(0, len(trace), _WEIGHT_PERIOD):
            period = trace[first : first + _WEIGHT_PERIOD]
            partial[:] = 0
            for at in range(0, len(period), _VECTOR_LANES):
                piece, own = period[at : at + _VECTOR_LANES], weights[at : at + _VECTOR_LANES]
                for i in range(len(piece)):
                    partial[i] += np.int64(own[i]) * np.int64(_bits_or_zero(piece[i]))
            # Or the rounding of a long constant stretch would add up, period by period.
            sign = 1 if _splitmix64(np.uint64(first)) & np.uint64(1) else -1
            for i in range(_VECTOR_LANES):
                sums[i % PROJECTIONS] += sign * partial[i]

        unit = max(1, np.int64(_COUNT_PER_ROOT_SAMPLE * np.sqrt(len(trace) / PROJECTIONS)))
        offset = checksum = _splitmix64(np.uint64(len(trace)))
        for k in range(PROJECTIONS):
            offset = _splitmix64(offset)
            count = sums[k] // unit + np.int64(offset >> np.uint64(32))
            sketches[row, k] = count % PROJECTION_MODULUS
            checksum = _splitmix64(checksum ^ np.uint64(sums[k]))
        checksums[row] = np.int64(checksum >> np.uint64(33)) * 2 + _is_distinctive(trace)


@njit(cache=True, nogil=True)
def _is_distinctive(bits: NDArray[np.int32]) -> bool:
    if len(bits) < _MIN_DISTINCTIVE_SAMPLES:
        return False
    wanted = min(_DISTINCTIVE_CHANGES, len(bits) // 2)
    for i in range(len(bits) - 1, 0, -1):
        if abs(np.int64(_bits_or_zero(bits[i])) - _bits_or_zero(bits[i - 1])) > _CHANGE_BITS:
            wanted -= 1
        if wanted == 0:
            return True
    return False


@njit(cache=True, nogil=True, error_model="numpy")
def _narrow_to_rupture(
    samples: Float32Array, starts: IntArray, stops: IntArray, lowest: IntArray, highest: IntArray
) -> None:
    for row in range(len(starts)):
        start, stop = starts[row], stops[row]
        rupture = start + _sharpest_change(samples[start:stop])
        low = max(rupture - _WINDOW_SAMPLES, lowest[row])
        high = min(rupture + _WINDOW_SAMPLES, highest[row])
        turns = changes = 0
        for i in range(low + 2, high):
            turns += (samples[i] > samples[i - 1]) != (samples[i - 1] > samples[i - 2])
            changes += samples[i] != samples[i - 1]
        if turns < _NOISY_TURNS and changes < _WINDOW_SAMPLES:
            low, high = start, stop
            while low + 2 < high and samples[low + 1] == samples[low]:
                low += 1
            while low + 2 < high and samples[high - 2] == samples[high - 1]:
                high -= 1
        lowest[row], highest[row] = low, high


@njit(cache=True, nogil=True, error_model="numpy")
def _sharpest_change(trace: Float32Array) -> int:
    largest = np.float32(0)
    for value in trace:
        if largest < abs(value) < np.inf:
            largest = abs(value)
    # |a − b| / (|a| + |b| + softening) is relative in the contact and ignores the noise floor.
    # A power of two seldom changes with the cut.
    softening = 2.0 ** np.floor(np.log2(largest)) / 8
    sharpest, found = 0.0, 0
    for i in range(1, len(trace)):
        change = abs(trace[i] - trace[i - 1])
        scale = abs(trace[i]) + abs(trace[i - 1]) + softening
        if change > sharpest * scale:
            sharpest, found = change / scale, i
    return found
