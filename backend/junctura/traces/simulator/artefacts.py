"""What an amplifier and an unsteady pull do to a simulated junction's conductance."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from junctura.core.arrays import Float32Array


@dataclass(frozen=True)
class Amplifier:
    """The amplifier and digitiser. The default adds white noise alone.

    Parameters
    ----------
    noise_g0, offset_g0 : float
        The standard deviation and the mean of an open junction's samples.
    ripple_g0, ripple_period_samples : float
        The amplitude and period of mains pick-up.
    undershoot : float
        The share of traces that dip to the floor or below for a few samples after the rupture.
    tail_g0, tail_samples : float
        What is left of the contact's signal just after the rupture, and how slowly it dies away.
    bandwidth_samples : int
        Each sample is a weighted mean over this many.
    digitiser_g0, saturation_g0 : float
        The digitiser's step, and the highest conductance that is recorded.
    rectifies : bool
        Some instruments store |G|, which folds the floor upwards.
    offset_spread_g0 : float
        The standard deviation of the offset from trace to trace.
    ringing_g0, ringing_samples, ringing_period_samples : float
        The rupture rings the digitiser's filter: its first swing, decay time and period.
    slow_below_g0 : float
        A logarithmic amplifier slows down under this level: at a tenth of it, it takes ten samples.
    spike_share, spike_g0 : float
        The share of samples that catch a spike of interference, and its typical size.
    log_lag_samples : float
        The time constant of a low-pass filter after a logarithmic stage.

    Examples
    --------
    >>> Amplifier(noise_g0=1e-6, saturation_g0=10).offset_g0
    0.0
    """

    noise_g0: float = 1e-7
    offset_g0: float = 0.0
    ripple_g0: float = 0.0
    ripple_period_samples: float = 40.0
    undershoot: float = 0.0
    tail_g0: float = 0.0
    tail_samples: float = 100.0
    bandwidth_samples: int = 1
    digitiser_g0: float = 0.0
    saturation_g0: float = np.inf
    rectifies: bool = False
    offset_spread_g0: float = 0.0
    ringing_g0: float = 0.0
    ringing_samples: float = 3.0
    ringing_period_samples: float = 2.0
    slow_below_g0: float = 0.0
    spike_share: float = 0.0
    spike_g0: float = 0.0
    log_lag_samples: float = 0.0

    def detection_limit_g0(self, after_rupture: NDArray[np.int32]) -> Float32Array:
        """About the least conductance that shows, so many samples after the rupture."""
        age = np.maximum(after_rupture, 1).astype(np.float32)
        steady = abs(self.offset_g0) + self.offset_spread_g0 + self.ripple_g0 + self.digitiser_g0
        tail = abs(self.tail_g0) / np.square(np.square(1 + age / self.tail_samples))
        ringing = self.ringing_g0 * np.exp(-np.minimum(age / self.ringing_samples, 30))
        return steady + 2 * self.noise_g0 + tail + ringing + self.slow_below_g0 / age

    def record(
        self,
        conductance_g0: Float32Array,
        after_rupture: NDArray[np.int32],
        rng: np.random.Generator,
    ) -> Float32Array:
        """The recorded traces, one per row. `after_rupture` counts samples from the rupture."""
        rows, width = conductance_g0.shape
        signal = self._low_pass(conductance_g0, rng)
        if self.log_lag_samples:
            self._low_pass_in_log(signal)
        if self.undershoot:
            dips = rng.integers(1, 5, (rows, 1)) * (rng.random((rows, 1)) < self.undershoot)
            settled = after_rupture - (self.bandwidth_samples - 1)
            signal[(settled >= 0) & (settled < dips)] *= -0.05
        if self.slow_below_g0:
            self._slew_at_low_current(signal)
        if self.ringing_g0:
            first_g0 = self.ringing_g0 * rng.uniform(-1, 1, (rows, 1))
            signal += first_g0 * self._ringing(after_rupture)
        if self.offset_spread_g0:
            signal += rng.normal(0, self.offset_spread_g0, (rows, 1))
        if self.spike_share:
            hit = rng.integers(signal.size, size=round(self.spike_share * signal.size))
            signal.flat[hit] += self.spike_g0 * rng.standard_normal(len(hit))
        if self.tail_g0:
            # A power law, which lingers at low conductance as a sum of slow decays does.
            age = np.maximum(after_rupture, 0) / self.tail_samples
            signal += self.tail_g0 * rng.lognormal(0, 0.4, (rows, 1)) / (1 + age) ** 4
        if self.ripple_g0:
            turns = np.arange(width) / self.ripple_period_samples + rng.random((rows, 1))
            signal += self.ripple_g0 * np.sin(2 * np.pi * turns.astype(np.float32))
        signal += self.offset_g0 + self.noise_g0 * rng.standard_normal(signal.shape, np.float32)
        if self.digitiser_g0:
            signal[:] = np.round(signal / self.digitiser_g0) * self.digitiser_g0
        return np.minimum(np.abs(signal) if self.rectifies else signal, self.saturation_g0)

    def _ringing(self, after_rupture: NDArray[np.int32]) -> Float32Array:
        age = np.maximum(after_rupture, 0).astype(np.float32)
        swing = np.cos(2 * np.pi / self.ringing_period_samples * age)
        return swing * np.exp(-np.minimum(age / self.ringing_samples, 30)) * (after_rupture >= 0)

    def _low_pass_in_log(self, signal: Float32Array) -> None:
        log_g = np.log(signal + np.float32(0.1 * self.noise_g0 + 1e-20))
        keep = np.float32(np.exp(-1 / self.log_lag_samples))
        for before, now in pairwise(log_g.T):
            now += keep * (before - now)
        np.exp(log_g, out=signal)

    def _slew_at_low_current(self, signal: Float32Array) -> None:
        level = signal[:, 0]
        for target in signal.T:
            wanted = np.maximum(target, 0)
            rate = np.minimum((wanted + level) / self.slow_below_g0, 1)
            target[:] = level = level * (1 - rate) + wanted * rate

    def _low_pass(self, conductance_g0: Float32Array, rng: np.random.Generator) -> Float32Array:
        span, (rows, width) = self.bandwidth_samples, conductance_g0.shape
        # A jump falls anywhere between two samples, so no level on its way down is favoured.
        ages = (np.arange(span + 1) - rng.random((rows, 1))).clip(0)
        weights = -np.diff(np.exp(-8 * ages / span))
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        padded = np.pad(conductance_g0, ((0, 0), (span - 1, 0)), mode="edge")
        signal = np.zeros_like(conductance_g0)
        for lead in range(span):
            signal += weights[:, [span - 1 - lead]] * padded[:, lead : lead + width]
        return signal


@dataclass(frozen=True)
class Motion:
    """How real electrodes depart from a steady pull, and so give tunnelling false plateaus.

    The default is a steady pull.

    Parameters
    ----------
    shoulder_nm : float
        The gap opens slowly at first, for about this far.
    sticking_share, stick_nm : float
        This share of the traces stick for up to this far, twice, and then slip to catch up.
    vibration_decades, vibration_period_nm : float
        The amplitude of two mechanical resonances that the rupture rings, and the shorter period.
    creep_decades : float
        Slow rearrangement of the tips, over about 0.15 nm.
    hopping_share, hop_decades : float
        In this share of the traces a tip atom hops, and log G steps by this standard deviation.

    Examples
    --------
    >>> Motion(vibration_decades=0.2).vibration_period_nm
    0.05
    """

    shoulder_nm: float = 0.0
    sticking_share: float = 0.0
    stick_nm: float = 0.08
    vibration_decades: float = 0.0
    vibration_period_nm: float = 0.05
    creep_decades: float = 0.0
    hopping_share: float = 0.0
    hop_decades: float = 0.3

    def opened_nm(self, pulled_nm: Float32Array, rng: np.random.Generator) -> Float32Array:
        """How far the gap has opened, one trace per row."""
        per_trace = (len(pulled_nm), 1)
        if self.sticking_share:
            sticks = rng.random(per_trace) < self.sticking_share
            for _ in range(2):
                start = np.maximum(rng.uniform(-0.15, 0.7, per_trace), 0)
                held = pulled_nm - start.astype(np.float32)
                stuck = (held > 0) & (
                    held < self.stick_nm * rng.uniform(0.2, 1, per_trace) * sticks
                )
                pulled_nm = pulled_nm - held * stuck * rng.uniform(0.6, 1, per_trace).astype(
                    np.float32
                )
        if self.shoulder_nm:
            shoulder = self.shoulder_nm * rng.random(per_trace, np.float32)
            pulled_nm = np.hypot(pulled_nm, shoulder) - shoulder
        return pulled_nm

    def wobble_decades(
        self, pulled_nm: Float32Array, step_nm: float, rng: np.random.Generator
    ) -> Float32Array:
        per_trace, wobble = (len(pulled_nm), 1), np.zeros_like(pulled_nm)
        if self.vibration_decades:
            for period_nm in self.vibration_period_nm * np.array([1, rng.uniform(1.2, 5)]):
                turns = pulled_nm / np.float32(period_nm) + rng.random(per_trace, np.float32)
                wobble += np.sin(2 * np.pi * turns) * rng.uniform(0.1, 1.3, per_trace).astype(
                    np.float32
                )
            wobble *= self.vibration_decades / (1 + pulled_nm * rng.uniform(0, 3))
        if self.creep_decades:
            span = round(0.075 / step_nm)
            creep = _running_sum(
                smooth_noise(rng, (per_trace[0], wobble.shape[1] + span), span), span
            )
            wobble += self.creep_decades / (creep.std() or 1) * creep
        if self.hopping_share:
            steps = self.hop_decades * rng.standard_normal(per_trace, np.float32).clip(-2.2, 2.2)
            hopped = pulled_nm > rng.uniform(0.03, 0.9, per_trace)
            wobble += hopped * (steps * (rng.random(per_trace) < self.hopping_share))
        return wobble


def _running_sum(values: Float32Array, span: int) -> Float32Array:
    """Over `span` columns; the result has that many fewer."""
    sums = np.cumsum(values, axis=1)
    return sums[:, span:] - sums[:, : sums.shape[1] - span]


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], span: int) -> Float32Array:
    """Noise of unit deviation, correlated over `span` columns."""
    span = max(span, 1)
    white = rng.standard_normal((shape[0], shape[1] + span), dtype=np.float32)
    return _running_sum(white, span) / np.float32(np.sqrt(span))
