"""Each trace's noise floor, which follows the time of night and the folder."""

import numpy as np
from numba import njit
from scipy.ndimage import percentile_filter

from junctura.core.arrays import AnyArray, BoolArray, Float32Array, Float64Array, IntArray
from junctura.traces.histograms.instrument import MAX_VALID_G0, Instrument
from junctura.traces.histograms.kernels import OPEN_RATIO
from junctura.traces.steps.compiled import inner
from junctura.traces.traceset import BlockArrays, TraceSet, map_blocks

# The rows that one instrument recorded, in the order of their recording, and what is known of it.
Source = tuple[IntArray, Instrument]

FLOOR = np.dtype(
    [
        # The mean and the deviation of an open junction's samples; the latter includes ripple.
        ("offset_g0", "f4"),
        ("noise_g0", "f4"),
        # The top of that noise, as in `Instrument`.
        ("resolved_g0", "f4"),
    ]
)

# Floors are compared and pooled over so many traces before and after.
NEIGHBOUR_TRACES = 15

_WINDOWS = 16
_SHORTEST_WINDOW = 6
_MOST_SAMPLES_A_WINDOW = 256
# Windows up to so many times the size of the quietest are at rest too: ripple has lulls.
_REST_RATIO = 2.5
# Two rests are alike within this ratio.
_ALIKE_RATIO = 2
# A trace rests if its two quietest windows are within this ratio, or if so many are quiet. Else
# it was still falling when its record was cut.
_FLAT_RATIO, _LASTING_WINDOWS = 1.2, 4
# A plateau flickers from sample to sample by more than this share of itself, and this many times
# the amplifier's noise; and the quartiles of its level from pull to pull exceed this ratio.
_FLICKER_SHARE, _FLICKER_NOISE_RATIO, _STEADY_RATIO = 0.025, 3, 1.5
# An amplifier's noise is white: this share of it lies between neighbouring samples. Stored as
# |G|, its mean is 1.3 times its deviation.
_WHITE_SHARE, _RECTIFIED_RATIO = 0.75, 1.6
# So many of the traces must show a floor before it speaks for the others: one that swings through
# zero, and one that does not.
_TELLING_SHARE, _RESTING_SHARE = 0.02, 0.2
# Where no trace shows its floor, the noise is taken to lie so many times under the lowest rest.
_UNSEEN_RATIO = 10
_RESOLVED_DEVIATIONS = 3.5
_LEAST_NOISE_G0 = 1e-12


def noise_floors(
    traces: TraceSet, instrument: Instrument, resolved_g0: float | None = None
) -> AnyArray:
    """A `FLOOR` record for each of one instrument's traces, which are in the order of time.

    `resolved_g0` sets the top of the noise for them all.
    """
    rests = np.full((len(traces), 4), np.nan, np.float32)

    def measure(arrays: BlockArrays, rows: slice) -> None:
        conductance_g0, _, starts, stops = arrays
        _measure_rests(conductance_g0, starts, stops, rests[rows])

    map_blocks(measure, traces, in_nm=False)
    rests[(np.abs(rests) >= MAX_VALID_G0).any(axis=1)] = np.nan
    offset, noise = rests[:, 0], rests[:, 1]
    at_floor = _is_floor(rests, instrument)
    floors = np.zeros(len(traces), FLOOR)
    floors["noise_g0"] = np.nanmin(np.hypot(offset, noise), initial=1) / _UNSEEN_RATIO
    if at_floor.any():
        # A trace that ends on a plateau takes the floor of those before it.
        last, offset, noise = (np.cumsum(at_floor) - 1).clip(0), offset[at_floor], noise[at_floor]
        floors["offset_g0"] = np.where(at_floor, offset[last], _running(offset, 50)[last])
        floors["noise_g0"] = np.maximum(at_floor * noise[last], _running(noise, 50)[last])
    # Under a clamp, the samples at rest are all equal.
    floors["noise_g0"][floors["noise_g0"] == 0] = (instrument.noise_floor_g0 or 0) / 2
    least = max(instrument.digitiser_step_g0 or 0, _LEAST_NOISE_G0)
    offset, noise = floors["offset_g0"], floors["noise_g0"].clip(least)
    floors["noise_g0"] = noise
    floors["resolved_g0"] = np.maximum(
        np.abs(offset) + _RESOLVED_DEVIATIONS * noise, 2 * np.hypot(offset, noise)
    )
    if resolved_g0:
        floors["offset_g0"] = offset = offset.clip(-resolved_g0 / 2, resolved_g0 / 2)
        floors["noise_g0"] = (resolved_g0 - np.abs(offset)) / _RESOLVED_DEVIATIONS
        floors["resolved_g0"] = resolved_g0
    return floors


def _running(values: Float32Array, percentile: int) -> Float32Array:
    width = min(2 * NEIGHBOUR_TRACES + 1, len(values))
    return np.asarray(percentile_filter(values, percentile, width, mode="reflect"))


def _is_floor(rests: Float32Array, instrument: Instrument) -> BoolArray:
    """False for a trace whose quietest part is a plateau, or tunnelling that was cut short."""
    offset, noise, lasts, flicker = np.nan_to_num(rests, nan=1, posinf=1, neginf=1).T
    size, rows = np.hypot(offset, noise), np.arange(len(rests))
    if not len(rows):
        return np.zeros(0, bool)
    is_open = size < max(instrument.contact_g0 / OPEN_RATIO, instrument.resolved_g0 or 0)
    lasts, usual = is_open & (lasts > 0), size <= _ALIKE_RATIO * (instrument.noise_floor_g0 or 0)
    # Noise swings through zero, and a plateau does not.
    white = flicker > _WHITE_SHARE * noise
    sure = (usual & (offset <= noise)) | (lasts & (offset <= noise / 2))
    sure |= lasts & white & (offset < _RECTIFIED_RATIO * noise)
    steady = _running(size, 75) < _STEADY_RATIO * _running(size, 25)
    # Just after a change, only the traces that follow are alike.
    steady_ahead = steady[(rows + NEIGHBOUR_TRACES).clip(max=rows[-1])]
    quiet = (flicker < _FLICKER_SHARE * offset) | ((steady | steady_ahead) & white)
    if sure.mean() > _TELLING_SHARE:
        quiet |= flicker < _FLICKER_NOISE_RATIO * np.quantile(flicker[sure], 0.75)
    else:
        # An offset, a leak or a logarithmic amplifier: the floor is a level of its own.
        resting = lasts & usual & (steady | quiet | (offset < _ALIKE_RATIO * noise))
        sure |= resting & (resting.mean() > _RESTING_SHARE)
        quiet |= steady & sure.any()
    before = np.maximum.accumulate(np.where(sure, rows, -1))
    after = np.minimum.accumulate(np.where(sure, rows, len(rows))[::-1])[::-1]
    # Where no trace comes down any more, a leak or a tail may have raised the floor itself.
    raised = (after - before > 2 * NEIGHBOUR_TRACES) & quiet
    alike = (before >= 0) & (size <= _ALIKE_RATIO * size[before])
    return np.asarray(sure | (lasts & (raised | alike)))


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _measure_rests(
    conductance_g0: Float32Array,
    starts: IntArray,
    stops: IntArray,
    rests: Float32Array,
) -> None:
    """The mean and deviation of each trace's quietest windows; 1 if it rests there, and
    the deviation from one sample to the next in the quietest.
    """
    means, squares = np.empty(_WINDOWS), np.empty(_WINDOWS)
    quiet_means, quiet_variances = np.empty(_WINDOWS), np.empty(_WINDOWS)
    for row in range(len(starts)):
        length = stops[row] - starts[row]
        if not length:
            continue
        windows, quietest = min(max(length // _SHORTEST_WINDOW, 1), _WINDOWS), np.inf
        lowest = conductance_g0[:0]
        for k in range(windows):
            start = starts[row] + k * length // windows
            stop = starts[row] + (k + 1) * length // windows
            stride = 1 + (stop - start) // _MOST_SAMPLES_A_WINDOW
            means[k], squares[k] = _moments(conductance_g0[start:stop], stride)
            if squares[k] < quietest:
                quietest, lowest = squares[k], conductance_g0[start:stop]
        count = flat = 0
        for k in range(windows):
            if squares[k] <= _REST_RATIO**2 * quietest:
                quiet_means[count], quiet_variances[count] = means[k], squares[k] - means[k] ** 2
                count, flat = count + 1, flat + (squares[k] <= _FLAT_RATIO**2 * quietest)
        if count:
            offset = _median(quiet_means, count)
            for k in range(count):
                quiet_means[k] = (quiet_means[k] - offset) ** 2
            # The median of a squared normal deviate is 0.455.
            variance = _median(quiet_variances, count) + _median(quiet_means, count) / 0.455
            noise = np.sqrt(max(variance, 0))
            if noise <= 1e-6 * abs(offset):
                noise = _digitiser_step(conductance_g0[starts[row] : stops[row]], offset)
            rests[row, 0], rests[row, 1], rests[row, 3] = offset, noise, _flicker(lowest)
            rests[row, 2] = flat > 1 or count >= _LASTING_WINDOWS


@inner
def _flicker(samples: Float32Array) -> float:
    total, count = 0.0, 1e-9
    for i in range(1, min(len(samples), _MOST_SAMPLES_A_WINDOW)):
        square = np.float64(samples[i] - samples[i - 1]) ** 2
        if square < np.inf:
            total, count = total + square, count + 1
    return float(np.sqrt(total / count / 2))


@inner
def _digitiser_step(samples: Float32Array, resting: float) -> float:
    """Where all samples at rest are equal: the way to the next value, if that one recurs."""
    step, repeats = np.inf, False
    for i in range(1, len(samples)):
        way = abs(samples[i] - resting)
        if 1e-5 * abs(resting) < way <= step:
            repeats, step = way == step, way
    return step if repeats else 0.0


@inner
def _moments(samples: Float32Array, stride: int) -> tuple[float, float]:
    """The mean and mean square of the finite samples."""
    total = square = count = 0.0
    if stride == 1:
        for i in range(len(samples)):
            value = np.float64(samples[i])
            total, square = total + value, square + value * value
        if square < np.inf:
            return total / len(samples), square / len(samples)
        total = square = 0.0
    for i in range(0, len(samples), stride):
        value = np.float64(samples[i])
        if abs(value) < np.inf:
            total, square, count = total + value, square + value * value, count + 1
    return total / count, square / count


@inner
def _median(values: Float64Array, count: int) -> float:
    """Of the first `count` values, which it sorts in place."""
    for i in range(1, count):
        while i and values[i] < values[i - 1]:
            values[i], values[i - 1] = values[i - 1], values[i]
            i -= 1
    return float(values[(count - 1) // 2] + values[count // 2]) / 2
