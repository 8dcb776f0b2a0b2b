from functools import partial

import numpy as np
import pytest

import junctura
from harness.reference_data import shared, synthetic_traces
from harness.split_scoring import accuracy, correlation, molecular_accuracy
from junctura.core.errors import InputError

# The first seed alone gives the classes.
run_pca_nn = partial(junctura.run, "pca-nn", seeds=1)


@pytest.mark.parametrize(("read", "seed"), [({"step_nm": 0.005}, 0), ({}, 1)])
def test_cryo_splits_into_molecular_and_tunnelling_then_by_start(read, seed):
    traces, truth = synthetic_traces("cryo", **read)
    run = run_pca_nn(traces, seed=seed)
    assert molecular_accuracy(run, truth) >= 0.94

    molecular = truth["kind"] == "molecular"
    found = run.table["class"] == run.table["class"].filter(molecular).mode()[0]
    high_start = (truth["subclass"] == "high_start").fill_null(False).to_numpy()
    for rows in (molecular.to_numpy(), found.to_numpy()):
        again = run_pca_nn(traces.take(rows), seed=seed)
        assert again.summary["structure"] == "two groups"
        assert accuracy(again, high_start[rows], molecular.to_numpy()[rows]) >= 0.87


def test_the_step_length_histogram_shows_the_chain_before_a_low_start():
    traces, truth = synthetic_traces("cryo", step_nm=0.005)
    molecular = (truth["kind"] == "molecular").to_numpy()
    run = run_pca_nn(traces.take(molecular))
    low_start = truth["subclass"].filter(molecular) == "low_start"
    low = f"class {run.table['class'].filter(low_start).mode()[0]}"
    [high] = {"class A", "class B"} - {low}
    steps, starts = (
        {curve.name: (np.array(curve.x), np.array(curve.y)) for curve in run.figure(name).data}
        for name in ("step-length", "initial-configuration")
    )
    peak_nm, peak_log_g0 = ({k: x[y.argmax()] for k, (x, y) in c.items()} for c in (steps, starts))
    lengths_nm = 0.005 * np.array(
        [np.sum(np.abs(traces[row].conductance_g0 - 1) < 0.5) for row in np.flatnonzero(molecular)]
    )

    assert peak_nm[low] == pytest.approx(np.median(lengths_nm[low_start]), abs=0.07)
    assert peak_nm[high] == pytest.approx(np.median(lengths_nm[~low_start]), abs=0.07)
    assert peak_nm[low] > peak_nm[high] + 0.1
    assert peak_log_g0[low] < peak_log_g0[high] - 0.3


@pytest.mark.parametrize("name", ["cryo", "low-yield", "three-molecules"])
def test_tunnelling_alone_is_not_two_groups(name):
    traces, truth = synthetic_traces(name)
    blank = traces.take(truth["kind"].to_numpy() == "tunnelling")
    assert run_pca_nn(blank).summary["structure"] != "two groups"


def test_room_force_splits_by_rupture():
    traces, truth = synthetic_traces("room-force", step_nm=0.005)
    run = run_pca_nn(traces)
    assert accuracy(run, truth["subclass"].to_numpy() == "high_rupture") >= 0.9


def test_rows_csv_is_too_small_and_then_unreliable():
    data = junctura.read_traces(shared("traces/real/rows-csv"))
    with pytest.raises(InputError, match="takes 50 traces"):
        run_pca_nn(data)
    for seed in range(3):
        run = run_pca_nn(data, tail_fraction=0.3, seed=seed)
        assert run.summary["headline"].startswith("No reliable classes")


def test_igor_block_splits_on_neither_the_floor_nor_closing_again():
    data = junctura.read_traces(shared("traces/real/igor-block"))
    run = run_pca_nn(data)
    samples = np.array([data.traces[row].conductance_g0 for row in range(100)])
    in_floor_bins = ((samples > 0) & (samples < 3e-4)).sum(axis=1)
    closes = run.table["quality"].str.contains("closes again")

    assert closes.sum() >= 5
    for split in (run.table["projection"], run.table["class"] == "B"):
        assert correlation(split, in_floor_bins) < 0.4
        assert correlation(split, closes) < 0.4
    assert all(run.figure(name).data for name in run.figure_names)


def test_perfect_match_does_not_split_on_record_length():
    folder = shared("traces/real/dna-matlab/PerfectMatch")
    traces = junctura.read_traces(folder, unit="volt", gain_a_per_v=1e-8, bias_v=0.2).traces
    run = run_pca_nn(traces)
    table = run.table.with_columns(length=traces.lengths).drop_nulls("class")

    assert correlation(table["projection"], table["length"]) < 0.6
    assert correlation(table["class"] == "B", table["length"]) < 0.6
