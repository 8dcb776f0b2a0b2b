import numpy as np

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


def test_any_steady_dependence_is_found_and_no_other():
    confounding = SCREEN.strongest(np.exp(-5 * LENGTH))
    assert (confounding.name, confounding.is_strong) == ("length", True)
    assert not SCREEN.strongest(OTHER).is_strong


def test_only_what_real_classes_can_cause_is_excused():
    assert not SCREEN.strongest(LENGTH > 0, ignore_effects=True).is_strong
    assert SCREEN.strongest(CLOSES > 0, ignore_effects=True).is_strong
