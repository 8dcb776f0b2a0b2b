"""The distance axis: from the options, from the file, or from the slope of tunnelling."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.spool import CHUNK_VALUES, TraceArrays, even_slice, load_view
from junctura.traces.io.formats.base import Part
from junctura.traces.io.inference.cutting import GOLD_CLOSED_G0
from junctura.traces.io.options import ReadOptions

NANOMETRES = {"nm": 1.0, "angstrom": 0.1, "pm": 1e-3, "um": 1e3, "m": 1e9}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6}
CALIBRATED = "calibrated from the tunnelling slope"


@dataclass(frozen=True)
class Distance:
    # For each trace; NaN where there is no axis.
    step_nm: NDArray[np.float64]
    origin: str
    # For each trace, what turns the file's x values into rising nm; None if they are even.
    uneven_scale: NDArray[np.float64] | None = None


def distance_of(
    part: Part, lengths: NDArray[np.int64], given: ReadOptions, options: ReadOptions
) -> Distance:
    """`options` is `given`, filled in with what the file states."""

    def even(step_nm: float, origin: str) -> Distance:
        return Distance(np.full(len(lengths), step_nm), origin)

    speed, rate = options.speed_nm_per_s, options.sample_rate_hz
    if given.step_nm:
        return even(given.step_nm, "from `step_nm`")
    if given.tunnelling_decades_per_nm:
        return even(np.nan, CALIBRATED)
    if speed and rate and (given.sample_rate_hz or (given.speed_nm_per_s and not part.has_axis)):
        return even(speed / rate, "from the speed and the sample rate")
    remedy = "set `step_nm`, or `speed_nm_per_s` and `sample_rate_hz`"
    if part.has_axis and given.axis_unit != "none":
        steps, is_even = _axis_steps(part, lengths)
        scale, origin = _nm_per_axis_unit(part, options, np.abs(steps), lengths)
        if scale:
            step_nm = np.where(np.isfinite(steps) & (steps != 0), np.abs(steps) * scale, np.nan)
            return Distance(
                step_nm, origin, None if is_even else np.where(steps < 0, -scale, scale)
            )
        remedy = origin
    if options.step_nm:
        return even(options.step_nm, "from the file")
    if speed and rate:
        return even(speed / rate, "from the speed and the sample rate")
    return even(np.nan, remedy)


def sample_rates_hz(
    part: Part, lengths: NDArray[np.int64], given: ReadOptions, options: ReadOptions
) -> NDArray[np.float64] | None:
    """For each trace; None if nothing gives them."""
    if "sample_rate_hz" in part.columns and not given.sample_rate_hz:
        return part.columns["sample_rate_hz"]
    seconds = SECONDS.get(options.axis_unit or part.axis_unit or "")
    if options.sample_rate_hz:
        return np.full(len(lengths), options.sample_rate_hz)
    if seconds and part.has_axis:
        steps = part.axis_step
        if part.axis is not None:
            spans = zip(part.axis, lengths.tolist(), strict=True)
            steps = np.array([(x[n - 1] - x[0]) / (n - 1) if n > 1 else 0 for x, n in spans], float)
        rates_hz = np.full(len(lengths), 1 / seconds) / steps
        return np.where(np.isfinite(rates_hz) & (rates_hz > 0), rates_hz.round(6), np.nan)
    if options.speed_nm_per_s and options.step_nm:
        return np.full(len(lengths), options.speed_nm_per_s / options.step_nm)
    return None


def _nm_per_axis_unit(
    part: Part, options: ReadOptions, steps: NDArray[np.float64], lengths: NDArray[np.int64]
) -> tuple[float | None, str]:
    """The scale and where it came from; or None and the remedy."""
    unit = options.axis_unit or part.axis_unit
    if unit in NANOMETRES:
        return NANOMETRES[unit], "from the file"
    if unit == "volt":
        if options.piezo_nm_per_v:
            return options.piezo_nm_per_v, "from the file's piezo volts and `piezo_nm_per_v`"
        return None, "the file gives piezo volts: set `piezo_nm_per_v`"
    if unit in SECONDS:
        if options.speed_nm_per_s:
            return SECONDS[unit] * options.speed_nm_per_s, "from the file's times and the speed"
        if not part.push_rod_nm_per_s:
            return None, "the file gives times: set `speed_nm_per_s`"
        if options.attenuation:
            speed = part.push_rod_nm_per_s * options.attenuation
            return SECONDS[unit] * speed, "from the push rod's travel and `attenuation`"
        return None, "the file gives the push rod's travel: set `attenuation`"
    known = np.isfinite(steps)
    if (
        unit is None
        and options.speed_nm_per_s
        and part.axis is not None
        and not _is_zeroed(part.axis)
    ):
        return options.speed_nm_per_s, "from the speed, with x taken as s (else set `axis_unit`)"
    if unit is None and part.axis_is_distance and known.any() and not options.step_nm:
        step, travel = np.median(steps[known]), np.median((steps * lengths)[known])
        if step < 0.2 and 0.2 < travel < 200:
            return 1.0, "from the file's x values, taken as nm (else set `axis_unit`)"
    return None, "the x values name no known unit: set `axis_unit`"


def _is_zeroed(axes: TraceArrays) -> bool:
    """Distances are often counted from the rupture, and fall as it closes; times do neither."""
    return any(
        len(axis) and (axis[0] < 0 or (len(axis) > 1 and axis[1] < axis[0])) for axis in axes[:10]
    )


def _axis_steps(part: Part, lengths: NDArray[np.int64]) -> tuple[NDArray[np.float64], bool]:
    """Each trace's signed mean step, and whether the x values say no more than that."""
    steps = np.full(len(lengths), np.nan if part.axis_step is None else part.axis_step, float)
    if part.axis is None:
        return steps, True
    all_even = not part.exact
    for row, (axis, length) in enumerate(zip(part.axis, lengths, strict=True)):
        x = load_view(axis[: min(length, 4 * CHUNK_VALUES)]).astype(np.float64)
        present = np.flatnonzero(np.isfinite(x))
        if len(present) < 2 or part.exact:
            continue
        steps[row] = (x[present[-1]] - x[present[0]]) / (present[-1] - present[0])
        if part.uncut:
            thinning = even_slice(min(len(x), 2**16), 2**10)
            moves = np.diff(x[thinning]) / thinning.step
            if abs(np.nansum(moves)) < 0.6 * np.nansum(np.abs(moves)) or length > len(x):
                # To and fro, as in a stream.
                steps[row] = np.nanmedian(np.abs(moves))
                continue
        if all_even:
            off_line = np.abs(x[present] - x[present[0]] - (present - present[0]) * steps[row])
            # Text rounds the x values.
            all_even = off_line.max() <= abs(steps[row]) * max(0.1, 1e-4 * length)
    return steps, all_even


def scaled_axes(
    axes: TraceArrays, scales: NDArray[np.float64], lengths: NDArray[np.int64]
) -> Iterator[Any]:
    for axis, scale, length in zip(axes, scales, lengths, strict=True):
        for start in range(0, length, CHUNK_VALUES):
            yield load_view(axis[start : min(length, start + CHUNK_VALUES)]) * scale


def calibrated_step_nm(traces: list[NDArray[np.float32]], options: ReadOptions) -> float:
    """The step that gives the median trace the stated tunnelling slope."""
    low, high = options.calibration_low_g0 or 1e-5, options.calibration_high_g0 or 2e-4
    slopes = [slope for trace in traces if (slope := _decades_per_sample(trace, low, high))]
    if len(slopes) < max(1, len(traces) / 10):
        raise InputError(
            f"Too few traces tunnel from {high:g} down to {low:g} G0 to calibrate the distance. "
            "Set `calibration_low_g0` and `calibration_high_g0` to a range above the noise."
        )
    return float(np.median(slopes)) / (options.tunnelling_decades_per_nm or np.nan)


def _decades_per_sample(trace: NDArray[np.float32], low: float, high: float) -> float | None:
    """Fitted where the trace last passes down through the window, before it first rests below."""
    below = trace < low
    # A dip at the rupture is brief; the floor is not.
    width = max(1, int(below.sum()) // 4)
    totals = np.r_[0, np.cumsum(below)]
    rests = np.flatnonzero(
        below[: len(below) - width + 1] & (totals[width:] - totals[:-width] > 0.9 * width)
    )
    if not len(rests):
        return None
    above = np.flatnonzero(trace[: rests[0]] > high)
    if not len(above):
        return None
    window = trace[above[-1] + 1 : rests[0]]
    inside = np.flatnonzero(window >= low)
    if len(inside) < 4:
        return None
    log_g, position = np.log10(window[inside].astype(float)), inside - inside.mean()
    slope = -float(position @ log_g / (position @ position))
    return slope if slope > 0 else None


def with_snap_back(
    conductance_g0: NDArray[np.float32], distance_nm: NDArray[Any], snap_back_nm: float
) -> NDArray[Any]:
    """The electrodes spring apart once the last atom lets go."""
    contact = np.flatnonzero(conductance_g0 > GOLD_CLOSED_G0)
    if not len(contact):
        return distance_nm
    return distance_nm + snap_back_nm * (np.arange(len(distance_nm)) > contact[-1])
