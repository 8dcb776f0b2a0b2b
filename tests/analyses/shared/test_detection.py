import numpy as np
import polars as pl
import pytest

from junctura import InputError, TraceSet
from junctura.analyses.shared.detection import FilterOutput, filter_traces
from junctura.traces.simulated_labs import simulate_lab
from junctura.traces.simulator import Amplifier, Junction, Molecule, simulate_traces


def test_unseen_laboratories_are_parted():
    labs = [simulate_lab(60, seed) for seed in range(40)]
    kept = np.concatenate([filter_traces(lab.traces).molecular for lab in labs])
    kinds = pl.concat([lab.truth["kind"] for lab in labs]).to_numpy()
    at_once = pl.concat([lab.truth["plateau_start_nm"] for lab in labs]).to_numpy() == 0
    assert kept[(kinds == "molecular") & at_once].mean() > 0.93
    # A molecule that binds after a long rest is out of the network's sight.
    assert kept[(kinds == "molecular") & ~at_once].mean() > 0.65
    assert kept[kinds == "tunnelling"].mean() < 0.02


@pytest.mark.parametrize("share", [0, 0.05, 1])
@pytest.mark.parametrize(("step_nm", "noise_g0"), [(0.001, 1e-5), (0.015, 1e-8)])
def test_the_yield_is_found_on_any_instrument(share, step_nm, noise_g0):
    molecule, amplifier = Molecule(share=share, log_g0=-2.8), Amplifier(noise_g0=noise_g0)
    made = simulate_traces(200, [molecule], Junction(), amplifier, step_nm)
    kept, kinds = filter_traces(made.traces).molecular, made.truth["kind"].to_numpy()
    assert np.mean((kept == (kinds == "molecular"))[kinds != "unclear"]) >= 0.98


@pytest.mark.parametrize("log_g0", [-0.55, -1.0])
def test_plateaus_close_under_the_contact_are_kept(log_g0):
    molecule = Molecule(log_g0=log_g0, spread_decades=0.08, length_nm=0.4, wander_decades=0.03)
    made = simulate_traces(200, [molecule], Junction(neck_nm=0.02))
    kept, kinds = filter_traces(made.traces).molecular, made.truth["kind"].to_numpy()
    assert np.mean(kept == (kinds == "molecular")) >= 0.97


@pytest.mark.parametrize("noisy", [15, 150])
def test_each_trace_is_judged_against_the_floor_of_its_time(noisy):
    quiet = simulate_traces(300, [Molecule(log_g0=-5.2, length_nm=1.2)], amplifier=Amplifier(3e-8))
    loud = simulate_traces(noisy, [], amplifier=Amplifier(1e-5), seed=1)
    kept = filter_traces(TraceSet.join([quiet.traces, loud.traces])).molecular
    assert kept[:300][quiet.truth["kind"] == "molecular"].mean() > 0.93
    assert kept[300:].mean() < 0.02


def test_a_trace_is_dropped_only_from_the_threshold_on():
    filtered = FilterOutput(np.array([0.39, 0.41, 0.5, np.nan], np.float32), 0.6, None, [], [])
    assert filtered.tunnelling.tolist() == [True, False, False, False]
    assert filtered.molecular.tolist() == [False, True, True, False]


def test_a_set_that_never_opens_is_refused():
    with pytest.raises(InputError, match="nothing to filter"):
        filter_traces(TraceSet.from_arrays(np.full((20, 100), 1.0)))


def test_noise_alone_is_refused():
    with pytest.raises(InputError, match="not look like breaking traces"):
        filter_traces(TraceSet.from_arrays(np.random.default_rng(0).normal(0, 1e-6, (30, 300))))
