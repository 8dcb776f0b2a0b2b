"""Where a histogram has peaks, before anything is fitted.

Tunnelling starts at some conductance and only slows on its way down, so a histogram of it never
rises with log G. Each rise that the batches of traces agree on is the low flank of a peak.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

_SMOOTHING_DECADES = (0.05, 0.1, 0.2, 0.35)
# In standard errors.
_SURE_RISE = 4.2
_SURE_PAUSE = 3.0


@dataclass(frozen=True)
class BatchedHistogram:
    """Samples per trace and decade, and how far each batch of traces moves that."""

    log_g: Vector
    density: Vector
    # A row for each batch. The standard error of `weights @ density` is `stderr(weights)`.
    deviations: Vector

    @classmethod
    def of(cls, log_g: Vector, batches: Vector, traces: Vector) -> "BatchedHistogram":
        """From each batch's samples per decade, and its number of traces."""
        density = batches.sum(axis=0) / traces.sum()
        # What leaving each batch out would do: the jackknife.
        without = (batches.sum(axis=0) - batches) / (traces.sum() - traces).clip(1)[:, None]
        return cls(log_g, density, (without - density) * np.sqrt(1 - 1 / len(traces)))

    def between(self, low: float, high: float) -> "BatchedHistogram":
        inside = (self.log_g >= low) & (self.log_g <= high)
        return BatchedHistogram(
            self.log_g[inside], self.density[inside], self.deviations[:, inside]
        )

    def stderr(self, weights: Vector) -> Vector:
        return np.linalg.norm(weights @ self.deviations.T, axis=-1)


def find_rises(histogram: BatchedHistogram) -> list[tuple[float, float]]:
    """A first guess at each peak's centre and width, from low conductance to high."""
    log_g = histogram.log_g
    # The stretch of bins that each rise covers.
    spans: list[tuple[int, int]] = []
    guesses = []
    for smoothing in _SMOOTHING_DECADES:
        filters = _slope_filters(log_g, smoothing)
        slope, error = filters @ histogram.density, histogram.stderr(filters)
        steepest = (slope[1:-1] >= slope[:-2]) & (slope[1:-1] > slope[2:])
        steepest &= slope[1:-1] > _SURE_RISE * error[1:-1] + 1e-3 * histogram.density.max()
        for at in sorted(np.flatnonzero(steepest) + 1, key=lambda at: -slope[at]):
            span = _rise_span(slope, error, at)
            if span is None or any(span[0] < stop and start < span[1] for start, stop in spans):
                continue
            spans.append(span)
            # A Gaussian's slope is above half its greatest from 1.9 to 0.3 widths before it.
            width = (log_g[span[1]] - log_g[span[0]]) / 1.6
            own_width = np.sqrt(max(width**2 - smoothing**2, width**2 / 4))
            guesses.append((float(log_g[span[1]] + 0.3 * width), float(own_width)))
    return sorted(guesses)


def _slope_filters(log_g: Vector, smoothing: float) -> Vector:
    """Row i gives the slope of a line fitted about bin i, which is right at the ends too."""
    apart = log_g - log_g[:, None]
    weights = np.exp(-0.5 * np.minimum((apart / smoothing) ** 2, 60))
    apart -= np.sum(weights * apart, axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    weights *= apart
    return weights / np.sum(weights * apart, axis=1, keepdims=True)


def _rise_span(slope: Vector, error: Vector, at: int) -> tuple[int, int] | None:
    """From a pause before the steepest bin to one after it; None if the rise never ends."""
    drop = slope[at] - slope
    paused = np.flatnonzero((drop > slope[at] / 2) & (drop > _SURE_PAUSE * error))
    before, after = paused[paused < at], paused[paused > at]
    if not len(after):
        return None
    return int(before[-1]) if len(before) else 0, int(after[0])
