from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from harness.traces.pulls import GOLD_SAMPLES, STEP_NM, Z_NM, molecule, plateau, record, traces_of
from junctura.analyses.shared.detection import fit_and_filter
from junctura.traces.classification.verdict import classify
from junctura.traces.histograms.instrument import estimate_instrument
from junctura.traces.steps.compiled import MAX_JUMPS
from junctura.traces.steps.fitting import Steps, fit_steps, fit_trace
from junctura.traces.steps.floor import noise_floors
from junctura.traces.steps.model import MAX_SEGMENTS
from junctura.traces.traceset import TraceSet


def one_molecule(level=-3.8, seed=0, count=300, **shape):
    random = np.random.default_rng(seed)
    levels, ends = molecule(
        random, count, level, 0.1 if level > -1 else 0.2, length_nm=1.2 if level < -5 else 0.8
    )
    return record(random, plateau(random, levels, ends, **shape)), levels, ends


def assert_recovers(steps, levels, ends):
    first = steps.plateaus[steps.plateaus["step"] == 1]
    bound = np.isfinite(levels)
    assert steps.has_plateau[bound].mean() > 0.96
    assert steps.has_plateau[~bound].sum() <= 1
    assert abs(np.nanmean(first["level_log_g0"] - levels[first["row"]])) < 0.03
    assert abs(np.median(first["start"] + first["length"] - ends[first["row"]])) < 0.015
    return first


@pytest.mark.parametrize(
    ("level", "shape"),
    [
        (-3.8, {}),
        (-0.7, {}),
        (-5.6, {}),
        (-3.8, {"slope": 1.5}),
        (-3.2, {"slide": 12}),
        (-3.8, {"starts_nm": 0.45}),
    ],
)
def test_level_slope_and_ends_are_recovered(level, shape):
    rows, levels, ends = one_molecule(level, **shape)
    first = assert_recovers(fit_steps(traces_of(rows)), levels, ends)
    assert np.median(first["slope"]) == pytest.approx(shape.get("slope", 0), abs=0.15)
    assert np.median(first["start"]) == pytest.approx(shape.get("starts_nm", 0), abs=0.01)


def test_a_levels_stderr_is_its_error():
    rows, levels, _ = one_molecule(count=600)
    found = fit_steps(traces_of(rows)).plateaus
    errors = (found["level_log_g0"] - levels[found["row"]]) / found["level_stderr_decades"]
    assert np.nanstd(errors) == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("roughness", [0.02, 0.1, 0.3])
def test_correlated_noise_makes_no_plateaus(roughness):
    random = np.random.default_rng(1)
    steps = fit_steps(traces_of(record(random, np.zeros((600, 1)), roughness=roughness)))
    assert steps.has_plateau.mean() < 0.01
    assert np.median(steps.pulls["tunnelling_decay"]) == pytest.approx(5.5, rel=0.1)


def test_the_lag_of_a_logarithmic_amplifier_is_undone():
    rows, levels, ends = one_molecule(-4.3)
    rows, resistance = np.abs(rows) / 3 + 2 * rows.clip(0) / 3 + 1e-8, 0
    for column in rows.T:
        resistance = 1 / column + (resistance - 1 / column) * np.exp(-column / 5e-5)
        column[:] = 1 / resistance
    traces = traces_of(rows)
    assert_recovers(fit_steps(traces), levels, ends)
    row = int(np.nanargmax(levels))
    assert np.nanmedian(np.abs(np.log10(fit_trace(traces, row).conductance_g0 / rows[row]))) < 0.1


def test_neither_distances_nor_gold_nor_direction_are_needed():
    rows, levels, ends = one_molecule()
    usual = fit_steps(traces_of(rows)).plateaus
    in_samples = fit_steps(traces_of(rows, None))
    assert not in_samples.in_nm
    assert in_samples.plateaus["length"] * STEP_NM == pytest.approx(usual["length"], abs=1e-5)
    assert_recovers(fit_steps(traces_of(rows.clip(max=0.02))), levels, ends)
    backwards = fit_steps(traces_of(rows[:, ::-1])).plateaus
    assert np.median(backwards["level_log_g0"]) == pytest.approx(
        np.median(usual["level_log_g0"]), abs=0.005
    )
    assert backwards["first_sample"][0] == rows.shape[1] - usual["stop_sample"][0]


def test_uneven_distances_and_missing_samples():
    rows, levels, ends = one_molecule()
    rows[:, GOLD_SAMPLES + 3 :: 7] = np.nan
    [block] = traces_of(rows).blocks
    # The stage moves twice as far for each sample from 0.3 nm after the rupture.
    steps_nm = np.where(np.arange(rows.shape[1]) < GOLD_SAMPLES + 60, STEP_NM, 2 * STEP_NM)
    distance_nm = np.tile(np.cumsum(steps_nm), len(rows)).astype(np.float32)
    steps = fit_steps(TraceSet((replace(block, distance_nm=distance_nm),)))
    assert_recovers(steps, levels, 2 * ends - 0.3)


def test_a_plateau_that_outlasts_the_record_is_not_its_floor():
    rows, levels, ends = one_molecule()
    steps, filtered = fit_and_filter(traces_of(rows[:, : GOLD_SAMPLES + 190]))
    outlasts = np.isfinite(levels) & (ends > 0.95)
    assert np.mean(classify(steps, filtered.probability).labels[outlasts] == 0) > 0.9
    assert steps.pulls["resolved_g0"][outlasts].max() < 2e-6


def test_the_floor_follows_time_and_a_leak():
    random, noise_g0 = np.random.default_rng(2), np.repeat([1e-7, 4e-6], [280, 20])
    leak_g0 = np.geomspace(1e-6, 1e-5, 300)
    for rows, field, truth in [
        (record(random, np.zeros((300, 1)), noise_g0), "noise_g0", noise_g0),
        (record(random, leak_g0[:, None]), "offset_g0", leak_g0),
    ]:
        traces = traces_of(rows)
        floors = noise_floors(traces, estimate_instrument(traces))
        assert np.quantile(np.abs(floors[field] / truth - 1), 0.98) < 0.25
        assert not fit_steps(traces).has_plateau.any()


def test_a_slow_tail_that_sets_in_halfway_is_no_plateau():
    random = np.random.default_rng(4)
    tails_g0 = random.lognormal(np.log(1e-4), 0.4, (400, 1)) / (1 + Z_NM / 4) ** 4
    rows = record(random, tails_g0 * (np.arange(400) >= 200)[:, None])
    assert fit_steps(traces_of(rows)).has_plateau.sum() <= 3


@pytest.mark.parametrize("change", [np.abs, lambda rows: rows + 1e-5])
def test_noise_that_rises_without_swinging_through_zero_is_no_plateau(change):
    rows = record(np.random.default_rng(6), np.zeros((300, 1)), np.repeat([1e-7, 3e-6], 150))
    rows[150:] = change(rows[150:])
    assert fit_steps(traces_of(rows)).has_plateau.sum() <= 3


def test_digitiser_steps_in_part_of_a_set_are_no_plateaus():
    rows = record(np.random.default_rng(3), np.zeros((400, 1)))
    rows[200:] = np.round(rows[200:] / 3e-6) * 3e-6
    assert fit_steps(traces_of(rows)).has_plateau.sum() <= 2


def test_one_trace_alone_is_fitted_as_in_its_set():
    rows, levels, _ = one_molecule()
    traces, row = traces_of(rows), int(np.flatnonzero(np.isfinite(levels))[70])
    steps, alone = fit_steps(traces), fit_trace(traces, row)
    assert alone.plateaus.tolist() == steps.plateaus[steps.plateaus["row"] == row].tolist()
    on_plateau = slice(alone.plateaus["first_sample"][0], alone.plateaus["stop_sample"][0])
    assert np.std(np.log10(alone.conductance_g0[on_plateau] / rows[row, on_plateau])) < 0.11
    assert np.isnan(alone.conductance_g0[:GOLD_SAMPLES]).all()


def test_the_most_jumps_and_a_plateau_to_the_end_fit_in_the_work_space():
    random = np.random.default_rng(5)
    off = np.arange(len(Z_NM)) // 33 % 2 + 0.35 * (np.arange(len(Z_NM)) > 480)
    switching = record(random, plateau(random, np.full(40, -2.5), 9.0) * 0.1**off)
    steps = fit_steps(traces_of([*switching, *one_molecule()[0]]))
    assert MAX_JUMPS < steps.pulls["plateaus"].max() <= MAX_SEGMENTS
    assert (steps.plateaus["length"] > 0).all()


def test_parts_join_to_the_whole():
    steps = fit_steps(traces_of(one_molecule()[0]))
    joined = Steps.join([steps.take(np.arange(100)), steps.take(np.arange(100, 300))])
    assert joined.candidates.tolist() == steps.candidates.tolist()


SAMPLES = st.one_of(st.floats(width=32), st.sampled_from([0.0, 1.0, 2.0**-10, 2.0**-14, 2.0**-23]))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(arrays(np.float32, st.integers(0, 200), elements=SAMPLES), max_size=4))
def test_any_samples_beside_ordinary_traces_give_plateaus_within_their_trace(odd):
    traces = traces_of([*one_molecule(count=24)[0], *odd])
    with np.errstate(over="ignore", invalid="ignore"):
        steps = fit_steps(traces)
    found = steps.candidates
    assert np.isfinite([found[name] for name in ("level_log_g0", "length", "evidence")]).all()
    assert (found["first_sample"] >= 0).all()
    assert (found["stop_sample"] <= traces.lengths[found["row"]]).all()
    assert len(classify(steps, np.full(len(traces), 0.9)).labels) == len(traces)
