"""A network with one tanh layer and one output."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ShallowNetwork:
    """Each array ends with its biases."""

    hidden: NDArray[Any]  # (features + 1, units)
    output: NDArray[Any]  # (units + 1,)

    def activations(self, features: NDArray[Any]) -> NDArray[Any]:
        return np.tanh(features @ self.hidden[:-1] + self.hidden[-1])

    def predict(self, features: NDArray[Any]) -> NDArray[Any]:
        return self.activations(features) @ self.output[:-1] + self.output[-1]
