"""Junctions whose flicker noise scales with a known exponent."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from junctura.core.arrays import BoolArray, Float32Array, Float64Array
from junctura.traces.simulator.artefacts import Amplifier

# At 20 kHz: white noise, a little pick-up at 150 Hz, and a 16-bit converter for 0.03 G0.
DEFAULT_AMPLIFIER = Amplifier(
    noise_g0=4e-6, ripple_g0=7e-7, ripple_period_samples=20_000 / 150, digitiser_g0=1e-6
)
_BAND_HZ = (100, 1000)  # In which the noise power is given.


@dataclass(frozen=True)
class SimulatedNoise:
    conductance_g0: Float32Array
    # Per trace: the plateau's level, its expected noise in the band, and whether it is unsteady.
    plateau_g0: Float64Array
    noise_power_g0sq: Float64Array
    switches: BoolArray
    breaks: BoolArray


def simulate_noise(
    n_traces: int,
    exponent: float,
    *,
    pulled: bool = False,
    samples: int = 3000,
    log_g: float = -3.7,
    spread_decades: float = 0.45,
    relative_noise: float = 0.03,
    scatter_decades: float = 0.25,
    fall_decades: float = 0.15,
    unsteady_share: float = 0.1,
    amplifier: Amplifier = DEFAULT_AMPLIFIER,
    seed: int = 0,
) -> SimulatedNoise:
    """Holds; or, if `pulled`, plateaus between a gold contact and the floor. Sampled at 20 kHz.

    `relative_noise` is the in-band deviation over G at `log_g`. `unsteady_share` of the junctions
    switch, and as many holds break.
    """
    rng = np.random.default_rng(seed)
    offsets = rng.normal(0, spread_decades, n_traces)
    plateau_g0 = 10 ** (log_g + offsets)
    scaling = 10 ** (exponent * offsets + rng.normal(0, scatter_decades, n_traces))
    power = (relative_noise * 10**log_g) ** 2 * scaling

    time = np.linspace(0, 1, samples, dtype=np.float32)
    level = (plateau_g0[:, None] * 10 ** (-fall_decades * (time - 0.5))).astype(np.float32)
    signal = level + np.sqrt(power)[:, None].astype(np.float32) * _pink_noise(rng, level.shape)
    draws, when = rng.random(n_traces), rng.uniform(0.35, 0.6, (n_traces, 1))
    switches, breaks = draws < unsteady_share, (draws > 1 - unsteady_share) & (not pulled)
    signal[switches[:, None] & (time > when) & (time < when + 0.08)] *= 3
    signal[breaks[:, None] & (time > when)] = 0
    if pulled:
        ends = rng.uniform(0.62, 0.7, (n_traces, 1)).astype(np.float32)
        signal *= 10 ** (-150 * (time - ends).clip(0, 0.2))
        signal += np.where(time < 0.05, 1, 0.02 * 10 ** (-100 * (time - 0.05).clip(0, 0.2)))
    recorded = amplifier.record(signal, np.arange(samples, dtype=np.int32)[None], rng)
    return SimulatedNoise(recorded, plateau_g0, power, switches, breaks)


def _pink_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Float32Array:
    """1/f noise with unit power in the band."""
    lines = np.arange(1, shape[1] // 2 + 1)
    amplitudes = np.r_[0, (shape[1] / 2) / np.sqrt(lines * np.log(_BAND_HZ[1] / _BAND_HZ[0]))]
    draws = rng.standard_normal((shape[0], 2 * len(amplitudes)), np.float32).view(np.complex64)
    return scipy.fft.irfft(draws * amplitudes.astype(np.float32), shape[1])
