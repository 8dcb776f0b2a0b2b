"""The compiled scan: each trace is read once, and searched and binned while it is in cache.

The inner loops are written so that the compiler turns them into vector instructions. They share one
file because numba renews its cache only when the file of the outermost function changes.
"""

from typing import Any

import numpy as np
from numba import njit

from junctura.core.arrays import AnyArray, Float32Array, Float64Array, IntArray
from junctura.core.numba_internals import NO_REFERENCE_COUNTS, NO_WRAPPERS
from junctura.traces.histograms.records import FINE_BINS_PER_ROW, Grid, Levels

_GOLD_STEP_G0 = (0.5, 1.5)  # The range of the 1 G0 step.
OPEN_RATIO = 50  # A junction is open once it is so many times under the contact level.
# Samples that one above the floor takes off a rest: spikes pass, plateaus do not.
_REST_PENALTY = 8
_GAP_SHARE = 0.05  # Of the samples above the floor: more that are missing make a gap.
_STRIDE = 64  # Samples that a search tests at once.
_PIECE = 2048  # Binned at once, so that the work space stays in cache.
_INFINITY = np.float32(np.inf)
_LOWEST = np.finfo(np.float32).min
# A golden-ratio sequence, even over [-0.5, 0.5) however few are taken in a row.
_DITHER = (np.arange(_PIECE + 256) * (np.sqrt(5) - 1) / 2 % 1 - 0.5).astype(np.float32)

f32 = np.float32
# Helpers get no wrapper for Python to call, nor reference counts: both cost compile time.
_helper = njit(
    error_model="numpy", fastmath={"contract", "reassoc"}, **NO_WRAPPERS, **NO_REFERENCE_COUNTS
)


@njit(cache=True, nogil=True, error_model="numpy")
def scan_traces(
    conductance_g0: Float32Array,
    distance: Float32Array,
    starts: IntArray,
    stops: IntArray,
    steps: Float64Array,
    digitisers_g0: Float32Array,
    floors_g0: Float64Array,
    batch_of: IntArray,
    common: Levels,
    grid: Grid,
    marks: AnyArray,
    counts: Float32Array,
    batches: IntArray,
    image: IntArray,
    initial: IntArray,
) -> None:
    """Fills `marks` and `counts`, a row a trace, and adds to `batches`, `image` and `initial`.

    `distance` is empty where steps are even. The last two have a border for what falls outside.
    """
    scratch = np.empty((3, _PIECE), np.uint32)
    fine = np.zeros(FINE_BINS_PER_ROW + grid.fine_bins + 1, np.uint32)
    for row in range(len(starts)):
        mark, step = marks[row], steps[row]
        levels = Levels(*common[:2], floors_g0[row], *common[3:])
        samples = conductance_g0[starts[row] : stops[row]]
        distances = distance[starts[row] : stops[row]]
        mark.making = _is_making(samples, f32(levels.contact_g0))
        if mark.making:
            samples, distances = _reversed(samples), _reversed(distances)
        _find_landmarks(samples, step, levels, mark)
        stop = mark.end if levels.end_at_floor else len(samples)
        _count_unbinned(samples, stop, levels, mark)
        _measure_lengths(samples, distances, step, levels, mark)
        if grid.fine_bins and stop:
            digitiser = digitisers_g0[row]
            _bin_trace(
                samples, distances, stop, step, digitiser, mark.zero, grid, scratch, fine, image
            )
            _flush_counts(fine, scratch[0], counts[row], batches[batch_of[row]], mark)
            if mark.rupture >= 0:
                kept, slots = samples[:stop], scratch[0]
                _bin_initial(kept, distances, mark.rupture, step, digitiser, grid, slots, initial)


@njit(cache=True, nogil=True, error_model="numpy")
def measure_falls(
    conductance_g0: Float32Array,
    distance: Float32Array,
    starts: IntArray,
    stops: IntArray,
    steps: Float64Array,
    spikes: IntArray,
    marks: AnyArray,
    low: f32,
    high: f32,
    lengths: Float64Array,
) -> None:
    """Fills a row of `lengths` with the distance to the last fall through `low`, and that in range.

    A stay above `low` of `spikes` samples or fewer is ignored. A trace that never falls is skipped.
    """
    for row in range(len(starts)):
        mark = marks[row]
        if mark.rupture < 0 or not mark.opens:
            continue
        samples = conductance_g0[starts[row] : stops[row]]
        distances = distance[starts[row] : stops[row]]
        if mark.making:
            samples, distances = _reversed(samples), _reversed(distances)
        if not mark.rested and samples[_last(samples, mark.end, _LOWEST, _INFINITY)] >= low:
            continue
        last = _last(samples, mark.end, low, _INFINITY)
        while last >= mark.rupture and _count(
            samples[max(last - spikes[row], 0) : last], _LOWEST, low
        ):
            last = _last(samples, last, low, _INFINITY)
        start, step = mark.rupture, steps[row]
        if len(distances):
            lengths[row, 0] = abs(distances[last] - distances[start - 1])
            # The way to the first sample is the snap-back, not the plateau.
            start += 1
        else:
            lengths[row, 0] = (last + 1 - start) * step
        if len(distances) or mark.missing:
            lengths[row, 1] = _dwell_length(samples, distances, step, start, last + 1, low, high)
        else:
            lengths[row, 1] = _count(samples[start : last + 1], low, high) * step


@_helper
def _count(samples: Float32Array, low: f32, high: f32) -> int:
    """The samples in [low, high)."""
    count = np.int32(0)
    for i in range(len(samples)):
        count = np.int32(count + np.int32((samples[i] >= low) & (samples[i] < high)))
    return int(count)


@_helper
def _first(samples: Float32Array, start: int, low: f32, high: f32) -> int:
    """The first sample from `start` in [low, high), or the length."""
    while start < len(samples) and not _count(samples[start : start + _STRIDE], low, high):
        start += _STRIDE
    while start < len(samples) and not low <= samples[start] < high:
        start += 1
    return min(start, len(samples))


@_helper
def _last(samples: Float32Array, stop: int, low: f32, high: f32) -> int:
    """The last sample before `stop` in [low, high), or -1."""
    while stop > _STRIDE and not _count(samples[stop - _STRIDE : stop], low, high):
        stop -= _STRIDE
    while stop > 0 and not low <= samples[stop - 1] < high:
        stop -= 1
    return max(stop, 0) - 1


@_helper
def _find_fall(samples: Float32Array, stop: int, level: f32, open_level: f32) -> int:
    """The first sample after the last fall through `level` that goes on to open, or -1."""
    below = _last(samples, stop, _LOWEST, min(level, open_level))
    if below < 0:
        below = _last(samples, stop, _LOWEST, level)
    above = _last(samples, below, level, _INFINITY)
    return above + 1 if above >= 0 else -1


@_helper
def _find_rest(samples: Float32Array, start: int, floor: f32, needed: float) -> int:
    """Where the first long stay under `floor` begins, or the final one; else the length."""
    start = _first(samples, start, _LOWEST, floor)
    while start < len(samples):
        stay, i = 1, start + 1
        while stay > 0:
            if stay >= needed or i == len(samples):
                return start
            if i + _STRIDE <= len(samples) and not _count(
                samples[i : i + _STRIDE], floor, _INFINITY
            ):
                stay, i = stay + _STRIDE, i + _STRIDE
                continue
            stop = min(i + _STRIDE, len(samples))
            while i < stop and 0 < stay < needed:
                stay += 1 - (_REST_PENALTY + 1) * (samples[i] >= floor)
                i += 1
        start = _first(samples, i, _LOWEST, floor)
    return len(samples)


@_helper
def _is_making(samples: Float32Array, contact: f32) -> bool:
    first = _first(samples, 0, _LOWEST, _INFINITY)
    last = _last(samples, len(samples), _LOWEST, _INFINITY)
    if first >= last or samples[first] >= contact / OPEN_RATIO:
        return False
    return bool(samples[last] >= contact)


@_helper
def _find_landmarks(samples: Float32Array, step: float, levels: Levels, mark: Any) -> None:
    """Sets where the trace ruptures, is aligned and ends, and its floor."""
    length = len(samples)
    contact, floor = f32(levels.contact_g0), f32(levels.floor_g0)
    open_level = f32(max(contact / OPEN_RATIO, floor))
    closed = _first(samples, np.int64(0), contact, _INFINITY)
    mark.closes = closed < length
    start = closed if mark.closes else 0
    opened = _first(samples, start, _LOWEST, open_level)
    mark.opens = opened < length
    mark.closes_again = _count(samples[opened:], contact, _INFINITY) > 0

    end = _find_rest(samples, opened, floor, levels.rest / step)
    mark.rested = end < length
    stop = min(end + 1, length)
    mark.rupture = _find_fall(samples, stop, contact, open_level)
    if mark.closes_again and not mark.rested:
        last_open = _last(samples, length, _LOWEST, open_level)
        if _first(samples, last_open, contact, _INFINITY) < length:
            end = stop = last_open + 1
    mark.end = end
    mark.zero = _find_fall(samples, stop, f32(levels.align_g0), open_level)

    resting = samples[end : end + 4 * _STRIDE]
    total, quiet = f32(0), f32(0)
    for i in range(len(resting)):
        at_floor = abs(resting[i]) < floor
        total += resting[i] if at_floor else f32(0)
        quiet += f32(at_floor)
    mark.floor_g0 = total / quiet


@_helper
def _dwell_length(
    samples: Float32Array,
    distances: Float32Array,
    step: float,
    start: int,
    stop: int,
    low: f32,
    high: f32,
) -> float:
    """The distance spent in [low, high). A missing sample counts as the last one before it."""
    total, inside = 0.0, False
    for i in range(start, stop):
        if abs(samples[i]) < _INFINITY:
            inside = low <= samples[i] < high
        if inside:
            total += abs(distances[i] - distances[max(i - 1, 0)]) if len(distances) else step
    return total


@_helper
def _has_gaps(samples: Float32Array, floor: f32, mark: Any) -> bool:
    """Padding is no gap, nor is a floor whose negative samples were saved as missing."""
    first = _first(samples, np.int64(0), floor, _INFINITY)
    stop = mark.end if mark.rested else _last(samples, mark.end, floor, _INFINITY) + 1
    signal = samples[first:stop]
    return len(signal) - _count(signal, _LOWEST, _INFINITY) > _GAP_SHARE * len(signal)


@_helper
def _measure_lengths(
    samples: Float32Array, distances: Float32Array, step: float, levels: Levels, mark: Any
) -> None:
    low, high = f32(_GOLD_STEP_G0[0]), f32(_GOLD_STEP_G0[1])
    mark.length = mark.gold_length = np.nan
    if mark.rupture < 0:
        return
    # The step of the last contact only, and not one that was passed while it closed.
    start = _last(samples, mark.rupture, _LOWEST, f32(levels.contact_g0 / OPEN_RATIO)) + 1
    thicker = _first(samples[: mark.rupture], start, high, _INFINITY)
    mark.whole_gold_step = thicker < mark.rupture or start > 0
    start = thicker if thicker < mark.rupture else start
    mark.gold_samples = _count(samples[start : mark.rupture], low, high)
    mark.gold_length = mark.gold_samples * step
    if mark.rested:
        mark.length = (mark.end - mark.rupture) * step
    if len(distances) or mark.missing:
        mark.gold_length = _dwell_length(samples, distances, step, start, mark.rupture, low, high)
    if len(distances) and mark.rested:
        mark.length = abs(distances[mark.end - 1] - distances[mark.rupture - 1])


@_helper
def _count_unbinned(samples: Float32Array, stop: int, levels: Levels, mark: Any) -> None:
    zeros = negative = finite = np.int32(0)
    for i in range(len(samples)):
        zeros = np.int32(zeros + np.int32(samples[i] == 0))
        negative = np.int32(negative + np.int32((samples[i] < 0) & (samples[i] >= _LOWEST)))
        finite = np.int32(finite + np.int32(abs(samples[i]) < _INFINITY))
    mark.zeros, mark.negative, mark.missing = zeros, negative, len(samples) - finite
    tiny = f32(1e-45)
    mark.after_end = _count(samples[stop:], tiny, _INFINITY)
    floor = max(f32(levels.floor_g0), tiny)
    mark.after_end_resolved = _count(samples[stop:], floor, f32(levels.contact_g0))
    mark.has_gaps = mark.missing > 0 and _has_gaps(samples, floor, mark)


@_helper
def _find_slots(
    samples: Float32Array, dither: Float32Array, digitiser: f32, grid: Grid, slots: AnyArray
) -> None:
    """Slot 0 takes what has no logarithm, 1 what is below the range; bins follow a spare row."""
    per_decade = grid.fine_bins / (grid.log_g_max - grid.log_g_min)
    per_octave = f32(per_decade * np.log10(2))
    # The nudge keeps a round value that lies on an edge, such as 1 G0, in the bin above it.
    origin = f32(FINE_BINS_PER_ROW - per_decade * grid.log_g_min + 2e-4)
    first, above = f32(FINE_BINS_PER_ROW), f32(FINE_BINS_PER_ROW + grid.fine_bins)
    for i in range(len(samples)):
        value = samples[i]
        dithered = f32(value + digitiser * dither[i] if value + value > digitiser else value)
        # log2 from the exponent, and a series for the mantissa scaled to [√½, √2).
        bits = f32(dithered).view(np.int32)
        octave = np.int32(np.int32(bits - 0x3F3504F3) >> 23)
        mantissa = np.int32(bits - (octave << 23)).view(f32)
        ratio = (mantissa - f32(1)) / (mantissa + f32(1))
        square = ratio * ratio
        series = f32(2 / 5 / np.log(2)) + square * f32(2 / 7 / np.log(2))
        series = f32(2 / 3 / np.log(2)) + square * series
        log2 = f32(octave) + ratio * (f32(2 / np.log(2)) + square * series)
        slot = log2 * per_octave + origin
        slot = slot if slot >= first else f32(1)
        slot = slot if slot < above else above
        slots[i] = np.int32(slot if (value > 0) & (value < _INFINITY) else f32(0))


@_helper
def _bin_trace(
    samples: Float32Array,
    distances: Float32Array,
    stop: int,
    step: float,
    digitiser: f32,
    zero: int,
    grid: Grid,
    scratch: AnyArray,
    fine: AnyArray,
    image: IntArray,
) -> None:
    """Adds the samples before `stop` to the 1D histogram `fine` and the 2D histogram `image`."""
    # The dither's seed is a hash of the samples, so a trace is binned alike in any selection.
    seed = f32(samples[max(zero, 0)]).view(np.int32) + 31 * zero + stop
    seed = (seed * 2654435761 >> 16) & 255
    # Each trace sits at its own point within a step, so steps cannot beat against the bins.
    shift = (seed + 0.5) / 256 * step
    slots, columns, cells = scratch[0], scratch[1].view(f32), scratch[2]
    rows, last = np.uint32(image.shape[1]), f32(grid.distance_bins + 1)
    flat = image.reshape(-1)
    for start in range(0, stop, _PIECE):
        piece = samples[start : min(start + _PIECE, stop)]
        _find_slots(piece, _DITHER[seed:], digitiser, grid, slots)
        if zero < 0:
            columns[: len(piece)] = 0
        elif len(distances):
            scale = f32(np.sign(distances[-1] - distances[0]) / grid.distance_width)
            origin = f32(1 + (shift - step - grid.distance_min) / grid.distance_width)
            # From the last sample before the fall, so that a snap-back after it counts.
            along = distances[start:]
            for i in range(len(piece)):
                columns[i] = (along[i] - distances[zero - 1]) * scale + origin
        else:
            scale = f32(step / grid.distance_width)
            at = (start - zero) * step + shift
            origin = f32(1 + (at - grid.distance_min) / grid.distance_width)
            for i in range(len(piece)):
                columns[i] = f32(np.int32(i)) * scale + origin
        for i in range(len(piece)):
            column = columns[i] if columns[i] > 0 else f32(0)
            column = column if column < last else last
            cells[i] = np.uint32(np.int32(column)) * rows + slots[i] // np.uint32(FINE_BINS_PER_ROW)
        for i in range(len(piece)):
            fine[slots[i]] += 1
            flat[cells[i]] += 1


@_helper
def _bin_initial(
    samples: Float32Array,
    distances: Float32Array,
    rupture: int,
    step: float,
    digitiser: f32,
    grid: Grid,
    slots: AnyArray,
    initial: IntArray,
) -> None:
    """Adds the samples just after the rupture to `initial`."""
    stop = min(rupture + int(max(grid.initial_length / step + 0.5, 1)), len(samples))
    if len(distances):
        # From the first sample after the fall: a recorded snap-back would leave none.
        stop, reach = rupture + 1, grid.initial_length - step / 2
        while stop < len(samples) and abs(distances[stop] - distances[rupture]) < reach:
            stop += 1
    for start in range(rupture, stop, _PIECE):
        piece = samples[start : min(start + _PIECE, stop)]
        seed = f32(piece[0]).view(np.int32) * 2654435761 >> 16 & 255
        _find_slots(piece, _DITHER[seed:], digitiser, grid, slots)
        for i in range(len(piece)):
            initial[slots[i]] += 1


@_helper
def _flush_counts(
    fine: AnyArray, rows: AnyArray, counts: Float32Array, batch: IntArray, mark: Any
) -> None:
    """Moves one trace's fine histogram into its own coarse one and its batch's."""
    mark.below_range, mark.above_range = fine[1], fine[-1]
    inside = fine[FINE_BINS_PER_ROW:-1]
    total = 0
    for i in range(len(batch)):
        batch[i] += inside[i]
        total += inside[i]
    mark.in_range = total
    # A fixed number at a time first, which the compiler can turn into vector instructions.
    for k in range(len(batch) // FINE_BINS_PER_ROW):
        count = np.uint32(0)
        for i in range(FINE_BINS_PER_ROW):
            count += inside[np.uint64(k * FINE_BINS_PER_ROW + i)]
        rows[k] = count
    merged = len(batch) // FINE_BINS_PER_ROW // max(len(counts), 1)
    for i in range(merged):
        for k in range(len(counts)):
            counts[k] += rows[np.uint64(k * merged + i)]
    fine[:] = 0


@njit
def _reversed(samples: Float32Array) -> Float32Array:
    copy = np.empty(len(samples), f32)
    for i in range(len(samples)):
        copy[i] = samples[len(samples) - 1 - i]
    return copy
