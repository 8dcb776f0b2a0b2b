"""What an amplifier and digitiser do to a simulated junction's conductance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Amplifier:
    noise_g0: float = 1e-7
    offset_g0: float = 0.0
    # Mains pick-up: its amplitude and period.
    ripple_g0: float = 0.0
    ripple_period_samples: float = 40.0
    # The share of traces that dip to the floor or below for a few samples after the rupture.
    undershoot: float = 0.0
    # What is left of the contact's signal just after the rupture, and how slowly it dies away.
    tail_g0: float = 0.0
    tail_samples: float = 100.0
    # Each sample is a weighted mean over this many.
    bandwidth_samples: int = 1
    digitiser_g0: float = 0.0
    saturation_g0: float = np.inf
    # Some instruments store |G|, which folds the floor upwards.
    rectifies: bool = False

    def record(
        self,
        conductance_g0: NDArray[np.float32],
        after_rupture: NDArray[np.int32],
        rng: np.random.Generator,
    ) -> NDArray[np.float32]:
        """The recorded traces, one per row. `after_rupture` counts samples from the rupture."""
        rows, width = conductance_g0.shape
        signal = self._filtered(conductance_g0, rng)
        if self.undershoot:
            dips = rng.integers(1, 5, (rows, 1)) * (rng.random((rows, 1)) < self.undershoot)
            settled = after_rupture - (self.bandwidth_samples - 1)
            signal[(settled >= 0) & (settled < dips)] *= -0.05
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

    def _filtered(
        self, conductance_g0: NDArray[np.float32], rng: np.random.Generator
    ) -> NDArray[np.float32]:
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
