from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import junctura
from harness.dna_scoring import DEPHASED, FAMILIES, PAPER_ERRORS, read_labels, score_predictor
from harness.reference_data import shared
from junctura.dna.predictors import rebuild
from junctura.dna.predictors.library import PAPER_CONDITIONS, SHIPPED_PATH, shipped_predictor
from junctura.dna.predictors.model import serialise_predictor
from junctura.dna.sequences import all_junctions
from junctura.dna.solver import Physics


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


def test_the_file_is_small_and_survives_a_round_trip():
    assert SHIPPED_PATH.stat().st_size < 2_000_000
    assert serialise_predictor(shipped_predictor()) == SHIPPED_PATH.read_bytes()


def test_the_rebuild_gives_each_condition_its_own_output(tmp_path, monkeypatch):
    monkeypatch.setattr(rebuild, "ProcessPoolExecutor", lambda mp_context: ThreadPoolExecutor(1))
    monkeypatch.setattr(rebuild, "_SOLVER_BATCHES", 3)
    tiny = {
        name: replace(
            recipe,
            schedule=replace(recipe.schedule, window=6, channels=16, steps=150),
            lengths=[3],
            calibration_seconds=0,
        )
        for name, recipe in rebuild.RECIPES.items()
    }
    sequences = all_junctions(3)
    predicted = rebuild.rebuild(tiny, tmp_path, "cpu").predict(sequences, PAPER_CONDITIONS).log10_g
    errors = np.abs(predicted - Physics().log10_g(sequences, PAPER_CONDITIONS))
    assert errors.mean(axis=0).max() < 0.1
