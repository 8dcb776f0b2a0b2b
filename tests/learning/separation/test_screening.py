import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from junctura.learning.preprocessing import ranks
from junctura.learning.separation.screening import Confounder, ConfounderScreen

RANDOM = np.random.default_rng(0)
LENGTH, CLOSES, OTHER = RANDOM.normal(size=(3, 500))
SCREEN = ConfounderScreen(
    [
        Confounder("length", np.where(np.arange(500) < 20, np.nan, LENGTH)),
        Confounder("closing", CLOSES, may_be_effect=False),
        Confounder("constant", np.ones(500)),
        Confounder("unknown", np.full(500, np.nan)),
    ]
)


@given(st.lists(st.integers(-4, 4), min_size=1))
def test_ties_share_their_mean_rank(values):
    assert ranks(np.array(values)) == pytest.approx((rankdata(values) - 0.5) / len(values))


def test_any_steady_dependence_is_found_and_no_other():
    suspicion = SCREEN.closest(np.exp(-5 * LENGTH))
    assert (suspicion.name, suspicion.holds) == ("length", True)
    assert not SCREEN.closest(OTHER).holds


def test_only_what_real_classes_can_cause_is_excused():
    assert not SCREEN.closest(LENGTH > 0, excuse_effects=True).holds
    assert SCREEN.closest(CLOSES > 0, excuse_effects=True).holds
