import numpy as np
import polars as pl
import pytest

import junctura
from harness.reference_data import shared
from harness.traces.scans import histograms_result, peaks, scanned
from junctura.traces.traceset import TraceSet


def real(name, **read):
    return junctura.run("histograms", shared(f"traces/real/{name}"), read=read)


def synthetic(name, step_nm):
    matrix = np.load(shared(f"traces/synthetic/{name}.npz"))["conductance_g0"]
    return TraceSet.from_arrays(matrix, step_nm)


def test_rows_csv():
    run = real("rows-csv")
    assert (run.summary["traces"], run.summary["samples"]) == (48, 34416)
    assert run.summary["instrument"]["noise_floor_g0"] == pytest.approx(3e-8, rel=0.4)
    assert peaks(run.summary) == []
    # Twelve of them dip at the rupture and recover.
    assert run.table["length_samples"].min() > 50


def test_igor_block():
    summary = real("igor-block").summary
    counts = summary["sample_counts"]
    assert summary["samples"] == sum(counts.values()) == 1_000_000
    assert counts["zero"] + counts["negative"] == pytest.approx(320_000, abs=5000)
    assert summary["quality"]["closes again"] == 11
    # 60 Hz at 40 kHz.
    assert summary["instrument"]["ripple_period_samples"] == pytest.approx(667, rel=0.05)
    assert summary["settings"]["log_g_min"] > -3.6
    assert peaks(summary) == []
    assert peaks(summary, "gold")[0]["conductance_g0"] == pytest.approx(0.93, abs=0.03)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("rows-csv", {}),
        ("igor-block", {}),
        ("dna-matlab/MisMatch_1", {"unit": "volt", "gain_a_per_v": 1e-8, "bias_v": 0.15}),
    ],
)
def test_no_trap_is_a_peak_in_any_half(name, read):
    traces = junctura.read_traces(shared(f"traces/real/{name}"), **read).traces
    rng = np.random.default_rng(0)
    for _ in range(8):
        result = histograms_result(traces.take(rng.random(len(traces)) < 0.5))
        assert peaks(result.summary) == []
        assert name.startswith("dna") or result.summary["levels"] == []


def test_undershoot_and_closing_again_make_no_length():
    rows = junctura.run("histograms", shared("traces/real/rows-csv"), plateau_log_g_min=-6).table
    assert rows["plateau_length_samples"].count() == 48
    assert rows["plateau_length_samples"].min() > 10
    traces = junctura.read_traces(shared("traces/real/igor-block")).traces
    table = histograms_result(traces, plateau_log_g_min=-3).table.drop_nulls("length_nm")
    assert len(table) > 90
    assert (table["plateau_length_nm"] <= table["length_nm"]).all()


def test_the_classes_of_cryo():
    traces = synthetic("cryo", 0.005)
    subclass = pl.read_csv(shared("traces/synthetic/cryo.truth.csv"))["subclass"]
    high, low = (
        histograms_result(traces.take(subclass.eq_missing(name).to_numpy()))
        for name in ("high_start", "low_start")
    )
    assert (len(peaks(high.summary)), len(peaks(low.summary))) == (2, 1)
    # The chain precursor.
    assert low.table["gold_length_nm"].median() > 1.5 * high.table["gold_length_nm"].median()
    # The double Gaussian of the unsorted set finds the two plateaus of `high_start`.
    both = [
        sorted(p["center_log_g0"] for p in peaks(r.summary))
        for r in (high, histograms_result(traces, peaks=2))
    ]
    assert both[1] == pytest.approx(both[0], abs=0.06)


def test_push_pull_stream():
    summary = real("push-pull-stream", unit="g0").summary
    assert summary["traces"] == summary["traces_aligned"] == 8
    assert summary["instrument"]["saturation_g0"] == pytest.approx(3.3, abs=0.1)
    assert peaks(summary) == []


@pytest.mark.parametrize(
    ("folder", "bias_v", "traces"),
    [("MisMatch_1", 0.15, 3518), ("MisMatch_2", 0.1, 4019), ("PerfectMatch", 0.2, 2187)],
)
def test_dna_matlab(folder, bias_v, traces):
    summary = real(f"dna-matlab/{folder}", unit="volt", gain_a_per_v=1e-8, bias_v=bias_v).summary
    g0_per_volt = 1e-8 / bias_v / 7.748e-5
    assert summary["traces"] == summary["traces_aligned"] == traces
    assert summary["instrument"]["saturation_g0"] == pytest.approx(10.5556 * g0_per_volt, rel=0.01)
    # 16 bits over the amplifier's range.
    step_volts = summary["instrument"]["digitiser_step_g0"] / g0_per_volt
    assert step_volts == pytest.approx(2 * 10.5556 / 2**16, rel=0.01)
    assert summary["quality"]["ok"] > 0.99 * traces
    assert all(-4.5 < peak["center_log_g0"] < -2.3 for peak in summary["peaks"])
    is_alone = any(peak["level_log_g0"] is None for peak in peaks(summary))
    assert ("No level goes with" in " ".join(summary["notes"])) == is_alone


def test_a_faint_real_peak_on_a_sloping_background():
    folder = "dna-runs/PerfectMatch/Vbias_30mV_Amp_10nAV_RampRate_20_Freq_10kHz_A"
    [peak] = peaks(real(folder, unit="volt", gain_a_per_v=1e-8, bias_v=0.03).summary)
    assert peak["center_log_g0"] == pytest.approx(-2.85, abs=0.1)


@pytest.mark.parametrize(
    ("name", "step_nm", "count"), [("room-force", 0.005, 2), ("three-molecules", 0.008, 3)]
)
def test_one_peak_for_each_plateau(name, step_nm, count):
    assert len(peaks(histograms_result(synthetic(name, step_nm)).summary)) == count


@pytest.mark.parametrize("name", ["high", "low", "late_jump"])
def test_each_class_of_low_yield_has_one_peak(name):
    subclass = pl.read_csv(shared("traces/synthetic/low-yield.truth.csv"))["subclass"]
    traces = synthetic("low-yield", 0.008).take(subclass.eq_missing(name).to_numpy())
    [peak] = peaks(histograms_result(traces).summary)
    assert peak["center_stderr_decades"] < 0.05


def test_low_yield_keeps_its_late_jumps_and_its_blank_has_no_peak():
    traces = synthetic("low-yield", 0.008)
    truth = pl.read_csv(shared("traces/synthetic/low-yield.truth.csv"))
    late = (truth["subclass"] == "late_jump").fill_null(False).to_numpy()
    ended, whole = (scanned(traces, end_at_floor=end) for end in (True, False))
    plateau = ended.log_g_centers > -5
    np.testing.assert_array_equal(ended.counts[late][:, plateau], whole.counts[late][:, plateau])
    assert (
        peaks(histograms_result(traces.take((truth["kind"] == "tunnelling").to_numpy())).summary)
        == []
    )
