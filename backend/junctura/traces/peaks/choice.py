"""Fits that the user directs: a number of Gaussians, a window, or both."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from junctura.core.errors import InputError
from junctura.traces.histograms.instrument import Instrument
from junctura.traces.histograms.scan import Scan
from junctura.traces.peaks.fit import SURE_GAIN, Fit, fit_gaussians, gain_of
from junctura.traces.peaks.measures import (
    BIN_DECADES,
    MOLECULAR_LOG_G,
    Peak,
    batched,
    is_part_of_another,
    is_plateau,
    levelled,
    measured,
    trusted_range,
)
from junctura.traces.peaks.search import find_bends, find_rises

Guesses = list[tuple[float, float]]

# Any closer, and two Gaussians only describe the shape of one peak.
_CLOSEST_WIDTHS = 0.75


@dataclass(frozen=True)
class PeakChoice:
    # None: as many as the histogram has rises.
    count: int | None = None
    # In log G. An end that is None follows the Gaussians.
    window: tuple[float | None, float | None] = (None, None)
    # If true, Gaussians that the traces do not support are fitted too, and marked.
    insists: bool = False


def chosen_peaks(
    scan: Scan, instrument: Instrument, choice: PeakChoice, at_bends: list[Peak]
) -> Iterator[tuple[list[Peak], Fit]]:
    """One fit; or none, if the traces support no Gaussian and the choice does not insist.

    `at_bends` are peaks that the fitted plateaus bear out, though no rise shows them.
    """
    fitter = _Fitter(scan, instrument, choice, at_bends)
    rises = fitter.rises()
    # Unless a window shuts it out, a peak that is not asked for is fitted, or it would pull others.
    fit = fitter.supported(rises[: None if None in choice.window else choice.count])
    supported = fit.centers if fit else np.empty(0)
    if choice.insists and len(supported) < (choice.count or 1):
        fit = fitter.forced(fit)
    if fit is None:
        return
    peaks = fitter.peaks(fit)
    risen = {int(np.argmin(np.abs(fit.centers - center))) for center, _ in rises}
    kept = {int(np.argmin(np.abs(fit.centers - center))) for center in supported}
    sound = [k in kept and fitter.is_sound(fit, peak, peaks) for k, peak in enumerate(peaks)]
    peaks = [
        replace(peak, shoulder=sound[k] and k not in risen, supported=sound[k])
        for k, peak in enumerate(peaks)
    ]
    yield sorted(peaks, key=lambda peak: -peak.samples_per_trace)[: choice.count], fit


class _Fitter:
    """Fits Gaussians within the chosen window."""

    def __init__(
        self, scan: Scan, instrument: Instrument, choice: PeakChoice, at_bends: list[Peak]
    ) -> None:
        self.scan, self.instrument, self.choice = scan, instrument, choice
        self.at_bends = [(peak.center_log_g0, peak.width_decades) for peak in at_bends]
        self.trusted = trusted = trusted_range(scan, instrument, MOLECULAR_LOG_G)
        low = trusted[0] if choice.window[0] is None else max(trusted[0], choice.window[0])
        high = trusted[1] if choice.window[1] is None else min(trusted[1], choice.window[1])
        self.limits, fewest_bins = (low, high), 3 * (choice.count or 1) + 6
        # A narrow window takes finer bins.
        self.bin_decades = min(BIN_DECADES, (high - low) / (1.5 * fewest_bins))
        self.histogram = batched(scan, self.bin_decades).between(low, high)
        if len(self.histogram.log_g) < fewest_bins or not self.histogram.density.any():
            raise InputError(
                "The window holds too little of the histogram for this fit. Set `fit_log_g_min` "
                f"and `fit_log_g_max` between {trusted[0]:.2f} and {trusted[1]:.2f}, which is "
                "clear of the noise, gold and saturation, and further apart."
            )

    def rises(self) -> Guesses:
        """Those in the window, the largest first."""
        whole, (low, high) = batched(self.scan).between(*self.trusted), self.limits
        rises = find_rises(levelled(whole, self.scan, self.instrument), expected=True)
        rises = [rise for rise in rises + self.at_bends if low < rise[0] < high]
        return sorted(rises, key=lambda r: -r[1] * np.interp(r[0], whole.log_g, whole.density))

    def peaks(self, fit: Fit) -> list[Peak]:
        return measured(self.scan, fit, "molecular", self.bin_decades)

    def is_sound(self, fit: Fit, peak: Peak, peaks: list[Peak]) -> bool:
        is_at_bend = any(abs(peak.center_log_g0 - at) < width for at, width in self.at_bends)
        # A narrow window may cut a flank that the histogram does show.
        return (
            is_plateau(self.scan, fit, peak, self.trusted, self.instrument, is_at_bend)
            and self.limits[0] < peak.center_log_g0 < self.limits[1]
            and peak.center_stderr_decades < peak.width_decades
            and not is_part_of_another(peak, peaks, _CLOSEST_WIDTHS)
        )

    def supported(self, guesses: Guesses) -> Fit | None:
        """With as many Gaussians as are sound, and surely better than one fewer."""
        best, guesses = None, list(guesses)
        while guesses and not (best := self._sound_fit(guesses)):
            guesses.pop()
        while best and len(best.centers) < (self.choice.count or 0):
            tried = filter(None, map(self._sound_fit, _with_one_more(best)))
            gains = [(*gain_of(self.histogram, best, more), more) for more in tried]
            sure = [(gain, more) for gain, error, more in gains if gain > SURE_GAIN * error]
            if not sure:
                break
            best = max(sure, key=lambda pair: pair[0])[1]
        return best

    def forced(self, fit: Fit | None) -> Fit | None:
        """Adds whichever Gaussian helps most, until there are as many as were asked for."""
        low, high = self.limits
        if fit is None:
            bends = [bend[1:] for bend in find_bends(self.histogram)]
            fit = self._any_fit(bends[:1] or [((low + high) / 2, (high - low) / 6)])
        while fit and len(fit.centers) < (self.choice.count or 1):
            tried = list(filter(None, map(self._any_fit, _with_one_more(fit))))
            if not tried:
                break
            fit = tried[np.argmax([gain_of(self.histogram, fit, more)[0] for more in tried])]
        return fit

    def _sound_fit(self, guesses: Guesses) -> Fit | None:
        fit = fit_gaussians(self.histogram, sorted(guesses), self.limits, self.choice.window)
        peaks = self.peaks(fit) if fit else []
        return fit if fit and all(self.is_sound(fit, peak, peaks) for peak in peaks) else None

    def _any_fit(self, guesses: Guesses) -> Fit | None:
        """Over the whole window, if the Gaussians' own reach holds too few bins."""
        windows = self.choice.window, self.limits
        fits = (fit_gaussians(self.histogram, sorted(guesses), self.limits, w) for w in windows)
        return next(filter(None, fits), None)


def _with_one_more(fit: Fit) -> Iterator[Guesses]:
    """Each Gaussian split in two, or with a neighbour on either side."""
    guesses = list(zip(fit.centers.tolist(), fit.widths.tolist(), strict=True))
    for k, (center, width) in enumerate(guesses):
        others, narrower = guesses[:k] + guesses[k + 1 :], 0.7 * width
        for below, above in [(-0.7, 0.7), (0, 2), (-2, 0), (0, 3.5), (-3.5, 0)]:
            yield [*others, (center + below * width, narrower), (center + above * width, narrower)]
