"""Power spectra of segments, by Welch's method, in a few bins of frequency."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from junctura.traces.noise.kernels import Floats, windowed_frames
from junctura.traces.noise.segments import Batch

_BINS_PER_DECADE = 16


@dataclass(frozen=True)
class Frequencies:
    """The frames' duration, which sets the resolution; the band; and the highest frequency."""

    frame_s: float
    band_hz: tuple[float, float]
    highest_hz: float

    @property
    def edges_hz(self) -> Floats:
        """Single lines of the transform at first, and then even in log f. Lines 0 and 1 are left
        out: removing the slope takes power from them."""
        lines = self.highest_hz * self.frame_s
        spaced = np.geomspace(2, lines, int(_BINS_PER_DECADE * np.log10(lines / 2)) + 2)
        return (np.unique(spaced.round()) - 0.5) / self.frame_s

    @property
    def centers_hz(self) -> Floats:
        return (self.edges_hz[1:] + self.edges_hz[:-1]) / 2


@dataclass(frozen=True)
class Spectra:
    """One row for each segment."""

    conductance_g0: Floats
    band_power_g0sq: Floats
    # (segments, bins), one-sided.
    density_g0sq_per_hz: NDArray[np.float32]

    @classmethod
    def join(cls, parts: list["Spectra"]) -> "Spectra":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Spectra":
        return Spectra(*(values[rows] for values in vars(self).values()))

    def mean_density(self) -> Floats:
        return self.density_g0sq_per_hz.mean(axis=0, dtype=np.float64)


def spectra_of(batch: Batch, frequencies: Frequencies) -> Spectra:
    """Frames overlap by about half, and reach both ends. Each segment must hold one."""
    window, weights = _window_and_weights(frequencies, batch.rate_hz)
    spare = batch.block.stops - batch.block.starts - len(window)
    counts = np.round(2 * spare / len(window)).astype(np.int64) + 1
    owners = np.repeat(np.arange(len(counts)), counts)
    firsts = np.cumsum(counts) - counts
    places = (np.arange(len(owners)) - firsts[owners] + 0.5 * (counts[owners] == 1)) / np.maximum(
        counts[owners] - 1, 1
    )
    starts = batch.block.starts[owners] + (places * spare[owners]).astype(np.int64)

    frames, means, scales = windowed_frames(np.asarray(batch.block.conductance_g0), starts, window)
    parts = scipy.fft.rfft(frames, overwrite_x=True).view(np.float32)
    values = np.column_stack([means, np.square(parts, out=parts) @ weights * scales[:, None] ** 2])
    values = np.add.reduceat(values, firsts) / counts[:, None] if len(counts) else values
    return Spectra(values[:, 0], values[:, 1], values[:, 2:].astype(np.float32))


@lru_cache(maxsize=8)
def _window_and_weights(
    frequencies: Frequencies, rate_hz: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Hann's window; and what each squared real or imaginary part adds to the band and the bins."""
    length = round(frequencies.frame_s * rate_hz)
    window = np.sin(np.pi * np.arange(length) / length) ** 2
    lines_hz, width_hz = scipy.fft.rfftfreq(length, 1 / rate_hz)[:, None], rate_hz / length
    edges = frequencies.edges_hz
    lows, highs = (
        np.r_[frequencies.band_hz[0], edges[:-1]],
        np.r_[frequencies.band_hz[1], edges[1:]],
    )
    overlaps_hz = np.minimum(lines_hz + width_hz / 2, highs) - np.maximum(
        lines_hz - width_hz / 2, lows
    )
    weights = overlaps_hz.clip(0) / np.r_[1, np.diff(edges)] * 2 / (rate_hz * np.sum(window**2))
    return window.astype(np.float32), np.repeat(weights, 2, axis=0).astype(np.float32)
