"""Finds the conductance peaks of a histogram, by itself or as the user directs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from junctura.core.errors import InputError
from junctura.core.threads import one_thread
from junctura.traces.histograms.instrument import Instrument
from junctura.traces.histograms.scan import Scan
from junctura.traces.peaks.fit import (
    GAIN_SIGMAS,
    NEIGHBOUR_DECADES,
    WINDOW_SIGMAS,
    BatchedHistogram,
    GaussianFit,
    chi2_gain,
    find_concavities,
    find_rises,
    fit_gaussians,
)
from junctura.traces.peaks.measures import (
    BIN_DECADES,
    MIN_PEAK_TRACES,
    Peak,
    batched_histogram,
    correct_for_offset,
    is_part_of_another,
    is_plateau,
    is_prominent,
    measure_peaks,
    trusted_range,
)

_FittedPeaks = tuple[list[Peak], GaussianFit]
_Guesses = list[tuple[float, float]]  # (centre, width) of each Gaussian.
# The share of all traces with a fitted plateau between two values of log G.
PlateauShare = Callable[[float, float], float]

_GOLD_LOG_G = (-0.17, 0.07)  # The 1 G0 peak is sought in this range,
_GOLD_FIT_LOG_G = (-0.3, 0.17)  # and fitted in this.
_GOLD_BIN_DECADES = 0.008
_CONCAVITY_SIGMAS = 3.0
_MIN_PLATEAU_SHARE = 0.3  # Of the traces at a concavity, since tunnelling makes those too.
_MIN_SEPARATION_WIDTHS = 0.75  # Any closer, and two Gaussians describe the shape of one peak.


@dataclass(frozen=True)
class PeakChoice:
    """What the user directs: a number of Gaussians, a window, or both."""

    count: int | None = None  # None: as many as the histogram has rises.
    # In log G. An end that is None follows the Gaussians.
    window: tuple[float | None, float | None] = (None, None)
    # If true, Gaussians that the traces do not support are fitted too, and marked.
    is_forced: bool = False


def find_peaks(
    scan: Scan,
    instrument: Instrument,
    choice: PeakChoice | None = None,
    plateau_share: PlateauShare | None = None,
) -> tuple[list[Peak], list[GaussianFit]]:
    """Molecular peaks, largest first, and then gold's; and the fits that they come from."""
    if scan.histograms.traces < min(MIN_PEAK_TRACES.values()):
        return [], []
    with one_thread():
        molecular = [*_peaks_at_rises(scan, instrument)] if plateau_share or not choice else []
        at_concavities = []
        if plateau_share:
            at_concavities = [*_peaks_at_concavities(scan, instrument, plateau_share, molecular)]
        molecular += at_concavities
        if choice:
            with_plateaus = [peak for [peak], _ in at_concavities]
            molecular = [*_directed_peaks(scan, instrument, choice, with_plateaus)]
        found = [*molecular, *_gold_peak(scan, instrument)]
    peaks = [peak for group, _ in found for peak in group]
    peaks.sort(key=lambda peak: (peak.kind == "gold", -peak.samples_per_trace))
    return peaks, [fit for _, fit in found]


def _peaks_at_rises(scan: Scan, instrument: Instrument) -> Iterator[_FittedPeaks]:
    low, high = trusted = trusted_range(scan, instrument)
    histogram = batched_histogram(scan).between(low, high)
    if len(histogram.log_g) < 10:
        return
    groups = _group_overlapping(find_rises(correct_for_offset(histogram, scan, instrument)))
    # Each group is fitted as far as halfway to its neighbours.
    borders = [low, *((a[-1][0] + b[0][0]) / 2 for a, b in pairwise(groups)), high]
    for guesses, limits in zip(groups, pairwise(borders), strict=False):
        while guesses and (fit := fit_gaussians(histogram, guesses, limits)):
            peaks = measure_peaks(scan, fit, "molecular")
            separate = [peak for peak in peaks if not is_part_of_another(peak, peaks)]
            valid = [p in separate and is_plateau(scan, fit, p, trusted, instrument) for p in peaks]
            if all(valid) and len(peaks) > 1:
                valid = [_is_needed(histogram, fit, k) for k in range(len(peaks))]
            if all(valid):
                yield peaks, fit
                break
            invalid = (k for k, ok in enumerate(valid) if not ok)
            # A valid one starts from its fit, since its rise may have been split.
            guesses = [fit.guesses[k] if ok else guesses[k] for k, ok in enumerate(valid)]
            del guesses[min(invalid, key=lambda k: peaks[k].samples_per_trace)]


def _peaks_at_concavities(
    scan: Scan, instrument: Instrument, plateau_share: PlateauShare, known: list[_FittedPeaks]
) -> Iterator[_FittedPeaks]:
    """At most one in each stretch of log G that the `known` fits leave free."""

    def count_plateaus(center: float, width: float) -> float:
        return plateau_share(center - 2 * width, center + 2 * width) * scan.histograms.traces

    trusted = trusted_range(scan, instrument)
    whole = batched_histogram(scan).between(*trusted)
    edges = [trusted[0], *(end for _, fit in known for end in fit.log_g[[0, -1]]), trusted[1]]
    for limits in zip(edges[::2], edges[1::2], strict=True):
        histogram = whole.between(*limits)
        if len(histogram.log_g) < 20:
            continue
        corrected = correct_for_offset(histogram, scan, instrument)
        for strength, center, width in find_concavities(corrected):
            if strength < _CONCAVITY_SIGMAS:
                break
            if count_plateaus(center, width) < MIN_PEAK_TRACES["molecular"]:
                continue
            if not (fit := fit_gaussians(histogram, [(center, width)], limits)):
                continue
            [peak] = measure_peaks(scan, fit, "molecular")
            plateaus = count_plateaus(peak.center_log_g0, peak.width_decades)
            if (
                _has_maximum(fit)
                and plateaus >= _MIN_PLATEAU_SHARE * peak.effective_traces
                and is_plateau(scan, fit, peak, limits, instrument, is_at_concavity=True)
            ):
                yield [peak], fit
                break


def _gold_peak(scan: Scan, instrument: Instrument) -> Iterator[_FittedPeaks]:
    low, high = trusted_range(scan, instrument, _GOLD_FIT_LOG_G)
    histogram = batched_histogram(scan, _GOLD_BIN_DECADES).between(low, high)
    log_g = histogram.log_g
    histogram = replace(histogram, tunnelling_share=np.ones_like(log_g))
    if len(log_g) < 10:
        return
    smooth = np.exp(-0.5 * ((log_g - log_g[:, None]) / 0.02) ** 2) @ histogram.density
    expected = (log_g > _GOLD_LOG_G[0]) & (log_g < _GOLD_LOG_G[1])
    guess = float(log_g[np.argmax(smooth * expected)]), 0.025
    if fit := fit_gaussians(histogram, [guess], (low, high)):
        [peak] = measure_peaks(scan, fit, "gold", _GOLD_BIN_DECADES)
        center, width = peak.center_log_g0, peak.width_decades
        is_inside = max(_GOLD_LOG_G[0], low + width) < center < min(_GOLD_LOG_G[1], high - width)
        if is_inside and width < 0.12 and is_prominent(peak):
            yield [peak], fit


def _group_overlapping(guesses: _Guesses) -> list[_Guesses]:
    groups: list[_Guesses] = []
    for center, width in guesses:
        reach = WINDOW_SIGMAS * (width + groups[-1][-1][1]) if groups else 0
        # A rise on a neighbour's flank looks narrower than its peak is.
        if groups and center - groups[-1][-1][0] < max(reach, NEIGHBOUR_DECADES):
            groups[-1].append((center, width))
        else:
            groups.append([(center, width)])
    return groups


def _has_maximum(fit: GaussianFit) -> bool:
    """False if the one Gaussian only makes a shoulder on the background."""
    near = np.abs(fit.log_g - fit.centers[0]) < fit.widths[0]
    return bool(near.sum() > 2 and 0 < np.argmax(fit.total[near]) < near.sum() - 1)


def _is_needed(histogram: BatchedHistogram, fit: GaussianFit, number: int) -> bool:
    """True if the other Gaussians cannot stand in for this one. The largest is never in doubt."""
    if number == np.argmax(fit.heights * fit.widths):
        return True
    others = fit.guesses[:number] + fit.guesses[number + 1 :]
    window = fit.log_g[0], fit.log_g[-1]
    fewer = fit_gaussians(histogram, others, window, window)
    gain, error = chi2_gain(histogram, fewer, fit) if fewer else (1, 0)
    return gain > GAIN_SIGMAS * error


def _directed_peaks(
    scan: Scan, instrument: Instrument, choice: PeakChoice, at_concavities: list[Peak]
) -> Iterator[_FittedPeaks]:
    """One fit; or none, if the traces support no Gaussian and the choice is not forced.

    `at_concavities` are peaks that the fitted plateaus support, though no rise shows them.
    """
    fitter = _WindowFitter(scan, instrument, choice, at_concavities)
    rises = fitter.rises()
    # Unless a window shuts it out, a peak that is not asked for is fitted, or it would pull others.
    fit = fitter.fit_supported(rises[: None if None in choice.window else choice.count])
    supported = fit.centers if fit else np.empty(0)
    if choice.is_forced and len(supported) < (choice.count or 1):
        fit = fitter.fit_forced(fit)
    if fit is None:
        return
    peaks = fitter.peaks(fit)
    at_rises = {int(np.argmin(np.abs(fit.centers - center))) for center, _ in rises}
    kept = {int(np.argmin(np.abs(fit.centers - center))) for center in supported}
    valid = [k in kept and fitter.is_valid(fit, peak, peaks) for k, peak in enumerate(peaks)]
    peaks = [
        replace(peak, shoulder=valid[k] and k not in at_rises, supported=valid[k])
        for k, peak in enumerate(peaks)
    ]
    yield sorted(peaks, key=lambda peak: -peak.samples_per_trace)[: choice.count], fit


class _WindowFitter:
    """Fits Gaussians within the chosen window."""

    def __init__(
        self, scan: Scan, instrument: Instrument, choice: PeakChoice, at_concavities: list[Peak]
    ) -> None:
        self.scan, self.instrument, self.choice = scan, instrument, choice
        self.at_concavities = [(peak.center_log_g0, peak.width_decades) for peak in at_concavities]
        self.trusted = trusted = trusted_range(scan, instrument)
        low = trusted[0] if choice.window[0] is None else max(trusted[0], choice.window[0])
        high = trusted[1] if choice.window[1] is None else min(trusted[1], choice.window[1])
        self.limits, min_bins = (low, high), 3 * (choice.count or 1) + 6
        # A narrow window takes finer bins.
        self.bin_decades = min(BIN_DECADES, (high - low) / (1.5 * min_bins))
        self.histogram = batched_histogram(scan, self.bin_decades).between(low, high)
        if len(self.histogram.log_g) < min_bins or not self.histogram.density.any():
            raise InputError(
                "The window holds too little of the histogram for this fit. Set `fit_log_g_min` "
                f"and `fit_log_g_max` between {trusted[0]:.2f} and {trusted[1]:.2f}, which is "
                "clear of the noise, gold and saturation, and further apart."
            )

    def rises(self) -> _Guesses:
        """Those in the window, the largest first."""
        whole, (low, high) = batched_histogram(self.scan).between(*self.trusted), self.limits
        rises = find_rises(correct_for_offset(whole, self.scan, self.instrument), expected=True)
        rises = [rise for rise in rises + self.at_concavities if low < rise[0] < high]
        return sorted(rises, key=lambda r: -r[1] * np.interp(r[0], whole.log_g, whole.density))

    def peaks(self, fit: GaussianFit) -> list[Peak]:
        return measure_peaks(self.scan, fit, "molecular", self.bin_decades)

    def is_valid(self, fit: GaussianFit, peak: Peak, peaks: list[Peak]) -> bool:
        is_at_concavity = any(abs(peak.center_log_g0 - at) < w for at, w in self.at_concavities)
        # A narrow window may cut a flank that the histogram does show.
        return (
            is_plateau(self.scan, fit, peak, self.trusted, self.instrument, is_at_concavity)
            and self.limits[0] < peak.center_log_g0 < self.limits[1]
            and peak.center_stderr_decades < peak.width_decades
            and not is_part_of_another(peak, peaks, _MIN_SEPARATION_WIDTHS)
        )

    def fit_supported(self, guesses: _Guesses) -> GaussianFit | None:
        """With as many Gaussians as are valid, and significantly better than one fewer."""
        best, guesses = None, list(guesses)
        while guesses and not (best := self._valid_fit(guesses)):
            guesses.pop()
        while best and len(best.centers) < (self.choice.count or 0):
            tried = filter(None, map(self._valid_fit, _guesses_with_one_more(best)))
            gains = [(*chi2_gain(self.histogram, best, more), more) for more in tried]
            significant = [(gain, fit) for gain, error, fit in gains if gain > GAIN_SIGMAS * error]
            if not significant:
                break
            best = max(significant, key=lambda pair: pair[0])[1]
        return best

    def fit_forced(self, fit: GaussianFit | None) -> GaussianFit | None:
        """Adds whichever Gaussian helps most, until there are as many as were asked for."""
        low, high = self.limits
        if fit is None:
            concavities = [concavity[1:] for concavity in find_concavities(self.histogram)]
            fit = self._any_fit(concavities[:1] or [((low + high) / 2, (high - low) / 6)])
        while fit and len(fit.centers) < (self.choice.count or 1):
            tried = list(filter(None, map(self._any_fit, _guesses_with_one_more(fit))))
            if not tried:
                break
            fit = tried[np.argmax([chi2_gain(self.histogram, fit, more)[0] for more in tried])]
        return fit

    def _valid_fit(self, guesses: _Guesses) -> GaussianFit | None:
        fit = fit_gaussians(self.histogram, sorted(guesses), self.limits, self.choice.window)
        peaks = self.peaks(fit) if fit else []
        return fit if fit and all(self.is_valid(fit, peak, peaks) for peak in peaks) else None

    def _any_fit(self, guesses: _Guesses) -> GaussianFit | None:
        """Over the whole window, if the Gaussians' own reach holds too few bins."""
        windows = self.choice.window, self.limits
        fits = (fit_gaussians(self.histogram, sorted(guesses), self.limits, w) for w in windows)
        return next(filter(None, fits), None)


def _guesses_with_one_more(fit: GaussianFit) -> Iterator[_Guesses]:
    """Each Gaussian split in two, or with a neighbour on either side."""
    for k, (center, width) in enumerate(fit.guesses):
        others, narrower = fit.guesses[:k] + fit.guesses[k + 1 :], 0.7 * width
        for below, above in [(-0.7, 0.7), (0, 2), (-2, 0), (0, 3.5), (-3.5, 0)]:
            yield [*others, (center + below * width, narrower), (center + above * width, narrower)]
