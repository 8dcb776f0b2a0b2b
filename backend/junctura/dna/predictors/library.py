"""Finds a model for any conditions: the shipped one, one that was kept, or a new one."""

import hashlib
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.dna.model import Condition
from junctura.dna.predictors import model as model_file
from junctura.dna.predictors.model import Part, Predictor
from junctura.dna.predictors.training import QUICK, Task, exact_examples, regime, train_series
from junctura.dna.solver import Physics
from junctura.learning.networks.device import DeviceChoice

SHIPPED_PATH = Path(__file__).with_name("shipped.safetensors")
PAPER_CONDITIONS = tuple(
    Condition(gamma_lr, gamma_d, temperature)
    for gamma_lr in (50.0, 1000.0)
    for temperature in (5.0, 300.0)
    for gamma_d in (0.0, 1.0, 10.0, 30.0, 50.0)
)
# Each takes about a minute.
MAX_TRAINED_AT_ONCE = 20


@cache
def shipped() -> Predictor:
    return model_file.load_predictor(SHIPPED_PATH)


def fingerprint(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:24]


class Library:
    """A model answers only for the very conditions that it was trained for."""

    def __init__(self, cache_folder: Path, physics: Physics) -> None:
        self._folder = cache_folder / "dna-predictors"
        self.physics = physics

    def is_shipped(self, condition: Condition) -> bool:
        return self.physics == shipped().physics and shipped().covers(condition)

    def predictor(
        self,
        conditions: Sequence[Condition],
        device: DeviceChoice = "auto",
        progress: Progress = no_progress,
    ) -> Predictor:
        """Trains and keeps whatever is missing."""
        others = [condition for condition in conditions if not self.is_shipped(condition)]
        if len(others) > MAX_TRAINED_AT_ONCE:
            raise InputError(
                f"{len(others)} of the conditions each need a model of their own; the limit for "
                f"one run is {MAX_TRAINED_AT_ONCE}. Give fewer, or use `dna-conductance`."
            )
        parts = list(shipped().parts) if len(others) < len(conditions) else []
        for done, condition in enumerate(others):
            share = subprogress(progress, done / len(others), (done + 1) / len(others))
            parts.append(self._on_demand(self.physics.explicit(condition), device, share))
        return Predictor(tuple(parts), self.physics)

    def _on_demand(self, condition: Condition, device: DeviceChoice, progress: Progress) -> Part:
        # One condition a model, so that an answer never depends on what else was asked for.
        recipe = QUICK[regime(condition)]
        numbers = [float(value) for value in vars(condition).values()]
        key = fingerprint(model_file.FORMAT.version, numbers, self.physics, recipe)
        path = self._folder / f"{key}.safetensors"
        with suppress(OSError, InputError):
            return model_file.load_predictor(path).parts[0]
        sets = exact_examples([condition], self.physics, recipe, 0, subprogress(progress, 0, 0.3))
        task, steps = Task([condition], self.physics, *sets), recipe.schedule.steps
        predictor = train_series(task, steps, device, subprogress(progress, 0.3, 1)).predictor
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            draft = Path(scratch, path.name)
            draft.write_bytes(model_file.serialise_predictor(predictor))
            draft.replace(path)
        return predictor.parts[0]
