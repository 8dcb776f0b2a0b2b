import pytest

import junctura
from harness.reference_data import shared, synthetic_traces
from harness.traces.digitised import QUICK, right, some_labels


@pytest.mark.parametrize("seed", [0, 1])
def test_320_labels_of_cryo_are_enough_even_for_two_inputs(seed):
    traces, truth = synthetic_traces("cryo", step_nm=0.005)
    columns = {"label": some_labels(truth["kind"], 320, seed)}
    run = junctura.run("supervised-nn", traces, columns=columns, column="label", bin_sweep=False)
    assert right(run, truth["kind"]) >= 0.97
    assert right(run, truth["kind"], "class_by_regions") >= right(run, truth["kind"]) - 0.02


@pytest.mark.parametrize("outlier", [False, True])
def test_forces_find_the_rupture_class(outlier):
    traces, truth = synthetic_traces("room-force", step_nm=0.005)
    force = (
        truth["rupture_force_nn"].clone().scatter(7, 250.0)
        if outlier
        else truth["rupture_force_nn"]
    )
    run = junctura.run("supervised-nn", traces, columns={"force": force}, column="force", **QUICK)
    assert right(run, truth["subclass"].str.strip_suffix("_rupture")) >= 0.9


def test_dna_folders_are_not_told_apart_by_their_bias():
    data = junctura.read_traces(shared("traces/real/dna-matlab"), unit="volt")
    summary = junctura.run("supervised-nn", data, column="folder", **QUICK).summary
    assert summary["accuracy_percent"] < 48
    assert summary["settings"]["log_g_max"] < -2.5
