import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from junctura.learning.networks.explanation import explain, rebinning_matrix
from junctura.learning.networks.validation import CrossValidation, Windows, sign_rules
from tests.learning.networks.test_classifier import CPU, counts_and_labels


def explained(device=CPU):
    counts, labels = counts_and_labels()
    examples = CrossValidation(counts, labels.astype(np.intp), np.ones(len(labels)), 4, 0, device)
    networks = examples.train(45, [-1, -1, 0, 1, 2, 3], None)
    return explain(examples, networks[:2], np.eye(30)[[1, 6]], counts.mean(axis=0), networks[2:])


def test_regions_and_baselines_find_the_inputs_that_decide():
    found = explained()
    assert [(r.start, r.stop, r.favours) for r in found.regions] == [(5, 10, 1), (20, 25, 0)]
    assert np.flatnonzero(found.window.rule.bin_weights).tolist() in (
        [*range(5, 10)],
        [*range(20, 25)],
    )
    assert found.sign.place == 1
    assert found.sign.accuracy < found.window.accuracy < found.region_accuracy


def test_a_network_never_sees_its_fold():
    counts, _ = counts_and_labels(60)
    labels = np.arange(60) % 2
    examples = CrossValidation(counts, labels, np.ones(60), 3, 0, CPU)
    *by_fold, whole = examples.train(45, [0, 1, 2, -1], None)
    assert examples.accuracy(examples.held_out_by([whole] * 3)) > 0.95
    assert examples.accuracy(examples.held_out_by(by_fold)) < 0.7


@given(st.integers(0, 1000), st.integers(1, 4))
def test_the_window_rule_is_the_best_of_all_and_scores_as_it_says(seed, bins):
    random = np.random.default_rng(seed)
    counts, labels = random.poisson(3, (40, bins)).astype(np.float32), np.arange(40) % 2
    weights = random.random(40) + 0.1
    rules = Windows(counts, labels).rules(weights)
    rules_by_sign = sign_rules(np.eye(bins), counts.mean(axis=0), counts, labels, weights)
    sums = [counts[:, a:b].sum(axis=1) for b in range(bins + 1) for a in range(b)]
    scores = [np.average((s > t) == labels, weights=weights) for s in sums for t in s]

    assert max(rule.accuracy for rule in rules) == pytest.approx(max(max(scores), 1 - min(scores)))
    for rule in (*rules, *rules_by_sign):
        assert np.average(rule(counts) == labels, weights=weights) == pytest.approx(rule.accuracy)


@given(st.integers(2, 500), st.integers(1, 50))
def test_merging_bins_keeps_every_count(bins, fewer):
    assert rebinning_matrix(bins, fewer).sum(axis=1) == pytest.approx(1)
    assert rebinning_matrix(bins, fewer).sum(axis=0) == pytest.approx(bins / fewer)


@pytest.mark.gpu
def test_cuda_gives_the_same_explanation():
    on_cpu, on_gpu = explained(), explained(torch.device("cuda"))
    assert [(r.start, r.stop) for r in on_gpu.regions] == [
        (r.start, r.stop) for r in on_cpu.regions
    ]
    assert on_gpu.region_accuracy == pytest.approx(on_cpu.region_accuracy, abs=0.01)
