"""The two passes over a run of traces: one marks each pull, and one fits it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.progress import Progress, no_progress
from junctura.traces.blocks import Arrays, map_blocks
from junctura.traces.histograms.kernels import Levels
from junctura.traces.histograms.scan import has_gold_step, scan
from junctura.traces.steps.kernel import LN_10, WORK_SPACE, fit_pulls
from junctura.traces.steps.model import MOST_SEGMENTS
from junctura.traces.steps.records import PLATEAU, PULL, Prior
from junctura.traces.traceset import TraceSet

# A pull rests once it stays within so many deviations of the floor's offset.
_REST_DEVIATIONS = 3.0
# A plateau falls at less than this share of the rate of tunnelling.
_STEEPEST_SHARE = 0.6
# It lasts for as long as tunnelling takes to lose this much, and at least so many samples.
_SHORTEST_DECADES, _FEWEST_SAMPLES = 0.25, 2
# What precedes a late jump shows no fall of its own, and may be a tail: it needs this evidence.
_SHAPE_EVIDENCE = 30.0


def unfitted_pulls(count: int) -> NDArray[Any]:
    pulls = np.zeros(count, PULL)
    for name in PULL.names or ():
        if PULL[name].kind == "f" and name != "evidence":
            pulls[name] = np.nan
    return pulls


def mark_pulls(traces: TraceSet, floors: NDArray[Any], levels: Levels, in_nm: bool) -> NDArray[Any]:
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
    pulls: NDArray[Any],
    prior: Prior,
    in_nm: bool,
    progress: Progress = no_progress,
) -> tuple[NDArray[Any], NDArray[np.float32]]:
    """Completes `pulls`. Returns every fitted segment as a `PLATEAU`, and each pull's roughness."""
    steps = traces.step_nm if in_nm else np.ones(len(traces))
    roughness, found = np.full(len(traces), np.nan, np.float32), {-1: np.zeros(0, PLATEAU)}

    def fit_run(arrays: Arrays, rows: slice) -> None:
        conductance_g0, distance, starts, stops = arrays
        first = rows.start
        work = np.empty((stops - starts).max(), np.float32), np.zeros(1, WORK_SPACE)
        while first < rows.stop:
            left, within = slice(first, rows.stop), slice(first - rows.start, None)
            segments = np.zeros(2 * (rows.stop - first) + MOST_SEGMENTS, PLATEAU)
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


def is_plateau(segments: NDArray[Any], prior: Prior) -> NDArray[np.bool_]:
    """The others are the contact's last moments, or tunnelling that slips or has a tail."""
    decay = prior.decay / LN_10 / prior.scale
    return np.asarray(
        (np.abs(segments["slope"]) < _STEEPEST_SHARE * decay)
        & (segments["length"] * decay > _SHORTEST_DECADES)
        & (segments["stop_sample"] - segments["first_sample"] >= _FEWEST_SAMPLES)
        & (
            (segments["start"] > 0)
            | (segments["drop_decades"] >= 0)
            | (segments["evidence"] > _SHAPE_EVIDENCE)
        )
        & (segments["level_log_g0"] < np.log10(prior.ceiling_g0))
    )
