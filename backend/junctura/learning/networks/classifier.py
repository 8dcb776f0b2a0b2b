"""Networks with one hidden layer of sigmoids, which tell classes apart."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from junctura.core.arrays import FloatArray
from junctura.learning.networks.device import in_batches

STEPS = 100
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
    # For two classes, one sigmoid: (hidden,) and (1,). For more, a softmax: (hidden, classes)
    # and (classes,).
    output_weights: NDArray[np.float32]
    output_bias: NDArray[np.float32]

    @property
    def summed_weight_products(self) -> FloatArray:
        """Per unit of each input, over all routes to the output. Positive favours class 1.

        With more than two classes it is (inputs, classes), each against the mean of all.
        """
        products = self.hidden_weights @ self.output_weights
        return products if products.ndim == 1 else products - products.mean(axis=1, keepdims=True)

    def arrays(self) -> dict[str, NDArray[np.float32]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def probabilities(self, inputs: FloatArray, device: torch.device) -> NDArray[np.float32]:
        """That each row belongs to class 1 rather than class 0."""
        return self.class_probabilities(inputs, device)[:, 1]

    def class_probabilities(self, inputs: FloatArray, device: torch.device) -> NDArray[np.float32]:
        """(rows, classes)."""
        first, biases, second, bias = (_tensor(array, device) for array in self.arrays().values())
        result = np.empty((len(inputs), max(len(bias), 2)), np.float32)

        def fill(rows: slice) -> None:
            hidden = torch.addmm(biases, _tensor(inputs[rows], device), first).sigmoid_()
            outputs = _outputs(torch.addmm(bias, hidden, second.reshape(len(second), -1)))
            result[rows, -len(bias) :] = outputs.cpu().numpy()

        in_batches(fill, len(inputs), _ROWS_AT_ONCE)
        if len(bias) == 1:
            result[:, 0] = 1 - result[:, 1]
        return result


class Trainer:
    """Trains `copies` of a network side by side, on one set of examples after another.

    `typical` rows fix the scaling of the inputs. With `bases`, which is (1 or copies, inputs,
    features), a copy sees only `inputs @ basis`, though the finished network takes the inputs.
    Random numbers come from NumPy, so that every device starts from the same weights and sees the
    same batches. Each copy has its own, whatever the number of copies.
    """

    def __init__(
        self,
        typical: FloatArray,
        hidden: int,
        seed: int,
        device: torch.device,
        *,
        copies: int = 1,
        classes: int = 2,
        bases: FloatArray | None = None,
    ) -> None:
        self._randoms = [np.random.default_rng([seed, copy]) for copy in range(copies)]
        self._device = device
        self._mean = typical.mean(axis=0, dtype=np.float64).astype(np.float32)
        bases = np.eye(typical.shape[1])[None] if bases is None else bases
        self._bases = np.array([_scaled(basis.astype(np.float32), typical) for basis in bases])
        features, outputs = bases.shape[2], 1 if classes == 2 else classes
        self._shapes = [(features, hidden), (1, hidden), (hidden, outputs), (1, outputs)]
        # Small, so that the summed weight products show what was learnt and not where it began.
        spreads = [0.1 / np.sqrt(features), 0, 1 / np.sqrt(hidden), 0]
        parts = [
            random.normal(0, spread, shape).ravel() if spread else np.zeros(shape[1])
            for shape, spread in zip(self._shapes, spreads, strict=True)
            for random in self._randoms
        ]
        # All in one tensor: at this size, each call to torch costs more than its arithmetic.
        self._weights = _tensor(np.concatenate(parts), device)

    def fit(self, inputs: FloatArray, targets: FloatArray) -> Classifier:
        return self.fit_all(inputs, targets)[0]

    def fit_all(
        self,
        inputs: FloatArray,
        targets: NDArray[Any],
        chances: FloatArray | None = None,
        steps: int = STEPS,
        pace: float = 1,
    ) -> list[Classifier]:
        """Goes on training, and returns every copy.

        `targets` is each row's probability of class 1, or its class if there are more than two.
        `chances`, (copies, rows), says how often each copy is shown each row; by default, evenly.
        `pace` multiplies the learning rate.
        """
        outputs, bases = self._shapes[-1][1], len(self._bases)
        features = _tensor((inputs - self._mean) @ self._bases, self._device).flatten(0, 1)
        goals = targets[:, None] if outputs == 1 else np.eye(outputs)[targets]
        wanted = _tensor(np.tile(goals, (bases, 1)), self._device)
        batches = np.stack(
            [
                random.choice(len(inputs), (steps, _BATCH), p=_summing_to_one(chances, copy))
                + len(inputs) * (copy % bases)
                for copy, random in enumerate(self._randoms)
            ],
            axis=1,
        )
        gradient = torch.empty_like(self._weights)
        weights, gradients = self._layers(self._weights), self._layers(gradient)
        adam, shape = _Adam(self._weights), (len(self._randoms), _BATCH, -1)
        for step, rows in enumerate(torch.as_tensor(batches, device=self._device).flatten(1)):
            shown, goal = (each.index_select(0, rows).view(shape) for each in (features, wanted))
            _backpropagate(shown, goal, weights, gradients)
            adam.step(gradient, pace * _LEARNING_RATE * (1 - step / steps))
        return [self._network(copy, weights) for copy in range(len(self._randoms))]

    def _layers(self, flat: torch.Tensor) -> list[torch.Tensor]:
        copies = len(self._randoms)
        parts = flat.split([copies * rows * columns for rows, columns in self._shapes])
        return [part.view(copies, *shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _network(self, copy: int, weights: list[torch.Tensor]) -> Classifier:
        first, biases, second, bias = (layer[copy].cpu().numpy().copy() for layer in weights)
        first = self._bases[copy % len(self._bases)] @ first
        second = second[:, 0] if second.shape[1] == 1 else second
        return Classifier(first, biases[0] - self._mean @ first, second, bias[0])


class _Adam:
    """Adam with weight decay. The first use of `torch.optim` costs seconds of imports."""

    def __init__(self, weights: torch.Tensor) -> None:
        self._weights = weights
        self._mean, self._square = torch.zeros_like(weights), torch.zeros_like(weights)
        self._steps = 0

    def step(self, gradient: torch.Tensor, rate: float) -> None:
        """Overwrites `gradient`."""
        self._steps += 1
        rate *= (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        gradient.add_(self._weights, alpha=_WEIGHT_DECAY)
        self._mean.lerp_(gradient, 0.1)
        self._square.lerp_(gradient.square_(), 0.01)
        root = torch.sqrt(self._square, out=gradient).add_(1e-5)
        self._weights.addcdiv_(self._mean, root, value=-rate)


def _backpropagate(
    inputs: torch.Tensor,
    wanted: torch.Tensor,
    weights: list[torch.Tensor],
    gradients: list[torch.Tensor],
) -> None:
    """Fills `gradients` with those of each copy's mean cross-entropy. Autograd takes longer."""
    first, biases, second, bias = weights
    hidden = torch.baddbmm(biases, inputs, first).sigmoid_()
    # Products with so few outputs are several times as quick in these forms.
    logits = torch.bmm(second.mT, hidden.mT).mT + bias
    errors = _outputs(logits).sub_(wanted).div_(inputs.shape[1])
    gradients[2].copy_(torch.bmm(errors.mT, hidden).mT)
    torch.sum(errors, 1, keepdim=True, out=gradients[3])
    errors = errors * second.mT if errors.shape[2] == 1 else torch.bmm(errors, second.mT)
    errors.mul_(hidden.addcmul_(hidden, hidden, value=-1))
    torch.bmm(inputs.mT, errors, out=gradients[0])
    torch.sum(errors, 1, keepdim=True, out=gradients[1])


def _outputs(logits: torch.Tensor) -> torch.Tensor:
    return logits.sigmoid() if logits.shape[-1] == 1 else logits.softmax(-1)


def _scaled(basis: FloatArray, typical: FloatArray) -> FloatArray:
    """Gives features of about unit spread. Nearly empty ones are not blown up."""
    spread = ((typical - typical[0]) @ basis).std(axis=0)
    varies = spread > 0
    least = np.quantile(spread[varies], 0.75) if varies.any() else 1.0
    # Constant features get no weight at all.
    return basis * (varies / np.maximum(spread, least)).astype(np.float32)


def _summing_to_one(chances: FloatArray | None, copy: int) -> FloatArray | None:
    return None if chances is None else chances[copy] / chances[copy].sum()


def _tensor(array: FloatArray, device: torch.device) -> torch.Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device)
