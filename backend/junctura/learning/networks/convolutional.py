"""Training and running any network that gives two logits. torch is imported only if needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.progress import Progress, no_progress
from junctura.learning.networks.device import (
    in_batches,
    with_batch_that_fits,
)

if TYPE_CHECKING:
    import torch

Floats = NDArray[np.float32]
Weights = dict[str, Floats]
# Takes the array library, the weights and the inputs, a row for each example.
Logits = Callable[..., Any]
Inputs = Sequence[NDArray[Any]]

# On a CPU, so few that a batch stays in the cache.
_CPU_ROWS, _GPU_ROWS = 128, 8192


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int
    learning_rate: float = 1e-3
    # If true, the rate rises at first and then falls to zero.
    anneals: bool = False
    weight_decay: float = 0.0


def initial_weights(shapes: dict[str, tuple[int, ...]], seed: int) -> Weights:
    """He's initialisation, from NumPy so that every device starts alike."""
    rng, weights = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        spread = np.sqrt(2 / np.prod(shape[1:])) * (0.1 if name == "output" else 1)
        weights[name] = rng.normal(0, spread, shape).astype(np.float32)
        weights[f"{name}_bias"] = np.zeros(shape[0], np.float32)
    return weights


def probabilities(
    logits: Logits, weights: Weights, inputs: Inputs, device: "torch.device | None"
) -> Floats:
    """Of the second class. With no device, in NumPy."""
    count = len(inputs[0])
    if device is None:
        batches = (slice(start, start + _CPU_ROWS) for start in range(0, count, _CPU_ROWS))
        parts = [
            logits(np, weights, *(np.asarray(each[rows], np.float32) for each in inputs))
            for rows in batches
        ]
    else:
        import torch

        tensors = {name: torch.tensor(each, device=device) for name, each in weights.items()}

        def of_rows(rows: slice) -> Floats:
            return logits(torch, tensors, *_tensors(inputs, rows, device)).cpu().numpy()

        parts = in_batches(of_rows, count, _CPU_ROWS if device.type == "cpu" else _GPU_ROWS)
    both = np.concatenate([np.empty((0, 2), np.float32), *parts])
    return 1 / (1 + np.exp((both[:, 0] - both[:, 1]).clip(-60, 60)))


def train(
    logits: Logits,
    weights: Weights,
    inputs: Inputs,
    labels: NDArray[np.bool_],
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
    batches, at_once = -(-len(labels) // schedule.batch), schedule.batch

    def find_gradient(batch: NDArray[np.intp], at_once: int) -> None:
        adam.zero_grad()
        for start in range(0, len(batch), at_once):
            rows = batch[start : start + at_once]
            found = logits(torch, tensors, *_tensors(inputs, rows, device))
            wanted = torch.tensor(targets[rows], device=device)
            loss = torch.nn.functional.cross_entropy(found, wanted, reduction="sum")
            (loss / len(batch)).backward()

    for epoch in range(schedule.epochs):
        for number, batch in enumerate(np.array_split(rng.permutation(len(labels)), batches)):
            done = (epoch + (number + 0.5) / batches) / schedule.epochs
            pace = min(done / 0.05, (1 - done) / 0.95) if schedule.anneals else 1
            adam.param_groups[0]["lr"] = schedule.learning_rate * pace
            _, at_once = with_batch_that_fits(partial(find_gradient, batch), at_once)
            adam.step()
            progress(done, "Training the network")
        weights = {name: each.detach().cpu().numpy().copy() for name, each in tensors.items()}
        after_epoch(weights)
    return weights


def _tensors(inputs: Inputs, rows: Any, device: "torch.device") -> list["torch.Tensor"]:
    import torch

    return [torch.tensor(each[rows], device=device).float() for each in inputs]
