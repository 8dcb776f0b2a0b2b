"""Networks with one hidden layer of sigmoids, which tell classes apart."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch.optim.adam import adam

from junctura.core.arrays import AnyArray, Float32Array, FloatArray
from junctura.learning.networks.device import in_batches

DEFAULT_STEPS = 100
_BATCH_ROWS = 160
_LEARNING_RATE = 0.02
_WEIGHT_DECAY = 3e-4
_PREDICTION_BATCH_ROWS = 16_384


@dataclass(frozen=True)
class Classifier:
    """Takes inputs as they are: the scaling used in training is folded into the weights."""

    # (inputs, hidden) and (hidden,).
    hidden_weights: Float32Array
    hidden_biases: Float32Array
    # For two classes, one sigmoid: (hidden,) and (1,). For more, a softmax: (hidden, classes)
    # and (classes,).
    output_weights: Float32Array
    output_bias: Float32Array

    @property
    def summed_weight_products(self) -> FloatArray:
        """Per unit of each input, over all routes to the output. Positive favours class 1.

        With more than two classes it is (inputs, classes), each against the mean of all.
        """
        products = self.hidden_weights @ self.output_weights
        return products if products.ndim == 1 else products - products.mean(axis=1, keepdims=True)

    def arrays(self) -> dict[str, Float32Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def probabilities(self, inputs: FloatArray, device: torch.device) -> Float32Array:
        """That each row belongs to class 1 rather than class 0."""
        return self.class_probabilities(inputs, device)[:, 1]

    def class_probabilities(self, inputs: FloatArray, device: torch.device) -> Float32Array:
        """(rows, classes)."""
        first, biases, second, bias = (_tensor(array, device) for array in self.arrays().values())
        result = np.empty((len(inputs), max(len(bias), 2)), np.float32)

        def fill(rows: slice) -> None:
            hidden = torch.addmm(biases, _tensor(inputs[rows], device), first).sigmoid_()
            outputs = _activate_outputs(torch.addmm(bias, hidden, second.reshape(len(second), -1)))
            result[rows, -len(bias) :] = outputs.cpu().numpy()

        in_batches(fill, len(inputs), _PREDICTION_BATCH_ROWS)
        if len(bias) == 1:
            result[:, 0] = 1 - result[:, 1]
        return result


class Trainer:
    """Trains `copies` of a network side by side, on one set of examples after another.

    The rows of `reference` fix the scaling of the inputs. With `bases`, which is (1 or copies,
    inputs, features), a copy sees only `inputs @ basis`; the finished network takes the inputs.
    Random numbers come from NumPy, so that every device starts from the same weights and sees the
    same batches. Each copy has its own, whatever the number of copies.
    """

    def __init__(
        self,
        reference: FloatArray,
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
        self._mean = reference.mean(axis=0, dtype=np.float64).astype(np.float32)
        bases = np.eye(reference.shape[1])[None] if bases is None else bases
        self._bases = np.array(
            [_scale_basis(basis.astype(np.float32), reference) for basis in bases]
        )
        features, outputs = bases.shape[2], 1 if classes == 2 else classes
        self._shapes = [(features, hidden), (1, hidden), (hidden, outputs), (1, outputs)]
        # Small, so that the summed weight products show what was learnt and not where it began.
        stds = [0.1 / np.sqrt(features), 0, 1 / np.sqrt(hidden), 0]
        parts = [
            random.normal(0, std, shape).ravel() if std else np.zeros(shape[1])
            for shape, std in zip(self._shapes, stds, strict=True)
            for random in self._randoms
        ]
        # All in one tensor: at this size, each call to torch costs more than its arithmetic.
        self._weights = _tensor(np.concatenate(parts), device)

    def fit_all(
        self,
        inputs: FloatArray,
        targets: AnyArray,
        row_weights: FloatArray | None = None,
        steps: int = DEFAULT_STEPS,
        rate_factor: float = 1,
    ) -> list[Classifier]:
        """Goes on training, and returns every copy.

        `targets` is each row's probability of class 1, or its class if there are more than two.
        `row_weights`, (copies, rows), weights each copy's draw of rows; by default, evenly.
        The learning rate starts at `rate_factor` times the usual, and falls linearly to zero.
        """
        outputs, bases = self._shapes[-1][1], len(self._bases)
        features = _tensor((inputs - self._mean) @ self._bases, self._device).flatten(0, 1)
        encoded = targets[:, None] if outputs == 1 else np.eye(outputs)[targets]
        all_targets = _tensor(np.tile(encoded, (bases, 1)), self._device)
        batches = np.stack(
            [
                random.choice(
                    len(inputs),
                    (steps, _BATCH_ROWS),
                    p=None if row_weights is None else row_weights[copy] / row_weights[copy].sum(),
                )
                + len(inputs) * (copy % bases)
                for copy, random in enumerate(self._randoms)
            ],
            axis=1,
        )
        gradient = torch.empty_like(self._weights)
        weights, gradients = self._layers(self._weights), self._layers(gradient)
        optimiser, shape = _Adam(self._weights), (len(self._randoms), _BATCH_ROWS, -1)
        for step, rows in enumerate(torch.as_tensor(batches, device=self._device).flatten(1)):
            batch, batch_targets = (
                each.index_select(0, rows).view(shape) for each in (features, all_targets)
            )
            _backpropagate(batch, batch_targets, weights, gradients)
            optimiser.step(gradient, step, rate_factor * _LEARNING_RATE * (1 - step / steps))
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
    """torch's Adam, in its functional form.

    The class imports torch's compiler, and the `pca-nn` command then takes 30% longer: see
    `benchmarks.library_routines`.
    """

    def __init__(self, weights: torch.Tensor) -> None:
        self._weights = weights
        self._moments = [torch.zeros_like(weights)], [torch.zeros_like(weights)]
        self._step_count = weights.new_zeros(())

    def step(self, gradient: torch.Tensor, step: int, rate: float) -> None:
        adam(
            [self._weights],
            [gradient],
            *self._moments,
            [],
            [self._step_count],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,
            lr=rate,
            weight_decay=_WEIGHT_DECAY,
            # As Kingma and Ba's ε̂, which is added before the bias correction.
            eps=1e-5 / (1 - 0.99 ** (step + 1)) ** 0.5,
            maximize=False,
        )


def _backpropagate(
    inputs: torch.Tensor,
    targets: torch.Tensor,
    weights: list[torch.Tensor],
    gradients: list[torch.Tensor],
) -> None:
    """Fills `gradients` with those of each copy's mean cross-entropy.

    With autograd, a warm `supervised-nn` takes 32% longer: see `benchmarks.library_routines`.
    """
    first, biases, second, bias = weights
    hidden = torch.baddbmm(biases, inputs, first).sigmoid_()
    # Products with so few outputs are several times as quick in these forms.
    logits = torch.bmm(second.mT, hidden.mT).mT + bias
    errors = _activate_outputs(logits).sub_(targets).div_(inputs.shape[1])
    gradients[2].copy_(torch.bmm(errors.mT, hidden).mT)
    torch.sum(errors, 1, keepdim=True, out=gradients[3])
    errors = errors * second.mT if errors.shape[2] == 1 else torch.bmm(errors, second.mT)
    errors.mul_(hidden.addcmul_(hidden, hidden, value=-1))
    torch.bmm(inputs.mT, errors, out=gradients[0])
    torch.sum(errors, 1, keepdim=True, out=gradients[1])


def _activate_outputs(logits: torch.Tensor) -> torch.Tensor:
    return logits.sigmoid() if logits.shape[-1] == 1 else logits.softmax(-1)


def _scale_basis(basis: FloatArray, reference: FloatArray) -> FloatArray:
    """Divides each feature by its standard deviation, or by their upper quartile if larger."""
    std = ((reference - reference[0]) @ basis).std(axis=0)
    varies = std > 0
    min_std = np.quantile(std[varies], 0.75) if varies.any() else 1.0
    # Constant features get no weight at all.
    return basis * (varies / np.maximum(std, min_std)).astype(np.float32)


def _tensor(array: FloatArray, device: torch.device) -> torch.Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device)
