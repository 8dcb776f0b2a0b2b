import numpy as np
import pytest

import junctura
from harness.traces.digitised import QUICK, SETTINGS, as_datasets, digitised
from junctura.core.errors import InputError
from junctura.traces.simulator import Amplifier, simulate_traces
from junctura.traces.traceset import TraceSet

FIRST, SECOND = (simulate_traces(500, seed=seed).conductance_g0 for seed in (0, 1))
STEP_NM = 0.005
# Three standard errors of a guess at 1,000 traces.
CHANCE = pytest.approx(50, abs=4.8)


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_same_traces_digitised_again_are_told_apart_only_at_chance(setting):
    run = as_datasets(digitised(FIRST, STEP_NM), digitised(FIRST, STEP_NM, **SETTINGS[setting]))
    assert run.summary["accuracy_percent"] == CHANCE
    assert not run.summary["better_than_chance"]


@pytest.mark.parametrize("setting", SETTINGS)
def test_labels_within_one_file_do_not_learn_the_amplifier(setting):
    sets = [digitised(FIRST, STEP_NM), digitised(SECOND, STEP_NM, **SETTINGS[setting])]
    columns = {"x": np.repeat([0, 1], 500)}
    run = junctura.run("supervised-nn", TraceSet.join(sets), columns=columns, column="x", **QUICK)
    assert run.summary["accuracy_percent"] == CHANCE


def test_the_amplifier_is_learnt_once_the_guard_is_lifted():
    sets = digitised(FIRST, STEP_NM), digitised(SECOND, STEP_NM, **SETTINGS["step, by averaging"])
    run = as_datasets(*sets, common_range="no")
    assert run.summary["accuracy_percent"] > 60
    assert any(note.startswith("Warning") for note in run.summary["notes"])


def test_neither_an_unknown_step_nor_a_slower_amplifier_is_learnt():
    unknown = as_datasets(digitised(FIRST, None), digitised(SECOND, None, every=3))
    slow = simulate_traces(500, amplifier=Amplifier(bandwidth_samples=4), seed=1).traces
    assert unknown.summary["accuracy_percent"] == CHANCE
    assert as_datasets(digitised(FIRST, STEP_NM), slow).summary["accuracy_percent"] == CHANCE


@pytest.mark.parametrize(("column", "step_nm"), [("folder", 0.005), ("file", None), ("x", 0.005)])
def test_a_blank_is_told_from_a_sample_by_the_molecule(column, step_nm, tmp_path):
    blank = simulate_traces(300, [], amplifier=Amplifier(noise_g0=1e-6))
    sample = simulate_traces(1000, seed=1)
    molecular = sample.conductance_g0[(sample.truth["kind"] == "molecular").to_numpy()][:300]
    for name, values in (("blank", blank.conductance_g0), ("sample", molecular)):
        (tmp_path / name).mkdir()
        np.save(tmp_path / name / "traces.npy", values)
    data = junctura.read_traces(tmp_path, step_nm=step_nm)
    labels = {"x": np.repeat(["blank", "sample"], 300)}
    run = junctura.run("supervised-nn", data, columns=labels, column=column, **QUICK)
    [region] = [row for row in run.summary["regions"] if "sample" in row["favours"]]

    assert run.summary["accuracy_percent"] > 95
    assert run.summary["settings"]["log_g_min"] > np.log10(1e-5)
    assert region["from_log_g0"] < -3.5 < region["to_log_g0"]


def test_sets_with_no_common_range_are_refused():
    loud, clipped = (digitised(FIRST, STEP_NM, **k) for k in ({"noise_g0": 1e-3}, SETTINGS["gain"]))
    with pytest.raises(InputError, match="no range in common"):
        as_datasets(loud, clipped)


def even_tunnelling(seed):
    """So alike that only the roughness of their histograms can differ."""
    random = np.random.default_rng(seed)
    falls = np.arange(900) / random.uniform(35, 45, (500, 1)) + random.normal(0, 0.08, (500, 900))
    log_g = np.hstack([np.tile(np.r_[np.full(40, 0.5), np.zeros(80)], (500, 1)), -2 - falls])
    return 10**log_g + random.normal(0, 1e-7, log_g.shape)


@pytest.mark.parametrize("every", [3, 4, 6])
def test_a_much_coarser_step_is_not_learnt(every):
    fine, coarse = digitised(even_tunnelling(0), 0.0025), even_tunnelling(1)
    run = as_datasets(fine, digitised(coarse, 0.0025, every=every))
    assert run.summary["accuracy_percent"] == CHANCE


@pytest.mark.parametrize(("every", "warns"), [(1, False), (4, True)])
def test_very_different_unknown_steps_are_noted(every, warns):
    run = as_datasets(digitised(FIRST, None), digitised(SECOND, None, every=every))
    assert any("times the samples" in note for note in run.summary["notes"]) == warns
