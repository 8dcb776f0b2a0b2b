"""How a series network is sized and fed, which depends on how far coherence reaches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from junctura.core.progress import Progress, no_progress
from junctura.core.threads import one_thread
from junctura.dna.model import Condition
from junctura.dna.predictors.calibration import SMALLEST_GROUP
from junctura.dna.predictors.examples import Examples, random_sequences, training_sequences
from junctura.dna.predictors.physics import solving_seconds
from junctura.dna.sequences import Sequences
from junctura.learning.networks.device import DeviceChoice
from junctura.learning.networks.window_network import Schedule, WindowNetwork

CHECKED_LENGTHS = (*range(1, 13), 14, 16, 18, 21, 24, 30, 40, 60)


@dataclass(frozen=True)
class Recipe:
    schedule: Schedule
    lengths: Sequence[int]
    count: int
    # Short sequences are cheaper to solve and teach more for it: see `training_sequences`.
    falloff: float
    # What the calibration may spend on solving each length, and the most that it takes of one.
    check_seconds: float = 0.6
    check_count: int = 400
    patterned: bool = True

    def training_sequences(self, seed: int) -> Sequences:
        rng = np.random.default_rng([seed, 0])
        return training_sequences(self.lengths, self.count, rng, self.patterned, self.falloff)

    def check_sequences(self, condition: Condition, seed: int) -> Sequences:
        """Random sequences at the trained lengths, and at others as far as time allows."""
        ends = {min(self.lengths), max(self.lengths)}
        counts = {}
        for length in sorted({*CHECKED_LENGTHS, *ends}):
            affordable = int(self.check_seconds / solving_seconds(length, condition))
            if affordable >= SMALLEST_GROUP or length in ends:
                counts[length] = max(min(affordable, self.check_count), SMALLEST_GROUP)
        return random_sequences(counts, np.random.default_rng([seed, 1]))


# Each takes about a minute on two cores.
QUICK = {
    "coherent": Recipe(Schedule(10, 32, True, 2500, 128), range(1, 17), 16_000, 3),
    "weak": Recipe(Schedule(10, 32, False, 2500, 128), range(1, 21), 30_000, 1),
    "strong": Recipe(Schedule(8, 32, False, 3000, 128), range(1, 21), 30_000, 1),
}


def regime(condition: Condition) -> str:
    """Below 1 meV tunnelling multiplies along the chain; below 10, a hop spans many bases."""
    return (
        "coherent"
        if condition.gamma_d_mev < 1
        else "weak"
        if condition.gamma_d_mev < 10
        else "strong"
    )


def by_regime(conditions: Sequence[Condition]) -> dict[str, list[Condition]]:
    groups: dict[str, list[Condition]] = {}
    for condition in dict.fromkeys(conditions):
        groups.setdefault(regime(condition), []).append(condition)
    return groups


def fit_series(
    examples: Examples,
    schedule: Schedule,
    seed: int = 0,
    device: DeviceChoice = "auto",
    progress: Progress = no_progress,
) -> WindowNetwork:
    from junctura.dna.predictors.series import SYMBOL_OF_BASE
    from junctura.learning.networks.window_training import fit_window_network

    sequences = examples.sequences
    symbols = SYMBOL_OF_BASE[sequences.codes]
    with one_thread():
        return fit_window_network(
            symbols, sequences.lengths, examples.log10_g, schedule, seed, device, progress
        )
