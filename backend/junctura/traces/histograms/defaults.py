"""The levels and ranges that suit a set of traces, found from a sample of it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.traces.histograms.counts import FINE_PER_ROW
from junctura.traces.histograms.instrument import Instrument, sample_rows
from junctura.traces.histograms.kernels import Grid, Levels
from junctura.traces.histograms.scan import scan
from junctura.traces.traceset import TraceSet

# The 2D histogram has about this many bins each way.
_IMAGE_BINS = 200
_HIGHEST_G0 = 10
_LOWEST_G0 = 1e-12
_INITIAL_NM = 0.1
_REST_NM = (0.25, 0.75)
_SHORTEST_REST_SAMPLES = 30


def has_distance(traces: TraceSet) -> bool:
    """True if every trace that goes anywhere has a distance axis."""
    steps = traces.step_nm[traces.lengths > 1]
    return bool(len(steps) and (steps > 0).all())


def choose_levels(
    traces: TraceSet,
    instrument: Instrument,
    align_g0: float | None = None,
    rest_nm: float | None = None,
    end_at_floor: bool = True,
) -> Levels:
    in_nm, floor_g0 = has_distance(traces), instrument.resolved_g0 or 0.0
    if align_g0 is not None and align_g0 < floor_g0:
        raise InputError(
            f"`align_g0` is {align_g0:.3g} G0, but noise reaches {floor_g0:.3g} G0 in these "
            "traces. Align above that, or set a lower `noise_floor_g0`."
        )
    if rest_nm is not None and not in_nm:
        raise InputError(
            "`rest_nm` needs a distance axis. Give the read option `step_nm`, or leave it out."
        )
    shortest, longest = _REST_NM if in_nm else (_SHORTEST_REST_SAMPLES, math.inf)
    contact_g0 = instrument.contact_g0
    levels = Levels(contact_g0, align_g0 or contact_g0, floor_g0, float(shortest), end_at_floor)
    if rest_nm is None:
        # A molecule can still bind for about as long again as tunnelling takes to fade.
        lengths = _sampled_marks(traces, levels)["length"]
        lengths = lengths[np.isfinite(lengths)]
        rest_nm = np.clip(2 * np.median(lengths), shortest, longest) if len(lengths) else shortest
    return levels._replace(rest=float(rest_nm))


def choose_grid(
    traces: TraceSet,
    instrument: Instrument,
    levels: Levels,
    bins: int,
    log_g_range: tuple[float | None, float | None] = (None, None),
    distance_range: tuple[float | None, float | None] = (None, None),
    initial_length: float | None = None,
) -> Grid:
    """A grid whose fine bins make up `bins` coarse ones. Limits left as None are chosen."""
    low, high = _filled(log_g_range, _log_g_range(traces, instrument), "log_g")
    near, far = _filled(distance_range, _distance_range(traces, levels), "distance")
    steps = traces.step_nm[traces.lengths > 1] if has_distance(traces) else np.ones(1)
    # Whole steps to a bin, and an edge at zero: each column then takes as many samples.
    step = float(np.median(steps))
    width = step * max(round((far - near) / _IMAGE_BINS / step), 1)
    first, last = math.floor(near / width + 1e-6), math.ceil(far / width - 1e-6)
    fine_bins = FINE_PER_ROW * bins * math.ceil(_IMAGE_BINS / bins)
    # Without a distance axis: a tenth of the usual way from rupture to floor, about 1 nm.
    usual = _INITIAL_NM if has_distance(traces) else max(round(levels.rest / 20), 3)
    columns = max(last - first, 1)
    return Grid(low, high, fine_bins, first * width, width, columns, float(initial_length or usual))


def _filled(
    given: tuple[float | None, float | None], usual: tuple[float, float], name: str
) -> tuple[float, float]:
    low, high = (float(b if a is None else a) for a, b in zip(given, usual, strict=True))
    if high - low < 1e-3:
        raise InputError(
            f"The range from `{name}_min` = {low:.3g} to `{name}_max` = {high:.3g} is empty. "
            "Set both, with the first below the second."
        )
    return low, high


def _log_g_range(traces: TraceSet, instrument: Instrument) -> tuple[float, float]:
    if instrument.saturation_g0:
        highest = 0.93 * instrument.saturation_g0
    else:
        highest = 1.5 * (instrument.highest_g0 or _HIGHEST_G0)
    if highest > _HIGHEST_G0 > 10 * (instrument.resolved_g0 or 0):
        highest = _HIGHEST_G0
    lowest = instrument.resolved_g0
    if lowest is None:
        sampled = (traces[row].conductance_g0 for row in sample_rows(traces))
        lowest = min((g.min(initial=highest, where=g > 0) for g in sampled), default=highest) / 2
    high = math.floor(50 * math.log10(highest)) / 50
    return min(math.ceil(50 * math.log10(max(lowest, _LOWEST_G0))) / 50, high - 1), high


def _distance_range(traces: TraceSet, levels: Levels) -> tuple[float, float]:
    sample = traces.take(sample_rows(traces))
    marks, in_nm = _sampled_marks(traces, levels), has_distance(traces)
    aligned = marks["zero"] >= 0
    if not aligned.any():
        return (-0.5, 2.0) if in_nm else (-50.0, 200.0)
    stops = marks["end"] if levels.end_at_floor else sample.lengths
    points = np.column_stack([marks["zero"] - 1, np.zeros_like(stops), marks["rupture"], stops])
    points = points.clip(0, sample.lengths[:, None] - 1)
    places = points * (sample.step_nm[:, None] if in_nm else 1.0)
    if in_nm and any(block.distance_nm is not None for block in sample.blocks):
        for row in np.flatnonzero(aligned).tolist():
            if (distance_nm := sample[row].distance_nm) is not None:
                places[row] = distance_nm[:: -1 if marks["making"][row] else 1][points[row]]
    reaches = np.abs(places[aligned, 1:] - places[aligned, :1])
    # Aligned at a low level, most of the molecule lies between the rupture and zero.
    recorded, before, after = np.quantile(np.nan_to_num(reaches), 0.95, axis=0).tolist()
    span = max(after + before, 0.5 if in_nm else 20)
    return -min(before + 0.3 * span, max(recorded, 0.05 * span)), max(1.15 * after, span / 4)


def _sampled_marks(traces: TraceSet, levels: Levels) -> NDArray[Any]:
    return scan(traces.take(sample_rows(traces)), levels, in_nm=has_distance(traces)).marks
