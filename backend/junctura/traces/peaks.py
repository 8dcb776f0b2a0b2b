"""Conductance peaks with their standard errors, and none where there is none."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from junctura.traces.histograms import centers
from junctura.traces.instrument import Instrument
from junctura.traces.one_thread import one_blas_thread
from junctura.traces.peak_fit import REACH_WIDTHS, Fit, fit_gaussians
from junctura.traces.peak_search import BatchedHistogram, Vector, find_rises
from junctura.traces.scan import BATCHES, Scan

_BIN_DECADES = 0.035
_HIGHEST_MOLECULAR_LOG_G = -0.25
# The 1 G0 peak is looked for in the first range, and fitted in the second.
_GOLD_LOG_G = (-0.17, 0.07)
_AROUND_GOLD_LOG_G = (-0.3, 0.17)
_FEWEST_TRACES = {"molecular": 10, "gold": 3}
_LEAST_SHARE = {"molecular": 0.15, "gold": 0.3}
# A peak stands this far above the top of the noise at least.
_ABOVE_NOISE_DECADES = 0.3
# Anything wider is the whole span of tunnelling, between the snap-back and the records' end.
_WIDEST_DECADES = 0.8
# With fewer traces to a batch, batches are merged in pairs so that they outlast a drift.
_TRACES_PER_BATCH = 100


@dataclass(frozen=True)
class Peak:
    kind: Literal["molecular", "gold"]
    center_log_g0: float
    # The centre ± 1.96 of these is its 95% interval.
    center_stderr_decades: float
    # The Gaussian's standard deviation.
    width_decades: float
    # How many equal contributions would be as evenly shared as the real ones.
    effective_traces: float
    # Its area: the mean length of the plateau, over all traces.
    samples_per_trace: float
    # How much of the histogram at the centre is the peak's own, and not background or neighbours.
    own_share: float


def find_peaks(scan: Scan, instrument: Instrument) -> tuple[list[Peak], list[Fit]]:
    """Molecular peaks, largest first, and then gold's; and the fits that they come from."""
    if scan.histograms.traces < min(_FEWEST_TRACES.values()):
        return [], []
    with one_blas_thread():
        found = [*_molecular_peaks(scan, instrument), *_gold_peak(scan, instrument)]
    peaks = [peak for group, _ in found for peak in group]
    peaks.sort(key=lambda peak: (peak.kind == "gold", -peak.samples_per_trace))
    return peaks, [fit for _, fit in found]


def _molecular_peaks(scan: Scan, instrument: Instrument) -> Iterator[tuple[list[Peak], Fit]]:
    low, high = _trusted_range(scan, instrument, (-np.inf, _HIGHEST_MOLECULAR_LOG_G))
    histogram = _batched(scan, _BIN_DECADES, len(scan.batches)).between(low, high)
    if len(histogram.log_g) < 10:
        return
    # A negative offset hurries a decay through the lowest decades, which looks like a rise.
    stretch = 1 - min(instrument.offset_g0 or 0, 0) / 10**histogram.log_g
    levelled = BatchedHistogram(
        histogram.log_g, histogram.density * stretch, histogram.deviations * stretch
    )
    groups = _overlapping(find_rises(levelled))
    # Each group is fitted as far as halfway to its neighbours.
    borders = [low, *((a[-1][0] + b[0][0]) / 2 for a, b in pairwise(groups)), high]
    for guesses, limits in zip(groups, pairwise(borders), strict=False):
        while guesses and (fit := fit_gaussians(histogram, guesses, limits)):
            peaks = _measured(scan, fit, "molecular", _BIN_DECADES)
            sound = [_is_plateau(scan, fit, peak, (low, high), instrument) for peak in peaks]
            sound = [
                ok and not _is_part_of_another(p, peaks) for ok, p in zip(sound, peaks, strict=True)
            ]
            if all(sound):
                yield peaks, fit
                break
            del guesses[sound.index(False)]


def _gold_peak(scan: Scan, instrument: Instrument) -> Iterator[tuple[list[Peak], Fit]]:
    low, high = _trusted_range(scan, instrument, _AROUND_GOLD_LOG_G)
    histogram = _batched(scan, 0.008, len(scan.batches)).between(low, high)
    log_g = histogram.log_g
    if len(log_g) < 10:
        return
    smooth = np.exp(-0.5 * ((log_g - log_g[:, None]) / 0.02) ** 2) @ histogram.density
    expected = (log_g > _GOLD_LOG_G[0]) & (log_g < _GOLD_LOG_G[1])
    guess = float(log_g[np.argmax(smooth * expected)]), 0.025
    if fit := fit_gaussians(histogram, [guess], (low, high)):
        [peak] = _measured(scan, fit, "gold", 0.008)
        center, width = peak.center_log_g0, peak.width_decades
        if (
            max(_GOLD_LOG_G[0], low + width) < center < min(_GOLD_LOG_G[1], high - width)
            and width < 0.12
            and _stands_out(peak)
        ):
            yield [peak], fit


def _trusted_range(
    scan: Scan, instrument: Instrument, within: tuple[float, float]
) -> tuple[float, float]:
    """Whatever range was asked for, neither the floor nor saturation is searched."""
    edges = scan.histograms.log_g_edges
    noise = np.log10(instrument.resolved_g0 or 1e-30)
    saturation = np.log10(0.93 * (instrument.saturation_g0 or 1e30))
    return max(edges[0], noise, within[0]), min(edges[-1], saturation, within[1])


def _batched(scan: Scan, bin_decades: float, batches: int) -> BatchedHistogram:
    edges = scan.histograms.log_g_edges
    merged = int(np.clip(round(bin_decades / (edges[1] - edges[0])), 1, len(edges) // 2))
    edges = edges[::merged]
    counts = scan.batches[:, : (len(edges) - 1) * merged]
    counts = counts.reshape(batches, -1, len(edges) - 1, merged).sum(axis=(1, 3))
    traces = np.bincount(scan.batch_of, scan.marks["in_range"] > 0, len(scan.batches))
    traces = traces.reshape(batches, -1).sum(axis=1)
    return BatchedHistogram.of(centers(edges), counts / np.diff(edges), traces)


def _overlapping(guesses: list[tuple[float, float]]) -> list[list[tuple[float, float]]]:
    groups: list[list[tuple[float, float]]] = []
    for center, width in guesses:
        if groups and center - groups[-1][-1][0] < REACH_WIDTHS * (width + groups[-1][-1][1]):
            groups[-1].append((center, width))
        else:
            groups.append([(center, width)])
    return groups


def _measured(
    scan: Scan, fit: Fit, kind: Literal["molecular", "gold"], bin_decades: float
) -> list[Peak]:
    batches = len(scan.batches)
    if batches == BATCHES and scan.histograms.traces < _TRACES_PER_BATCH * batches:
        batches //= 2
    histogram = _batched(scan, bin_decades, batches).between(fit.log_g[0], fit.log_g[-1])
    # Student's 97.5% point over the normal one, since the error is itself an estimate.
    widening = 1 + 1.21 / (batches - 1) + 1.5 / (batches - 1) ** 2
    errors = widening * histogram.stderr(fit.center_responses)
    # Nothing places a peak within the one bin that holds it.
    bin_width = fit.log_g[1] - fit.log_g[0]
    errors = np.where(fit.widths < 0.6 * bin_width, np.hypot(errors, bin_width / 2), errors)
    peaks = []
    for height, center, width, error in zip(
        fit.heights, fit.centers, fit.widths, errors, strict=True
    ):
        shares = _contributions(scan, fit, center, width)
        effective = shares.sum() ** 2 / (shares @ shares) if shares.any() else 0
        area = height * width * np.sqrt(2 * np.pi)
        own = height / max(np.interp(center, fit.log_g, fit.total), height, 1e-30)
        peaks.append(Peak(kind, *map(float, (center, error, width, effective, area, own))))
    return peaks


def _contributions(scan: Scan, fit: Fit, center: float, width: float) -> Vector:
    """Each trace's samples near the centre, beyond its share of the background."""
    edges = scan.log_g_edges
    overlap = np.diff(edges.clip(center - 2 * width, center + 2 * width))
    near = np.flatnonzero(overlap)
    bins = slice(near[0], near[-1] + 1)
    weights = overlap[bins] / overlap.max()
    background = weights @ np.interp(centers(edges)[bins], fit.log_g, fit.background)
    samples = scan.counts[:, bins] @ weights.astype(np.float32)
    return (samples - max(background, 0) * (edges[1] - edges[0])).clip(0).astype(np.float64)


def _stands_out(peak: Peak) -> bool:
    enough = peak.effective_traces >= _FEWEST_TRACES[peak.kind]
    return enough and peak.own_share > _LEAST_SHARE[peak.kind]


def _is_part_of_another(peak: Peak, peaks: list[Peak]) -> bool:
    return any(
        other.samples_per_trace > peak.samples_per_trace
        and abs(other.center_log_g0 - peak.center_log_g0) < other.width_decades + peak.width_decades
        for other in peaks
    )


def _is_plateau(
    scan: Scan, fit: Fit, peak: Peak, limits: tuple[float, float], instrument: Instrument
) -> bool:
    center, width = peak.center_log_g0, peak.width_decades
    lowest = limits[0] + 1.7 * width
    lowest = max(lowest, np.log10(instrument.resolved_g0 or 1e-30) + _ABOVE_NOISE_DECADES)
    if not (lowest < center < limits[1] - width and _stands_out(peak)):
        return False
    if width > _WIDEST_DECADES:
        return False
    # A sample or two from each trace is the amplifier settling.
    if peak.samples_per_trace * scan.histograms.traces < 1.5 * peak.effective_traces:
        return False
    # Where traces stop is a floor of their own, or the end of the record: a plateau is left.
    edges = scan.log_g_edges
    stopped = np.flatnonzero(~scan.marks["rested"])
    below = max(int(np.searchsorted(edges, center - 2.5 * width)), 1)
    stopped = stopped[~scan.counts[stopped, :below].any(axis=1)]
    shares = _contributions(scan, fit, center, width)
    return bool(shares[stopped].sum() < 0.5 * shares.sum())
