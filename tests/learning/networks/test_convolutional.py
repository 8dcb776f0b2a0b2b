import numpy as np
import pytest
import torch

from junctura.learning.networks import convolutional
from junctura.learning.networks.convolutional import Schedule, initial_weights, probabilities, train

CPU = torch.device("cpu")
# Each network's function and layers, and the shapes of one example's inputs.
NETWORKS = {
    "image": (convolutional.image_logits, convolutional.image_shapes(), [(24, 32)]),
    "outline": (
        convolutional.outline_logits,
        convolutional.outline_shapes(32, 2, 3),
        [(32, 2), (3,)],
    ),
}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("network", NETWORKS)
def test_a_network_learns_and_predicts_as_on_the_cpu(network, device):
    (logits, layers, shapes), where = NETWORKS[network], torch.device(device)
    rng, labels = np.random.default_rng(0), np.arange(128) % 2 == 1
    inputs = [(rng.random((*shape, 128)) + labels).T.reshape(128, *shape) for shape in shapes]
    first, schedule = initial_weights(layers, seed=0), Schedule(10, 32, learning_rate=3e-3)
    on_cpu, there = (train(logits, first, inputs, labels, schedule, d) for d in (CPU, where))
    expected = probabilities(logits, on_cpu, inputs, CPU)

    assert np.mean((expected > 0.5) == labels) > 0.95
    # cuDNN's convolutions round to 10 bits.
    assert probabilities(logits, on_cpu, inputs, where) == pytest.approx(expected, abs=5e-3)
    assert probabilities(logits, there, inputs, where) == pytest.approx(expected, abs=0.05)
