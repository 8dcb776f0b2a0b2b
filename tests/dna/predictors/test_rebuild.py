from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from junctura.dna.predictors import rebuild
from junctura.dna.predictors.library import PAPER_CONDITIONS
from junctura.dna.predictors.rebuild import RECIPES
from junctura.dna.sequences import all_junctions
from junctura.dna.solver import Physics


def test_the_rebuild_gives_each_condition_its_own_output(tmp_path, monkeypatch):
    monkeypatch.setattr(rebuild, "ProcessPoolExecutor", lambda mp_context: ThreadPoolExecutor(1))
    monkeypatch.setattr(rebuild, "_BATCHES", 3)
    tiny = {
        name: replace(
            recipe,
            schedule=replace(recipe.schedule, window=6, channels=16, steps=150),
            lengths=[3],
            check_seconds=0,
        )
        for name, recipe in rebuild.RECIPES.items()
    }
    sequences = all_junctions(3)
    predicted = rebuild.rebuild(tiny, tmp_path, "cpu").predict(sequences, PAPER_CONDITIONS).log10_g
    errors = np.abs(predicted - Physics().log10_g(sequences, PAPER_CONDITIONS))
    assert errors.mean(axis=0).max() < 0.1


def test_the_shipped_model_is_never_trained_at_the_length_it_is_scored_at():
    assert all(8 not in recipe.lengths for recipe in RECIPES.values())
