"""Seeded I–V sweeps of single-level junctions. See docs/iv-curves.md."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import lfilter
from scipy.special import digamma

from junctura.core.arrays import (
    Float64Array,
)
from junctura.traces.traceset import G0_SIEMENS, TraceBlock, TraceSet


@dataclass(frozen=True)
class SimulatedSweeps:
    # One sweep to a row, as recorded: they rise and fall in turn.
    bias_v: Float64Array
    current_a: Float64Array

    @property
    def traces(self) -> TraceSet:
        count, samples = self.bias_v.shape
        with np.errstate(all="ignore"):
            g = (self.current_a / (self.bias_v * G0_SIEMENS)).astype(np.float32).ravel()
        starts, bias_v = np.arange(count) * samples, self.bias_v.astype(np.float32).ravel()
        block = TraceBlock(g, starts, starts + samples, np.full(count, np.nan), bias_v=bias_v)
        return TraceSet((block,))


def single_level_current_a(
    bias_v: Any, level_ev: Any, gamma_left_ev: Any, gamma_right_ev: Any, temperature_k: float
) -> Float64Array:
    width = gamma_left_ev + gamma_right_ev
    shifted = level_ev + (gamma_left_ev - gamma_right_ev) / width * bias_v / 2
    thermal = 2 * np.pi * 8.617333262e-5 * max(temperature_k, 0.01)
    upper, lower = (
        digamma(0.5 + (width / 2 + 1j * (side * bias_v / 2 - shifted)) / thermal).imag
        for side in (1, -1)
    )
    return G0_SIEMENS * 2 * gamma_left_ev * gamma_right_ev / width * (upper - lower)


def simulate_sweeps(
    count: int,
    level_ev: ArrayLike = 0.8,
    gamma_left_ev: ArrayLike = 0.012,
    gamma_right_ev: ArrayLike = 0.008,
    reach_v: float = 1.2,
    samples: int = 600,
    temperature_k: float = 300,
    noise_a: float = 2e-11,
    fluctuation: float = 0.03,
    fluctuation_samples: float = 3,
    offset_a: float = 5e-11,
    seed: int = 0,
) -> SimulatedSweeps:
    """The level and couplings are one value, or one for each sweep.

    The junction's current wanders by the share `fluctuation`, over `fluctuation_samples`. The
    amplifier adds white `noise_a`, and `offset_a` with the sign of the direction, as a cable's
    capacitance does.
    """
    rng = np.random.default_rng(seed)
    directions = (1 - 2 * (np.arange(count) % 2))[:, None]
    bias_v = directions * np.linspace(-reach_v, reach_v, samples)
    truth = (np.asarray(v, float).reshape(-1, 1) for v in (level_ev, gamma_left_ev, gamma_right_ev))
    level, left, right = truth
    rising_a = single_level_current_a(bias_v[:1], level, left, right, temperature_k)
    current_a = np.where(directions > 0, rising_a, rising_a[:, ::-1])
    memory = np.exp(-1 / fluctuation_samples)
    kicks = rng.standard_normal(bias_v.shape)
    kicks[:, 1:] *= np.sqrt(1 - memory**2)
    current_a *= np.exp(fluctuation * lfilter([1], [1, -memory], kicks) - fluctuation**2 / 2)
    current_a += directions * offset_a + noise_a * rng.standard_normal(bias_v.shape)
    return SimulatedSweeps(bias_v, current_a)
