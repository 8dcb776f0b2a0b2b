import numpy as np
import pytest

import junctura
from harness.reference_data import shared
from harness.split_scoring import correlation
from harness.traces.mixtures import KINDS, REFERENCES, accuracy, plain_set, plateaus, simulated_set
from junctura.analyses.vector_classification import classes
from junctura.traces.simulator import Amplifier, Molecule, simulate_traces
from junctura.traces.traceset import TraceSet


def classified(traces, step_nm=0.005, **parameters):
    if isinstance(traces, np.ndarray):
        traces = TraceSet.from_arrays(traces, step_nm)
    return junctura.run("vector-classification", traces, **parameters)


@pytest.mark.parametrize("make", [simulated_set, plain_set])
@pytest.mark.parametrize("seed", range(500, 508))
def test_short_and_long_plateaus_are_parted(make, seed):
    traces, is_long = make("short and long", seed)
    for reference in REFERENCES:
        run = classified(traces, reference=reference, bias_v=0.1)
        assert run.summary["structure"] == "two groups"
        assert accuracy(run, is_long) >= 0.95


@pytest.mark.parametrize("make", [simulated_set, plain_set])
@pytest.mark.parametrize("kind", KINDS[1:])
def test_one_population_or_a_blank_is_a_continuum(make, kind):
    found = [classified(make(kind, seed)[0]).summary["structure"] for seed in range(600, 606)]
    assert found == ["continuum"] * 6


@pytest.mark.parametrize(
    ("count", "share", "lengths_nm"),
    [
        (80, 0.5, (0.3, 0.7)),
        (1000, 0.05, (0.3, 0.7)),
        (600, 0.5, (0.7, 1.4)),
        (5000, 0.9, (0.2, 0.6)),
    ],
)
def test_small_rare_overlong_and_large_sets(count, share, lengths_nm):
    random = np.random.default_rng(0)
    is_long = random.random(count) < share
    run = classified(plateaus(random.normal(np.take(lengths_nm, is_long * 1), 0.05)))
    assert run.summary["structure"] == "two groups"
    assert accuracy(run, is_long) >= 0.98


def test_two_levels_of_one_length_are_two_groups():
    random = np.random.default_rng(0)
    is_high = random.random(800) < 0.4
    run = classified(plateaus(random.normal(0.5, 0.1, 800), np.where(is_high, -3, -4.2)))
    assert run.summary["structure"] == "two groups"
    assert accuracy(run, is_high) >= 0.97


@pytest.mark.parametrize(
    ("mean_nm", "scatter_nm", "recording"),
    [
        pytest.param(0.95, 0.2, {}, id="outlasting the window"),
        pytest.param(0.95, 0.2, {"pull_nm": 1.15}, id="outlasting the record"),
        pytest.param(0.3, 0.06, {"step_nm": 0.04}, id="a few samples long"),
        pytest.param(0.5, 0.08, {"spread_decades": 0.7}, id="widely spread in level"),
    ],
)
def test_a_gap_made_by_the_measurement_is_no_group(mean_nm, scatter_nm, recording):
    matrix = plateaus(np.random.default_rng(0).normal(mean_nm, scatter_nm, 2000), **recording)
    assert classified(matrix, recording.get("step_nm", 0.005)).summary["structure"] == "continuum"


@pytest.mark.parametrize(
    "change",
    [
        {"noise_g0": 3e-6},
        {"tail_g0": 2e-5},
        {"undershoot": 1},
        {"ripple_g0": 2e-6},
        {"digitiser_g0": 3e-6},
        {"saturation_g0": 3.3},
    ],
    ids=str,
)
def test_a_change_of_amplifier_is_no_class(change):
    halves = [
        simulate_traces(500, [Molecule(share=1)], amplifier=amplifier, seed=seed).traces
        for seed, amplifier in enumerate([Amplifier(), Amplifier(**change)])
    ]
    run = classified(TraceSet.join(halves))
    assert run.summary["structure"] != "two groups"
    assert correlation(run.table["class"] == "B", np.arange(1000) >= 500) < 0.2


def test_dbscan_parts_distant_groups_but_not_arms_that_touch():
    random = np.random.default_rng(0)
    is_long = random.random(1000) < 0.3
    lengths_nm = random.normal(np.where(is_long, 0.8, 0.25), 0.03)
    apart = classified(plateaus(lengths_nm, spread_decades=0.05), method="dbscan")
    assert apart.summary["structure"] == "two groups"
    assert accuracy(apart, is_long) >= 0.95

    molecules = [Molecule("long", 0.5, length_nm=0.8), Molecule("short", 0.5, length_nm=0.3)]
    touching = classified(simulate_traces(2000, molecules).traces, method="dbscan")
    assert touching.summary["headline"].startswith("DBSCAN finds 1 cluster")


@pytest.mark.parametrize("step_nm", [0.001, 0.003, 0.01])
def test_rows_csv_is_not_split_by_undershoot(step_nm):
    data = junctura.read_traces(shared("traces/real/rows-csv"), step_nm=step_nm)
    run = classified(data)
    pulls = [data.traces[row].conductance_g0 for row in range(48)]
    dips = [pull[np.argmax(pull < 0.5) :][:6].min() < 1e-6 for pull in pulls]

    assert sum(dips) >= 10
    assert run.table["class"].null_count() == 0
    assert run.summary["structure"] != "two groups"
    assert correlation(run.table["class"] == "B", dips) < 0.5


@pytest.mark.parametrize("reference", REFERENCES)
def test_igor_block_is_split_by_neither_the_floor_nor_closing_again(reference):
    data = junctura.read_traces(shared("traces/real/igor-block"))
    run = classified(data, reference=reference)
    samples = np.array([data.traces[row].conductance_g0 for row in range(100)])
    in_b = run.table["class"] == "B"

    assert run.summary["structure"] != "two groups"
    assert correlation(in_b, ((samples > 0) & (samples < 3e-4)).sum(axis=1)) < 0.4
    assert correlation(in_b, run.table["quality"].str.contains("closes again")) < 0.4


@pytest.mark.parametrize("step_nm", [0.002, 0.01])
def test_perfect_match_is_not_split_by_record_length(step_nm):
    folder = shared("traces/real/dna-matlab/PerfectMatch")
    data = junctura.read_traces(folder, unit="volt", gain_a_per_v=1e-8, bias_v=0.2, step_nm=step_nm)
    run = classified(data)
    assert correlation(run.table["class"] == "B", data.traces.lengths) < 0.5
    assert "follows record length" in " ".join([run.summary["headline"], *run.summary["notes"]])


def test_dna_folders_are_not_split_by_their_bias():
    data = junctura.read_traces(shared("traces/real/dna-matlab"), unit="volt", step_nm=0.005)
    run = classified(data, reference="tunnelling")
    assert run.summary["reference_bias_v"] == 0.15
    assert correlation(run.table["class"] == "B", data.table["bias_v"]) < 0.2


@pytest.mark.parametrize("needed", [0.98, 1.01])
def test_traces_beyond_the_sample_get_their_class_by_a_rule_or_by_their_own_fit(
    needed, monkeypatch
):
    monkeypatch.setattr(classes, "SAMPLE_SIZE", 400)
    monkeypatch.setattr(classes, "MIN_RULE_AGREEMENT", needed)
    traces, is_long = plain_set("short and long", 501)
    run = classified(traces)
    assert accuracy(run, is_long) >= 0.98
    assert len(run.result.arrays["separation"]) == pytest.approx(400 if needed < 1 else 1000, abs=9)


def test_short_plateaus_that_often_hide_are_not_parted_into_seen_and_unseen():
    traces, is_long = simulated_set("short and long", 10_009)
    assert accuracy(classified(traces), is_long) >= 0.95
