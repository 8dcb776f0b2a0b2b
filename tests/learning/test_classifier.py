import numpy as np
import pytest
import torch

from junctura.learning.classifier import Trainer

CPU = torch.device("cpu")


def counts_and_labels(rows=800, seed=0):
    """Class 1 has more counts in inputs 5 to 9 and fewer in 20 to 24; input 0 is always empty."""
    random = np.random.default_rng(seed)
    labels = random.random(rows) < 0.4
    means = np.full((rows, 30), 8.0)
    means[labels, 5:10], means[labels, 20:25], means[:, 0] = 13, 4, 0
    return random.poisson(means).astype(np.float32), labels


def train(counts, labels, seed=0, device=CPU):
    return Trainer(counts, 45, seed, device).fit(counts, labels * 1.0)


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
