"""The two passes of the step model over traces: `mark_pulls`, and the compiled `fit_segments`."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from junctura.core.arrays import AnyArray, Float32Array, Float64Array, IntArray
from junctura.core.progress import Progress, no_progress
from junctura.traces.histograms.records import Levels
from junctura.traces.histograms.scan import has_gold_step, scan
from junctura.traces.steps.cells import (
    CELL_ARRAYS,
    average_into_cells,
    compact_and_weight,
    find_jumps,
    measure_noise,
    reweight_for_levels,
)
from junctura.traces.steps.compiled import LN_10, Record, asinh, entry_point, f32, helper
from junctura.traces.steps.model import (
    BEND,
    DECAY,
    LEVEL,
    MAX_SEGMENTS,
    SLOPE,
    START,
    evaluate,
    gauss_newton,
    linearise,
    parameter_stderr,
    segment_middle,
)
from junctura.traces.steps.records import PLATEAU, Prior, unfitted_pulls
from junctura.traces.steps.search import SEARCH, find_segments, find_sinking_plateau
from junctura.traces.traceset import BlockArrays, TraceSet, map_blocks

_WORK_SPACE = np.dtype([("cells", CELL_ARRAYS), ("search", SEARCH)], align=True)
_SOFTNESS_SIGMAS = 5.0  # Amplifier noise is then 0.2 in y, about as large as flicker.
_OFFSET_ERROR_SHARE = 0.1  # The offset's relative error, as a tail or a leak drifts.
_MARGIN_SHARE = 0.15  # The fit goes on into the floor for this share of the pull's length,
_MARGIN_SAMPLES = 6  # and for at least so many samples.
_MIN_CELLS = 5
_GAP_SHARE = 0.03  # Of the pull's length: a shorter run of missing samples changes no cell by much.
_BREAK_DEPTH = 1.2  # In ln G: a plateau has ended once it has fallen by this, or by half its drop.
_REST_SIGMAS = 3.0  # A pull rests once it stays so near the floor's offset.


def mark_pulls(traces: TraceSet, floors: AnyArray, levels: Levels, in_nm: bool) -> AnyArray:
    """`PULL` records with their floors, and their samples counted from the closed end."""
    offset_g0 = floors["offset_g0"]
    rest_g0 = offset_g0 + _REST_SIGMAS * np.hypot(floors["noise_g0"], offset_g0 / 10)
    marks = scan(traces, levels, in_nm=in_nm, floors_g0=rest_g0).marks
    pulls = unfitted_pulls(len(traces))
    for name in floors.dtype.names or ():
        pulls[name] = floors[name]
    pulls["fitted"], pulls["making"] = marks["opens"] & (marks["end"] > 0), marks["making"]
    pulls["rupture_sample"], pulls["end_sample"] = marks["rupture"].clip(0), marks["end"]
    pulls["gold_length"] = np.where(has_gold_step(marks, levels), marks["gold_length"], np.nan)
    return pulls


def fit_segments(
    traces: TraceSet, pulls: AnyArray, prior: Prior, in_nm: bool, progress: Progress = no_progress
) -> tuple[AnyArray, Float32Array]:
    """Completes `pulls`. Returns every fitted segment as a `PLATEAU`, and each pull's roughness."""
    steps = traces.spacing(in_nm)
    roughness, found = np.full(len(traces), np.nan, np.float32), {-1: np.zeros(0, PLATEAU)}

    def fit_chunk(arrays: BlockArrays, rows: slice) -> None:
        conductance_g0, distance, starts, stops = arrays
        first = rows.start
        work = np.empty((stops - starts).max(), np.float32), np.zeros(1, _WORK_SPACE)
        while first < rows.stop:
            left, within = slice(first, rows.stop), slice(first - rows.start, None)
            segments = np.zeros(2 * (rows.stop - first) + MAX_SEGMENTS, PLATEAU)
            samples = conductance_g0, distance, starts[within], stops[within], steps[left]
            done, count = _fit_pulls(*samples, prior, pulls[left], roughness[left], segments, *work)
            found[first] = segments[:count].copy()
            found[first]["row"] += first
            first += done

    map_blocks(fit_chunk, traces, in_nm, progress, "Fitting steps")
    pulls["ceiling_g0"], last = prior.ceiling_g0, (traces.lengths - 1).clip(0)
    for name in ("rupture_sample", "end_sample"):
        sample = np.minimum(pulls[name], last)
        pulls[name] = np.where(pulls["making"], last - sample, sample)
    return np.concatenate([found[first] for first in sorted(found)]), roughness


def _compile(digest: str) -> Callable[..., tuple[int, int]]:
    """numba renews its cache only when this file or the closure changes, hence `digest`."""

    @entry_point
    def _fit_pulls(
        conductance_g0: Float32Array,
        distance: Float32Array,
        starts: IntArray,
        stops: IntArray,
        steps: Float64Array,
        prior: Prior,
        pulls: AnyArray,
        roughness: Float32Array,
        segments: AnyArray,
        scratch: Float32Array,
        work: AnyArray,
    ) -> tuple[int, int]:
        """Completes `pulls`, whose samples still count from the closed end, and fills `segments`.

        Stops when those might not hold the next trace's. Returns the traces and segments done.
        `scratch` is as long as the longest trace, and `work` is one zeroed `_WORK_SPACE`.
        """
        assert digest
        cells, search, found = work[0].cells, work[0].search, 0
        for row in range(len(starts)):
            if found + MAX_SEGMENTS > len(segments):
                return row, found
            if pulls[row].fitted:
                span, pull = slice(starts[row], stops[row]), pulls[row]
                samples, distances, free = conductance_g0[span], distance[span], segments[found:]
                roughness[row] = _fit_pull(
                    samples, distances, steps[row], prior, scratch, cells, search, pull, free
                )
                pull.fitted = not np.isnan(roughness[row])
                for _ in range(pull.plateaus):
                    segments[found].row = row
                    found += 1
        return len(starts), found

    return _fit_pulls


@helper
def _fit_pull(
    samples: Float32Array,
    distances: Float32Array,
    step: float,
    prior: Prior,
    scratch: Float32Array,
    cells: Record,
    search: Record,
    pull: Record,
    plateaus: AnyArray,
) -> float:
    """Fills `pull` and its first `pull.plateaus` of `plateaus`. Returns its roughness or NaN."""
    length, stride = len(samples), -1 if pull.making else 1
    origin = length - 1 if pull.making else 0
    rupture = pull.rupture_sample
    while rupture and samples[origin + stride * (rupture - 1)] < prior.ceiling_g0:
        rupture -= 1
    pull.rupture_sample = rupture
    pull_samples = pull.end_sample - pull.rupture_sample
    pull.length = _distance(distances, pull, step, pull_samples)
    stop = min(pull.end_sample + max(int(_MARGIN_SHARE * pull_samples), _MARGIN_SAMPLES), length)
    while stop > pull.end_sample and samples[origin + stride * (stop - 1)] > 10 * pull.resolved_g0:
        stop -= 1
    values = scratch[: max(stop - pull.rupture_sample, 0)]
    if len(values) <= _MIN_CELLS:
        return np.nan
    softness, scaled_step = _asinh_scale_g0(pull, prior.lag / step), step / prior.scale
    _transform(samples, pull, softness, values)
    offset, lag = pull.offset_g0 / softness, prior.lag / step / softness
    count = average_into_cells(values, offset, lag, cells)
    fall = prior.decay * (1 - prior.bend / 2) * scaled_step * len(values) / count
    roughness = measure_noise(cells, count, fall, prior.roughness)
    jumps = find_jumps(cells, count, fall, scaled_step)
    count = compact_and_weight(cells, count, jumps, scaled_step, prior)
    if count < _MIN_CELLS:
        return np.nan
    # From here on, ln G counts from the softness.
    prior = Prior(*prior[:3], prior.start - np.log(softness), *prior[4:])
    segments = find_segments(cells, count, jumps, prior, search)
    reweight_for_levels(cells, count)
    gauss_newton(cells, search.best, segments, prior, search.solver)
    _describe_pull(cells, count, search, prior, softness, pull)
    segments = segments or find_sinking_plateau(cells, count, prior, search)
    if segments:
        evaluate(cells, search.best, segments, prior, search.solver)
        if search.evidence[0]:
            _describe_pull(cells, count, search, prior, softness, pull)
        linearise(cells, search.best, segments, prior, search.solver)
    pull.plateaus = segments - search.best.has_slide
    for j in range(pull.plateaus):
        plateau = plateaus[j]
        _describe_segment(values, cells, count, search, segments, j, scaled_step, prior, plateau)
        plateau.level_log_g0 = (plateau.level_log_g0 + np.log(softness)) / LN_10
        _convert_units(plateau, pull, distances, step, length, prior)
    return roughness


@helper
def _asinh_scale_g0(pull: Record, lag_g0_samples: float) -> float:
    """The scale s in y = asinh((G − offset) / s)."""
    noise = np.hypot(pull.noise_g0, _OFFSET_ERROR_SHARE * pull.offset_g0)
    # Undoing the lag turns a hundredth of a decade between samples into this much noise.
    return float(_SOFTNESS_SIGMAS * np.hypot(noise, 0.01 * lag_g0_samples))


@helper
def _transform(samples: Float32Array, pull: Record, softness: float, values: Float32Array) -> None:
    """y of each sample from the rupture on. Missing ones lie on a line between their neighbours."""
    offset, inverse, count = f32(pull.offset_g0), f32(1 / softness), len(values)
    if pull.making:
        for i in range(count):
            values[i] = samples[len(samples) - 1 - pull.rupture_sample - i]
    else:
        after = samples[pull.rupture_sample :]
        for i in range(count):
            values[i] = after[i]
    missing = 0
    for i in range(count):
        missing += not abs(values[i]) < np.inf
    for i in range(count):
        finite = abs(values[i]) < np.inf
        values[i] = asinh((values[i] - offset) * inverse) if finite else f32(np.nan)
    if missing:
        pull.has_gap = _interpolate_gaps(values) > max(_GAP_SHARE * count, 2)


@helper
def _interpolate_gaps(values: Float32Array) -> int:
    """Interpolates across NaN, in place. Returns the longest run of it."""
    last, longest = -1, 0
    for i in range(len(values) + 1):
        if i < len(values) and np.isnan(values[i]):
            continue
        after = values[i] if i < len(values) else values[last] if last >= 0 else f32(0)
        before = values[last] if last >= 0 else after
        for k in range(last + 1, i):
            values[k] = before + (after - before) * (k - last) / (i - last)
        last, longest = i, max(longest, i - last - 1)
    return longest


@helper
def _jump_sample(values: Float32Array, cells: Record, count: int, cell: int) -> int:
    """The first sample after the jump that precedes a cell."""
    if not 0 < cell < count:
        return len(values) if cell else 0
    before, after = cells.value[cell - 1], cells.value[cell]
    threshold = max(before, after) - min(abs(before - after) / 2, _BREAK_DEPTH)
    border = cells.first[cell - 1]
    for i in range(cells.first[cell - 1], cells.stop[cell]):
        border += (values[i] > threshold) == (before > after)
    return int(border)


@helper
def _describe_pull(
    cells: Record, count: int, search: Record, prior: Prior, softness: float, pull: Record
) -> None:
    """Copies the tunnelling fit and its residual statistics into `pull`."""
    parameters, solver = search.best.parameters, search.solver
    pull.tunnelling_log_g0 = (parameters[START] + np.log(softness)) / LN_10
    pull.tunnelling_decay = parameters[DECAY] / LN_10 / prior.scale
    pull.tunnelling_bend = (parameters[BEND] + prior.bend * parameters[DECAY]) / LN_10 / prior.scale
    pull.bend_length = prior.scale
    highest, lowest, square, product = 1.0, np.inf, 1e-12, 0.0
    for k in range(count):
        if solver.tunnelling[k] > max(solver.plateau[k], 1):
            highest, lowest = max(highest, solver.tunnelling[k]), min(lowest, solver.tunnelling[k])
        square += solver.raw[0, k + 1] ** 2
        product += solver.raw[0, k + 1] * solver.raw[0, k]
    pull.tunnelling_seen_decades = np.log10(max(highest / lowest, 1))
    pull.scatter_decades = np.sqrt(square / count) / LN_10
    # A fit takes up some of the correlation: about (2 + 4ρ) / n.
    correlation = min(max((product / square + 2 / count) / (1 - 4 / count), 0.05), 0.97)
    width = (cells.position[count - 1] - cells.position[0]) / (count - 1) * prior.scale
    pull.correlation_length = -width / np.log(correlation)


@helper
def _huber_location(solver: Record, first: int, stop: int, scale: float) -> float:
    """Of a segment's residuals: robust to a stay at another level that was too short to find."""
    shift = 0.0
    for _ in range(5):
        total, weights = 0.0, 1.0
        for k in range(first, stop):
            residual, share = solver.raw[0, k + 1] - shift, solver.raw[2, k + 1]
            weight = share * min(scale / (abs(residual) + 1e-9), 1)
            total, weights = total + weight * residual, weights + weight * share
        shift += total / weights
    return shift


@helper
def _describe_segment(
    values: Float32Array,
    cells: Record,
    count: int,
    search: Record,
    segments: int,
    j: int,
    step: float,
    prior: Prior,
    plateau: Record,
) -> None:
    """Fills `plateau`, in samples from the rupture and with the level as ln(G / softness)."""
    model, solver = search.best, search.solver
    first, stop = model.first[j], model.stop[j]
    start, end = _jump_sample(values, cells, count, first), _jump_sample(values, cells, count, stop)
    if model.has_slide:
        end = cells.first[stop]
    past_middle = (start + end) / 2 * step - segment_middle(cells, model, j)
    level, slope = LEVEL + 2 * j, SLOPE + 2 * j
    plateau.level_log_g0 = model.parameters[level] - model.parameters[slope] * past_middle
    if segments > 1:
        plateau.level_log_g0 += _huber_location(solver, first, stop, prior.roughness / 2)
    plateau.level_stderr_decades = parameter_stderr(solver, segments, level, -past_middle) / LN_10
    plateau.slope = model.parameters[slope] / LN_10
    plateau.slope_stderr = parameter_stderr(solver, segments, slope, 0.0) / LN_10
    clear = first
    while clear < stop and solver.plateau[clear] < solver.tunnelling[clear]:
        clear += 1
    plateau.start, plateau.stop_sample = start, end
    plateau.first_sample = min(max(cells.first[clear], start), end) if clear < stop else end
    plateau.drop_decades, plateau.slide = 0, np.inf
    if model.has_slide:
        plateau.slide = model.parameters[slope + 2] / LN_10
        plateau.drop_decades = cells.value[stop - 1] / LN_10
    elif stop < count:
        before = cells.value[stop - 1] - solver.raw[0, stop]
        plateau.drop_decades = (before - (cells.value[stop] - solver.raw[0, stop + 1])) / LN_10
    plateau.evidence = search.evidence[j]


@helper
def _distance(distances: Float32Array, pull: Record, step: float, samples: int) -> float:
    """From the rupture, over so many samples."""
    if not len(distances):
        return samples * step
    before, last = max(pull.rupture_sample - 1, 0), max(pull.rupture_sample - 1 + samples, 0)
    if pull.making:
        before, last = len(distances) - 1 - before, len(distances) - 1 - last
    return float(abs(distances[last] - distances[before]))


@helper
def _convert_units(
    plateau: Record, pull: Record, distances: Float32Array, step: float, length: int, prior: Prior
) -> None:
    """Turns samples from the rupture into distances, and into samples as recorded."""
    first, stop = plateau.first_sample, plateau.stop_sample
    end = _distance(distances, pull, step, stop)
    plateau.start = _distance(distances, pull, step, int(plateau.start))
    plateau.length = end - plateau.start
    plateau.clear_length = end - _distance(distances, pull, step, first)
    plateau.slope /= prior.scale
    plateau.slope_stderr /= prior.scale
    plateau.slide /= prior.scale
    first, stop = first + pull.rupture_sample, stop + pull.rupture_sample
    plateau.first_sample = length - stop if pull.making else first
    plateau.stop_sample = length - first if pull.making else stop


# Every other module whose code or constants are compiled into the kernel.
_COMPILED_MODULES = ("compiled", "records", "cells", "model", "search")
_SOURCES = (Path(__file__).with_name(f"{name}.py").read_bytes() for name in _COMPILED_MODULES)
_fit_pulls = _compile(hashlib.sha256(b"".join(_SOURCES)).hexdigest())
