import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import junctura
from junctura.dna.design import search as ranking
from junctura.dna.design.constraints import IUPAC, Constraints, parse_pattern
from junctura.dna.design.search import beam_search
from junctura.dna.io.notation import reverse_complement
from junctura.dna.model import Condition
from junctura.dna.predictors.library import PredictorLibrary, shipped_predictor
from junctura.dna.predictors.series import predict_series
from junctura.dna.sequences import Sequences, all_junctions
from junctura.dna.solver import Physics

letters = st.sampled_from([*IUPAC, *"NNNN"])
patterns = st.text(letters, min_size=1, max_size=9)
motifs = st.lists(st.text(st.sampled_from("ACGTRW"), min_size=2, max_size=9), max_size=2)
gc_limits = st.sampled_from([(0, 100), (0, 50), (40, 70)])


def as_regex(pattern):
    return "".join(f"[{IUPAC[letter]}]" for letter in pattern)


def meets(text, pattern, gc_percent, forbidden):
    gc = 100 * sum(map(text.count, "GC")) / len(text)
    both = f"{text} {reverse_complement(text)}"
    clean = not any(re.search(as_regex(motif), both) for motif in forbidden)
    fits = re.fullmatch(as_regex(pattern), text)
    return bool(fits) and clean and gc_percent[0] <= gc <= gc_percent[1]


@given(patterns.filter(lambda pattern: len(pattern) < 7), gc_limits, motifs)
def test_constraints_allow_exactly_what_they_say(pattern, gc_percent, forbidden):
    everything = Sequences.from_matrix(Constraints.parse("N" * len(pattern)).all_strands())
    expected = [t for t in everything.strings() if meets(t, pattern, gc_percent, forbidden)]
    try:
        codes = Constraints.parse(pattern, gc_percent, forbidden).all_strands()
    except junctura.InputError:
        assert not expected
    else:
        assert Sequences.from_matrix(codes).strings() == expected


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
    assert all(meets(text, pattern, (30, 50), forbidden) for text in run.table["sequence"])
    assert run.table["log10_g"].is_sorted(descending=True)

    codes = np.random.default_rng(0).integers(0, 4, (3000, 16))
    drawn = [f"AT{middle}TA" for middle in Sequences.from_matrix(codes).strings()]
    rivals = [text for text in drawn if meets(text, pattern, (30, 50), forbidden)][:300]
    best = run.table["sequence"][0]
    changed = best[:4] + "T" + best[5:]
    exact = Physics().log10_g(Sequences.from_strings([best, changed, *rivals]), [Condition()])[:, 0]
    assert run.table["log10_g"][0] == pytest.approx(exact[0])
    assert exact[0] > exact[2:].max()
    assert run.summary["substitutions"][4]["to_T_decades"] == pytest.approx(exact[1] - exact[0])
    assert all(run.figure(name).data for name in run.figure_names)


def test_a_coherent_design_beats_chance(tmp_path, monkeypatch):
    monkeypatch.setattr(ranking, "CANDIDATE_BUDGET_S", 0.1)
    monkeypatch.setattr(ranking, "SUBSTITUTION_BUDGET_S", 0)
    constraints, condition = Constraints.parse("SWNSWNSWNSWNSW"), Condition(gamma_d_mev=0)
    found = ranking.design(constraints, True, condition, PredictorLibrary(tmp_path, Physics()))
    rivals = np.random.default_rng(0).permutation(constraints.all_strands())[:60]
    assert found.log10_g[0] > Physics().log10_g(Sequences.from_matrix(rivals), [condition]).max()


def test_a_map_too_slow_to_solve_is_predicted_and_says_so(monkeypatch):
    exact = junctura.run("dna-design", None, pattern="GGATCACG")
    monkeypatch.setattr(ranking, "SUBSTITUTION_BUDGET_S", 0)
    predicted = junctura.run("dna-design", None, pattern="GGATCACG")
    assert "map is predicted" in predicted.summary["notes"][-1]
    maps = [run.result.arrays["substitutions"] for run in (exact, predicted)]
    assert 0 < np.abs(maps[0] - maps[1]).mean() < 0.05


@pytest.mark.parametrize("written", ["gnnnt", "5'-G NNN T-3'", "3′-TNNNG-5′", "GN{3}T", "G(N){3}T"])
def test_patterns_are_read_as_people_write_them(written):
    assert np.array_equal(parse_pattern(written), parse_pattern("GNNNT"))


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
