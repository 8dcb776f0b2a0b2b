"""A trained predictor, whichever networks it is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.dna.model import Condition
from junctura.dna.predictors.calibration import Calibration
from junctura.dna.predictors.descriptors import DescriptorEnsemble
from junctura.dna.predictors.examples import Examples
from junctura.dna.predictors.physics import Physics, describe
from junctura.dna.sequences import Sequences
from junctura.learning.networks.window_network import WindowNetwork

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
    return f"{describe(condition)}, E_F = {condition.fermi_energy_ev:g} eV"
