"""Features of each aligned trace: its interpolated log G, its length, and its samples in a box."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from junctura.core.arrays import AnyArray, BoolArray, Float32Array, Float64Array, IntArray
from junctura.core.progress import Progress, no_progress
from junctura.traces.histograms.kernels import measure_falls
from junctura.traces.traceset import BlockArrays, TraceSet, map_blocks

_SPIKE_SAMPLES = 2  # A stay above a window's lower edge is a spike unless it is longer than this,
_SPIKE_NM = 0.01  # and than this.
_ON_SAMPLE = 1e-3  # In steps: the tolerance for a point to lie on a sample.


@dataclass(frozen=True)
class Vectors:
    """Each trace's log G at the same distances from the alignment point."""

    distances_nm: Float64Array
    floor_log_g0: float
    # (traces, points): log G less the floor, so exactly 0 there. NaN where a trace has no value.
    heights_decades: Float32Array

    @cached_property
    def complete(self) -> BoolArray:
        """The traces that have a value at every point. Values lack only from either end."""
        return np.isfinite(self.heights_decades[:, 0] + self.heights_decades[:, -1])

    def mean_of(self, rows: BoolArray) -> Float64Array:
        """The mean heights of some complete traces."""
        chosen, total = np.flatnonzero(rows), np.zeros(len(self.distances_nm))
        for start in range(0, len(chosen), 256):
            total += self.heights_decades[chosen[start : start + 256]].sum(axis=0)
        return total / len(chosen)


def interpolate(
    traces: TraceSet,
    marks: AnyArray,
    distances_nm: AnyArray,
    log_g_range: tuple[float, float],
    end_at_floor: bool = True,
    progress: Progress = no_progress,
) -> Vectors:
    """Linear in log G, after clipping to `log_g_range`. `marks` are those of `scan`.

    `distances_nm` rise, and count from one mean step past the last sample above the alignment
    level. A trace that ended at the floor stays there; no other is extrapolated.
    """
    heights = np.empty((len(traces), len(distances_nm)), np.float32)
    ends = np.array(marks["end"]) if end_at_floor else traces.lengths
    rests = marks["rested"] & end_at_floor
    zeros, making = np.array(marks["zero"]), np.array(marks["making"])
    steps_nm, (low, high) = traces.step_nm, log_g_range

    def fill(arrays: BlockArrays, rows: slice) -> None:
        sides = np.empty((3, *heights[rows].shape), np.float32)
        marked = making[rows], zeros[rows], ends[rows], rests[rows]
        _bracket_traces(*arrays, steps_nm[rows], *marked, distances_nm, 10.0**low, sides)
        # NumPy's logarithm takes many values at once, which a compiled loop's does not.
        floor_g0, pair = np.float32(10.0**low), sides[:2]
        np.clip(pair, floor_g0, np.float32(10.0**high), out=pair)
        before, after = np.log10(np.divide(pair, floor_g0, out=pair), out=pair)
        heights[rows] = before + sides[2] * (after - before)

    map_blocks(fill, traces, True, progress, "Interpolating traces")
    return Vectors(distances_nm, low, heights)


def fall_lengths(
    traces: TraceSet, marks: AnyArray, window_log_g: tuple[float, float], in_nm: bool
) -> tuple[Float64Array, Float64Array]:
    """From the rupture to the last fall out of the window, and the part of that spent inside it.

    Many papers define a length so, from 0.5 to 1e-6 G0. Both are NaN for a trace without a rupture,
    or one that ends before it has fallen out.
    """
    steps = traces.spacing(in_nm)
    spikes = np.fmax(_SPIKE_NM / steps.clip(1e-9) + 1e-6, _SPIKE_SAMPLES).astype(np.int64)
    low, high = (np.float32(10**edge) for edge in window_log_g)
    lengths = np.full((len(traces), 2), np.nan)

    def measure(arrays: BlockArrays, rows: slice) -> None:
        measure_falls(*arrays, steps[rows], spikes[rows], marks[rows], low, high, lengths[rows])

    map_blocks(measure, traces, in_nm)
    return lengths[:, 0], lengths[:, 1]


def samples_in_box(
    traces: TraceSet,
    marks: AnyArray,
    distances: tuple[float, float],
    log_g: tuple[float, float],
    in_nm: bool,
    end_at_floor: bool = True,
    progress: Progress = no_progress,
) -> IntArray:
    """How many of each trace's samples lie in a box on the 2D histogram; 0 if it is not aligned."""
    counts = np.zeros(len(traces), np.int64)
    steps = traces.spacing(in_nm)
    ends = marks["end"] if end_at_floor else traces.lengths
    points = np.column_stack([marks["zero"], ends, marks["making"]])
    box = float(distances[0]), float(distances[1]), 10.0 ** log_g[0], 10.0 ** log_g[1]

    def count(arrays: BlockArrays, rows: slice) -> None:
        _count_in_box(*arrays, steps[rows], points[rows], box, counts[rows])

    map_blocks(count, traces, in_nm, progress, "Looking in the box")
    return counts


@njit(cache=True, nogil=True)
def _count_in_box(
    conductance_g0: Float32Array,
    distance: Float32Array,
    starts: IntArray,
    stops: IntArray,
    steps: Float64Array,
    points: IntArray,
    box: tuple[float, float, float, float],
    counts: IntArray,
) -> None:
    near, far, low_g0, high_g0 = box
    for row in range(len(starts)):
        zero, end, making = points[row, 0], points[row, 1], points[row, 2]
        if zero < 0:
            continue
        first, last = (stops[row] - 1, starts[row]) if making else (starts[row], stops[row] - 1)
        stride = -1 if making else 1
        for i in range(end):
            if low_g0 <= conductance_g0[first + stride * i] <= high_g0:
                at = (i - zero + 0.5) * steps[row]
                if len(distance):
                    moved = distance[first + stride * i] - distance[first + stride * (zero - 1)]
                    at = (moved if distance[last] > distance[first] else -moved) - steps[row] / 2
                counts[row] += near <= at <= far


@njit(cache=True, nogil=True, error_model="numpy")
def _bracket_traces(
    conductance_g0: Float32Array,
    distance_nm: Float32Array,
    starts: IntArray,
    stops: IntArray,
    steps_nm: Float64Array,
    making: BoolArray,
    zeros: IntArray,
    ends: IntArray,
    rests: BoolArray,
    wanted_nm: Float64Array,
    floor_g0: float,
    sides: Float32Array,
) -> None:
    """For each trace and point: the sample before it, the one after, and the latter's weight.

    `distance_nm` is empty where steps are even. Where it runs back, the first passage counts.
    """
    for row in range(len(starts)):
        step, zero, point, beyond = steps_nm[row], zeros[row], 0, np.nan
        if zero > 0 and step > 0:
            first, stride = (stops[row] - 1, -1) if making[row] else (starts[row], 1)
            origin, sign = 0.0, 1.0
            if len(distance_nm):
                last = starts[row] + stops[row] - 1 - first
                sign = 1.0 if distance_nm[last] >= distance_nm[first] else -1.0
                origin = sign * distance_nm[first + stride * (zero - 1)] + step
            before, before_nm = np.nan, -np.inf
            stop = min(ends[row] + rests[row], stops[row] - starts[row])
            for i in range(zero - 1 if wanted_nm[0] >= 0 else 0, stop):
                at = first + stride * i
                value = conductance_g0[at]
                here_nm = sign * distance_nm[at] - origin if len(distance_nm) else (i - zero) * step
                if not abs(value) + abs(here_nm) < np.inf:
                    continue
                while point < len(wanted_nm) and wanted_nm[point] <= here_nm + _ON_SAMPLE * step:
                    sides[0, row, point], sides[1, row, point] = before, value
                    weight = (wanted_nm[point] - before_nm) / (here_nm - before_nm)
                    sides[2, row, point] = min(weight, 1.0)
                    point += 1
                before, before_nm = value, here_nm
                if point == len(wanted_nm):
                    break
            beyond = 0.0 if rests[row] or before <= floor_g0 else np.nan
        for k in range(point, len(wanted_nm)):
            sides[0, row, k] = sides[1, row, k] = sides[2, row, k] = beyond
