"""Conductance peaks with their standard errors, and none where there is none."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from junctura.core.threads import one_thread
from junctura.traces.histograms.instrument import Instrument
from junctura.traces.histograms.scan import Scan
from junctura.traces.peaks.choice import PeakChoice, chosen_peaks
from junctura.traces.peaks.fit import REACH_WIDTHS, SURE_GAIN, Fit, fit_gaussians, gain_of
from junctura.traces.peaks.measures import (
    FEWEST_TRACES,
    MOLECULAR_LOG_G,
    Peak,
    batched,
    is_part_of_another,
    is_plateau,
    levelled,
    measured,
    stands_out,
    trusted_range,
)
from junctura.traces.peaks.search import BESIDE_DECADES, BatchedHistogram, find_bends, find_rises

# The 1 G0 peak is looked for in the first range, and fitted in the second.
_GOLD_LOG_G = (-0.17, 0.07)
_AROUND_GOLD_LOG_G = (-0.3, 0.17)
# In standard errors.
_SURE_BEND = 3.0
# Tunnelling bends a histogram too, where it starts and near the floor. So this share of the traces
# that make up a bend must have a plateau there.
_LEAST_ON_PLATEAUS = 0.3

# The share of all traces with a fitted plateau between two values of log G.
PlateauShare = Callable[[float, float], float]


def find_peaks(
    scan: Scan,
    instrument: Instrument,
    choice: PeakChoice | None = None,
    plateau_share: PlateauShare | None = None,
) -> tuple[list[Peak], list[Fit]]:
    """Molecular peaks, largest first, and then gold's; and the fits that they come from."""
    if scan.histograms.traces < min(FEWEST_TRACES.values()):
        return [], []
    with one_thread():
        molecular = [*_peaks_at_rises(scan, instrument)] if plateau_share or not choice else []
        at_bends = []
        if plateau_share:
            at_bends = [*_peaks_at_bends(scan, instrument, plateau_share, molecular)]
        molecular += at_bends
        if choice:
            backed = [peak for [peak], _ in at_bends]
            molecular = [*chosen_peaks(scan, instrument, choice, backed)]
        found = [*molecular, *_gold_peak(scan, instrument)]
    peaks = [peak for group, _ in found for peak in group]
    peaks.sort(key=lambda peak: (peak.kind == "gold", -peak.samples_per_trace))
    return peaks, [fit for _, fit in found]


def _peaks_at_rises(scan: Scan, instrument: Instrument) -> Iterator[tuple[list[Peak], Fit]]:
    low, high = trusted_range(scan, instrument, MOLECULAR_LOG_G)
    histogram = batched(scan).between(low, high)
    if len(histogram.log_g) < 10:
        return
    groups = _overlapping(find_rises(levelled(histogram, scan, instrument)))
    # Each group is fitted as far as halfway to its neighbours.
    borders = [low, *((a[-1][0] + b[0][0]) / 2 for a, b in pairwise(groups)), high]
    for group, limits in zip(groups, pairwise(borders), strict=False):
        guesses = group
        while guesses and (fit := fit_gaussians(histogram, guesses, limits)):
            peaks = measured(scan, fit, "molecular")
            sound = [is_plateau(scan, fit, peak, (low, high), instrument) for peak in peaks]
            sound = [
                ok and not is_part_of_another(p, peaks) for ok, p in zip(sound, peaks, strict=True)
            ]
            if all(sound) and len(peaks) > 1:
                sound = [_is_needed(histogram, fit, k) for k in range(len(peaks))]
            if all(sound):
                yield peaks, fit
                break
            doubtful = (k for k, ok in enumerate(sound) if not ok)
            # One that holds starts from where it was fitted, since its rise may have been split.
            fitted = zip(fit.centers.tolist(), fit.widths.tolist(), strict=True)
            guesses = [
                new if ok else old for ok, new, old in zip(sound, fitted, guesses, strict=True)
            ]
            del guesses[min(doubtful, key=lambda k: peaks[k].samples_per_trace)]


def _peaks_at_bends(
    scan: Scan,
    instrument: Instrument,
    plateau_share: PlateauShare,
    known: list[tuple[list[Peak], Fit]],
) -> Iterator[tuple[list[Peak], Fit]]:
    """At most one in each stretch of log G that the `known` fits leave free."""
    trusted = trusted_range(scan, instrument, MOLECULAR_LOG_G)
    whole = batched(scan).between(*trusted)
    edges = [trusted[0], *(end for _, fit in known for end in fit.log_g[[0, -1]]), trusted[1]]
    for limits in zip(edges[::2], edges[1::2], strict=True):
        histogram = whole.between(*limits)
        if len(histogram.log_g) < 20:
            continue
        for strength, center, width in find_bends(levelled(histogram, scan, instrument)):
            if strength < _SURE_BEND:
                break
            plateaus = (
                plateau_share(center - 2 * width, center + 2 * width) * scan.histograms.traces
            )
            if plateaus < FEWEST_TRACES["molecular"]:
                continue
            if not (fit := fit_gaussians(histogram, [(center, width)], limits)):
                continue
            [peak] = measured(scan, fit, "molecular")
            center, width = peak.center_log_g0, peak.width_decades
            plateaus = (
                plateau_share(center - 2 * width, center + 2 * width) * scan.histograms.traces
            )
            if (
                _has_maximum(fit)
                and plateaus >= _LEAST_ON_PLATEAUS * peak.effective_traces
                and is_plateau(scan, fit, peak, limits, instrument, is_at_bend=True)
            ):
                yield [peak], fit
                break


def _has_maximum(fit: Fit) -> bool:
    """False if the one Gaussian only makes a shoulder on the background."""
    near = np.abs(fit.log_g - fit.centers[0]) < fit.widths[0]
    return bool(near.sum() > 2 and 0 < np.argmax(fit.total[near]) < near.sum() - 1)


def _is_needed(histogram: BatchedHistogram, fit: Fit, number: int) -> bool:
    """True if the other Gaussians cannot stand in for this one. The largest is never in doubt."""
    if number == np.argmax(fit.heights * fit.widths):
        return True
    others = np.delete(np.column_stack([fit.centers, fit.widths]), number, axis=0)
    window = fit.log_g[0], fit.log_g[-1]
    fewer = fit_gaussians(histogram, [(center, width) for center, width in others], window, window)
    gain, error = gain_of(histogram, fewer, fit) if fewer else (1, 0)
    return gain > SURE_GAIN * error


def _gold_peak(scan: Scan, instrument: Instrument) -> Iterator[tuple[list[Peak], Fit]]:
    low, high = trusted_range(scan, instrument, _AROUND_GOLD_LOG_G)
    histogram = batched(scan, 0.008).between(low, high)
    log_g = histogram.log_g
    histogram = histogram.passed_by_all()
    if len(log_g) < 10:
        return
    smooth = np.exp(-0.5 * ((log_g - log_g[:, None]) / 0.02) ** 2) @ histogram.density
    expected = (log_g > _GOLD_LOG_G[0]) & (log_g < _GOLD_LOG_G[1])
    guess = float(log_g[np.argmax(smooth * expected)]), 0.025
    if fit := fit_gaussians(histogram, [guess], (low, high)):
        [peak] = measured(scan, fit, "gold", 0.008)
        center, width = peak.center_log_g0, peak.width_decades
        if (
            max(_GOLD_LOG_G[0], low + width) < center < min(_GOLD_LOG_G[1], high - width)
            and width < 0.12
            and stands_out(peak)
        ):
            yield [peak], fit


def _overlapping(guesses: list[tuple[float, float]]) -> list[list[tuple[float, float]]]:
    groups: list[list[tuple[float, float]]] = []
    for center, width in guesses:
        reach = REACH_WIDTHS * (width + groups[-1][-1][1]) if groups else 0
        # A rise on a neighbour's flank looks narrower than its peak is.
        if groups and center - groups[-1][-1][0] < max(reach, BESIDE_DECADES):
            groups[-1].append((center, width))
        else:
            groups.append([(center, width)])
    return groups
