"""What `component=auto` finds in simulated sets, and what it must not."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import junctura
from harness.split_scoring import accuracy, molecular_accuracy
from junctura.traces.simulator import Amplifier, Junction, Molecule, simulate_traces
from junctura.traces.traceset import TraceSet

PLATEAU = Molecule(log_g0=-3.3, length_nm=0.8)


# The first seed alone gives the classes.
run_pca_nn = partial(junctura.run, "pca-nn", seeds=1)


@pytest.mark.parametrize(
    ("molecule", "settings"),
    [
        (Molecule(share=0.1, log_g0=-3, length_nm=0.8), {}),
        (Molecule(share=0.8, log_g0=-2.5, slope_decades_per_nm=0.8), {}),
        (Molecule(log_g0=-4.6, length_nm=1.2), {"amplifier": Amplifier(1e-9)}),
        (PLATEAU, {"amplifier": Amplifier(1e-5, ripple_g0=1e-5, undershoot=0.3)}),
        (PLATEAU, {"amplifier": Amplifier(digitiser_g0=2e-6, saturation_g0=0.007)}),
        (PLATEAU, {"amplifier": Amplifier(tail_g0=1e-5, bandwidth_samples=5, rectifies=True)}),
        (PLATEAU, {"junction": Junction(closing_share=0.4)}),
        (PLATEAU, {"samples": 2000}),
    ],
)
def test_molecular_traces_are_told_from_tunnelling(molecule, settings):
    simulated = simulate_traces(800, [molecule], seed=11, **settings)
    run = run_pca_nn(simulated.traces)

    assert run.summary["structure"] == "two groups"
    assert molecular_accuracy(run, simulated.truth) >= 0.94


@pytest.mark.parametrize(
    "other", [{"log_g0": -4.4, "length_nm": 0.8}, {"log_g0": -3, "length_nm": 1.8}]
)
def test_two_kinds_of_plateau_are_two_groups(other):
    molecules = [Molecule("first", 0.5, -3, length_nm=0.7), Molecule("other", 0.5, **other)]
    simulated = simulate_traces(800, molecules, Junction(pull_nm=3), seed=12)
    run = run_pca_nn(simulated.traces)

    assert run.summary["headline"].startswith("Two groups")
    assert accuracy(run, simulated.truth["subclass"].to_numpy() == "first") >= 0.94


@pytest.mark.parametrize(
    "molecules",
    [[], [Molecule(share=1)], [Molecule(share=1, log_g0=-3, spread_decades=0.5, length_nm=1)]],
)
def test_one_population_is_a_continuum(molecules):
    summary = run_pca_nn(simulate_traces(1500, molecules, seed=13).traces).summary
    assert summary["structure"] == "continuum"
    assert summary["headline"].startswith("One continuum")


@pytest.mark.parametrize(
    "change",
    [
        {"amplifier": Amplifier(3e-6)},
        {"amplifier": Amplifier(3e-6, rectifies=True)},
        {"amplifier": Amplifier(offset_g0=3e-6)},
        {"amplifier": Amplifier(ripple_g0=2e-6)},
        {"amplifier": Amplifier(tail_g0=1e-5)},
        {"amplifier": Amplifier(tail_g0=1e-4, tail_samples=400)},
        {"amplifier": Amplifier(digitiser_g0=3e-6)},
        {"amplifier": Amplifier(saturation_g0=1.5)},
        {"junction": Junction(pull_nm=5)},
        {"junction": Junction(closing_share=1)},
        {"step_nm": 0.0025},
    ],
)
def test_a_change_of_instrument_halfway_is_no_class(change):
    halves = [simulate_traces(400, [], seed=14), simulate_traces(400, [], seed=15, **change)]
    run = run_pca_nn(TraceSet.join([half.traces for half in halves]))

    assert run.summary["structure"] != "two groups"
    assert accuracy(run, np.arange(800) < 400) < 0.7


@pytest.mark.parametrize("step_nm", [0.005, None])
def test_a_strong_tail_in_some_traces_does_not_hide_the_molecule(step_nm):
    slow = Amplifier(tail_g0=1e-4, tail_samples=400)
    sets = [
        simulate_traces(680, [PLATEAU]),
        simulate_traces(120, [PLATEAU], amplifier=slow, seed=1),
    ]
    traces = TraceSet.from_arrays([row for each in sets for row in each.conductance_g0], step_nm)
    run = run_pca_nn(traces)

    assert molecular_accuracy(run, pl.concat([each.truth for each in sets])) > 0.9
    assert any("amplifier's tail" in row["verdict"] for row in run.summary["components"])


@pytest.mark.parametrize(
    "molecule",
    [
        Molecule(log_g0=-5.2, length_nm=1.2),
        Molecule(length_nm=3, slope_decades_per_nm=0.5),
        Molecule(log_g0=-4.2, length_nm=1.3, slope_decades_per_nm=1),
    ],
)
def test_a_low_unbroken_or_sloping_plateau_is_no_tail(molecule):
    simulated = simulate_traces(800, [molecule], seed=17)
    run = run_pca_nn(simulated.traces)

    assert run.summary["structure"] == "two groups"
    assert molecular_accuracy(run, simulated.truth) > 0.9


@pytest.fixture(scope="module")
def two_speeds():
    """Half the traces are pulled three times as slowly, and there is no distance axis."""
    sets = [simulate_traces(400, [PLATEAU], step_nm=step, seed=16) for step in (0.009, 0.003)]
    traces = TraceSet.from_arrays([row for each in sets for row in each.conductance_g0])
    return traces, np.concatenate([each.truth["kind"] != "tunnelling" for each in sets])


def test_auto_passes_over_record_length_and_says_so(two_speeds):
    traces, molecular = two_speeds
    run = run_pca_nn(traces)

    assert accuracy(run, molecular) > 0.9
    assert run.summary["components"][0]["verdict"].startswith("follows")


def test_a_component_that_is_asked_for_is_used_with_a_warning(two_speeds):
    run = run_pca_nn(two_speeds[0], component=1)

    assert run.summary["component"] == 1
    assert not run.table.equals(run_pca_nn(two_speeds[0]).table)
    assert "artefact" in run.summary["headline"]
    assert run.summary["notes"][0].startswith("Warning: component 1 follows")
