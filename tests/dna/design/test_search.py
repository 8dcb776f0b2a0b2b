from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.dna_constraints import gc_limits, motifs, patterns
from junctura.dna.design import search as ranking
from junctura.dna.design.constraints import Constraints
from junctura.dna.design.search import beam_search
from junctura.dna.model import Condition
from junctura.dna.predictors.library import PredictorLibrary, shipped_predictor
from junctura.dna.predictors.series import predict_series
from junctura.dna.sequences import Sequences, all_junctions
from junctura.dna.solver import Physics


@given(patterns, gc_limits, motifs, st.booleans(), st.sampled_from([1, 10]))
def test_the_search_finds_the_networks_best(pattern, gc_percent, forbidden, highest, gamma_d):
    constraints = Constraints.parse(f"SW{pattern}WS", forbidden=forbidden)
    gc_pairs = tuple(percent * constraints.length // 100 for percent in gc_percent)
    constraints = replace(constraints, gc_pairs=gc_pairs)
    part, output = shipped_predictor().locate(Condition(gamma_d_mev=gamma_d))
    found = beam_search(part.network, output, constraints, highest, 5)
    allowed = constraints.all_strands()
    assert constraints.allows(found).all()
    assert bool(len(found)) == bool(len(allowed))
    if len(found):
        both = Sequences.from_matrix(np.vstack([found[:1], allowed]))
        values = predict_series(part.network, both, [output])[0][:, 0]
        assert values[0] == pytest.approx(values.max() if highest else values.min(), abs=1e-4)


@pytest.fixture(scope="module")
def every_8_mer():
    conditions = [Condition(gamma_d_mev=gamma_d) for gamma_d in (1, 10, 50)]
    return dict(zip(conditions, Physics().log10_g(all_junctions(8), conditions).T, strict=True))


@pytest.mark.parametrize("highest", [True, False])
def test_the_search_leads_to_the_true_best_8_mer(every_8_mer, highest, tmp_path, monkeypatch):
    # Too little time to solve them all, so that the predictor has to pick.
    monkeypatch.setattr(ranking, "CANDIDATE_BUDGET_S", 0.02)
    for condition, exact in every_8_mer.items():
        library = PredictorLibrary(tmp_path, Physics())
        found = ranking.design(Constraints.parse("N{8}"), highest, condition, library)
        assert len(found.codes) < 300
        assert found.log10_g[0] == pytest.approx(exact.max() if highest else exact.min())


def test_a_coherent_design_beats_chance(tmp_path, monkeypatch):
    monkeypatch.setattr(ranking, "CANDIDATE_BUDGET_S", 0.1)
    monkeypatch.setattr(ranking, "SUBSTITUTION_BUDGET_S", 0)
    constraints, condition = Constraints.parse("SWNSWNSWNSWNSW"), Condition(gamma_d_mev=0)
    found = ranking.design(constraints, True, condition, PredictorLibrary(tmp_path, Physics()))
    rivals = np.random.default_rng(0).permutation(constraints.all_strands())[:60]
    assert found.log10_g[0] > Physics().log10_g(Sequences.from_matrix(rivals), [condition]).max()
