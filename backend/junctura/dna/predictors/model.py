"""Turns a network's own error scale into the half-width of a 90% interval."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.chunks import Arrays
from junctura.core.errors import InputError
from junctura.core.model_files import ModelFormat
from junctura.dna.model import Condition, LadderModel, describe_condition
from junctura.dna.predictors.descriptors import DescriptorEnsemble
from junctura.dna.predictors.examples import Examples
from junctura.dna.sequences import Sequences
from junctura.dna.solver import Physics
from junctura.learning.networks.window_network import WindowNetwork

COVERAGE = 0.9
# Lengths are pooled until a group has this many, which fixes its coverage to about ±5%.
SMALLEST_GROUP = 40


@dataclass(frozen=True)
class Calibration:
    """Split conformal prediction, by length."""

    lengths: NDArray[Any]  # (groups,), the mean of each, rising
    factors: NDArray[Any]  # (groups, outputs)
    span: NDArray[Any]  # the shortest and longest length that was checked

    def __post_init__(self) -> None:
        shaped = self.factors.ndim == 2 and self.lengths.shape == self.factors.shape[:1]
        if not shaped or self.span.shape != (2,) or min(self.factors.min(), *self.span) <= 0:
            raise ValueError("the arrays do not form a calibration")

    @classmethod
    def fit(
        cls, lengths: NDArray[Any], errors: NDArray[Any], scales: NDArray[Any]
    ) -> "Calibration":
        """From sequences drawn without regard to the training set."""
        scores = np.maximum(np.abs(errors) / scales, 1e-9)
        groups = _groups(lengths)
        ranks = [min(int(np.ceil((len(rows) + 1) * COVERAGE)), len(rows)) - 1 for rows in groups]
        factors = [np.sort(scores[rows], 0)[rank] for rows, rank in zip(groups, ranks, strict=True)]
        means = [lengths[rows].mean() for rows in groups]
        return cls(np.array(means), np.array(factors), np.array([lengths.min(), lengths.max()]))

    def factor(self, lengths: NDArray[Any], output: int) -> NDArray[np.float64]:
        every = np.arange(lengths.max(initial=0) + 1).clip(1)
        # Nothing was measured outside the span, so the interval widens in step with the distance.
        widening = np.maximum(1, np.maximum(self.span[0] / every, every / self.span[1]))
        return (np.interp(every, self.lengths, self.factors[:, output]) * widening)[lengths]


def _groups(lengths: NDArray[Any]) -> list[NDArray[Any]]:
    groups, waiting = [], np.empty(0, int)
    for length in np.unique(lengths):
        waiting = np.r_[waiting, np.flatnonzero(lengths == length)]
        if len(waiting) >= SMALLEST_GROUP and (lengths > length).sum() >= SMALLEST_GROUP:
            groups.append(waiting)
            waiting = np.empty(0, int)
    return [*groups, waiting]


Network = WindowNetwork | DescriptorEnsemble


@dataclass(frozen=True)
class Prediction:
    """Arrays of shape (sequences, conditions), NaN for an empty sequence."""

    log10_g: NDArray[np.float64]
    # Half the width of the 90% interval around `log10_g`.
    uncertainty_decades: NDArray[np.float64]


@dataclass(frozen=True)
class Part:
    """A network with one output for each condition, given as `Physics.explicit` writes it."""

    conditions: tuple[Condition, ...]
    network: Network
    calibration: Calibration

    def __post_init__(self) -> None:
        if not len(self.conditions) == self.network.outputs == self.calibration.factors.shape[1]:
            raise ValueError("the network does not have one output for each condition")

    @classmethod
    def calibrated(
        cls, conditions: Sequence[Condition], network: Network, check: Examples
    ) -> "Part":
        values, scales = raw_prediction(network, check.sequences, list(range(len(conditions))))
        calibration = Calibration.fit(check.sequences.lengths, values - check.log10_g, scales)
        return cls(tuple(conditions), network, calibration)


@dataclass(frozen=True)
class Predictor:
    parts: tuple[Part, ...]
    physics: Physics = Physics()  # noqa: RUF009
    # Trained on a user's own values, which the exact solver need not agree with.
    from_table: bool = False

    @property
    def conditions(self) -> list[Condition]:
        return [condition for part in self.parts for condition in part.conditions]

    @property
    def architecture(self) -> str:
        network = self.parts[0].network
        return "series" if isinstance(network, WindowNetwork) else f"nn-{network.inputs}"

    def covers(self, condition: Condition) -> bool:
        return self.physics.explicit(condition) in self.conditions

    def locate(self, condition: Condition) -> tuple[Part, int]:
        """The part that answers for exactly this condition, and which of its outputs."""
        wanted = self.physics.explicit(condition)
        for part in self.parts:
            if wanted in part.conditions:
                return part, part.conditions.index(wanted)
        known = "; ".join(_in_full(one) for one in self.conditions)
        raise InputError(
            f"The model was not trained for {_in_full(wanted)}, but for: {known}. "
            "Set those conditions, or leave `model` out."
        )

    def predict(self, sequences: Sequences, conditions: Sequence[Condition]) -> Prediction:
        located = [self.locate(condition) for condition in conditions]
        log10_g, uncertainty = np.empty((2, len(sequences), len(conditions)))
        for part in self.parts:
            columns = [column for column, (owner, _) in enumerate(located) if owner is part]
            if not columns or not len(sequences):
                continue
            outputs = [located[column][1] for column in columns]
            values, scales = raw_prediction(part.network, sequences, outputs)
            for place, (column, output) in enumerate(zip(columns, outputs, strict=True)):
                log10_g[:, column] = values[:, place]
                factor = part.calibration.factor(sequences.lengths, output)
                uncertainty[:, column] = scales[:, place] * factor
        if not self.from_table:
            # One orbital touches each lead, so no junction passes more than one quantum.
            np.minimum(log10_g, 0, out=log10_g)
        empty = np.flatnonzero(sequences.lengths == 0)
        log10_g[empty] = uncertainty[empty] = np.nan
        return Prediction(log10_g, uncertainty)


def raw_prediction(
    network: Network, sequences: Sequences, outputs: list[int]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """log10 G and the network's own error scale, each (sequences, outputs)."""
    if isinstance(network, DescriptorEnsemble):
        values, scales = network.predict(sequences)
        return values[:, outputs], scales[:, outputs]
    from junctura.dna.predictors.series import predict_series

    return predict_series(network, sequences, outputs)


def _in_full(condition: Condition) -> str:
    return f"{describe_condition(condition)}, E_F = {condition.fermi_energy_ev:g} eV"


FORMAT = ModelFormat("dna-predictor", version=1)
# The shipped model, for 20 conditions, is about 1 MB.
_LARGEST_BYTES = 100_000_000


def serialise_predictor(predictor: Predictor) -> bytes:
    about = {
        "architecture": predictor.architecture,
        "from_table": predictor.from_table,
        "probe": predictor.physics.probe,
        "tables": predictor.physics.ladder.tables(),
        "conditions": [[astuple(one) for one in part.conditions] for part in predictor.parts],
    }
    arrays = {
        f"{number}.{field.name}": getattr(holder, field.name)
        for number, part in enumerate(predictor.parts)
        for holder in (part.network, part.calibration)
        for field in fields(holder)
    }
    return FORMAT.to_bytes(about, arrays)


def load_predictor(path: Path) -> Predictor:
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError(f"{path.name} is too large to be the model of a `dna-train` run.")
    return FORMAT.load(path, _predictor)


def _predictor(about: dict[str, Any], arrays: Arrays) -> Predictor:
    if not about["conditions"]:
        raise ValueError("the model has no parts")

    def build(holder: Any, number: int) -> Any:
        return holder(*(arrays[f"{number}.{field.name}"] for field in fields(holder)))

    network = WindowNetwork if about["architecture"] == "series" else DescriptorEnsemble
    parts = tuple(
        Part(
            tuple(Condition(*values) for values in conditions),
            build(network, number),
            build(Calibration, number),
        )
        for number, conditions in enumerate(about["conditions"])
    )
    physics = Physics(LadderModel.from_tables(about["tables"]), about["probe"])
    return Predictor(parts, physics, bool(about["from_table"]))
