"""Two convolutional networks for two classes, and their training. torch is imported if needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from junctura.core.arrays import AnyArray, BoolArray, Float32Array, IntArray
from junctura.core.progress import Progress, no_progress
from junctura.learning.networks.device import in_batches, with_batch_that_fits

if TYPE_CHECKING:
    import torch

Weights = dict[str, Float32Array]
# Takes the array library, the weights and the inputs. Gives two logits for each row.
Logits = Callable[..., Any]
Inputs = Sequence[AnyArray]

_OUTLINE_CHANNELS = (32, 48, 64, 64)
_OUTLINE_DENSE_UNITS = 64
# Each convolution sees four positions, and halves their number.
_OUTLINE_KERNEL = 4
_IMAGE_CHANNELS = (8, 16)
_IMAGE_DENSE_UNITS = 32
# So few that a batch stays in the cache.
_CPU_BATCH_ROWS = 128
_GPU_BATCH_ROWS = 8192


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int
    learning_rate: float = 1e-3
    # If true, the rate rises at first and then falls to zero.
    anneals: bool = False
    weight_decay: float = 0.0


def outline_shapes(cells: int, channels: int, scalars: int) -> dict[str, tuple[int, ...]]:
    """Of each layer's weights, with the outputs first."""
    layers = {
        f"convolution{number}": (after, _OUTLINE_KERNEL * before)
        for number, (before, after) in enumerate(pairwise((channels, *_OUTLINE_CHANNELS)))
    }
    flat = (cells >> len(_OUTLINE_CHANNELS)) * _OUTLINE_CHANNELS[-1]
    return layers | {
        "scale": (_OUTLINE_CHANNELS[0], scalars),
        "dense": (_OUTLINE_DENSE_UNITS, flat + scalars),
        "output": (2, _OUTLINE_DENSE_UNITS),
    }


def outline_logits(library: ModuleType, weights: dict[str, Any], cells: Any, scalars: Any) -> Any:
    """Strided 1D convolutions over `cells`, (rows, positions, channels), then two dense layers.

    It uses only what NumPy and torch spell alike, so it trains in torch and runs in either.
    """

    def layer(name: str, inputs: Any) -> Any:
        outputs = inputs @ weights[name].T
        outputs += weights[f"{name}_bias"]
        return outputs

    count = len(cells)
    for number in range(len(_OUTLINE_CHANNELS)):
        padded = library.concatenate([cells[:, :1], cells, cells[:, -1:]], axis=1)
        pairs = padded.reshape(count, -1, 2 * cells.shape[2])
        patches = library.concatenate([pairs[:, :-1], pairs[:, 1:]], axis=2)
        cells = layer(f"convolution{number}", patches.reshape(-1, patches.shape[2]))
        cells = cells.reshape(count, -1, cells.shape[1])
        if number == 0:
            cells = cells + layer("scale", scalars)[:, None]
        cells = _relu(cells)
    flat = library.concatenate([cells.reshape(count, -1), scalars], axis=1)
    return layer("output", _relu(layer("dense", flat)))


def image_shapes() -> dict[str, tuple[int, ...]]:
    """Of each layer's weights, with the outputs first."""
    return {
        "convolution0": (_IMAGE_CHANNELS[0], 1, 3, 3),
        "convolution1": (_IMAGE_CHANNELS[1], _IMAGE_CHANNELS[0], 3, 3),
        "dense": (_IMAGE_DENSE_UNITS, _IMAGE_CHANNELS[1]),
        "output": (2, _IMAGE_DENSE_UNITS),
    }


def image_logits(torch: ModuleType, weights: dict[str, Any], images: Any) -> Any:
    """Van Veen et al.'s network: two convolutions with max-pooling, then two dense layers.

    `images` is (rows, height, width).
    """
    layers = torch.nn.functional
    values = images[..., None].permute(0, 3, 1, 2)
    for name, is_last in (("convolution0", False), ("convolution1", True)):
        # With the channels last, pooling is several times as quick.
        kernel = weights[name].to(memory_format=torch.channels_last)
        values = layers.conv2d(values, kernel, weights[f"{name}_bias"], padding=1)
        # Pooled over the whole image, a feature counts at positions that training never showed.
        values = layers.max_pool2d(values, values.shape[2:] if is_last else 2).relu()
    values = layers.linear(values.flatten(1), weights["dense"], weights["dense_bias"]).relu()
    return layers.linear(values, weights["output"], weights["output_bias"])


def initial_weights(shapes: dict[str, tuple[int, ...]], seed: int) -> Weights:
    """He's initialisation, from NumPy so that every device starts alike."""
    rng, weights = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        std = np.sqrt(2 / np.prod(shape[1:])) * (0.1 if name == "output" else 1)
        weights[name] = rng.normal(0, std, shape).astype(np.float32)
        weights[f"{name}_bias"] = np.zeros(shape[0], np.float32)
    return weights


def probabilities(
    logits: Logits, weights: Weights, inputs: Inputs, device: "torch.device | None"
) -> Float32Array:
    """Of the second class. With no device, in NumPy."""
    count = len(inputs[0])
    if device is None:
        batches = (
            slice(start, start + _CPU_BATCH_ROWS) for start in range(0, count, _CPU_BATCH_ROWS)
        )
        parts = [
            logits(np, weights, *(np.asarray(each[rows], np.float32) for each in inputs))
            for rows in batches
        ]
    else:
        import torch

        tensors = {name: torch.tensor(each, device=device) for name, each in weights.items()}

        def of_rows(rows: slice) -> Float32Array:
            return logits(torch, tensors, *_tensors(inputs, rows, device)).cpu().numpy()

        parts = in_batches(
            of_rows, count, _CPU_BATCH_ROWS if device.type == "cpu" else _GPU_BATCH_ROWS
        )
    both = np.concatenate([np.empty((0, 2), np.float32), *parts])
    return 1 / (1 + np.exp((both[:, 0] - both[:, 1]).clip(-60, 60)))


def train(
    logits: Logits,
    weights: Weights,
    inputs: Inputs,
    labels: BoolArray,
    schedule: Schedule,
    device: "torch.device",
    seed: int = 0,
    after_epoch: Callable[[Weights], None] = lambda weights: None,
    progress: Progress = no_progress,
) -> Weights:
    """Adam on the cross-entropy. A batch that the GPU cannot hold is added up in parts."""
    import torch

    tensors = {n: torch.tensor(w, device=device, requires_grad=True) for n, w in weights.items()}
    adam = torch.optim.AdamW(tensors.values(), weight_decay=schedule.weight_decay, fused=True)
    rng, targets = np.random.default_rng(seed), labels.astype(np.int64)
    batches, chunk_rows = -(-len(labels) // schedule.batch), schedule.batch

    def accumulate_gradient(batch: IntArray, chunk_rows: int) -> None:
        adam.zero_grad()
        for start in range(0, len(batch), chunk_rows):
            rows = batch[start : start + chunk_rows]
            outputs = logits(torch, tensors, *_tensors(inputs, rows, device))
            batch_targets = torch.tensor(targets[rows], device=device)
            loss = torch.nn.functional.cross_entropy(outputs, batch_targets, reduction="sum")
            (loss / len(batch)).backward()

    for epoch in range(schedule.epochs):
        for number, batch in enumerate(np.array_split(rng.permutation(len(labels)), batches)):
            done = (epoch + (number + 0.5) / batches) / schedule.epochs
            rate_factor = min(done / 0.05, (1 - done) / 0.95) if schedule.anneals else 1
            adam.param_groups[0]["lr"] = schedule.learning_rate * rate_factor
            _, chunk_rows = with_batch_that_fits(partial(accumulate_gradient, batch), chunk_rows)
            adam.step()
            progress(done, "Training the network")
        weights = {name: each.detach().cpu().numpy().copy() for name, each in tensors.items()}
        after_epoch(weights)
    return weights


def _tensors(inputs: Inputs, rows: Any, device: "torch.device") -> list["torch.Tensor"]:
    import torch

    return [torch.tensor(each[rows], device=device).float() for each in inputs]


def _relu(values: Any) -> Any:
    return values.relu() if hasattr(values, "relu") else values.clip(0, None, out=values)
