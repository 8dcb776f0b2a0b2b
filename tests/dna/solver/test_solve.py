from dataclasses import astuple

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.dna_oracle import exact
from harness.reference_data import shared
from junctura.dna import solver
from junctura.dna.model import PUBLISHED, Condition, LadderModel
from junctura.dna.sequences import Sequences, all_junctions
from junctura.dna.solver import PROBLEMS, solve, spectrum

SIX_DIGITS = 1e-6 / np.log(10)


def uniform_model(pair, along, across):
    published = PUBLISHED.tables()
    values = {"site": 8.0, "pair": pair, "intra": along, "inter_55": across, "inter_33": across}
    return LadderModel.from_tables({k: dict.fromkeys(published[k], v) for k, v in values.items()})


def assert_exact(strand, condition, model=PUBLISHED):
    solution = solve([strand], [condition], model)
    log10_g, log10_g_voltage, seebeck = exact(strand, model.tables(), *astuple(condition))
    assert solution.log10_g[0, 0] == pytest.approx(log10_g, abs=SIX_DIGITS, rel=0)
    assert solution.log10_g_voltage[0, 0] == pytest.approx(log10_g_voltage, abs=SIX_DIGITS, rel=0)
    assert solution.seebeck_kb_per_e[0, 0] == pytest.approx(seebeck, rel=1e-6, abs=1e-9)


def test_every_reference_value_is_matched():
    reference = pl.read_csv(shared("dna/reference.csv"), infer_schema_length=None)
    for (strand,), rows in reference.group_by("sequence"):
        solution = solve([strand], [Condition(*row) for row in rows[:, 1:4].rows()])
        found = [10**solution.log10_g, 10**solution.log10_g_voltage, solution.seebeck_kb_per_e]
        np.testing.assert_allclose(np.vstack(found).T, rows[:, 4:].to_numpy(), rtol=1e-6)


@given(
    st.text("ACGT", min_size=1, max_size=6),
    st.sampled_from([1e-3, 1, 50, 1000, 1e6]),
    st.sampled_from([0, 1e-9, 1e-6, 0.1, 10, 1e6]),
    st.sampled_from([0.01, 5, 300, 1e4]),
    st.sampled_from([None, 0, 8.631, 8.9, 12]),
)
def test_extreme_conditions_match_high_precision(strand, gamma_lr, gamma_d, temperature, fermi):
    assert_exact(strand, Condition(gamma_lr, gamma_d, temperature, fermi))


def test_rounding_that_two_runs_could_share_is_caught():
    assert_exact("T", Condition(0.001, 0, 300, 8.9), uniform_model(0.05, 0.1, 0.1))


@pytest.mark.parametrize("gamma_d_mev", [0, 1e-3])
def test_the_fermi_energy_on_a_narrow_resonance(gamma_d_mev):
    [h] = PUBLISHED.hamiltonians(Sequences.from_strings(["ATGTA"]).codes[None])
    level = np.linalg.eigvalsh(h)[0] + PUBLISHED.fermi_energy
    assert_exact("ATGTA", Condition(50, gamma_d_mev, 0.1, level))


@pytest.mark.parametrize("gamma_d_mev", [0, 1e-6, 10])
@pytest.mark.parametrize("couplings", [(0.05, 0.05, 0), (0.05, 0.1, 0.1), (0.05, 0, 0.02)])
def test_uniform_tables_with_repeated_levels(couplings, gamma_d_mev):
    assert_exact("GATTAC", Condition(200, gamma_d_mev, 5, 7.5), uniform_model(*couplings))


def test_one_base_pair_at_absolute_zero_has_the_two_site_transmission():
    coupling, gamma, detuning = -0.055, 0.05, 9.722 - 8.178
    determinant = 0.5j * gamma * (0.5j * gamma - detuning) - coupling**2
    solution = solve(["G"], [Condition(50, 0, 0)])
    assert 10 ** solution.log10_g[0, 0] == pytest.approx(abs(gamma * coupling / determinant) ** 2)
    assert solution.seebeck_kb_per_e[0, 0] == 0


@pytest.mark.parametrize(("strand", "gamma_d_mev"), [("GATTACAG", 10), ("A" * 132, 0)])
def test_at_absolute_zero_the_conductance_is_the_plotted_transmission(strand, gamma_d_mev):
    [h] = PUBLISHED.hamiltonians(Sequences.from_strings([strand]).codes[None])
    curve = spectrum.log10_total_transmission if gamma_d_mev else spectrum.log10_direct_transmission
    plotted = curve(h, 0.05, gamma_d_mev / 1000, np.zeros(1))
    assert solve([strand], [Condition(50, gamma_d_mev, 0)]).log10_g[0] == pytest.approx(plotted)
    assert gamma_d_mev or plotted[0] < -330


def test_repeats_and_reverse_complements_are_solved_once(monkeypatch):
    sizes, original = [], solver.verified_transport

    def counting_transport(stack, *arguments):
        sizes.append(len(stack))
        return original(stack, *arguments)

    monkeypatch.setattr(solver, "verified_transport", counting_transport)
    conditions = [Condition(gamma_d_mev=1), Condition(temperature_k=5)]
    log10_g = solve(["GGAT", "ATCC", "GGGG", "GGAT"], conditions).log10_g
    assert sizes == [2]
    assert (log10_g[[1, 3]] == log10_g[0]).all()


def test_threads_and_child_processes_change_nothing(monkeypatch, capfd):
    monkeypatch.setattr(solver, "_POOL_MIN_WORK", 0)
    sequences, conditions = all_junctions(7).take(range(0, 8192, 100)), [Condition(50, 0, 5)]
    fractions = []
    pooled = solve(sequences, conditions, threads=2, progress=lambda f, _: fractions.append(f))
    np.testing.assert_array_equal(pooled.log10_g, solve(sequences, conditions, threads=1).log10_g)
    assert np.isfinite(pooled.log10_g).all()
    assert fractions == sorted(fractions) and fractions[-1] == pytest.approx(1)
    assert not capfd.readouterr().err


def test_what_cannot_be_given_has_a_reason_and_no_number():
    solution = solve(["", "A" * 201, "AGTCAGCTTGATGAC"], [Condition(50, 1e-14, 5)])
    reasons = [PROBLEMS[code] for code in solution.problem[:, 0]]
    assert "no sequence" in reasons[0] and "200" in reasons[1] and "verified" in reasons[2]
    assert np.isnan([solution.log10_g, solution.log10_g_voltage, solution.seebeck_kb_per_e]).all()
    disconnected = solve(["GGG"], [Condition(gamma_d_mev=0)], uniform_model(0, 0.1, 0))
    assert "No current" in PROBLEMS[disconnected.problem[0, 0]]


def test_own_tables_keep_both_strands_alike_and_move_the_fermi_energy():
    model = LadderModel.from_tables({"site": {"g": 8.0}, "inter_55": {"AG": 0.1}})
    assert model.fermi_energy == 8.0
    assert model.tables()["inter_55"]["GA"] == 0.1
    assert LadderModel.from_tables(model.tables()) == model
    # The solver takes this strand's reverse complement; the oracle does not.
    assert_exact("TCAG", Condition(), model)
