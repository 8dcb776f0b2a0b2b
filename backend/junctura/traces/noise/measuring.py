"""From traces to each junction's noise, and the instrument's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.core.threads import map_in_threads, one_thread
from junctura.traces.noise import background, kernels, segments
from junctura.traces.noise.background import Background
from junctura.traces.noise.kernels import Floats, Integers
from junctura.traces.noise.segments import Batch
from junctura.traces.noise.spectra import Frequencies, Spectra, spectra_of
from junctura.traces.traceset import TraceSet

# By verdict.
REASONS = ("ok", "no plateau", "switches", "breaks", "too short", "missing samples")
_MOST_OPEN_ENDS = 2000


@dataclass(frozen=True)
class Noise:
    # For every trace.
    verdicts: Integers
    segment_s: Floats
    # For the steady ones, in order.
    spectra: Spectra
    frequencies: Frequencies
    range_g0: tuple[float, float]
    background: Background


def measure_noise(
    traces: TraceSet,
    rates_hz: Floats,
    held: NDArray[np.bool_],
    find_plateaus: Callable[[Integers], NDArray[Any]],
    band_hz: tuple[float, float],
    range_g0: tuple[float | None, float],
    progress: Progress = no_progress,
) -> Noise:
    """`held` marks the traces that are a hold from end to end.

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
    held = held | segments.mostly_whole(traces, limits)
    spans = np.zeros((len(traces), 2), np.int64)
    if not held.all():
        pulls = np.flatnonzero(~held)
        spans[pulls] = segments.plateau_spans(find_plateaus(pulls), len(pulls), limits)

    whole = list(segments.batches(traces, rates_hz))
    found = map_in_threads(
        lambda batch: segments.steady_segments(batch, held, spans, block_s, limits),
        whole,
        subprogress(progress, 0, 0.4),
        "Finding steady segments",
    )
    verdicts = np.concatenate([verdict for _, verdict in found])
    lengths = np.concatenate([batch.block.stops - batch.block.starts for batch, _ in found])
    segments_s = lengths / rates_hz
    frame_s = _frame_s(segments_s[verdicts == kernels.STEADY], band_hz[0])
    is_short = lengths < np.round(frame_s * rates_hz)
    verdicts[(verdicts == kernels.STEADY) & is_short] = kernels.TOO_SHORT
    frequencies = Frequencies(frame_s, band_hz, slowest_hz / 2)

    def steady_spectra(batch: Batch) -> Spectra:
        steady = np.flatnonzero(verdicts[batch.rows] == kernels.STEADY)
        return spectra_of(replace(batch, block=batch.block.take(steady)), frequencies)

    with one_thread():
        cut = [batch for batch, _ in found]
        parts = map_in_threads(steady_spectra, cut, subprogress(progress, 0.4, 1), "Taking spectra")
        spectra = Spectra.join(parts)
        ends = _open_spectra(whole, frequencies)
        if len(ends.conductance_g0) >= background.FEWEST_OPEN_ENDS:
            instrument = background.from_open_ends(ends)
        else:
            steady_s = segments_s[verdicts == kernels.STEADY]
            instrument = background.from_junctions(spectra, steady_s, frequencies)
    return Noise(verdicts, segments_s, spectra, frequencies, limits, instrument)


def _frame_s(segments_s: Floats, lowest_hz: float) -> float:
    """Four periods of the band's lowest frequency; two if that would leave out many plateaus."""
    long_enough = len(segments_s) and np.quantile(segments_s, 0.25) >= 4 / lowest_hz
    return (4 if long_enough else 2) / lowest_hz


def _open_spectra(whole: list[Batch], frequencies: Frequencies) -> Spectra:
    every = 1 + sum(len(batch.rows) for batch in whole) // _MOST_OPEN_ENDS
    some = [
        Batch(b.rows[::every], b.block.take(slice(None, None, every)), b.rate_hz) for b in whole
    ]
    return Spectra.join(
        map_in_threads(
            lambda batch: spectra_of(segments.open_ends(batch, frequencies.frame_s), frequencies),
            some,
        )
    )
