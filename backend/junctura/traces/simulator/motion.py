"""How real electrodes depart from a steady pull, and so give tunnelling false shelves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class Motion:
    """The default is a steady pull."""

    # The gap opens slowly at first, for about this far.
    shoulder_nm: float = 0.0
    # This share of the traces stick for up to `stick_nm`, twice, and then slip to catch up.
    sticking_share: float = 0.0
    stick_nm: float = 0.08
    # Two mechanical resonances, rung by the rupture: the amplitude of each in log G.
    vibration_decades: float = 0.0
    vibration_period_nm: float = 0.05
    # Slow rearrangement of the tips, over about 0.15 nm.
    creep_decades: float = 0.0
    # In this share of the traces a tip atom hops, and log G steps up or down by this deviation.
    hopping_share: float = 0.0
    hop_decades: float = 0.3

    def opened_nm(self, pulled_nm: Matrix, rng: np.random.Generator) -> Matrix:
        """How far the gap has opened, one trace per row."""
        each = (len(pulled_nm), 1)
        if self.sticking_share:
            sticks = rng.random(each) < self.sticking_share
            for _ in range(2):
                start = np.maximum(rng.uniform(-0.15, 0.7, each), 0)
                held = pulled_nm - start.astype(np.float32)
                stuck = (held > 0) & (held < self.stick_nm * rng.uniform(0.2, 1, each) * sticks)
                pulled_nm = pulled_nm - held * stuck * rng.uniform(0.6, 1, each).astype(np.float32)
        if self.shoulder_nm:
            shoulder = self.shoulder_nm * rng.random(each, np.float32)
            pulled_nm = np.hypot(pulled_nm, shoulder) - shoulder
        return pulled_nm

    def wobble_decades(self, pulled_nm: Matrix, step_nm: float, rng: np.random.Generator) -> Matrix:
        each, wobble = (len(pulled_nm), 1), np.zeros_like(pulled_nm)
        if self.vibration_decades:
            for period_nm in self.vibration_period_nm * np.array([1, rng.uniform(1.2, 5)]):
                turns = pulled_nm / np.float32(period_nm) + rng.random(each, np.float32)
                wobble += np.sin(2 * np.pi * turns) * rng.uniform(0.1, 1.3, each).astype(np.float32)
            wobble *= self.vibration_decades / (1 + pulled_nm * rng.uniform(0, 3))
        if self.creep_decades:
            span = round(0.075 / step_nm)
            creep = running_sum(smooth_noise(rng, (each[0], wobble.shape[1] + span), span), span)
            wobble += self.creep_decades / (creep.std() or 1) * creep
        if self.hopping_share:
            steps = self.hop_decades * rng.standard_normal(each, np.float32).clip(-2.2, 2.2)
            hopped = pulled_nm > rng.uniform(0.03, 0.9, each)
            wobble += hopped * (steps * (rng.random(each) < self.hopping_share))
        return wobble


def running_sum(values: Matrix, span: int) -> Matrix:
    """Over `span` columns; the result has that many fewer."""
    sums = np.cumsum(values, axis=1)
    return sums[:, span:] - sums[:, : sums.shape[1] - span]


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], span: int) -> Matrix:
    """Noise of unit deviation, correlated over `span` columns."""
    span = max(span, 1)
    white = rng.standard_normal((shape[0], shape[1] + span), dtype=np.float32)
    return running_sum(white, span) / np.float32(np.sqrt(span))
