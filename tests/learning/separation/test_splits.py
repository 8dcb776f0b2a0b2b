from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import hadamard

from harness.populations import two_groups
from junctura.learning.separation.splits import Measures
from junctura.learning.separation.stability import split_agreement


@pytest.mark.parametrize("share", [0.5, 0.15, 0.04])
def test_a_search_finds_a_valley_that_no_measure_shows_alone(share):
    points, second = two_groups(np.random.default_rng(1), 3000, share, apart=6)
    measures = Measures(points @ hadamard(4) / 2)
    assert split_agreement(measures.find_splits()[0].sides(measures), second) > 0.95


def test_an_auxiliary_measure_sharpens_a_valley_but_makes_none():
    points, second = 5 * np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) >= 1000

    def is_significant(step, auxiliary):
        measures = Measures(points + np.outer(second, step), auxiliary)
        return measures.test_split(np.arange(1000), np.arange(1000, 2000)).is_significant

    assert is_significant([0, 30], auxiliary=0)
    assert not is_significant([0, 30], auxiliary=1)
    assert not is_significant([11, 0], auxiliary=1)
    assert is_significant([11, 18], auxiliary=1)


def test_outliers_and_the_parts_of_a_known_population_are_no_groups():
    random = np.random.default_rng(0)
    points, _ = two_groups(random, 1000, 0.5, apart=8)
    assert Measures(points).find_splits()[0].is_significant
    assert not Measures(points, populations=np.zeros(1000, int)).find_splits()
    assert not Measures(two_groups(random, 1000, 0.01, apart=30)[0]).find_splits()


@pytest.mark.parametrize(("usual_evidence", "is_group"), [(60, True), (25, False)])
def test_undetected_points_are_a_group_only_behind_a_valley(usual_evidence, is_group):
    random = np.random.default_rng(0)
    evidence = random.normal(usual_evidence, 10, 1000)
    evidence[:300] = random.uniform(0, 15, 300) if is_group else evidence[:300]
    measures = Measures(10 * random.normal(size=(1000, 3)), 0, evidence < 20, evidence)
    found = [split.by_detection for split in measures.find_splits() if split.is_significant]
    assert found == [True] * is_group
    assert not replace(measures, hidden_per_detected=0.4).find_splits()
