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
from junctura.traces.steps.floor import noise_floors
from junctura.traces.steps.kernel import LN_10, fit_segments, mark_pulls
from junctura.traces.steps.records import Prior
from junctura.traces.traceset import TraceSet

_SAMPLED_TRACES = 192
# Each round fits every nth of them.
_ROUND_STRIDES = (4, 2, 1)
_SHORTEST_REST_SAMPLES = 30
# A molecule may still bind after tunnelling has faded: for so many times its usual way, or for
# this share of the record.
_REST_WAYS, _REST_RECORD_SHARE = 2, 0.12
# A pull tells of tunnelling if it shows so many decades of it.
_TELLING_DECADES = 1.0
_FEWEST_TELLING = 5
# A plateau tells of slopes if the prior has no more than this share in its own.
_MOST_DRAWN = 0.5
# Of the decay: the least spread of decays and bends, and the spread of the plateaus' slopes.
_LEAST_SPREAD_SHARE, _SLOPE_SPREAD_SHARE = 0.15, 0.1
_LEAST_ROUGHNESS = 0.02
_LAG_WINDOWS = 12
# Under more scatter than this share of G, the lag cannot be undone, and counts as tunnelling.
_SMOOTH_TAIL = 0.08
_MAD_TO_DEVIATION = 1.4826


class Calibration(NamedTuple):
    levels: Levels
    prior: Prior
    in_nm: bool


def calibrate(
    traces: TraceSet, instrument: Instrument, in_nm: bool, floor_g0: float | None = None
) -> Calibration:
    sample = traces.take(sample_rows(traces, _SAMPLED_TRACES))
    floors = noise_floors(sample, instrument, floor_g0)
    steps = sample.step_nm if in_nm else np.ones(len(sample))
    step = _median(steps, 1.0)
    contact_g0, shortest = instrument.contact_g0, _SHORTEST_REST_SAMPLES * step
    levels = Levels(contact_g0, contact_g0, 0.0, shortest, True)
    pulls = mark_pulls(sample, floors, levels, in_nm)
    opens = pulls["fitted"]
    ways = ((pulls["end_sample"] - pulls["rupture_sample"]) * steps)[opens]
    records = ((sample.lengths - pulls["rupture_sample"]) * steps)[opens]
    rest = max(_REST_WAYS * _median(ways, 0), _REST_RECORD_SHARE * _median(records, 0), shortest)
    levels = levels._replace(rest=rest)
    marked = mark_pulls(sample, floors, levels, in_nm)

    # The lower quartile is tunnelling at all but the highest yields.
    scale = max(float(np.quantile(ways, 0.25)) if len(ways) else 0, 4 * step)
    prior = _first_prior(instrument, _median(floors["resolved_g0"], 1e-9), scale)
    prior = prior._replace(lag=_lag(sample, marked, steps))
    for stride in _ROUND_STRIDES:
        rows = np.arange(0, len(sample), max(stride * len(sample) // _SAMPLED_TRACES, 1))
        pulls = marked[rows]
        segments, roughness = fit_segments(sample.take(rows), pulls, prior, in_nm)
        plateaus = segments[is_plateau(segments, prior) & (segments["evidence"] > 0)]
        prior = _updated(prior, pulls, plateaus, roughness)
    return Calibration(levels, prior, in_nm)


def _median(values: AnyArray, default: float) -> float:
    ordered = np.sort(values[np.isfinite(values)])
    count = len(ordered)
    return float(ordered[count // 2] + ordered[(count - 1) // 2]) / 2 if count else float(default)


def _centre_and_spread(values: AnyArray) -> tuple[float, float]:
    centre = _median(values, 0)
    return centre, _MAD_TO_DEVIATION * _median(np.abs(values - centre), 0)


def _first_prior(instrument: Instrument, floor_g0: float, scale: float) -> Prior:
    """Vague: tunnelling starts two decades under contact, and takes the usual way to the floor."""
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
        start_spread=2 * LN_10,
        decay=decay,
        decay_spread=decay,
        bend=0.0,
        bend_spread=decay / 2,
        slope=0.0,
        slope_spread=_SLOPE_SPREAD_SHARE * decay,
        roughness=0.2,
        correlation=0.04,
    )


def _updated(prior: Prior, pulls: AnyArray, plateaus: AnyArray, roughness: Float32Array) -> Prior:
    per_scale, slope_spread = LN_10 * prior.scale, prior.slope_spread
    prior = prior._replace(
        roughness=max(_median(roughness, prior.roughness), _LEAST_ROUGHNESS),
        correlation=_median(pulls["correlation_length"] / prior.scale, prior.correlation),
    )
    telling = pulls[pulls["tunnelling_seen_decades"] > _TELLING_DECADES]
    decays, bends = telling["tunnelling_decay"] * per_scale, telling["tunnelling_bend"] * per_scale
    if len(telling) >= _FEWEST_TELLING and _median(decays, 0) > 0:
        start, start_spread = _centre_and_spread(telling["tunnelling_log_g0"] * LN_10)
        decay, decay_spread = _centre_and_spread(decays)
        bend = float(np.clip(_median(bends, 0) / decay, 0, 0.95))
        least = _LEAST_SPREAD_SHARE * decay
        prior = prior._replace(
            start=start,
            start_spread=max(1.5 * start_spread, LN_10 / 2),
            decay=decay,
            decay_spread=max(decay_spread, least),
            bend=bend,
            bend_spread=max(_centre_and_spread(bends - bend * decays)[1], least),
            slope_spread=_SLOPE_SPREAD_SHARE * decay,
        )
    # A fitted slope was drawn towards the prior's by this share, which is undone here.
    drawn = np.square(plateaus["slope_stderr"] * per_scale / slope_spread)
    departures = (plateaus["slope"] * per_scale - prior.slope) / (1 - drawn.clip(max=0.9))
    if np.sum(drawn < _MOST_DRAWN) >= _FEWEST_TELLING:
        prior = prior._replace(slope=prior.slope + _median(departures[drawn < _MOST_DRAWN], 0))
    return prior


def _lag(traces: TraceSet, pulls: AnyArray, steps: Float64Array) -> float:
    """A logarithmic amplifier's resistance 1/G rises by at most 1/lag per distance.

    It shows as a tail that is still rising at nearly that rate when the record ends.
    """
    lags, tried = (
        [],
        np.flatnonzero(pulls["fitted"] & (pulls["offset_g0"] > 1.5 * pulls["noise_g0"])),
    )
    if len(tried) < pulls["fitted"].sum() / 2:
        return 0.0
    tried = tried[:: 1 + len(tried) // 32]
    for row in tried.tolist():
        pull = pulls[row]
        samples = traces[row].conductance_g0[:: -1 if pull["making"] else 1]
        width = (len(samples) - pull["rupture_sample"]) // _LAG_WINDOWS
        if width:
            if not (np.abs(samples[-width * _LAG_WINDOWS :]) < MAX_VALID_G0).all():
                continue
            means = samples[-width * _LAG_WINDOWS :].reshape(_LAG_WINDOWS, -1).mean(axis=1)
            rises = np.diff(1 / means.clip(1e-15)) / (width * steps[row])
            scatter = np.abs(np.diff(samples[-width - 1 :])).mean()
            if rises[-3:].min() > 0.1 * rises.max() > 0 and scatter < _SMOOTH_TAIL * means[-1]:
                lags.append(1 / rises.max())
    return float(np.quantile(lags, 0.25)) if len(lags) > len(tried) / 2 else 0.0


# A plateau falls at less than this share of the rate of tunnelling.
_STEEPEST_SHARE = 0.6

# It lasts for as long as tunnelling takes to lose this much, and at least so many samples.
_SHORTEST_DECADES, _FEWEST_SAMPLES = 0.25, 2

# What precedes a late jump shows no fall of its own, and may be a tail: it needs this evidence.
_SHAPE_EVIDENCE = 30.0


def is_plateau(segments: AnyArray, prior: Prior) -> BoolArray:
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
