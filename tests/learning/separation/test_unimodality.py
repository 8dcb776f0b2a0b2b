from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import hadamard

from harness.populations import POPULATIONS, two_groups
from junctura.learning.separation import unimodality as module
from junctura.learning.separation.splits import Measures
from junctura.learning.separation.stability import split_agreement
from junctura.learning.separation.unimodality import separation


def false_splits(name, count, draws):
    random = np.random.default_rng(count)
    sets = (POPULATIONS[name](random, count) for _ in range(draws))
    return sum(separation(x, x[:, 0] > np.median(x[:, 0]), turns=4).is_significant for x in sets)


@pytest.mark.parametrize("name", POPULATIONS)
def test_one_population_is_seldom_split_whatever_its_shape(name):
    # At the stated 1%, four or more in 50 draws have a chance of 0.2%.
    assert (
        false_splits(name, 60, 20) + false_splits(name, 400, 25) + false_splits(name, 3000, 5) < 4
    )


def test_a_curved_population_needs_the_curved_axis(monkeypatch):
    monkeypatch.setattr(module._Axes, "unbent", lambda self, *_: self.scores)
    assert false_splits("flat half circle", 3000, 5) >= 4


@settings(max_examples=20)
@given(st.integers(0, 2**32 - 1), st.floats(0.1, 0.9), st.floats(1, 1e3), st.floats(-1e3, 1e3))
def test_the_plane_lies_between_two_groups_at_any_scale(seed, share, scale, shift):
    points, second = two_groups(np.random.default_rng(seed), 1000, share, apart=7)
    found = separation(scale * points + shift, second)

    assert found.is_significant
    assert found.depth > 0.8
    assert np.mean((found.scores(scale * points + shift) > 0) == second) > 0.99


@pytest.mark.parametrize(
    ("count", "share", "apart"), [(60, 0.5, 8), (1000, 0.5, 4), (1000, 0.03, 8)]
)
def test_small_near_and_rare_groups_are_found(count, share, apart):
    random = np.random.default_rng(0)
    found = [separation(*two_groups(random, count, share, apart)) for _ in range(10)]
    assert sum(each.is_significant for each in found) >= 9


def test_a_poor_first_guess_is_turned_into_the_valley():
    points, second = two_groups(np.random.default_rng(1), 3000, 0.5, apart=6)
    guess = points[:, 0] + 3 * points[:, 1] > 40

    assert np.mean(guess == second) < 0.9
    assert np.mean((separation(points, guess, turns=4).scores(points) > 0) == second) > 0.99


@pytest.mark.parametrize("share", [0.5, 0.15, 0.04])
def test_a_search_finds_a_valley_that_no_measure_shows_alone(share):
    points, second = two_groups(np.random.default_rng(1), 3000, share, apart=6)
    measures = Measures(points @ hadamard(4) / 2)
    assert split_agreement(measures.splits()[0].sides(measures), second) > 0.95


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("second", [np.arange(50) < 25, np.zeros(50, bool), np.arange(50) == 0])
def test_equal_points_have_no_valley(second):
    assert not separation(np.ones((50, 3)), second, turns=2).is_significant


def test_an_aid_sharpens_a_valley_but_makes_none():
    points, second = 5 * np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) >= 1000

    def stands(step, aids):
        measures = Measures(points + np.outer(second, step), aids)
        return measures.test(np.arange(1000), np.arange(1000, 2000)).is_significant

    assert stands([0, 30], aids=0)
    assert not stands([0, 30], aids=1)
    assert not stands([11, 0], aids=1)
    assert stands([11, 18], aids=1)


def test_outliers_and_the_parts_of_a_known_population_are_no_groups():
    random = np.random.default_rng(0)
    points, _ = two_groups(random, 1000, 0.5, apart=8)
    assert Measures(points).splits()[0].is_significant
    assert not Measures(points, populations=np.zeros(1000, int)).splits()
    assert not Measures(two_groups(random, 1000, 0.01, apart=30)[0]).splits()


@pytest.mark.parametrize(("usual_evidence", "is_group"), [(60, True), (25, False)])
def test_undetected_points_are_a_group_only_behind_a_valley(usual_evidence, is_group):
    random = np.random.default_rng(0)
    evidence = random.normal(usual_evidence, 10, 1000)
    evidence[:300] = random.uniform(0, 15, 300) if is_group else evidence[:300]
    measures = Measures(10 * random.normal(size=(1000, 3)), 0, evidence < 20, evidence)
    found = [split.by_detection for split in measures.splits() if split.is_significant]
    assert found == [True] * is_group
    assert not replace(measures, hidden_per_detected=0.4).splits()
