"""A network with one tanh layer and one output."""

from dataclasses import dataclass

import numpy as np

from junctura.core.arrays import AnyArray


@dataclass(frozen=True)
class ShallowNetwork:
    """Each array ends with its biases."""

    hidden: AnyArray  # (features + 1, units)
    output: AnyArray  # (units + 1,)

    def activations(self, features: AnyArray) -> AnyArray:
        return np.tanh(features @ self.hidden[:-1] + self.hidden[-1])

    def predict(self, features: AnyArray) -> AnyArray:
        return self.activations(features) @ self.output[:-1] + self.output[-1]
