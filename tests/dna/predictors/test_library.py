import pytest

import junctura
from harness.dna_scoring import DEPHASED, FAMILIES, PAPER_ERRORS, read_labels, score_predictor
from harness.reference_data import shared
from junctura.dna.predictors.library import shipped_predictor


@pytest.fixture(scope="module")
def scores():
    return score_predictor(shipped_predictor(), read_labels(shared("dna/labels.csv")))


@pytest.mark.parametrize("length", [8, 12, 18, 30])
def test_error_is_under_a_third_of_the_papers_with_dephasing(scores, length):
    assert (scores[0][length] / PAPER_ERRORS)[DEPHASED].max() <= 1 / 3


def test_error_is_under_half_of_the_papers_without_dephasing(scores):
    assert (scores[0][8] / PAPER_ERRORS)[~DEPHASED].max() <= 1 / 2


def test_intervals_cover_85_to_95_percent_under_each_condition(scores):
    assert 0.85 <= scores[1].min() <= scores[1].max() <= 0.95


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("gamma_d", "solve_unsure"), [([10, 30, 50], False), ([0, 1], True)])
def test_families_follow_the_exact_trend_in_length(family, gamma_d, solve_unsure):
    settings = {"family": family, "gamma_d_mev": gamma_d, "temperature_k": [5, 300]}
    predicted = junctura.run("dna-predict", None, solve_unsure=solve_unsure, **settings)
    exact = junctura.run("dna-conductance", None, **settings)
    errors = (predicted.table["log10_g"] - exact.table["log10_g"]).abs()
    assert errors.max() < (0.2 if 0 in gamma_d else 0.1)
    fits = (run.summary["length_fits"] for run in (predicted, exact))
    for ours, true in zip(*fits, strict=True):
        assert ours["trend"] == true["trend"]
        assert ours["decay_constant_per_nm"] == pytest.approx(
            true["decay_constant_per_nm"], rel=0.1, abs=0.02
        )
