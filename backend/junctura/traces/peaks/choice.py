"""Fits that the user directs: a number of Gaussians, a window, or both."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from junctura.core.errors import InputError
from junctura.traces.instrument import Instrument
from junctura.traces.peaks.fit import SURE_GAIN, Fit, fit_gaussians, gain_of
from junctura.traces.peaks.measures import (
    MOLECULAR_LOG_G,
    Peak,
    batched,
    is_part_of_another,
    is_plateau,
    levelled,
    measured,
    trusted_range,
)
from junctura.traces.peaks.search import find_rises
from junctura.traces.scan import Scan

Guesses = list[tuple[float, float]]

# Any closer, and two Gaussians only describe the shape of one peak.
_CLOSEST_WIDTHS = 0.75


@dataclass(frozen=True)
class PeakChoice:
    # None: as many as the histogram has rises.
    count: int | None = None
    # In log G. An end that is None follows the Gaussians.
    window: tuple[float | None, float | None] = (None, None)


def chosen_peaks(
    scan: Scan, instrument: Instrument, choice: PeakChoice
) -> Iterator[tuple[list[Peak], Fit]]:
    """One fit, with as many of the Gaussians asked for as the traces support; or none."""
    trusted = trusted_range(scan, instrument, MOLECULAR_LOG_G)
    low = trusted[0] if choice.window[0] is None else max(trusted[0], choice.window[0])
    high = trusted[1] if choice.window[1] is None else min(trusted[1], choice.window[1])
    whole = batched(scan).between(*trusted)
    histogram = whole.between(low, high)
    if len(histogram.log_g) < 10:
        raise InputError(
            "The fit needs a window of about 0.4 decades or more. Set `fit_log_g_min` and "
            f"`fit_log_g_max` between {trusted[0]:.2f} and {trusted[1]:.2f}, which is clear of "
            "the noise, gold and saturation."
        )
    rises = find_rises(levelled(whole, scan, instrument), expected=True)
    rises = [rise for rise in rises if low < rise[0] < high]
    rises.sort(key=lambda rise: -rise[1] * np.interp(rise[0], whole.log_g, whole.density))

    def attempt(guesses: Guesses) -> tuple[list[Peak], Fit] | None:
        fit = fit_gaussians(histogram, sorted(guesses), (low, high), choice.window)
        peaks = measured(scan, fit, "molecular") if fit else []
        # A narrow window may cut a flank that the histogram does show.
        sound = all(
            is_plateau(scan, fit, peak, trusted, instrument)
            and low < peak.center_log_g0 < high
            and peak.center_stderr_decades < peak.width_decades
            and not is_part_of_another(peak, peaks, _CLOSEST_WIDTHS)
            for peak in peaks
            if fit
        )
        return (peaks, fit) if fit and sound else None

    # Unless a window shuts it out, a peak that is not asked for is fitted, or it would pull others.
    best, guesses = None, rises[: None if None in choice.window else choice.count]
    while guesses and not (best := attempt(guesses)):
        guesses.pop()
    if best is None:
        return
    while len(best[0]) < (choice.count or 0):
        tried = filter(None, map(attempt, _with_one_more(best[1])))
        gains = [(*gain_of(histogram, best[1], more[1]), more) for more in tried]
        sure = [(gain, more) for gain, error, more in gains if gain > SURE_GAIN * error]
        if not sure:
            break
        best = max(sure, key=lambda pair: pair[0])[1]
    peaks, fit = best
    risen = {int(np.argmin(np.abs(fit.centers - center))) for center, _ in rises}
    peaks = [replace(peak, shoulder=k not in risen) for k, peak in enumerate(peaks)]
    yield sorted(peaks, key=lambda peak: -peak.samples_per_trace)[: choice.count], fit


def _with_one_more(fit: Fit) -> Iterator[Guesses]:
    """Each Gaussian split in two, or with a neighbour on either side."""
    guesses = list(zip(fit.centers.tolist(), fit.widths.tolist(), strict=True))
    for k, (center, width) in enumerate(guesses):
        others, narrower = guesses[:k] + guesses[k + 1 :], 0.7 * width
        for below, above in [(-0.7, 0.7), (0, 2), (-2, 0), (0, 3.5), (-3.5, 0)]:
            yield [*others, (center + below * width, narrower), (center + above * width, narrower)]
