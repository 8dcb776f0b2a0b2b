"""Whether traces form two groups or one continuum, judged from their histograms.

A gap alone proves little. Histograms are a curved view of traces: a plateau whose level varies
smoothly fills one bin and then another, and empty bins pile up at zero, so one population can
show a gap. It counts only if it is also there in plain measures of the traces.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from junctura.learning.components import Floats, Mask, standardised, whitened
from junctura.learning.gaps import Dip, blur_matrix, discriminant, find_dip, lower_peak

# Above this the metal contact is whole. Its steps come in whole atoms, even in a blank.
_CONTACT_LOG_G0 = -0.3
_BLUR_DECADES = 0.15
_OUTLINE_DIMENSIONS = 5


@dataclass(frozen=True)
class Evidence:
    """What plain measures say of two classes."""

    # Per trace: the mix of length, level and spread that best parts the classes, and its dip.
    scores: Floats
    dip: Dip
    # Where one class has a second plateau that the other lacks.
    extra_plateau_log_g0: float | None
    # True if one class is a band cut from the middle of a peak, and the other is both its flanks.
    straddles: bool

    @property
    def has_dip(self) -> bool:
        return self.dip.depth >= 0.25 and self.dip.sigmas >= 3

    @property
    def confirms_groups(self) -> bool:
        return self.has_dip or (self.extra_plateau_log_g0 is not None and not self.straddles)


@dataclass(frozen=True)
class Profiles:
    """Per-trace histograms, (traces, bins), on even bins of log(G/G0)."""

    counts: Floats
    log_g_centers: Floats

    @cached_property
    def blurred(self) -> Floats:
        return self.counts @ blur_matrix(self.log_g_centers, _BLUR_DECADES).astype(
            self.counts.dtype
        )

    @cached_property
    def outlines(self) -> Floats:
        """Whitened coordinates in which to seek gaps. Roots keep long plateaus from dominating."""
        return whitened(np.sqrt(self.blurred + 0.02 * self.counts.mean()), _OUTLINE_DIMENSIONS)

    @cached_property
    def _junction(self) -> Mask:
        """The bins under the metal contact; all, if the range hardly reaches there."""
        below = self.log_g_centers < _CONTACT_LOG_G0
        return below if below.mean() > 0.3 else np.ones_like(below)

    @cached_property
    def measures(self) -> Floats:
        """Each trace's length, and the mean and spread of the log G where it dwells; whitened."""
        log_g = self.log_g_centers[self._junction]
        heights = self.blurred[:, self._junction].astype(np.float64)
        # The fourth power weighs plateaus, and hardly the tunnelling before or after them.
        dwell = np.square(np.square(heights)) + 1e-12
        dwell /= dwell.sum(axis=1, keepdims=True)
        level = dwell @ log_g
        spread = np.sqrt(np.maximum(dwell @ log_g**2 - level**2, 0))
        length = np.sqrt(self.counts[:, self._junction].sum(axis=1))
        return whitened(standardised(np.column_stack([length, level, spread])), 3)

    def evidence(self, second: Mask) -> Evidence:
        """For the classes inside and outside the mask `second`."""
        scores = self.measures @ discriminant(self.measures, second)
        counts = self.counts[:, self._junction]
        extra_log_g0, straddles = None, False
        for side in (second, ~second):
            own, other = _mean_of(counts, side), _mean_of(counts, ~side)
            variance = np.maximum(_mean_of(counts**2, side) - own**2, 0) / max(int(side.sum()), 1)
            if twins := _twin_peaks(own, variance):
                valley, peaks = twins
                lacked, shared = np.take(peaks, np.argsort(other[peaks] / own[peaks]))
                if other[valley] > other[peaks].max():
                    straddles = True
                elif other[lacked] < own[lacked] / 3 and other[shared] > own[shared] / 2:
                    extra_log_g0 = float(self.log_g_centers[self._junction][lacked])
        return Evidence(scores, find_dip(scores), extra_log_g0, straddles)

    def shape_difference(self, second: Mask, bins: Mask) -> float:
        """The share of one class's histogram in `bins` that must move to make it the other's."""
        shapes = self.blurred[:, bins]
        shapes = shapes / (shapes.sum(axis=1, keepdims=True) + 1e-9)
        return float(np.abs(_mean_of(shapes, second) - _mean_of(shapes, ~second)).sum() / 2)


def _mean_of(values: Floats, rows: Mask) -> Floats:
    return rows.astype(values.dtype) @ values / max(np.count_nonzero(rows), 1)


def _twin_peaks(heights: Floats, variance: Floats) -> tuple[int, list[int]] | None:
    """A clear valley, and the two peaks of like height beside it."""
    drops = lower_peak(heights) - heights
    valley = int(np.argmax(drops))
    if drops[valley] <= 0:
        return None
    peaks = [int(np.argmax(heights[:valley])), valley + int(np.argmax(heights[valley:]))]
    lower = min(peaks, key=lambda peak: heights[peak])
    noise = np.sqrt(variance[lower] + variance[valley])
    clear = drops[valley] >= max(0.15 * heights[lower], 3 * noise)
    # A plateau's peak falls away outwards too; a tunnelling tail stays level to the floor.
    outer = (heights[: peaks[0] + 1], heights[peaks[1] :])
    apart = all(side.min() < 0.5 * side.max() for side in outer)
    return (valley, peaks) if clear and apart and heights[lower] >= 0.2 * heights.max() else None
