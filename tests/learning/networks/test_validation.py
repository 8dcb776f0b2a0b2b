import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from harness.labelled_counts import counts_and_labels
from junctura.learning.networks.validation import CrossValidation, WindowRules, sign_rules

CPU = torch.device("cpu")


def test_a_network_never_sees_its_fold():
    counts, _ = counts_and_labels(60)
    labels = np.arange(60) % 2
    validation = CrossValidation(counts, labels, np.ones(60), 3, 0, CPU)
    *by_fold, whole = validation.train(45, [0, 1, 2, -1], None)
    assert validation.accuracy(validation.predict_by_networks([whole] * 3)) > 0.95
    assert validation.accuracy(validation.predict_by_networks(by_fold)) < 0.7


@given(st.integers(0, 1000), st.integers(1, 4))
def test_the_window_rule_is_the_best_of_all_and_scores_as_it_says(seed, bins):
    random = np.random.default_rng(seed)
    counts, labels = random.poisson(3, (40, bins)).astype(np.float32), np.arange(40) % 2
    weights = random.random(40) + 0.1
    rules = WindowRules(counts, labels).rules(weights)
    rules_by_sign = sign_rules(np.eye(bins), counts.mean(axis=0), counts, labels, weights)
    sums = [counts[:, a:b].sum(axis=1) for b in range(bins + 1) for a in range(b)]
    scores = [np.average((s > t) == labels, weights=weights) for s in sums for t in s]

    assert max(rule.accuracy for rule in rules) == pytest.approx(max(max(scores), 1 - min(scores)))
    for rule in (*rules, *rules_by_sign):
        assert np.average(rule(counts) == labels, weights=weights) == pytest.approx(rule.accuracy)
