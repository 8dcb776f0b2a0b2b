"""A network with one hidden layer of sigmoids, which tells two classes apart."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from numpy.typing import NDArray

from junctura.learning.components import Floats

_STEPS = 100
_BATCH = 160
_LEARNING_RATE = 0.02
_WEIGHT_DECAY = 3e-4
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Classifier:
    """Takes inputs as they are: the scaling used in training is folded into the weights."""

    # (inputs, hidden) and (hidden,).
    hidden_weights: NDArray[np.float32]
    hidden_biases: NDArray[np.float32]
    # (hidden,) and (1,).
    output_weights: NDArray[np.float32]
    output_bias: NDArray[np.float32]

    @property
    def summed_weight_products(self) -> Floats:
        """Per unit of each input, over all routes to the output. Positive favours class 1."""
        return self.hidden_weights @ self.output_weights

    def arrays(self) -> dict[str, NDArray[np.float32]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def probabilities(self, inputs: Floats, device: torch.device) -> NDArray[np.float32]:
        """That each row belongs to class 1 rather than class 0."""
        weights = [_tensor(array, device) for array in self.arrays().values()]
        result = np.empty(len(inputs), np.float32)
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            logits = _logits(_tensor(inputs[rows], device), *weights)
            result[rows] = logits.sigmoid().cpu().numpy()
        return result


class Trainer:
    """Trains one network, on one set of examples after another.

    `typical` rows fix the scaling of the inputs. Random numbers come from NumPy, so that every
    device starts from the same weights and sees the same batches.
    """

    def __init__(self, typical: Floats, hidden: int, seed: int, device: torch.device) -> None:
        self._random = np.random.default_rng(seed)
        self._device = device
        self._mean = typical.mean(axis=0, dtype=np.float64)
        spread = typical.std(axis=0, dtype=np.float64)
        varies = spread > 0
        # Nearly empty inputs are not blown up, and constant ones get no weight at all.
        least = np.quantile(spread[varies], 0.75) if varies.any() else 1.0
        self._gain = varies / np.maximum(spread, least)
        inputs = typical.shape[1]
        # Small, so that the summed weight products show what was learnt and not where it began.
        first = self._random.normal(0, 0.1 / np.sqrt(inputs), (inputs, hidden))
        second = self._random.normal(0, 1 / np.sqrt(hidden), hidden)
        self._weights = [
            _tensor(array, device).requires_grad_()
            for array in (first, np.zeros(hidden), second, np.zeros(1))
        ]

    def fit(self, inputs: Floats, targets: Floats) -> Classifier:
        """Goes on training, towards each row's probability of class 1, and returns the network."""
        scaled = _tensor((inputs - self._mean) * self._gain, self._device)
        wanted = _tensor(targets, self._device)
        batches = self._random.integers(len(inputs), size=(_STEPS, _BATCH))
        adam = _Adam(self._weights)
        for step, rows in enumerate(torch.as_tensor(batches, device=self._device)):
            logits = _logits(scaled[rows], *self._weights)
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted[rows])
            gradients = torch.autograd.grad(loss, self._weights)
            adam.step(gradients, _LEARNING_RATE * (1 - step / _STEPS))
        return self._unscaled()

    def _unscaled(self) -> Classifier:
        first, biases, second, bias = (weight.detach().cpu().numpy() for weight in self._weights)
        first = first * self._gain[:, None]
        arrays = (first, biases - self._mean @ first, second, bias)
        return Classifier(*(array.astype(np.float32) for array in arrays))


class _Adam:
    """Adam with weight decay. The first use of `torch.optim` costs seconds of imports."""

    def __init__(self, weights: list[torch.Tensor]) -> None:
        self._weights = [weight.detach() for weight in weights]
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]
        self._steps = 0

    def step(self, gradients: tuple[torch.Tensor, ...], rate: float) -> None:
        self._steps += 1
        rate *= (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        state = zip(self._weights, gradients, self._means, self._squares, strict=True)
        for weight, gradient, mean, square in state:
            gradient = gradient.add(weight, alpha=_WEIGHT_DECAY)
            mean.lerp_(gradient, 0.1)
            square.lerp_(gradient.square_(), 0.01)
            weight.addcdiv_(mean, square.sqrt().add_(1e-5), value=-rate)


def _logits(inputs: torch.Tensor, *weights: torch.Tensor) -> torch.Tensor:
    first, biases, second, bias = weights
    return torch.addmm(biases, inputs, first).sigmoid() @ second + bias


def _tensor(array: Floats, device: torch.device) -> torch.Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device)
