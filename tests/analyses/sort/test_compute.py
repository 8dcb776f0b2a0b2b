from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import junctura
from harness.reference_data import shared
from harness.scoring import among_molecular
from harness.traces.molecules import HIGH, LOW, STEEP, rows_of
from harness.traces.varied_sets import KINDS, varied_set
from junctura.core.errors import InputError
from junctura.traces.simulated_labs import simulate_lab
from junctura.traces.simulator import Junction, Molecule, simulate_traces
from junctura.traces.traceset import TraceSet

MOLECULES = [replace(HIGH, share=0.2), replace(LOW, share=0.15)]


@cache
def mixture():
    return simulate_traces(500, MOLECULES, STEEP, step_nm=0.008)


def reference(name, **read):
    run = junctura.run("sort", shared(f"traces/synthetic/{name}.npz"), read=read)
    return run, *among_molecular(run, pl.read_csv(shared(f"traces/synthetic/{name}.truth.csv")))


@pytest.mark.parametrize("read", [{"step_nm": 0.008}, {}])
def test_low_yield_has_three_classes(read):
    run, rand_index, _ = reference("low-yield", **read)
    assert run.summary["molecular_classes"] == 3
    assert rand_index >= 0.92


def test_cryo_has_two_classes():
    run, _, accuracy = reference("cryo", step_nm=0.005)
    assert run.summary["molecular_classes"] == 2
    assert accuracy >= 0.9


def test_room_force_has_a_stepped_class_and_a_single_one():
    run, _, accuracy = reference("room-force", step_nm=0.005)
    assert [row["behaviour"] for row in run.summary["classes"][:2]] == ["stepped", "single"]
    assert accuracy >= 0.86


def test_blanks_have_no_molecular_class():
    runs = [junctura.run("sort", simulate_lab(200, seed, blank=True).traces) for seed in range(20)]
    assert sum(run.summary["molecular_classes"] for run in runs) == 0


def test_a_blank_has_no_class_even_if_asked_and_its_figures_build():
    run = junctura.run("sort", simulate_traces(200, []).traces, clusters=2)
    assert run.summary["headline"].startswith("No molecular class")
    assert set(run.table["class"]) == {"tunnelling"}
    assert all(run.figure(name).data for name in run.figure_names)


def test_a_real_blank_has_no_class_and_its_clear_plateaus_are_not_hidden():
    run = junctura.run("sort", shared("traces/real/rows-csv"))
    assert run.summary["molecular_classes"] == 0
    assert set(run.table["class"][[6, 27, 35]]) == {"unassigned"}


@pytest.mark.parametrize(
    ("name", "read"), [("igor-block", {}), ("push-pull-stream", {"unit": "g0"})]
)
def test_real_gold_has_no_class_and_no_yield(name, read):
    summary = junctura.run("sort", shared(f"traces/real/{name}"), read=read).summary
    assert (summary["molecular_classes"], summary["levels"], summary["yield_percent"]) == (
        0,
        [],
        None,
    )
    assert ("dirty or soft contact" in summary["headline"]) == (name == "igor-block")


@pytest.mark.parametrize("kind", ["one broad", "one switching", "two lengths", "one of two late"])
def test_the_number_of_classes_is_right(kind):
    run = junctura.run("sort", varied_set(kind, 100, 800).traces)
    assert run.summary["molecular_classes"] == KINDS[kind]


def test_each_class_is_fitted_and_explained():
    run = junctura.run("sort", mixture().traces)
    *classes, tunnelling = run.summary["classes"][:3]
    why, truth = run.summary["what_sets_each_class_apart"], mixture().truth
    for row, reason, molecule in zip(classes, why, MOLECULES, strict=True):
        assert abs(row["peak_log_g0"] - molecule.log_g0) < 3 * row["peak_stderr_decades"] < 0.12
        assert row["traces"] == pytest.approx((truth["subclass"] == molecule.name).sum(), abs=3)
        assert reason["lingers_from_log_g0"] < molecule.log_g0 < reason["lingers_to_log_g0"]
        swp = run.figure(f"swp-{row['class']}").data[1]
        assert swp.x[swp.y.index(max(swp.y))] == pytest.approx(molecule.log_g0, abs=0.5)
    for row, level, molecule in zip(classes, run.summary["levels"], MOLECULES, strict=True):
        own = truth.filter(subclass=molecule.name)["plateau_log_g0"].mean()
        assert level["low_log_g0"] < own < level["high_log_g0"] < level["low_log_g0"] + 0.16
        assert row["conductance_g0"] == pytest.approx(10 ** level["log_g0"], rel=0.01)
        assert (row["class"], row["behaviour"]) == (level["class"], "single")
    assert run.summary["yield_percent"] == pytest.approx(100 - tunnelling["share_percent"], abs=0.5)
    assert all(run.figure(name).data for name in run.figure_names)


def test_names_merge_classes_and_the_seed_repeats_them():
    plain, again = (junctura.run("sort", mixture().traces, seed=3) for _ in range(2))
    assert plain.table.equals(again.table)
    merged = junctura.run("sort", mixture().traces, seed=3, names="1+2=bound")
    assert merged.table["class"].equals(plain.table["class"].str.replace("molecular-.", "bound"))
    bound = merged.summary["classes"][0]
    assert [row["class"] for row in merged.summary["levels"]] == ["bound", "bound"]
    peaks = sorted([bound["peak_log_g0"], bound["second_peak_log_g0"]])
    assert peaks == pytest.approx([LOW.log_g0, HIGH.log_g0], abs=0.1)
    with pytest.raises(InputError, match="keeps its name"):
        junctura.run("sort", mixture().traces, names="tunnelling=empty")


def test_noise_alone_is_refused():
    noise = np.random.default_rng(0).normal(0, 1e-6, (30, 300))
    with pytest.raises(InputError, match="breaking traces"):
        junctura.run("sort", TraceSet.from_arrays(noise, step_nm=0.01))


def test_missing_samples_make_no_class():
    rows = rows_of(simulate_traces(300, [replace(HIGH, share=1)], STEEP))
    for row in rows[::2]:
        row[::3] = np.nan
    assert junctura.run("sort", TraceSet.from_arrays(rows, 0.005)).summary["molecular_classes"] == 1


def test_a_number_of_classes_can_be_asked_for():
    assert junctura.run("sort", mixture().traces, clusters=3).summary["molecular_classes"] == 3


def test_a_few_dozen_traces_without_distances_or_tunnelling():
    rows = rows_of(simulate_traces(30, [replace(HIGH, share=1)], STEEP))
    run = junctura.run("sort", TraceSet.from_arrays([*rows, []]))
    assert run.table["class"].to_list() == [*["molecular-1"] * 30, None]
    assert run.table["quality"][-1] == "no samples"
    assert all(run.figure(name).data for name in run.figure_names)


def test_a_molecule_in_one_trace_of_two_hundred_is_found():
    simulated = simulate_traces(4000, [Molecule(share=0.005, length_nm=0.8)], Junction(), seed=1)
    run = junctura.run("sort", simulated.traces)
    assert run.summary["molecular_classes"] == 1
    assert among_molecular(run, simulated.truth)[1] > 0.85
    assert run.summary["yield_percent"] < 0.8


def pulls(count, level_log_g0, noise_g0, seed=0):
    """Tunnelling, and in every other trace a plateau of 1.5 nm; 0.01 nm a sample."""
    random, distance = np.random.default_rng(seed), np.arange(400) * 0.01
    levels = random.normal(level_log_g0, 0.2, (count, 1)) + random.normal(0, 0.08, (count, 400))
    bound = distance < random.normal(1.5, 0.2, (count, 1)) * (np.arange(count) % 2 == 0)[:, None]
    rows = 10 ** (random.uniform(-2.8, -1.2, (count, 1)) - 5.5 * distance) + bound * 10**levels
    gold = np.tile(np.repeat([2.0, 1.0], 20), (count, 1))
    return np.hstack([gold, rows + random.normal(0, noise_g0, rows.shape)])


def test_a_plateau_near_the_floor_is_not_measured_on_the_way_down_to_it():
    run = junctura.run("sort", TraceSet.from_arrays(pulls(400, -5.35, 3e-7), 0.01))
    assert run.summary["molecular_classes"] == 1
    assert (run.table["plateau_log_g0"] < -4.7).mean() > 0.99


def test_each_dataset_is_judged_against_its_own_floor(tmp_path):
    np.save(tmp_path / "quiet.npy", pulls(100, -5, 1e-7))
    np.save(tmp_path / "noisy.npy", pulls(100, -2.8, 3e-5, seed=1))
    datasets = [junctura.read_traces(tmp_path / f"{name}.npy") for name in ("quiet", "noisy")]
    run = junctura.run("sort", datasets)
    assert [row["log_g0"] for row in run.summary["levels"]] == pytest.approx([-2.8, -5], abs=0.08)
    assert run.summary["classes"][1]["peak_log_g0"] == pytest.approx(-5, abs=0.15)
    assert all(run.figure(name).data for name in run.figure_names)


def test_a_floor_that_rises_within_a_dataset_hides_no_earlier_molecule():
    rows = np.vstack([pulls(100, -5, 1e-7), pulls(100, -2.8, 3e-5, seed=1)])
    classes = junctura.run("sort", TraceSet.from_arrays(rows)).table["class"]
    assert set(classes[:100:2]) == {"molecular-2"}
    assert set(classes[100::2]) == {"molecular-1"}


def test_plateaus_that_graze_saturation_are_pointed_out():
    for saturation_g0, classes in [(2e-3, 0), (2e-2, 1)]:
        rows = pulls(200, -3, 1e-7).clip(max=saturation_g0)
        summary = junctura.run("sort", TraceSet.from_arrays(rows, 0.01)).summary
        assert summary["molecular_classes"] == classes
        assert any("lower gain" in note for note in summary["notes"]) == (not classes)


def test_a_class_named_as_tunnelling_in_any_spelling_leaves_the_yield():
    run = junctura.run("sort", mixture().traces, names="1=Tunneling; 2=TUNNELLING")
    assert (run.summary["molecular_classes"], run.summary["yield_percent"]) == (0, None)
