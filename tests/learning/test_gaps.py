import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from junctura.learning.components import whitened
from junctura.learning.gaps import find_dip, seek_gap

SEEDS = st.integers(0, 2**32 - 1)


@given(SEEDS, st.sampled_from(["normal", "lognormal", "exponential", "laplace"]))
def test_one_hump_has_no_significant_dip(seed, shape):
    scores = getattr(np.random.default_rng(seed), shape)(size=2000)
    assert find_dip(scores).sigmas < 3


@given(SEEDS, st.floats(0.2, 0.8), st.floats(1e-3, 1e3), st.floats(-1e3, 1e3))
def test_the_dip_lies_between_two_humps_at_any_scale(seed, share, scale, shift):
    random = np.random.default_rng(seed)
    scores = random.normal(size=2000) + 6 * (random.random(2000) < share)
    dip = find_dip(scale * scores + shift)

    assert (dip.position - shift) / scale == pytest.approx(3, abs=1)
    assert dip.depth > 0.8
    assert dip.sigmas > 8


def test_equal_scores_have_no_dip():
    assert find_dip(np.ones(50)).sigmas == 0


@pytest.mark.parametrize("share", [0.5, 0.15])
def test_a_poor_first_guess_is_turned_into_the_gap(share):
    random = np.random.default_rng(1)
    second = random.random(3000) < share
    points = random.normal(size=(3000, 5))
    points[:, 0] += 6 * second
    guess = points[:, 0] + 3 * points[:, 1] > 4
    points = whitened(points, 5)

    assert np.mean(guess == second) < 0.9
    assert np.mean((seek_gap(points, guess).scores(points) > 0) == second) > 0.99
