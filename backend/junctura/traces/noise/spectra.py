"""Power spectra of segments by Welch's method, and the instrument's share in them."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numba
import numpy as np
import scipy.fft
from scipy import optimize

from junctura.core.arrays import BoolArray, Float32Array, Float64Array, IntArray
from junctura.core.spool import even_slice
from junctura.traces.noise.segments import Batch

MIN_OPEN_ENDS = 10  # To take the instrument's noise from them.

_BINS_PER_DECADE = 16  # Of frequency.
_JACKKNIFE_FOLDS = 10
_QUIET_SHARE = 0.2  # The least conducting junctions, in which the instrument shows best.
_FLOOR_SIGMAS = 2  # The floor is taken instead of the white part if it is so far above it.
_DOF_PER_HZ_S = 0.55  # Independent values in a segment's power, if its spectrum falls as 1/f.
_MAX_FLOOR_SEGMENTS = 1000  # Sampled for the fit of the floor.

# Gauss–Hermite quadrature over the log-normal scatter.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_WEIGHTS /= _WEIGHTS.sum()


@dataclass(frozen=True)
class Frequencies:
    """The frames' duration, which sets the resolution; the band; and the highest frequency."""

    frame_s: float
    band_hz: tuple[float, float]
    highest_hz: float

    @property
    def edges_hz(self) -> Float64Array:
        """Single lines of the transform at first, and then even in log f.

        Lines 0 and 1 are left out: detrending takes power from them.
        """
        lines = self.highest_hz * self.frame_s
        spaced = np.geomspace(2, lines, int(_BINS_PER_DECADE * np.log10(lines / 2)) + 2)
        return (np.unique(spaced.round()) - 0.5) / self.frame_s

    @property
    def centers_hz(self) -> Float64Array:
        return (self.edges_hz[1:] + self.edges_hz[:-1]) / 2


@dataclass(frozen=True)
class Spectra:
    """One row for each segment."""

    conductance_g0: Float64Array
    band_power_g0sq: Float64Array
    density_g0sq_per_hz: Float32Array  # (segments, bins), one-sided.

    @classmethod
    def join(cls, parts: list["Spectra"]) -> "Spectra":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: BoolArray | IntArray) -> "Spectra":
        return Spectra(*(values[rows] for values in vars(self).values()))

    def mean_density(self) -> Float64Array:
        return self.density_g0sq_per_hz.mean(axis=0, dtype=np.float64)


@dataclass(frozen=True)
class Background:
    """The instrument's own noise, which adds to every junction's."""

    band_power_g0sq: float
    stderr_g0sq: float
    source: Literal["open junctions", "white part of the spectra", "floor", "given", "unknown"]
    density_g0sq_per_hz: Float64Array | None = None


def welch_spectra(batch: Batch, frequencies: Frequencies) -> Spectra:
    """Frames overlap by about half, and reach both ends. Each segment must hold one.

    With `scipy.signal.welch`, `flicker-noise` of 2,000 holds takes 44% longer in a warm process,
    and 22% longer as a command (benchmarks.trace_routines).
    """
    window, weights = _window_and_weights(frequencies, batch.rate_hz)
    slack = batch.block.stops - batch.block.starts - len(window)
    counts = np.round(2 * slack / len(window)).astype(np.int64) + 1
    segment_of = np.repeat(np.arange(len(counts)), counts)
    firsts = np.cumsum(counts) - counts
    numbers = np.arange(len(segment_of)) - firsts[segment_of] + 0.5 * (counts[segment_of] == 1)
    places = numbers / np.maximum(counts[segment_of] - 1, 1)
    starts = batch.block.starts[segment_of] + (places * slack[segment_of]).astype(np.int64)

    frames, means, scales = _windowed_frames(np.asarray(batch.block.conductance_g0), starts, window)
    parts = scipy.fft.rfft(frames, overwrite_x=True).view(np.float32)
    values = np.column_stack([means, np.square(parts, out=parts) @ weights * scales[:, None] ** 2])
    values = np.add.reduceat(values, firsts) / counts[:, None] if len(counts) else values
    return Spectra(values[:, 0], values[:, 1], values[:, 2:].astype(np.float32))


def background_from_open_ends(ends: Spectra) -> Background:
    # A junction that closes for a moment would outweigh hundreds of quiet ends.
    ends = ends.take(ends.band_power_g0sq <= 4 * np.median(ends.band_power_g0sq))
    powers = ends.band_power_g0sq
    stderr = powers.std(ddof=1) / np.sqrt(len(powers))
    return Background(float(powers.mean()), float(stderr), "open junctions", ends.mean_density())


def background_from_junctions(
    spectra: Spectra, durations_s: Float64Array, frequencies: Frequencies
) -> Background:
    """The white part of the spectra, unless the noise clearly levels off above that."""
    powers = spectra.band_power_g0sq
    if np.count_nonzero(powers) < 2 * _JACKKNIFE_FOLDS:
        return Background(0, 0, "unknown")
    white, has_power = _white_part(spectra, frequencies), powers > 0
    values = _DOF_PER_HZ_S * np.ptp(frequencies.band_hz) * durations_s[has_power]
    floor, stderr = _fit_floor(spectra.conductance_g0[has_power], powers[has_power], 1 / values)
    excess = max(floor - white.band_power_g0sq, 0)
    if excess > _FLOOR_SIGMAS * np.hypot(stderr, white.stderr_g0sq):
        return Background(floor, stderr, "floor")
    # An excess too small to prove may still be real.
    return replace(white, stderr_g0sq=float(np.hypot(white.stderr_g0sq, excess)))


@lru_cache(maxsize=8)
def _window_and_weights(
    frequencies: Frequencies, rate_hz: float
) -> tuple[Float32Array, Float32Array]:
    """Hann's window; and what each squared real or imaginary part adds to the band and the bins."""
    length = round(frequencies.frame_s * rate_hz)
    window = np.sin(np.pi * np.arange(length) / length) ** 2
    lines_hz, width_hz = scipy.fft.rfftfreq(length, 1 / rate_hz)[:, None], rate_hz / length
    edges = frequencies.edges_hz
    lows = np.maximum(lines_hz - width_hz / 2, np.r_[frequencies.band_hz[0], edges[:-1]])
    highs = np.minimum(lines_hz + width_hz / 2, np.r_[frequencies.band_hz[1], edges[1:]])
    weights = (highs - lows).clip(0) / np.r_[1, np.diff(edges)] * 2 / (rate_hz * np.sum(window**2))
    return window.astype(np.float32), np.repeat(weights, 2, axis=0).astype(np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _windowed_frames(
    samples: Float32Array, starts: IntArray, window: Float32Array
) -> tuple[Float32Array, Float64Array, Float64Array]:
    """Frames less their own straight lines, each divided by its scale; their means and scales.

    The scale keeps the square of a tiny conductance inside float32.
    """
    length = len(window)
    times = (np.arange(length) - (length - 1) / 2).astype(np.float32)
    frames = np.empty((len(starts), length), np.float32)
    means, scales = np.empty(len(starts)), np.empty(len(starts))
    for row in range(len(starts)):
        frame = samples[starts[row] : starts[row] + length]
        total = moment = 0.0
        for i in range(length):
            total += frame[i]
            moment += frame[i] * times[i]
        means[row] = total / length
        mean, slope = np.float32(means[row]), np.float32(12 * moment / (length**3 - length))
        scales[row] = max(abs(means[row]), 1e-12)
        gain = np.float32(1 / scales[row])
        for i in range(length):
            frames[row, i] = (frame[i] - mean - slope * times[i]) * window[i] * gain
    return frames, means, scales


def _white_part(spectra: Spectra, frequencies: Frequencies) -> Background:
    """What the least conducting junctions hold beyond their flicker noise."""
    count = max(int(_QUIET_SHARE * len(spectra.conductance_g0)), _JACKKNIFE_FOLDS)
    quiet = spectra.take(np.argsort(spectra.conductance_g0)[:count])
    noisy = spectra.take(spectra.band_power_g0sq >= np.median(spectra.band_power_g0sq))
    noisy_density, noisy_power = noisy.mean_density(), noisy.band_power_g0sq.mean()

    def beyond_flicker(some: Spectra) -> tuple[float, Float64Array]:
        density, power = some.mean_density(), some.band_power_g0sq.mean()
        # The instrument is in both, so the difference has the shape of flicker noise alone.
        shape = noisy_density - density
        share = _flicker_share(density, shape, frequencies)
        return power - share * (noisy_power - power), density - share * shape

    power, density = beyond_flicker(quiet)
    folds = np.arange(len(quiet.conductance_g0)) % _JACKKNIFE_FOLDS
    others = [beyond_flicker(quiet.take(folds != fold))[0] for fold in range(_JACKKNIFE_FOLDS)]
    stderr = float(np.std(others) * np.sqrt(_JACKKNIFE_FOLDS - 1))
    return Background(max(float(power), 0), stderr, "white part of the spectra", density)


def _flicker_share(density: Float64Array, shape: Float64Array, frequencies: Frequencies) -> float:
    """c in density ≈ c · shape + white, within the band, passing under any mains lines."""
    low_hz, high_hz = frequencies.band_hz
    used = (frequencies.centers_hz >= 0.7 * low_hz) & (frequencies.centers_hz <= high_hz)
    used &= density > 0
    if used.sum() < 4:
        return 0
    terms = np.column_stack([shape[used], np.ones(used.sum())]) / density[used, None]
    sizes = np.linalg.norm(terms, axis=0) + 1e-300
    kept = np.ones(len(terms), bool)
    while True:
        solution = np.linalg.lstsq(terms[kept] / sizes, np.ones(kept.sum()))[0] / sizes
        excess = np.where(kept, 1 - terms @ solution, -np.inf)
        if kept.sum() <= 0.6 * len(kept) or excess.max() < 3 * np.median(np.abs(excess[kept])):
            return float(solution[0])
        kept[np.argmax(excess)] = False


def _fit_floor(
    conductance_g0: Float64Array, power_g0sq: Float64Array, relative_variance: Float64Array
) -> tuple[float, float]:
    """B and its standard error, in power = B + A·Gⁿ with log-normal scatter in A.

    An amplifier's own flicker noise has the spectrum of a junction's, so only this can show it.
    Near the floor the line bends and its scatter shrinks, and the likelihood uses both.
    `relative_variance` is that of each power, for its segment's finite length.
    """
    some = even_slice(len(power_g0sq), _MAX_FLOOR_SEGMENTS)
    unit = float(np.quantile(power_g0sq, 0.05))
    x, y = np.log(conductance_g0[some]), np.log(power_g0sq[some] / unit)
    x -= x.mean()

    def moments(values: Float64Array) -> Float64Array:
        floor, intercept, exponent, scatter = values
        logs = np.log(floor + np.outer(np.exp(intercept + exponent * x), np.exp(scatter * _NODES)))
        mean = logs @ _WEIGHTS
        return np.r_[mean, logs**2 @ _WEIGHTS - mean**2 + relative_variance[some]]

    def cost(values: Float64Array) -> float:
        mean, variance = moments(values).reshape(2, -1)
        return float(np.mean((y - mean) ** 2 / variance + np.log(variance)))

    bounds = [(0, 2), (-30, 30), (0, 5), (0.01, 5)]
    best = optimize.minimize(cost, [0.3, y.mean(), 1.5, 0.5], method="SLSQP", bounds=bounds).x
    mean, variance = moments(best).reshape(2, -1)
    by_mean, by_variance = optimize.approx_fprime(best, moments).reshape(2, len(x), -1)
    by_mean, by_variance = by_mean / np.sqrt(variance)[:, None], by_variance / variance[:, None]
    information = by_mean.T @ by_mean + by_variance.T @ by_variance / 2
    z_scores = ((y - mean) / np.sqrt(variance))[:, None]
    # A sandwich error, since real scatter has longer tails.
    scores = by_mean * z_scores + by_variance * (z_scores**2 - 1) / 2
    influence = scores @ np.linalg.inv(information + 1e-9 * np.eye(4))[0]
    return float(best[0] * unit), float(np.linalg.norm(influence) * unit)
