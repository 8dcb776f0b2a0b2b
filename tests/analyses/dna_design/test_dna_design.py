import numpy as np
import pytest

import junctura
from harness.dna_constraints import meets_constraints
from junctura.dna.design import search as ranking
from junctura.dna.model import Condition
from junctura.dna.sequences import Sequences
from junctura.dna.solver import Physics


def test_a_small_pattern_is_solved_throughout_even_without_a_model():
    run = junctura.run("dna-design", None, pattern="nnnn", gamma_d_mev=7, goal="lowest", count=500)
    exact = junctura.run("dna-conductance", None, length=4, gamma_d_mev=7).table
    assert run.summary["every_candidate_solved"]
    assert run.table["log10_g"].to_list() == pytest.approx(exact["log10_g"].sort().to_list())


def test_a_long_design_meets_its_constraints_and_beats_chance(monkeypatch):
    monkeypatch.setattr(ranking, "CANDIDATE_BUDGET_S", 0.1)
    pattern, forbidden = "AT" + "N" * 16 + "WA", ["GGG", "CACA"]
    limits = {"gc_min_percent": 30, "gc_max_percent": 50, "forbidden": "ggg, caca"}
    run = junctura.run("dna-design", None, pattern="AT(N){16}WA", **limits)
    assert run.table.height == 20
    assert all(
        meets_constraints(text, pattern, (30, 50), forbidden) for text in run.table["sequence"]
    )
    assert run.table["log10_g"].is_sorted(descending=True)

    codes = np.random.default_rng(0).integers(0, 4, (3000, 16))
    drawn = [f"AT{middle}TA" for middle in Sequences.from_matrix(codes).strings()]
    rivals = [text for text in drawn if meets_constraints(text, pattern, (30, 50), forbidden)][:300]
    best = run.table["sequence"][0]
    changed = best[:4] + "T" + best[5:]
    exact = Physics().log10_g(Sequences.from_strings([best, changed, *rivals]), [Condition()])[:, 0]
    assert run.table["log10_g"][0] == pytest.approx(exact[0])
    assert exact[0] > exact[2:].max()
    assert run.summary["substitutions"][4]["to_T_decades"] == pytest.approx(exact[1] - exact[0])
    assert all(run.figure(name).data for name in run.figure_names)


def test_a_map_too_slow_to_solve_is_predicted_and_says_so(monkeypatch):
    exact = junctura.run("dna-design", None, pattern="GGATCACG")
    monkeypatch.setattr(ranking, "SUBSTITUTION_BUDGET_S", 0)
    predicted = junctura.run("dna-design", None, pattern="GGATCACG")
    assert "map is predicted" in predicted.summary["notes"][-1]
    maps = [run.result.arrays["substitutions"] for run in (exact, predicted)]
    assert 0 < np.abs(maps[0] - maps[1]).mean() < 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pattern": "GNU"}, "'U'"),
        ({"pattern": "N{3-8}"}, "one length"),
        ({"pattern": "N{201}"}, "1 to 200"),
        ({"pattern": "WWWWN", "gc_min_percent": 50}, "0 to 1 G·C pairs"),
        ({"gc_max_percent": 0.6}, "such as 60"),
        ({"pattern": "NCCCN", "forbidden": "GGG"}, "either strand"),
        ({"pattern": "N{20}", "forbidden": "N"}, "either strand"),
        ({"gamma_d_mev": [1, 10]}, "one set of conditions"),
        ({"pattern": "N{200}", "count": 10_000}, "hours"),
    ],
)
def test_an_impossible_design_is_refused(settings, message):
    with pytest.raises(junctura.InputError, match=message):
        junctura.run("dna-design", None, **settings)
