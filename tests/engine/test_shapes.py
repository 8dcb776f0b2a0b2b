import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import junctura
from harness.traces import samples
from junctura.engine.picking import in_polygon, rows_within
from junctura.engine.results import FinishedRun
from junctura.traces.traceset import TraceSet


def finished(analysis, data=None, **parameters):
    run = junctura.run(analysis, data, **parameters)
    return FinishedRun(analysis, run.parameters, run.result, {})


@given(st.integers(0, 10**6), st.integers(3, 30))
def test_a_point_is_inside_where_the_outline_winds_an_odd_number_of_times(seed, corners):
    random = np.random.default_rng(seed)
    points, outline = (random.random(n) + 1j * random.random(n) for n in (300, corners))
    seen = outline - points[:, None]
    turns = np.angle(np.roll(seen, -1, axis=1) / seen).sum(axis=1) / (2 * np.pi)
    found = in_polygon(points.real, points.imag, outline.real, outline.imag)
    assert (found == (turns.round() % 2 == 1)).all()


def test_a_lasso_takes_the_rows_that_are_not_drawn_too():
    run = finished("vector-classification", samples.simulated().traces.take(range(600)))
    # A wedge from 0° to 45°.
    inside, placed = rows_within(run, "polar", {"traces": 10}, [0, 999, 999], [0, 0, 999])
    wanted = run.result.table.select(pl.col("class").is_not_null() & (pl.col("angle_deg") < 45))
    assert inside.sum() > 50
    assert inside.tolist() == wanted.to_series().to_list()
    assert placed.sum() == run.result.table["class"].count()


def test_a_networks_figures_place_every_trace():
    run = finished("pca-nn", samples.simulated().traces, bin_sweep=False, seeds=1)
    table = run.result.table
    inside, _ = rows_within(run, "projection", {}, [-5, 5], None)
    assert inside.tolist() == table["projection"].is_between(-5, 5).fill_null(False).to_list()
    inside, _ = rows_within(run, "two-inputs", {}, [-1, 1e9], [-1, 1e9])
    assert inside.sum() == table["class"].count() > 1500


def test_a_range_of_ranks_takes_the_best_sequences_under_the_first_condition():
    run = finished("dna-conductance", length=3, gamma_d_mev=[1, 10])
    inside, placed = rows_within(run, "sorted", {}, [29.5, 40], None)
    first = run.result.table.filter(gamma_d_mev=1)
    assert placed.sum() == len(first) == 32
    assert set(run.result.table.filter(inside)["row"]) == set(first.top_k(3, by="log10_g")["row"])


def staircase(plateau_g0, samples_on_it, seed):
    floor = np.random.default_rng(seed).normal(0, 1e-7, 200 - samples_on_it)
    return np.r_[np.full(20, 2.0), np.ones(20), np.full(samples_on_it, plateau_g0), floor]


@pytest.mark.parametrize("way", [1, -1])
def test_a_box_finds_the_traces_that_pass_through_it(way):
    kinds = [(1e-3, 60), (1e-3, 25), (1e-3, 10), (1e-5, 60)] * 10
    pulls = [staircase(*kind, seed)[::way] for seed, kind in enumerate(kinds)]
    traces = TraceSet.from_arrays([*pulls, []], 0.01)
    box = {"from_distance": 0.2, "to_distance": 0.5, "from_log_g": -3.5, "to_log_g": -2.5}
    run = junctura.run("select-region", traces, least_samples=6, **box)
    assert run.table["samples_in_box"].to_list() == [30, 5, 0, 0] * 10 + [0]
    assert run.table["class"].to_list() == ["inside", *["outside"] * 3] * 10 + ["outside"]
    assert run.figure("histogram-2d-inside").layout.shapes[0].x1 == 0.5
