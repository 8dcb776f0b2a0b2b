import numpy as np
import pytest
import torch

from harness.labelled_counts import counts_and_labels
from junctura.learning.networks.classifier import Trainer, _backpropagate

CPU = torch.device("cpu")


def train(counts, labels, seed=0, device=CPU):
    return Trainer(counts, 45, seed, device).fit_all(counts, labels * 1.0)[0]


def test_classifies_rows_that_it_has_not_seen():
    network = train(*counts_and_labels())
    counts, labels = counts_and_labels(20_000, seed=1)
    assert np.mean((network.probabilities(counts, CPU) > 0.5) == labels) > 0.98


def test_swp_points_to_the_inputs_that_decide():
    swp = train(*counts_and_labels()).summed_weight_products
    assert min(swp[5:10].min(), -swp[20:25].max()) > np.abs(swp[10:20]).max()
    assert swp[0] == 0


def test_swp_is_per_count_whatever_the_scaling():
    counts, labels = counts_and_labels()
    swp = train(counts, labels).summed_weight_products
    assert train(8 * counts, labels).summed_weight_products == pytest.approx(swp / 8, abs=1e-4)


def test_stored_weights_take_raw_counts():
    counts, labels = counts_and_labels()
    network = train(counts, labels)
    hidden = 1 / (1 + np.exp(-(counts @ network.hidden_weights + network.hidden_biases)))
    expected = 1 / (1 + np.exp(-(hidden @ network.output_weights + network.output_bias)))
    assert network.probabilities(counts, CPU) == pytest.approx(expected, abs=1e-5)


def test_the_seed_fixes_the_weights():
    first, again, other = (train(*counts_and_labels(), seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.hidden_weights, again.hidden_weights)
    assert not np.array_equal(first.hidden_weights, other.hidden_weights)


def test_the_first_copy_is_the_network_trained_alone():
    counts, labels = counts_and_labels()
    first, second = Trainer(counts, 45, 0, CPU, copies=2).fit_all(counts, labels * 1.0)
    alone = train(counts, labels).summed_weight_products
    assert first.summed_weight_products == pytest.approx(alone, abs=1e-4)
    assert second.summed_weight_products != pytest.approx(alone, abs=1e-4)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_gradients_are_those_of_the_cross_entropy(outputs, device):
    random = np.random.default_rng(0)
    shapes = [(2, 9, 4), (2, 9, outputs), (2, 4, 5), (2, 1, 5), (2, 5, outputs), (2, 1, outputs)]
    inputs, raw, *weights = (torch.tensor(random.normal(size=s), device=device) for s in shapes)
    wanted = raw.sigmoid() if outputs == 1 else raw.softmax(-1)
    gradients = [torch.empty_like(each) for each in weights]
    _backpropagate(inputs, wanted, weights, gradients)

    first, biases, second, bias = (each.requires_grad_() for each in weights)
    logits = ((inputs @ first + biases).sigmoid() @ second + bias).flatten(0, 1)
    losses = torch.nn.functional
    loss = losses.binary_cross_entropy_with_logits if outputs == 1 else losses.cross_entropy
    expected = torch.autograd.grad(2 * loss(logits, wanted.flatten(0, 1)), weights)
    assert all(map(torch.allclose, gradients, expected))


@pytest.mark.gpu
def test_cuda_agrees_with_the_cpu_and_with_itself():
    counts, labels = counts_and_labels()
    cuda = torch.device("cuda")
    on_cpu, on_gpu, again = (train(counts, labels, device=where) for where in (CPU, cuda, cuda))
    expected, swp = on_cpu.probabilities(counts, CPU), on_cpu.summed_weight_products

    assert on_cpu.probabilities(counts, cuda) == pytest.approx(expected, abs=1e-4)
    assert on_gpu.probabilities(counts, cuda) == pytest.approx(expected, abs=0.01)
    assert on_gpu.summed_weight_products == pytest.approx(swp, abs=0.01 * np.abs(swp).max())
    assert np.array_equal(on_gpu.hidden_weights, again.hidden_weights)
