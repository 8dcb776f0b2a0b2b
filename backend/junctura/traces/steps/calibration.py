"""What one instrument's pulls have in common, learnt from a sample of them (empirical Bayes)."""

from typing import NamedTuple

import numpy as np

from junctura.core.arrays import AnyArray, BoolArray, Float32Array, Float64Array
from junctura.traces.histograms.instrument import (
    GOLD_CONTACT_G0,
    MAX_VALID_G0,
    Instrument,
    sample_rows,
)
from junctura.traces.histograms.records import Levels
from junctura.traces.histograms.scan import rest_length
from junctura.traces.steps.compiled import LN_10
from junctura.traces.steps.floor import noise_floors
from junctura.traces.steps.kernel import fit_segments, mark_pulls
from junctura.traces.steps.records import Prior
from junctura.traces.traceset import MAD_TO_SIGMA, TraceSet

_SAMPLED_TRACES = 192
_ROUND_STRIDES = (4, 2, 1)  # Each round of fitting takes every nth sampled trace.
_MIN_TUNNELLING_DECADES = 1.0  # A pull must show this much tunnelling to inform the prior.
_MIN_INFORMATIVE = 5  # Pulls or plateaus needed to update the prior.
_MAX_SHRINKAGE = 0.5  # A plateau informs the prior's slope if that has less weight in its own.
_MIN_SIGMA_SHARE = 0.15  # Of the decay: the least σ of decays and bends,
_SLOPE_SIGMA_SHARE = 0.1  # and the σ of plateau slopes.
_MIN_ROUGHNESS = 0.02  # In ln G.
_LAG_WINDOWS = 12  # The tail of a record is averaged into so many.
_MAX_TAIL_SCATTER = 0.08  # Relative to G. A noisier lag cannot be undone, and counts as tunnelling.

_MAX_SLOPE_SHARE = 0.6  # A plateau falls at less than this share of the rate of tunnelling.
_MIN_LENGTH_DECADES = 0.25  # It lasts as long as tunnelling takes to lose this much.
_MIN_PLATEAU_SAMPLES = 2
_LATE_JUMP_EVIDENCE = 30.0  # Needed by what precedes a jump up: with no fall, it may be a tail.


class Calibration(NamedTuple):
    levels: Levels
    prior: Prior
    in_nm: bool


def calibrate(
    traces: TraceSet, instrument: Instrument, in_nm: bool, floor_g0: float | None = None
) -> Calibration:
    """Fits a sample of the traces three times, each with the prior that the last fit gave."""
    sample = traces.take(sample_rows(traces, _SAMPLED_TRACES))
    floors = noise_floors(sample, instrument, floor_g0)
    steps = sample.spacing(in_nm)
    step = _median(steps, 1.0)
    contact_g0 = instrument.contact_g0
    levels = Levels(contact_g0, contact_g0, 0.0, rest_length(step=step), True)
    pulls = mark_pulls(sample, floors, levels, in_nm)
    opens = pulls["fitted"]
    lengths = ((pulls["end_sample"] - pulls["rupture_sample"]) * steps)[opens]
    records = ((sample.lengths - pulls["rupture_sample"]) * steps)[opens]
    levels = levels._replace(rest=rest_length(_median(lengths), _median(records), step))
    marked = mark_pulls(sample, floors, levels, in_nm)

    # The lower quartile is tunnelling at all but the highest yields.
    scale = max(float(np.quantile(lengths, 0.25)) if len(lengths) else 0, 4 * step)
    prior = _initial_prior(instrument, _median(floors["resolved_g0"], 1e-9), scale)
    prior = prior._replace(lag=_estimate_lag(sample, marked, steps))
    for stride in _ROUND_STRIDES:
        rows = np.arange(0, len(sample), max(stride * len(sample) // _SAMPLED_TRACES, 1))
        pulls = marked[rows]
        segments, roughness = fit_segments(sample.take(rows), pulls, prior, in_nm)
        plateaus = segments[is_plateau(segments, prior) & (segments["evidence"] > 0)]
        prior = _update_prior(prior, pulls, plateaus, roughness)
    return Calibration(levels, prior, in_nm)


def is_plateau(segments: AnyArray, prior: Prior) -> BoolArray:
    """False for the contact's last moments, and for tunnelling that slips or has a tail."""
    decay = prior.decay / LN_10 / prior.scale
    has_jump_or_fall = (segments["start"] > 0) | (segments["drop_decades"] >= 0)
    return np.asarray(
        (np.abs(segments["slope"]) < _MAX_SLOPE_SHARE * decay)
        & (segments["length"] * decay > _MIN_LENGTH_DECADES)
        & (segments["stop_sample"] - segments["first_sample"] >= _MIN_PLATEAU_SAMPLES)
        & (has_jump_or_fall | (segments["evidence"] > _LATE_JUMP_EVIDENCE))
        & (segments["level_log_g0"] < np.log10(prior.ceiling_g0))
    )


def _initial_prior(instrument: Instrument, floor_g0: float, scale: float) -> Prior:
    """A broad one: tunnelling starts at 0.005 G0, and reaches the floor after `scale`."""
    ceiling_g0 = GOLD_CONTACT_G0
    if instrument.contact_g0 < GOLD_CONTACT_G0 and instrument.saturation_g0:
        ceiling_g0 = min(0.9 * instrument.saturation_g0, GOLD_CONTACT_G0)
    start = float(np.log(min(GOLD_CONTACT_G0 / 100, instrument.contact_g0)))
    decay = max(start - float(np.log(floor_g0)), 2 * LN_10)
    return Prior(
        scale=scale,
        ceiling_g0=ceiling_g0,
        lag=0.0,
        start=start,
        start_sigma=2 * LN_10,
        decay=decay,
        decay_sigma=decay,
        bend=0.0,
        bend_sigma=decay / 2,
        slope=0.0,
        slope_sigma=_SLOPE_SIGMA_SHARE * decay,
        roughness=0.2,
        correlation=0.04,
    )


def _update_prior(
    prior: Prior, pulls: AnyArray, plateaus: AnyArray, roughness: Float32Array
) -> Prior:
    per_scale, slope_sigma = LN_10 * prior.scale, prior.slope_sigma
    prior = prior._replace(
        roughness=max(_median(roughness, prior.roughness), _MIN_ROUGHNESS),
        correlation=_median(pulls["correlation_length"] / prior.scale, prior.correlation),
    )
    useful = pulls[pulls["tunnelling_seen_decades"] > _MIN_TUNNELLING_DECADES]
    decays, bends = (useful["tunnelling_decay"] * per_scale, useful["tunnelling_bend"] * per_scale)
    if len(useful) >= _MIN_INFORMATIVE and _median(decays) > 0:
        start, start_sigma = _median_and_sigma(useful["tunnelling_log_g0"] * LN_10)
        decay, decay_sigma = _median_and_sigma(decays)
        bend = float(np.clip(_median(bends) / decay, 0, 0.95))
        min_sigma = _MIN_SIGMA_SHARE * decay
        prior = prior._replace(
            start=start,
            start_sigma=max(1.5 * start_sigma, LN_10 / 2),
            decay=decay,
            decay_sigma=max(decay_sigma, min_sigma),
            bend=bend,
            bend_sigma=max(_median_and_sigma(bends - bend * decays)[1], min_sigma),
            slope_sigma=_SLOPE_SIGMA_SHARE * decay,
        )
    # Undo the shrinkage of the fitted slopes towards the prior's.
    shrinkage = np.square(plateaus["slope_stderr"] * per_scale / slope_sigma)
    departures = (plateaus["slope"] * per_scale - prior.slope) / (1 - shrinkage.clip(max=0.9))
    if np.sum(shrinkage < _MAX_SHRINKAGE) >= _MIN_INFORMATIVE:
        prior = prior._replace(slope=prior.slope + _median(departures[shrinkage < _MAX_SHRINKAGE]))
    return prior


def _estimate_lag(traces: TraceSet, pulls: AnyArray, steps: Float64Array) -> float:
    """A logarithmic amplifier's resistance 1/G rises by at most 1/lag per distance.

    It shows as a tail that is still rising at nearly that rate when the record ends.
    """
    rows = np.flatnonzero(pulls["fitted"] & (pulls["offset_g0"] > 1.5 * pulls["noise_g0"]))
    if len(rows) < pulls["fitted"].sum() / 2:
        return 0.0
    rows, lags = rows[:: 1 + len(rows) // 32], []
    for row in rows.tolist():
        pull = pulls[row]
        samples = traces[row].conductance_g0[:: -1 if pull["making"] else 1]
        width = (len(samples) - pull["rupture_sample"]) // _LAG_WINDOWS
        tail = samples[-width * _LAG_WINDOWS :]
        if width and (np.abs(tail) < MAX_VALID_G0).all():
            means = tail.reshape(_LAG_WINDOWS, -1).mean(axis=1)
            rises = np.diff(1 / means.clip(1e-15)) / (width * steps[row])
            scatter = np.abs(np.diff(samples[-width - 1 :])).mean()
            if rises[-3:].min() > 0.1 * rises.max() > 0 and scatter < _MAX_TAIL_SCATTER * means[-1]:
                lags.append(1 / rises.max())
    return float(np.quantile(lags, 0.25)) if len(lags) > len(rows) / 2 else 0.0


def _median(values: AnyArray, default: float = 0) -> float:
    """Of the finite values."""
    finite = values[np.isfinite(values)]
    return float(np.median(finite) if len(finite) else default)


def _median_and_sigma(values: AnyArray) -> tuple[float, float]:
    median = _median(values)
    return median, MAD_TO_SIGMA * _median(np.abs(values - median))
