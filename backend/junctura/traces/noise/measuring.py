"""From traces to each junction's noise and the instrument's, and the exponent n in noise ∝ Gⁿ."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from junctura.core.arrays import AnyArray, BoolArray, Float64Array, IntArray
from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.core.threads import map_in_threads, one_thread
from junctura.traces.noise import segments
from junctura.traces.noise.segments import STEADY, TOO_SHORT, Batch
from junctura.traces.noise.spectra import (
    MIN_OPEN_ENDS,
    Background,
    Frequencies,
    Spectra,
    background_from_junctions,
    background_from_open_ends,
    welch_spectra,
)
from junctura.traces.traceset import TraceSet

# The name of each verdict of `segments`.
REASONS = ("ok", "no plateau", "switches", "breaks", "too short", "missing samples")
MIN_JUNCTIONS = 20  # Above the instrument's noise, for an exponent to be fitted.
_MAX_OPEN_ENDS = 2000


@dataclass(frozen=True)
class NoiseMeasurement:
    # For every trace.
    verdicts: IntArray
    segment_s: Float64Array
    # For the steady ones, in order.
    spectra: Spectra
    frequencies: Frequencies
    range_g0: tuple[float, float]
    background: Background


@dataclass(frozen=True)
class Scaling:
    """log10 noise = `intercept` + `exponent` · log10 G, give or take `scatter_decades`."""

    exponent: float
    stderr: float
    interval: tuple[float, float]
    intercept: float
    scatter_decades: float


def measure_noise(
    traces: TraceSet,
    rates_hz: Float64Array,
    is_hold: BoolArray,
    find_plateaus: Callable[[IntArray], AnyArray],
    band_hz: tuple[float, float],
    range_g0: tuple[float | None, float],
    progress: Progress = no_progress,
) -> NoiseMeasurement:
    """`is_hold` marks the traces that are a hold from end to end.

    `find_plateaus` gives the `PLATEAU` records of some rows, which it numbers from 0.
    """
    slowest_hz = float(rates_hz.min())
    if band_hz[1] > slowest_hz / 2:
        raise InputError(
            f"Traces sampled at {slowest_hz:,g} Hz hold nothing above {slowest_hz / 2:,g} Hz. "
            "Lower `band_hz`, or correct the read option `sample_rate_hz`."
        )
    block_s = 0.1 / band_hz[0]
    lowest_g0, highest_g0 = range_g0
    if lowest_g0 is None:
        lowest_g0 = segments.lowest_junction_g0(traces, rates_hz, block_s)
    limits = (float(lowest_g0), float(highest_g0))
    is_hold = is_hold | segments.are_holds(traces, limits)
    spans = np.zeros((len(traces), 2), np.int64)
    if not is_hold.all():
        pulls = np.flatnonzero(~is_hold)
        spans[pulls] = segments.plateau_spans(find_plateaus(pulls), len(pulls), limits)

    batches = list(segments.split_into_batches(traces, rates_hz))
    found = map_in_threads(
        lambda batch: segments.steady_segments(batch, is_hold, spans, block_s, limits),
        batches,
        subprogress(progress, 0, 0.4),
        "Finding steady segments",
    )
    verdicts = np.concatenate([verdict for _, verdict in found])
    lengths = np.concatenate([batch.block.stops - batch.block.starts for batch, _ in found])
    segments_s = lengths / rates_hz
    frame_s = _choose_frame_s(segments_s[verdicts == STEADY], band_hz[0])
    is_short = lengths < np.round(frame_s * rates_hz)
    verdicts[(verdicts == STEADY) & is_short] = TOO_SHORT
    frequencies = Frequencies(frame_s, band_hz, slowest_hz / 2)

    def steady_spectra(batch: Batch) -> Spectra:
        steady = np.flatnonzero(verdicts[batch.rows] == STEADY)
        return welch_spectra(replace(batch, block=batch.block.take(steady)), frequencies)

    with one_thread():
        cut = [batch for batch, _ in found]
        parts = map_in_threads(steady_spectra, cut, subprogress(progress, 0.4, 1), "Taking spectra")
        spectra = Spectra.join(parts)
        ends = _open_end_spectra(batches, frequencies)
        if len(ends.conductance_g0) >= MIN_OPEN_ENDS:
            instrument = background_from_open_ends(ends)
        else:
            steady_s = segments_s[verdicts == STEADY]
            instrument = background_from_junctions(spectra, steady_s, frequencies)
    return NoiseMeasurement(verdicts, segments_s, spectra, frequencies, limits, instrument)


def fit_scaling(
    conductance_g0: Float64Array,
    total_power_g0sq: Float64Array,
    background: Background,
    junctions: IntArray,
) -> Scaling | None:
    """None if too few junctions are louder than the instrument, or all have one conductance.

    `junctions` numbers them from 0. Segments of one junction are not independent.
    """
    log_g, power = np.log10(conductance_g0), background.band_power_g0sq
    # The instrument's noise is uncertain too, by the same amount for every junction.
    best, low, high = [
        _tobit_line(log_g, total_power_g0sq, max(power + shift, 0), junctions)
        for shift in (0, -background.stderr_g0sq, background.stderr_g0sq)
    ]
    if best is None or low is None or high is None:
        return None
    intercept, exponent, scatter, stderr = best
    stderr = float(np.hypot(stderr, (high[1] - low[1]) / 2))
    margin = float(special.stdtrit(junctions.max() - 1, 0.975)) * stderr
    return Scaling(exponent, stderr, (exponent - margin, exponent + margin), intercept, scatter)


def _choose_frame_s(segments_s: Float64Array, lowest_hz: float) -> float:
    """Four periods of the band's lowest frequency; two if that would leave out many plateaus."""
    long_enough = len(segments_s) and np.quantile(segments_s, 0.25) >= 4 / lowest_hz
    return (4 if long_enough else 2) / lowest_hz


def _open_end_spectra(batches: list[Batch], frequencies: Frequencies) -> Spectra:
    every = 1 + sum(len(batch.rows) for batch in batches) // _MAX_OPEN_ENDS

    def open_end_spectra(batch: Batch) -> Spectra:
        some = Batch(batch.rows[::every], batch.block.take(slice(None, None, every)), batch.rate_hz)
        return welch_spectra(segments.open_ends(some, frequencies.frame_s), frequencies)

    return Spectra.join(map_in_threads(open_end_spectra, batches))


def _tobit_line(
    log_g: Float64Array, total_power: Float64Array, instrument_power: float, junctions: IntArray
) -> tuple[float, float, float, float] | None:
    """Intercept, slope, scatter and the slope's sandwich standard error, by Tobin's likelihood.

    A junction quieter than the instrument counts as that, and no more: dropping it, or taking the
    logarithm of what is left, would flatten or steepen the line. With none, it is least squares.
    """
    power = total_power - instrument_power
    is_uncensored = power > instrument_power
    count = len(np.unique(junctions[is_uncensored]))
    if count < MIN_JUNCTIONS or np.ptp(log_g[is_uncensored]) < 1e-3:
        return None
    log_power = np.log10(np.maximum(power, max(instrument_power, 1e-300)))
    x0, y0 = log_g[is_uncensored].mean(), log_power[is_uncensored].mean()
    # In Olsen's parameters, (intercept, slope, 1) / scatter, the likelihood has one maximum.
    terms = np.column_stack([-np.ones_like(log_g), x0 - log_g, log_power - y0])
    slope = np.polyfit(log_g[is_uncensored], log_power[is_uncensored], 1)[0]
    solution = np.array([0, slope, 1]) / max(np.std(terms[is_uncensored] @ [0, slope, 1]), 1e-9)
    for _ in range(50):
        z = terms @ solution
        hazard = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
        scores = terms * np.where(is_uncensored, -z, hazard)[:, None]
        scores[:, 2] += is_uncensored / solution[2]
        information = terms.T @ (terms * np.where(is_uncensored, 1, hazard * (z + hazard))[:, None])
        information[2, 2] += is_uncensored.sum() / solution[2] ** 2
        step = np.linalg.solve(information, scores.sum(axis=0))
        solution += step if solution[2] + step[2] > 0 else step * solution[2] / (-2 * step[2])
        if np.abs(step).max() < 1e-8 * solution[2]:
            break
    offset, slope, scatter = solution[0] / solution[2], solution[1] / solution[2], 1 / solution[2]
    influence = scores @ np.linalg.solve(information, np.array([0, 1, -slope]) * scatter)
    stderr = np.sqrt(np.sum(np.bincount(junctions, influence) ** 2) * count / (count - 4))
    return float(y0 + offset - slope * x0), float(slope), float(scatter), float(stderr)
