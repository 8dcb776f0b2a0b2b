"""The `steps` analysis, and `cluster` on its plateaus."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest

import junctura
from junctura.core.errors import InputError
from junctura.engine.picking import rows_within
from junctura.engine.results import FinishedRun
from junctura.traces.simulator import Junction, Molecule, simulate_traces
from junctura.traces.traceset import TraceSet

STEEP = Junction(snap_back_log_g0=-3, tunnelling_decades_per_nm=9, curvature_per_nm=0)
SLOPED = Molecule(share=0.6, log_g0=-3.2, length_nm=0.9, slope_decades_per_nm=0.5)
STEPPED = Molecule(share=0.6, log_g0=-2.6, spread_decades=0.15, length_nm=1.2, second_log_g0=-4.2)


@cache
def analysed(molecule):
    simulated = simulate_traces(300, [molecule], STEEP, seed=3)
    return simulated, junctura.run("steps", simulated.traces)


def test_each_plateau_has_its_true_level_slope_and_length():
    simulated, run = analysed(SLOPED)
    truth = simulated.truth.with_row_index("trace").filter(kind="molecular")
    found = run.table.filter(pl.len().over("trace") == 1).join(truth, "trace")

    assert found.height > 0.93 * truth.height
    assert run.table["trace"].n_unique() < 1.03 * (simulated.truth["kind"] != "tunnelling").sum()
    assert (found["level_log_g0"] - found["plateau_log_g0"]).abs().median() < 0.04
    assert (found["length_nm"] - found["plateau_length_nm"]).abs().median() < 0.01
    assert found["slope_decades_per_nm"].median() == pytest.approx(0.5, abs=0.1)
    assert found["start_nm"].median() == 0


def test_the_headline_and_levels_are_those_of_sort():
    simulated, run = analysed(SLOPED)
    [level] = run.summary["levels"]

    assert level["low_log_g0"] < SLOPED.log_g0 < level["high_log_g0"]
    assert f"{level['log_g0']:.2f}".replace("-", "−") in run.summary["headline"]
    assert run.summary["levels"] == junctura.run("sort", simulated.traces).summary["levels"]


def test_which_level_follows_which():
    _, run = analysed(STEPPED)
    down = run.summary["transitions"][0]
    [points] = [each for each in run.figure("transitions").data if each.name == "molecular-1"]

    assert (down["from_log_g0"], down["to_log_g0"]) == pytest.approx((-2.6, -4.2), abs=0.06)
    assert down["times"] == pytest.approx(180, rel=0.15)
    assert (np.median(points.x), np.median(points.y)) == pytest.approx((-2.6, -4.2), abs=0.08)


def test_the_typical_trace_follows_the_plateau_and_ends_with_it():
    _, run = analysed(SLOPED)
    band, line = run.figure("typical-traces").data[:2]
    x, y = np.array(line.x), np.array(line.y)
    middle = np.array(band.y)[np.abs(np.array(band.x) - 0.45) < 0.02]

    assert np.interp(0.45, x, y) == pytest.approx(-3.2, abs=0.08)
    assert x[np.argmax(y < -5)] == pytest.approx(0.9, abs=0.06)
    # The middle half of a Gaussian spans 1.35 deviations, here of levels and wander together.
    assert np.ptp(middle) == pytest.approx(1.35 * np.hypot(0.25, 0.1), rel=0.35)


def test_a_shape_on_a_figure_selects_plateaus():
    _, run = analysed(STEPPED)
    finished = FinishedRun("steps", run.parameters, run.result, run.provenance)
    low = (run.table["level_log_g0"] < -3.4).to_numpy()
    for name, x, y in [("level-length", [0, 9], [-9, -3.4]), ("levels", [-9, -3.4], None)]:
        assert np.array_equal(rows_within(finished, name, {}, x, y)[0], low)


def test_without_a_distance_axis_lengths_are_in_samples_and_no_trace_is_lost(tmp_path):
    simulated, in_nm = analysed(SLOPED)
    rows = [row[np.isfinite(row)] for row in simulated.conductance_g0]
    run = junctura.run("steps", TraceSet.from_arrays([[], np.ones(50), *rows]))
    run.result.files["traces.csv"](tmp_path / "traces.csv")
    traces = pl.read_csv(tmp_path / "traces.csv")

    assert run.table["length_samples"].median() * simulated.step_nm == pytest.approx(
        in_nm.table["length_nm"].median(), rel=0.02
    )
    assert "slope_decades_per_sample" in run.table.columns
    assert all(run.figure(name).data for name in run.figure_names)
    assert traces["quality"][:2].to_list() == ["no samples", "never opens"]
    assert (traces.height, traces["plateaus"].sum()) == (302, run.table.height)


@pytest.mark.parametrize("count", [1, 200])
def test_a_blank_has_no_plateau_and_no_level(count):
    traces = simulate_traces(count, [], STEEP, seed=4).traces
    run = junctura.run("steps", traces)

    assert "no molecule" in run.summary["headline"]
    assert run.table.height <= 0.01 * count
    assert run.summary["levels"] == []
    assert all(run.figure(name).data for name in run.figure_names)
    assert json.loads(json.dumps(run.summary, allow_nan=False)) == run.summary
    with pytest.raises(InputError, match="Clustering plateaus needs at least 3"):
        junctura.run("cluster", traces, features="steps")


def test_the_two_steps_of_one_molecule_are_two_clusters_of_plateaus():
    simulated, listed = analysed(STEPPED)
    run = junctura.run("cluster", simulated.traces, features="steps", names="1=high; 2=low")
    levels = {row["class"]: row["level_log_g0"] for row in run.summary["classes"]}

    assert run.table["trace", "step"].equals(listed.table["trace", "step"])
    assert levels == pytest.approx({"high": -2.6, "low": -4.2}, abs=0.06)
    assert ((run.table["class"] == "high") == (run.table["level_log_g0"] > -3.4)).mean() > 0.98
    assert all(run.figure(name).data for name in run.figure_names)
