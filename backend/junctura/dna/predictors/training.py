"""How a series network is sized and fed, which depends on how far coherence reaches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.core.threads import one_thread
from junctura.dna.model import Condition, describe_condition
from junctura.dna.predictors.descriptors import compare_descriptors, fit_ensemble
from junctura.dna.predictors.examples import Examples, random_sequences, training_sequences
from junctura.dna.predictors.model import SMALLEST_GROUP, Network, Part, Predictor, raw_prediction
from junctura.dna.sequences import Sequences
from junctura.dna.solver import Physics, solving_seconds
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


# Leaves ten to calibrate on, the fewest for which a 90% interval exists.
FEWEST_JUNCTIONS = 50
_HELD_OUT_SHARE = 0.2
# A small table is learnt in few steps, and more would only memorise it.
_MOST_EPOCHS = 200


@dataclass(frozen=True)
class Task:
    conditions: Sequence[Condition]
    physics: Physics
    # Each has a column for each condition.
    training: Examples
    check: Examples
    from_table: bool = False
    seed: int = 0

    def part(self, columns: list[int], network: Network) -> Part:
        conditions = [self.physics.explicit(self.conditions[column]) for column in columns]
        return Part.calibrated(conditions, network, self.check.under(columns))


@dataclass(frozen=True)
class Fit:
    conditions: Sequence[Condition]
    predictor: Predictor
    # For the paper's networks, shaped (sequences, conditions): the error of the median of those
    # that had the sequence in their validation or test set.
    validation_errors: NDArray[np.float64] | None = None
    # Shaped (conditions, descriptors, sizes, 2): see `compare_descriptors`.
    comparison: NDArray[np.float64] | None = None


def train_series(
    task: Task, steps: int, device: DeviceChoice = "auto", progress: Progress = no_progress
) -> Fit:
    """One network for the conditions of each regime."""
    groups, parts = by_regime(task.conditions), []
    for done, (name, conditions) in enumerate(groups.items()):
        columns = [task.conditions.index(condition) for condition in conditions]
        schedule = replace(QUICK[name].schedule, steps=steps)
        share = subprogress(progress, done / len(groups), (done + 1) / len(groups))
        fit = _fit_series_to_table if task.from_table else fit_series
        network = fit(task.training.under(columns), schedule, task.seed, device, share)
        parts.append(task.part(columns, network))
    return Fit(task.conditions, Predictor(tuple(parts), task.physics, task.from_table))


def train_paper(task: Task, inputs: int, compare: bool, progress: Progress = no_progress) -> Fit:
    """Ten networks for each condition."""
    sequences, count = task.training.sequences, len(task.conditions)
    parts, errors, comparisons = [], [], []
    for column, log10_g in enumerate(task.training.log10_g.T):
        share = subprogress(progress, column / count, (column + 1) / count)
        first = subprogress(share, 0, 0.5 if compare else 1)
        ensemble, fitted = fit_ensemble(sequences, log10_g, inputs, task.seed, progress=first)
        parts.append(task.part([column], ensemble))
        unseen = np.ma.median(np.ma.masked_array(ensemble.each(sequences), fitted), axis=0)
        errors.append(unseen.filled(np.nan) - log10_g)
        if compare:
            second = subprogress(share, 0.5, 1)
            comparisons.append(compare_descriptors(sequences, log10_g, task.seed, second))
    predictor = Predictor(tuple(parts), task.physics, task.from_table)
    comparison = np.array(comparisons) if compare else None
    return Fit(task.conditions, predictor, np.column_stack(errors), comparison)


def exact_examples(
    conditions: Sequence[Condition],
    physics: Physics,
    recipe: Recipe,
    seed: int,
    progress: Progress = no_progress,
) -> tuple[Examples, Examples]:
    """Solved sequences to train on, and to calibrate on."""
    hardest = min(conditions, key=lambda condition: condition.gamma_d_mev)
    sets = []
    for sequences, share in (
        (recipe.check_sequences(hardest, seed), subprogress(progress, 0, 0.3)),
        (recipe.training_sequences(seed), subprogress(progress, 0.3, 1)),
    ):
        sets.append(Examples(sequences, physics.log10_g(sequences, conditions, share)).known())
        if len(sets[-1]) < 0.9 * len(sequences):
            raise InputError(
                f"The exact solver gives no number for many sequences at {describe_condition(hardest)}, so "
                "a model would not be sound. Run `dna-conductance` to see why."
            )
    return sets[1], sets[0]


def held_out_rows(examples: Examples, seed: int) -> NDArray[np.bool_]:
    """A fifth of a user's table. Repeats and reverse complements stay on one side."""
    junctions, index = examples.sequences.junctions()
    if len(junctions) < FEWEST_JUNCTIONS:
        raise InputError(
            f"The table has {len(junctions)} distinct sequences with a conductance. Training and "
            f"checking a model takes at least {FEWEST_JUNCTIONS}."
        )
    rank = np.random.default_rng(seed).permutation(len(junctions))
    return rank[index] < _HELD_OUT_SHARE * len(junctions)


def _fit_series_to_table(
    training: Examples,
    schedule: Schedule,
    seed: int = 0,
    device: DeviceChoice = "auto",
    progress: Progress = no_progress,
) -> WindowNetwork:
    """Whether measured resistances add or multiply is unknown, so both are tried."""
    steps = min(schedule.steps, _MOST_EPOCHS * max(len(training) // schedule.batch, 1))
    aside = np.random.default_rng(seed).permutation(len(training)) < _HELD_OUT_SHARE * len(training)
    most, rest = (training.take(np.flatnonzero(side)) for side in (~aside, aside))
    errors = {}
    for products in (False, True):
        trial = replace(schedule, products=products, steps=min(steps, schedule.steps // 4))
        share = subprogress(progress, products / 6, (products + 1) / 6)
        values, _ = raw_prediction(
            fit_series(most, trial, seed, device, share), rest.sequences, [0]
        )
        errors[products] = np.abs(values - rest.log10_g).mean()
    chosen = replace(schedule, products=bool(errors[True] < errors[False]), steps=steps)
    return fit_series(training, chosen, seed, device, subprogress(progress, 1 / 3, 1))
