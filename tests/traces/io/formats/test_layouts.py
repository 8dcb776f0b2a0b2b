"""Each lab's layout, in a file written by its container's own library."""

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.files.formats import (
    G0,
    STEP_NM,
    assert_traces,
    cell,
    cycles,
    delft_text,
    igor_block,
    padded,
    pulls,
    ragged,
    read,
    save_ibw,
    save_mat,
    save_tdms,
    save_xlsx,
    statuses,
    table,
    with_x,
)
from junctura.core.errors import MissingOptionError
from junctura.core.spool import mapping_of

PULLS, RAGGED = pulls(), ragged()
LOG_XY = [with_x(np.log10(trace)) for trace in RAGGED]
X = np.arange(200) * STEP_NM
versions = pytest.mark.parametrize("version", ["5", "7.3"])


@given(
    count=st.sampled_from([1, 2, 3, 5, 8, 9, 40, 200, 450]),
    transposed=st.booleans(),
    logarithm=st.booleans(),
    uneven=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_rows_are_told_from_columns(tmp_path_factory, count, transposed, logarithm, uneven, seed):
    traces = ragged(count, seed) if uneven else pulls(count, seed=seed)
    matrix = np.log10(padded(traces)) if logarithm else padded(traces)
    path = tmp_path_factory.mktemp("m") / "a.npy"
    np.save(path, matrix.T if transposed else matrix)
    assert_traces(read(path), traces)


@pytest.mark.parametrize("count", [1, 2, 3, 12])
@pytest.mark.parametrize("axis", [np.arange(200), np.arange(1, 201), 1.7e9 + np.arange(200) * 100])
def test_an_index_or_time_column_is_no_trace(tmp_path, count, axis):
    np.savetxt(tmp_path / "a.txt", np.c_[axis, PULLS[:count].T])
    assert_traces(read(tmp_path), PULLS[:count])


@pytest.mark.parametrize("count", [2, 3, 12])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("index", [False, True])
def test_the_numbers_that_pandas_adds_are_no_samples(tmp_path, count, transposed, index):
    matrix = PULLS[:count].T if transposed else PULLS[:count]
    header = [""] * index + [str(i) for i in range(matrix.shape[1])]
    rows = np.c_[np.arange(len(matrix)), matrix] if index else matrix
    (tmp_path / "a.csv").write_text(table(rows, header=header))
    assert_traces(read(tmp_path), PULLS[:count])


def test_rows_may_start_with_a_name_and_a_label(tmp_path):
    header = ",".join(["name", "label", *(f"p{i}" for i in range(200))])
    lines = [f"pull {i},{i % 2},{line}" for i, line in enumerate(table(PULLS).splitlines())]
    (tmp_path / "a.csv").write_text("\n".join([header, *lines, ""]))
    reading = read(tmp_path)
    assert_traces(reading, PULLS)
    assert reading.rows["label"].to_list() == [0, 1] * 6


TEXTS = {
    "shared x": (table(np.c_[X, PULLS.T], "\t"), PULLS),
    "shared x row": (table(np.r_[[X], PULLS]), PULLS),
    "pairs": (table(padded([c for xy in LOG_XY for c in xy.T]).T), RAGGED),
    "concatenated": (table(np.concatenate(LOG_XY), "\t"), RAGGED),
    "NaN rows between": (table([r for xy in LOG_XY for r in (*xy, [np.nan] * 2)]), RAGGED),
    "long": (
        table(
            [(i, *row) for i, t in enumerate(RAGGED) for row in with_x(t) * [10, 1]],
            header=["trace", "Displacement (Å)", "G/G0"],
        ),
        RAGGED,
    ),
    "closing": (
        table(np.concatenate([with_x(t)[::-1] for t in RAGGED])),
        [trace[::-1] for trace in RAGGED],
    ),
    "named channels": (
        table(
            np.c_[X / 5, X * 1e-9, PULLS[0] * G0 * 1e5, np.full(200, 100), np.sin(X)],
            header=["t (s)", "z (m)", "Current (µA)", "Bias (mV)", "Force (nN)"],
        ),
        PULLS[:1],
    ),
}


@pytest.mark.parametrize("layout", TEXTS)
def test_text_with_distances(tmp_path, layout):
    text, traces = TEXTS[layout]
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    assert_traces(read(tmp_path), traces, STEP_NM)


@pytest.mark.parametrize("between", ["", "\n", "nan\n"])
def test_traces_end_to_end_in_one_column(tmp_path, between):
    text = between.join(table(np.c_[trace]) for trace in RAGGED)
    (tmp_path / "a.txt").write_text(f"Room temperature\n{text}")
    assert_traces(read(tmp_path), RAGGED)


def test_decimal_comma_volts_one_trace_per_file(tmp_path):
    for number, trace in enumerate(RAGGED, 1):
        text = table(np.c_[trace * G0 * 0.2 * 1e5]).replace(".", ",")
        (tmp_path / f"{number}Au_200mV_5Amp_.txt").write_text(text)
    with pytest.raises(MissingOptionError) as refusal:
        read(tmp_path)
    assert refusal.value.options == ("unit",)
    assert_traces(read(tmp_path, unit="volt", bias_v=0.2, gain_a_per_v=1e-5), RAGGED)


@pytest.mark.parametrize("container", ["ibw", "txt"])
def test_igor_block_with_an_unfinished_column(tmp_path, container):
    block = igor_block(PULLS)
    block[:, -1] = np.nan
    save = save_ibw if container == "ibw" else lambda p, m: np.savetxt(p, m, delimiter="\t")
    save(tmp_path / f"PullOutConductanceBlock_1.{container}", block)
    save_ibw(tmp_path / "PullOutConductanceBlockHist_1.ibw", np.arange(1000))
    save_ibw(tmp_path / "PullOutCurrentBlock_1.ibw", block[:202])
    reading = read(tmp_path)
    assert_traces(reading, [*PULLS[:-1], []], STEP_NM)
    assert reading.rows["bias_v"].to_list() == [0.025] * 11 + [None]
    assert list(statuses(reading).values()) == ["read", "companion", "companion"]


def test_igor_wave_states_unit_and_step(tmp_path):
    save_ibw(tmp_path / "a.ibw", PULLS[0] * G0 * 0.1, "A", (1e-11, "m"))
    assert_traces(read(tmp_path, bias_v=0.1), PULLS[:1], STEP_NM)


def test_xiamen_export(tmp_path):
    np.savez(
        tmp_path / "single_trace.npz",
        conductance_array=np.log10(PULLS),
        distance_array=X - np.linspace(0.3, 0.5, 12)[:, None],
        length_array=np.arange(12) / 10,
        additional_length=200,
    )
    np.savetxt(tmp_path / "WA-BJ_logHist.txt", np.c_[X, X])
    reading = read(tmp_path)
    assert_traces(reading, PULLS, STEP_NM)
    assert reading.rows["length_array"][3] == 0.3
    assert statuses(reading)["WA-BJ_logHist.txt"] == "companion"


@pytest.mark.parametrize("sign", [1, -1])
def test_xiamen_logarithmic_amplifier(tmp_path, sign):
    stream = cycles()[0] + 1e-6
    a, b = (4.0114, -13.614) if sign > 0 else (-3.9747, -13.265)
    volts = (np.log10(stream * G0 * 0.1) - b) / a
    save_tdms(tmp_path / "a.tdms", {"ai0": volts, "ai1": np.sin(np.arange(len(volts)))})
    with pytest.raises(MissingOptionError):
        read(tmp_path)
    calibration = {"log_positive": "4.0114, -13.614", "log_negative": "-3,9747 -13,265"}
    reading = read(tmp_path, unit="volt", bias_v=sign * 0.1, log_amplifier="pow10", **calibration)
    assert reading.rows["direction"].to_list() == ["breaking", "making"] * 6
    np.testing.assert_allclose(
        np.concatenate([t.conductance_g0 for t in reading.traces]), stream, 1e-5
    )


def test_tdms_states_its_unit_and_rate(tmp_path):
    save_tdms(tmp_path / "a.tdms", {"in": PULLS[0] * G0 * 1e8}, unit_string="nA", wf_increment=1e-3)
    assert_traces(read(tmp_path, bias_v=0.1, speed_nm_per_s=10), PULLS[:1], STEP_NM)


def test_delft_cycles(tmp_path):
    for number in (2, 10):
        text = delft_text(PULLS[number], PULLS[number + 1][::-1])
        (tmp_path / f"scan180226_38_{number}.dat").write_text(text)
    expected = [PULLS[2], PULLS[3][::-1], PULLS[10], PULLS[11][::-1]]
    reading = read(tmp_path, attenuation=5e-5)
    assert_traces(reading, expected, 200 * 300 * 5e-5 / 300)
    assert reading.rows["direction"].to_list() == ["breaking", "making"] * 2
    assert "`attenuation`" in read(tmp_path).report.detected["distance"]


@versions
def test_smaug_struct_keeps_empty_cells_in_place(tmp_path, version):
    cells = cell([*LOG_XY[:3], np.empty((0, 0)), *LOG_XY[3:]])
    save_mat(tmp_path / "a.mat", {"OPV3": {"Traces": cells, "NoiseFloor": 1e-6}}, version)
    reading = read(tmp_path)
    assert_traces(reading, [*RAGGED[:3], [], *RAGGED[3:]], STEP_NM)
    assert reading.rows["problem"].is_not_null().arg_true().to_list() == [3]


@versions
def test_older_smaug_struct_with_stated_units(tmp_path, version):
    fields = {f"Trace{i + 1}": with_x(trace / 100) * [1e3, 1] for i, trace in enumerate(RAGGED)}
    fields |= {"y_Log": 0.0, "x_units": "pm", "y_units": "G_0", "Ntraces": 12.0}
    save_mat(tmp_path / "a.mat", {"T": fields}, version)
    assert_traces(read(tmp_path), [trace / 100 for trace in RAGGED], STEP_NM)


@versions
def test_clustering_benchmark_with_labels(tmp_path, version):
    labels = np.arange(12.0)[:, None] % 7 + 1
    save_mat(tmp_path / "Data.mat", {"Data": cell(LOG_XY), "Labels": labels}, version)
    reading = read(tmp_path)
    assert_traces(reading, RAGGED, STEP_NM)
    assert reading.rows["Labels"].to_list() == [1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4, 5]


@versions
def test_matlab_matrix_and_nested_struct(tmp_path, version):
    save_mat(tmp_path / "a.mat", {"data": np.log10(PULLS), "note": "blank"}, version)
    assert_traces(read(tmp_path / "a.mat"), PULLS)
    save_mat(tmp_path / "b.mat", {"Data": {"Data": cell([with_x(t) for t in RAGGED])}}, version)
    assert_traces(read(tmp_path / "b.mat"), RAGGED, STEP_NM)


@versions
def test_matlab_struct_array(tmp_path, version):
    structs = np.empty((1, 12), [("z_nm", object), ("G", object)])
    for index, trace in enumerate(RAGGED):
        structs[0, index] = tuple(with_x(trace).T)
    save_mat(tmp_path / "a.mat", {"pulls": structs}, version)
    assert_traces(read(tmp_path), RAGGED, STEP_NM)


def test_smbj_folders_state_gain_and_bias(tmp_path):
    folder = tmp_path / "Vbias_200mV_Amp_10nAV_RampRate_10_Freq_10kHz"
    folder.mkdir()
    volts = [np.c_[np.arange(len(t)) / 1e4, t * 1e-3 * G0 * 0.2 / 1e-8] for t in RAGGED]
    save_mat(folder / "Data_A.mat", {"Data_A": cell(volts).T})
    save_mat(tmp_path / "parameters.mat", {"Amp": [1e-8] * 9, "Vbias": [0.2] * 9})
    reading = read(tmp_path, unit="volt")
    assert_traces(reading, [trace * 1e-3 for trace in RAGGED], 0.004)
    assert reading.report.detected["bias_v"] == "0.2, from the folder's name"
    assert statuses(reading)["parameters.mat"] == "companion"


def test_budapest_blocks(tmp_path):
    with h5py.File(tmp_path / "break_junction_1.h5", "w") as file:
        for number in (10, 9):
            for side, trace in (("pull", PULLS[number]), ("push", PULLS[number - 5][::-1])):
                dataset = file.create_dataset(f"{side}/trace_{number}/conductance", data=trace)
                dataset.attrs.update({"z0": 3.0, "dz": 1e-3, "R_serial": 1e5})
                file[f"{side}/trace_{number}/hold_index"] = np.empty(0)
            file[f"pull/trace_{number}/conductance"].attrs["bias_mv"] = 100
    reading = read(tmp_path, piezo_nm_per_v=10)
    assert_traces(reading, [PULLS[9], PULLS[4][::-1], PULLS[10], PULLS[5][::-1]], STEP_NM)
    assert reading.rows.select("direction", "cycle", "bias_v").row(3) == ("making", 10, 0.1)


def test_hdf5_group_for_each_trace(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs.update({"bias_v": 0.1, "step_nm": STEP_NM})
        for number, trace in enumerate(RAGGED):
            file[f"trace_{number}/current"] = trace * G0 * 0.1
            file[f"trace_{number}/current"].attrs["units"] = "A"
    assert_traces(read(tmp_path), RAGGED, STEP_NM)


def test_npz_of_ragged_traces(tmp_path):
    np.savez(tmp_path / "a.npz", *RAGGED)
    assert_traces(read(tmp_path), RAGGED)


def test_two_likely_arrays_need_a_choice(tmp_path):
    np.savez(tmp_path / "a.npz", raw=PULLS, kept=PULLS[:9])
    with pytest.raises(MissingOptionError, match="kept, raw"):
        read(tmp_path)
    assert_traces(read(tmp_path, channel="kept"), PULLS[:9])


def test_spreadsheet_with_a_title_and_a_sheet_of_notes(tmp_path):
    rows = [["Monday"], [], ["z (nm)", "G (S)", "G (S)"], *np.c_[X, PULLS[:2].T * G0].tolist()]
    save_xlsx(tmp_path / "a.xlsx", {"notes": [["fresh tip"]], "pulls": rows})
    assert_traces(read(tmp_path), PULLS[:2], STEP_NM)


def test_zeros_that_pad_logarithms_are_no_gold_plateau(tmp_path):
    np.save(tmp_path / "a.npy", np.nan_to_num(np.log10(padded(RAGGED))))
    assert_traces(read(tmp_path), RAGGED)


def test_labels_truth_and_histograms_are_never_traces(tmp_path):
    np.savetxt(tmp_path / "a.csv", padded(RAGGED), delimiter=",")
    counts, edges = np.histogram(np.log10(PULLS), 100, (-8, 1))
    np.savetxt(tmp_path / "Labels.txt", np.arange(12) % 2)
    np.savetxt(tmp_path / "classes.txt", np.arange(12) % 2)
    np.savetxt(tmp_path / "b.txt", np.c_[edges[1:], counts / 12])
    np.savetxt(tmp_path / "c.txt", np.histogram2d(np.tile(X, 12), np.log10(PULLS).ravel(), 40)[0])
    rows = "".join(f"{i},molecular,{1 + i / 7}\n" for i in range(12))
    (tmp_path / "d.csv").write_text(f"trace,kind,rupture_force_nn\n{rows}")
    for options in ({}, {"unit": "g0"}):
        reading = read(tmp_path, **options)
        assert_traces(reading, RAGGED)
        assert len(reading.report.files) == 6


def test_noise_is_refused_until_a_layout_is_given(tmp_path):
    noise = np.random.default_rng(0).uniform(size=(30, 40))
    np.save(tmp_path / "a.npy", noise)
    with pytest.raises(MissingOptionError, match="`layout`"):
        read(tmp_path, unit="g0")
    assert_traces(read(tmp_path, unit="g0", layout="columns"), noise.T)


def test_a_large_float32_matrix_is_used_in_place(tmp_path):
    np.save(tmp_path / "a.npy", np.tile(padded(RAGGED).astype(np.float32), (900, 1)))
    [block] = read(tmp_path).traces.blocks
    assert len(mapping_of(block.conductance_g0)) == (tmp_path / "a.npy").stat().st_size
    assert (block.stops - block.starts).tolist() == [len(trace) for trace in RAGGED] * 900


def test_a_measured_falling_piezo_column_is_no_trace(tmp_path):
    piezo = 5 - X + np.random.default_rng(0).normal(0, 0.01, 200)
    np.savetxt(tmp_path / "a.txt", np.c_[piezo, PULLS[0]])
    assert_traces(read(tmp_path), PULLS[:1])


def test_another_channel_is_not_taken_for_a_trace(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.c_[X, PULLS[0], 295 + np.sin(X * 30)])
    with pytest.raises(MissingOptionError, match="`channel`"):
        read(tmp_path)
    assert_traces(read(tmp_path, channel=2), PULLS[:1])


def test_igor_block_with_an_aborted_first_pull_and_an_odd_setting(tmp_path):
    block = igor_block(PULLS)
    block[:, 0], block[:, -1], block[-10, 3] = np.nan, 0, 0
    save_ibw(tmp_path / "PullOutConductanceBlock_1.ibw", block)
    assert_traces(read(tmp_path), [[], *PULLS[1:-1], []], STEP_NM)


def test_an_igor_unit_of_over_three_letters_is_read(tmp_path):
    [trace] = pulls(1, 400)
    save_ibw(tmp_path / "a.ibw", trace, step=(10 * STEP_NM, "Angstrom"))
    assert_traces(read(tmp_path, unit="g0"), [trace], STEP_NM)


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_a_numpy_field_with_a_greek_mu_keeps_its_unit(tmp_path):
    [trace] = pulls(1, 400)
    np.save(tmp_path / "a.npy", np.rec.fromarrays([trace * G0 * 1e5], names=["current (\u03bcA)"]))
    assert_traces(read(tmp_path, bias_v=0.1), [trace])
