from functools import cache
from itertools import product
from typing import get_args

import numpy as np
import pytest

import junctura
from harness.reference_data import shared
from harness.scoring import accuracy
from harness.traces.molecules import HIGH, LOW, STEEP, rows_of
from harness.traces.varied_sets import varied_set
from junctura.core.errors import InputError
from junctura.core.json_text import json_bytes
from junctura.learning.clustering import pipeline
from junctura.learning.clustering.methods import Method
from junctura.traces.simulated_labs import simulate_lab
from junctura.traces.simulator import simulate_traces
from junctura.traces.sweeps.simulator import simulate_sweeps
from junctura.traces.traceset import TraceSet

FEATURES = ["plateau", "histogram", "image", "both", "trace"]


@cache
def two_molecules():
    return simulate_traces(300, [HIGH, LOW], STEEP, step_nm=0.008)


@cache
def three_classes():
    return junctura.run("cluster", two_molecules().traces, clusters=3)


def score(run, rows=slice(None)):
    return accuracy(run.table["class"][rows], two_molecules().truth["subclass"])


@pytest.mark.parametrize(
    ("features", "method", "reduction"),
    [
        *(
            (f, m, ["pca", "none"][n % 2])
            for n, (f, m) in enumerate(product(FEATURES, get_args(Method)))
        ),
        ("both", "kmeans", "tsne"),
    ],
)
def test_every_choice_finds_two_molecules(features, method, reduction):
    choice = {"features": features, "method": method, "reduction": reduction}
    run = junctura.run("cluster", two_molecules().traces, **choice)
    assert run.summary["clusters"] == 2
    assert score(run) > (0.85 if method == "hdbscan" else 0.97)


def test_each_class_has_its_peak_length_and_share():
    run = junctura.run("cluster", two_molecules().traces)
    truth = two_molecules().truth["subclass"]
    for row, molecule in zip(run.summary["classes"], (HIGH, LOW), strict=True):
        assert abs(row["peak_log_g0"] - molecule.log_g0) < 3 * row["peak_stderr_decades"] < 0.08
        assert row["plateau_length_nm"] == pytest.approx(molecule.length_nm, rel=0.07)
        assert row["share_percent"] == pytest.approx(100 * (truth == molecule.name).mean(), abs=1)
    tried = {row["groups"]: row for row in run.summary["number_of_classes"]}
    assert tried[2]["verdict"] == "chosen"
    assert tried[2]["weakest_gap_sigmas"] > 3 > tried[3]["weakest_gap_sigmas"]
    assert {"embedding", "number-of-classes", "histogram-2d-cluster-2"} <= set(run.figure_names)


def test_blanks_are_one_class():
    blanks = (simulate_lab(400, seed, blank=True).traces for seed in range(4))
    assert [junctura.run("cluster", each).summary["clusters"] for each in blanks] == [1] * 4


def test_one_broad_class_stays_one_and_a_forced_cut_is_owned_up_to():
    traces = varied_set("one broad", 2, 600, molecular_share=1).traces
    assert junctura.run("cluster", traces).summary["headline"].startswith("One class")
    forced = junctura.run("cluster", traces, clusters=4, method="K-Means")
    assert forced.table["class"].n_unique() == 4
    assert "no clear gap" in forced.summary["notes"][0]


@pytest.mark.parametrize("features", FEATURES)
def test_no_distance_axis_is_needed_and_bad_traces_keep_their_rows(features):
    traces = TraceSet.from_arrays([[], np.ones(50), *rows_of(two_molecules())])
    run = junctura.run("cluster", traces, features=features)
    assert run.table["class"].is_null().arg_true().to_list() == [0, 1]
    assert run.table["quality"][:2].to_list() == ["no samples", "never opens"]
    assert score(run, slice(2, None)) > 0.97
    assert run.summary["classes"][0]["plateau_length_samples"] == pytest.approx(75, rel=0.07)


@pytest.mark.parametrize(
    "names",
    ["1+2=<b>a, b; 3=low", "Cluster-1 = <b>a, b\n3=low, 2=<b>a, b", {"1,2": "<b>a, b", 3: "low"}],
)
def test_classes_are_merged_and_renamed(names):
    plain = three_classes()
    run = junctura.run("cluster", two_molecules().traces, clusters=3, names=names)
    new = {"cluster-1": "<b>a, b", "cluster-2": "<b>a, b", "cluster-3": "low"}
    assert run.table["class"].equals(plain.table["class"].replace(new))
    assert [row["class"] for row in run.summary["classes"]] == ["<b>a, b", "low"]
    assert all(
        "<b>" not in json_bytes(run.figure(n).to_dict()["data"]).decode() for n in run.figure_names
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"names": "7=x"}, "the classes are cluster-1, cluster-2"),
        ({"names": "high"}, "cannot read"),
        ({"names": "1=a; 1=b"}, "two names"),
        ({"clusters": 101}, "from 1 to 100"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        junctura.run("cluster", two_molecules().traces, **parameters)


def test_too_few_traces_are_refused():
    with pytest.raises(InputError, match="lower `clusters`"):
        junctura.run("cluster", two_molecules().traces.take(range(8)), clusters=9)


def test_a_sample_is_owned_up_to(monkeypatch):
    monkeypatch.setattr(pipeline, "MAX_QUADRATIC_SAMPLE", 120)
    run = junctura.run("cluster", two_molecules().traces, method="agglomerative", features="image")
    assert "random sample of 120 traces. The other 180" in run.summary["notes"][0]
    assert score(run) > 0.97


def test_sweeps_are_clustered_by_their_curves():
    random, rectifies = np.random.default_rng(0), np.arange(200) % 3 == 0
    gamma_ev = 0.01 * random.lognormal(0, 0.15, 200)
    sweeps = simulate_sweeps(
        200,
        level_ev=random.normal(0.8, 0.03, 200),
        gamma_left_ev=gamma_ev * np.where(rectifies, 2, 1),
        gamma_right_ev=gamma_ev * np.where(rectifies, 0.5, 1),
        seed=0,
    )
    run = junctura.run("cluster", sweeps.traces)
    assert run.summary["clusters"] == 2
    assert accuracy(run.table["class"], rectifies) > 0.98
    assert "class-curves" in run.figure_names
    assert all(run.figure(name).data for name in run.figure_names)


def test_a_real_recording_is_clustered_by_its_full_sweeps():
    run = junctura.run("cluster", shared("traces/real/iv-sweeps"), read={"unit": "microampere"})
    assert run.summary["headline"] == "One class: cluster-1 (100% of sweeps)."
    assert run.table["class"].is_null().equals(run.table["quality"] != "ok", check_names=False)
    assert "partial sweep" in run.table["quality"]
