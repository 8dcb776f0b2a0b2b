"""The compiled pass of the step model: from each trace's samples to its records."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from junctura.core.arrays import (
    AnyArray,
    Float32Array,
    Float64Array,
    IntArray,
)
from junctura.core.progress import Progress, no_progress
from junctura.traces.histograms.records import Levels
from junctura.traces.histograms.scan import has_gold_step, scan
from junctura.traces.steps import cells as cell_steps
from junctura.traces.steps.cells import CELL_ARRAYS
from junctura.traces.steps.compiled import Record, asinh, f32, inner, outer
from junctura.traces.steps.model import (
    BEND,
    DECAY,
    LEVEL,
    MAX_SEGMENTS,
    SLOPE,
    START,
    evaluate,
    improve,
    linearise,
    middle_of,
    stderr_of,
)
from junctura.traces.steps.records import PLATEAU, Prior, unfitted_pulls
from junctura.traces.steps.search import SEARCH, find_segments, find_sinking
from junctura.traces.traceset import BlockArrays, TraceSet, map_blocks

WORK_SPACE = np.dtype([("cells", CELL_ARRAYS), ("search", SEARCH)], align=True)
LN_10 = float(np.log(10))
# Amplifier noise then has a deviation of 0.2 in y, about that of flicker.
_SOFTNESS_DEVIATIONS = 5.0
# The offset is uncertain by this share of itself, as a tail or a leak drifts.
_OFFSET_SHARE = 0.1
# The fit goes on into the floor for this share of the way there, and at least so many samples.
_MARGIN_SHARE, _MARGIN_SAMPLES = 0.15, 6
_FEWEST_CELLS = 5
# Of the way to the floor: a shorter run of missing samples changes no cell by much.
_GAP_SHARE = 0.03
# A plateau has ended once it has fallen by half its drop, or by this much in ln G.
_BREAK_DEPTH = 1.2


@inner
def softness_of(pull: Record, lag_g0_samples: float) -> float:
    noise = np.hypot(pull.noise_g0, _OFFSET_SHARE * pull.offset_g0)
    # Undoing the lag turns a hundredth of a decade between samples into this much noise.
    return float(_SOFTNESS_DEVIATIONS * np.hypot(noise, 0.01 * lag_g0_samples))


@inner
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
        pull.has_gap = _bridge(values) > max(_GAP_SHARE * count, 2)


@inner
def _bridge(values: Float32Array) -> int:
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


@inner
def _border(values: Float32Array, cells: Record, count: int, cell: int) -> int:
    """The first sample after the jump that precedes a cell."""
    if not 0 < cell < count:
        return len(values) if cell else 0
    before, after = cells.value[cell - 1], cells.value[cell]
    threshold = max(before, after) - min(abs(before - after) / 2, _BREAK_DEPTH)
    border = cells.first[cell - 1]
    for i in range(cells.first[cell - 1], cells.stop[cell]):
        border += (values[i] > threshold) == (before > after)
    return int(border)


@inner
def _describe_pull(
    cells: Record, count: int, search: Record, prior: Prior, softness: float, pull: Record
) -> None:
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


@inner
def _typical_residual(solver: Record, first: int, stop: int, scale: float) -> float:
    """Huber's estimate: a stay at another level that was too short to be found has little say."""
    shift = 0.0
    for _ in range(5):
        total, weights = 0.0, 1.0
        for k in range(first, stop):
            residual, share = solver.raw[0, k + 1] - shift, solver.raw[2, k + 1]
            weight = share * min(scale / (abs(residual) + 1e-9), 1)
            total, weights = total + weight * residual, weights + weight * share
        shift += total / weights
    return shift


@inner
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
    """In samples from the rupture, and with the level as ln(G / softness)."""
    model, solver = search.best, search.solver
    first, stop = model.first[j], model.stop[j]
    start, end = _border(values, cells, count, first), _border(values, cells, count, stop)
    if model.slides:
        end = cells.first[stop]
    past_middle = (start + end) / 2 * step - middle_of(cells, model, j)
    level, slope = LEVEL + 2 * j, SLOPE + 2 * j
    plateau.level_log_g0 = model.parameters[level] - model.parameters[slope] * past_middle
    if segments > 1:
        plateau.level_log_g0 += _typical_residual(solver, first, stop, prior.roughness / 2)
    plateau.level_stderr_decades = stderr_of(solver, segments, level, -past_middle) / LN_10
    plateau.slope = model.parameters[slope] / LN_10
    plateau.slope_stderr = stderr_of(solver, segments, slope, 0.0) / LN_10
    clear = first
    while clear < stop and solver.plateau[clear] < solver.tunnelling[clear]:
        clear += 1
    plateau.start, plateau.stop_sample = start, end
    plateau.first_sample = min(max(cells.first[clear], start), end) if clear < stop else end
    plateau.drop_decades, plateau.slide = 0, np.inf
    if model.slides:
        plateau.slide = model.parameters[slope + 2] / LN_10
        plateau.drop_decades = cells.value[stop - 1] / LN_10
    elif stop < count:
        fitted = (
            cells.value[stop - 1] - solver.raw[0, stop],
            cells.value[stop] - solver.raw[0, stop + 1],
        )
        plateau.drop_decades = (fitted[0] - fitted[1]) / LN_10
    plateau.evidence = search.evidence[j]


@inner
def _distance(distances: Float32Array, pull: Record, step: float, samples: int) -> float:
    """From the rupture, over so many samples."""
    if not len(distances):
        return samples * step
    before, last = max(pull.rupture_sample - 1, 0), max(pull.rupture_sample - 1 + samples, 0)
    if pull.making:
        before, last = len(distances) - 1 - before, len(distances) - 1 - last
    return float(abs(distances[last] - distances[before]))


@inner
def _in_units(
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


@inner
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
    length, way = len(samples), -1 if pull.making else 1
    origin = length - 1 if pull.making else 0
    while (
        pull.rupture_sample and samples[origin + way * (pull.rupture_sample - 1)] < prior.ceiling_g0
    ):
        pull.rupture_sample -= 1
    reach = pull.end_sample - pull.rupture_sample
    pull.length = _distance(distances, pull, step, reach)
    stop = min(pull.end_sample + max(int(_MARGIN_SHARE * reach), _MARGIN_SAMPLES), length)
    while stop > pull.end_sample and samples[origin + way * (stop - 1)] > 10 * pull.resolved_g0:
        stop -= 1
    values = scratch[: max(stop - pull.rupture_sample, 0)]
    if len(values) <= _FEWEST_CELLS:
        return np.nan
    softness, scaled_step = softness_of(pull, prior.lag / step), step / prior.scale
    _transform(samples, pull, softness, values)
    count = cell_steps.average(
        values, pull.offset_g0 / softness, prior.lag / step / softness, cells
    )
    fall = prior.decay * (1 - prior.bend / 2) * scaled_step * len(values) / count
    roughness = cell_steps.measure_noise(cells, count, fall, prior.roughness)
    jumps = cell_steps.find_jumps(
        cells, count, fall, cell_steps.settling_cells(cells, count, scaled_step)
    )
    count = cell_steps.weigh(cells, count, jumps, scaled_step, prior)
    if count < _FEWEST_CELLS:
        return np.nan
    own = Prior(*prior[:3], prior.start - np.log(softness), *prior[4:])
    segments = find_segments(cells, count, jumps, own, search)
    cell_steps.weigh_for_measuring(cells, count)
    improve(cells, search.best, segments, own, search.solver)
    _describe_pull(cells, count, search, own, softness, pull)
    segments = segments or find_sinking(cells, count, own, search)
    if segments:
        evaluate(cells, search.best, segments, own, search.solver)
        if search.evidence[0]:
            _describe_pull(cells, count, search, own, softness, pull)
        linearise(cells, search.best, segments, own, search.solver)
    pull.plateaus = segments - search.best.slides
    for j in range(pull.plateaus):
        plateau = plateaus[j]
        _describe_segment(values, cells, count, search, segments, j, scaled_step, own, plateau)
        plateau.level_log_g0 = (plateau.level_log_g0 + np.log(softness)) / LN_10
        _in_units(plateau, pull, distances, step, length, prior)
    return roughness


def _compile(digest: str) -> Callable[..., tuple[int, int]]:
    """numba renews its cache when this file or `digest` changes, and looks at no other file."""

    @outer
    def fit_pulls(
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
        `scratch` is as long as the longest trace, and `work` is one zeroed `WORK_SPACE`.
        """
        assert digest
        cells, search, found = work[0].cells, work[0].search, 0
        for row in range(len(starts)):
            if found + MAX_SEGMENTS > len(segments):
                return row, found
            if pulls[row].fitted:
                samples = conductance_g0[starts[row] : stops[row]]
                distances, pull = distance[starts[row] : stops[row]], pulls[row]
                roughness[row] = _fit_pull(
                    samples,
                    distances,
                    steps[row],
                    prior,
                    scratch,
                    cells,
                    search,
                    pull,
                    segments[found:],
                )
                pull.fitted = not np.isnan(roughness[row])
                for _ in range(pull.plateaus):
                    segments[found].row = row
                    found += 1
        return len(starts), found

    return fit_pulls


_COMPILED_MODULES = ("compiled", "records", "cells", "model", "search")
_SOURCES = (Path(__file__).with_name(f"{name}.py").read_bytes() for name in _COMPILED_MODULES)
fit_pulls = _compile(hashlib.sha256(b"".join(_SOURCES)).hexdigest())


# A pull rests once it stays within so many deviations of the floor's offset.
_REST_DEVIATIONS = 3.0


def mark_pulls(traces: TraceSet, floors: AnyArray, levels: Levels, in_nm: bool) -> AnyArray:
    """`PULL` records with their floors, and their samples counted from the closed end."""
    offset_g0 = floors["offset_g0"]
    rest_g0 = offset_g0 + _REST_DEVIATIONS * np.hypot(floors["noise_g0"], offset_g0 / 10)
    marks = scan(traces, levels, in_nm=in_nm, floors_g0=rest_g0).marks
    pulls = unfitted_pulls(len(traces))
    for name in floors.dtype.names or ():
        pulls[name] = floors[name]
    pulls["fitted"], pulls["making"] = marks["opens"] & (marks["end"] > 0), marks["making"]
    pulls["rupture_sample"], pulls["end_sample"] = marks["rupture"].clip(0), marks["end"]
    pulls["gold_length"] = np.where(has_gold_step(marks, levels), marks["gold_length"], np.nan)
    return pulls


def fit_segments(
    traces: TraceSet,
    pulls: AnyArray,
    prior: Prior,
    in_nm: bool,
    progress: Progress = no_progress,
) -> tuple[AnyArray, Float32Array]:
    """Completes `pulls`. Returns every fitted segment as a `PLATEAU`, and each pull's roughness."""
    steps = traces.step_nm if in_nm else np.ones(len(traces))
    roughness, found = np.full(len(traces), np.nan, np.float32), {-1: np.zeros(0, PLATEAU)}

    def fit_run(arrays: BlockArrays, rows: slice) -> None:
        conductance_g0, distance, starts, stops = arrays
        first = rows.start
        work = np.empty((stops - starts).max(), np.float32), np.zeros(1, WORK_SPACE)
        while first < rows.stop:
            left, within = slice(first, rows.stop), slice(first - rows.start, None)
            segments = np.zeros(2 * (rows.stop - first) + MAX_SEGMENTS, PLATEAU)
            samples = conductance_g0, distance, starts[within], stops[within], steps[left]
            done, count = fit_pulls(*samples, prior, pulls[left], roughness[left], segments, *work)
            found[first] = segments[:count].copy()
            found[first]["row"] += first
            first += done

    map_blocks(fit_run, traces, in_nm, progress, "Fitting steps")
    pulls["ceiling_g0"], last = prior.ceiling_g0, (traces.lengths - 1).clip(0)
    for name in ("rupture_sample", "end_sample"):
        sample = np.minimum(pulls[name], last)
        pulls[name] = np.where(pulls["making"], last - sample, sample)
    return np.concatenate([found[first] for first in sorted(found)]), roughness
