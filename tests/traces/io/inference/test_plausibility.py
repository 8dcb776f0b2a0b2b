"""Files that look like a plainer layout than they are."""

import h5py
import numpy as np
import pytest

from harness.files.formats import (
    G0,
    STEP_NM,
    assert_traces,
    padded,
    pulls,
    ragged,
    read,
    table,
    with_x,
)
from junctura.core.errors import InputError, MissingOptionError

PULLS = pulls(12, 400)
X = np.arange(400) * STEP_NM
BIASES_V = np.tile([0.1, 0.2], 6)
NANOAMPERES = PULLS * G0 * BIASES_V[:, None] * 1e9
LONG = np.c_[np.repeat(np.arange(12), 400), np.tile(X, 12), PULLS.ravel()]


def names(form):
    return [form.format(i) for i in range(12)]


@pytest.fixture
def read_text(tmp_path):
    def save_and_read(text, encoding="utf-8", **options):
        (tmp_path / "a.csv").write_text(text, encoding=encoding)
        return read(tmp_path, **options)

    return save_and_read


@pytest.mark.parametrize("container", ["h5", "npz", "csv"])
def test_each_trace_has_its_own_bias(tmp_path, container):
    path = tmp_path / f"a.{container}"
    if container == "h5":
        with h5py.File(path, "w") as file:
            for name, current, bias_v in zip(names("trace_{}"), NANOAMPERES, BIASES_V, strict=True):
                file.create_dataset(name, data=current).attrs.update(units="nA", bias_v=bias_v)
    elif container == "npz":
        np.savez(path, current_nA=NANOAMPERES, bias_mV=BIASES_V * 1000)
    else:
        rows = np.c_[LONG[:, 0], NANOAMPERES.ravel(), np.repeat(BIASES_V, 400)]
        path.write_text(table(rows, header=["trace", "I (nA)", "Bias (V)"]))
    reading = read(path)
    assert_traces(reading, PULLS)
    assert reading.rows["bias_v"].to_numpy() == pytest.approx(BIASES_V)


def test_a_bias_that_changes_in_comments_is_refused(read_text):
    pairs = zip(BIASES_V, NANOAMPERES, strict=True)
    with pytest.raises(InputError, match="`bias_v` changes"):
        read_text(
            "".join(f"# bias: {v} V\n{table(np.c_[X, i])}" for v, i in pairs), unit="nanoampere"
        )


TABLES = {
    "natural logarithm": table(np.c_[X, np.log(PULLS.T)], header=["z (nm)", *["ln(G/G0)"] * 12]),
    "long, with an index": table(np.c_[np.arange(4800), LONG], header=["", "trace", "z_nm", "G"]),
    "long, by distance": table(LONG[np.argsort(LONG[:, 1])], header=["trace", "z_nm", "G"]),
    "a mean column": table(
        np.c_[X, PULLS.T, PULLS.mean(0)], header=["z_nm", *names("G{}"), "Mean"]
    ),
    "t0, t1": table(np.c_[X, PULLS.T], header=["z_nm", *names("t{}")]),
    "ångström": table(np.c_[X * 10, PULLS.T], header=["Distance (Å)", *names("pull {}")]),
}


@pytest.mark.parametrize("name", TABLES)
def test_named_columns(read_text, name):
    assert_traces(read_text(TABLES[name], "cp1252"), PULLS, STEP_NM)


def test_a_label_after_the_samples(read_text):
    header = [*(f"p{i}" for i in range(400)), "label"]
    reading = read_text(table(np.c_[PULLS, np.arange(12) % 2], header=header))
    assert_traces(reading, PULLS)
    assert reading.rows["label"].to_list() == [0, 1] * 6


def test_whole_numbers_above_the_samples(read_text):
    assert_traces(read_text("12,400\n" + table(PULLS)), PULLS)
    assert_traces(read_text("0\n" + table(np.c_[PULLS[0]])), PULLS[:1])


def test_ragged_columns_parted_by_spaces(read_text):
    traces = ragged()
    fixed = "".join("".join(f"{v:15.6e}" for v in row) + "\n" for row in padded(traces).T)
    assert_traces(read_text(fixed.replace("nan", "   ")), traces)
    with pytest.raises(InputError, match="parted by spaces"):
        read_text(fixed.replace(" " * 12 + "nan", ""))


def test_results_beside_the_traces_are_no_traces(read_text, tmp_path):
    counts, edges = np.histogram(np.log10(PULLS), 200, (-7, 1))
    np.savetxt(tmp_path / "b.txt", np.c_[edges[1:], counts / 12])
    np.savetxt(tmp_path / "c.txt", np.tile(X, (12, 1)))
    np.savetxt(tmp_path / "d.txt", np.random.default_rng(0).uniform(0.1, 1, 30))
    assert_traces(read_text(table(PULLS)), PULLS)


@pytest.mark.parametrize(
    "text",
    [
        table(np.c_[X, PULLS[0]], header=["Time", "Voltage"]),
        table(PULLS.T * 1.55, header=names("G{}")),
        table(PULLS[:5] * 1.55),
        table(np.c_[X, PULLS[:2].T], header=["z (nm)", "G1 (nS)", "G2 (µS)"]),
    ],
    ids=["voltage", "G0 as a number", "few volts", "two units"],
)
def test_other_units_do_not_pass_beside_g0(read_text, tmp_path, text):
    np.save(tmp_path / "b.npy", PULLS)
    if "nS" in text:
        assert "differ in unit" in "".join(f.detail for f in read_text(text).report.files)
    else:
        stray, sound = read_text(text).report.files
        assert (stray.status, "`unit`" in stray.detail, sound.rows) == ("failed", True, len(PULLS))


@pytest.mark.parametrize("folder", ["Vbias_0_2V_Amp_10nAV", "Gate_500mV_Amp_10nAV"])
def test_a_doubtful_folder_name_gives_no_bias(tmp_path, folder):
    (tmp_path / folder).mkdir()
    np.save(tmp_path / folder / "a.npy", PULLS)
    with pytest.raises(MissingOptionError, match="`bias_v`"):
        read(tmp_path, unit="volt")


def test_a_bias_that_overrules_a_folders_is_pointed_out(tmp_path):
    for folder in ("Vbias_100mV_Amp_10nAV", "Vbias_200mV_Amp_10nAV"):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "a.npy", PULLS)
    notes = read(tmp_path, unit="volt", bias_v=0.1).report.notes
    [note] = [note for note in notes if "`bias_v`" in note]
    assert "set to 0.1, though the folder's name says 0.2" in note


def test_x_is_not_taken_as_nm_against_the_evidence(read_text):
    steps = table(np.c_[X, PULLS.T], header=["Distance (steps)", *names("pull {}")])
    assert_traces(read_text(steps), PULLS)
    assert_traces(read_text(table(np.c_[X, PULLS.T]), speed_nm_per_s=3), PULLS, 3 * STEP_NM)
    labview = "X_Dimension\tTime\n" + table(with_x(PULLS[0]), "\t", ["X_Value", "Untitled"])
    assert_traces(read_text(labview), PULLS[:1])


def test_measured_x_with_jitter(read_text):
    x = LONG[:, 1] + np.random.default_rng(0).normal(0, 0.008, 4800)
    assert read_text(table(np.c_[x, LONG[:, 2]])).traces.lengths.tolist() == [400] * 12


def test_a_file_of_closing_traces_is_marked(read_text, tmp_path):
    np.save(tmp_path / "b.npy", PULLS)
    reading = read_text(table(PULLS[:, ::-1]))
    assert reading.rows["direction"].to_list() == ["making"] * 12 + ["breaking"] * 12


@pytest.mark.parametrize("fill", [0, np.nan])
@pytest.mark.parametrize("unused", [4, 12, 100])
@pytest.mark.parametrize("down", [False, True])
def test_a_matrix_that_was_never_filled_keeps_its_direction(tmp_path, fill, unused, down):
    matrix = np.r_[PULLS, np.full((unused, 400), fill)]
    np.save(tmp_path / "a.npy", matrix.T if down else matrix)
    reading = read(tmp_path)
    assert_traces(reading, [*PULLS, *[[]] * unused])
    assert reading.rows["problem"].count() == unused


@pytest.mark.parametrize("level_g0", [3.3, 1e-7])
def test_a_run_of_dead_traces_never_turns_the_matrix(tmp_path, level_g0):
    for dead in (3, 8, 20, 30):
        noise = np.random.default_rng(dead).normal(1, 0.01, (dead, 400))
        matrix = np.r_[pulls(30, 400), level_g0 * noise]
        np.save(tmp_path / "a.npy", matrix)
        try:
            reading = read(tmp_path, unit="g0")
        except MissingOptionError as refusal:
            assert dead > 8 and refusal.options == ("layout",)
            reading = read(tmp_path, unit="g0", layout="rows")
        assert_traces(reading, matrix)


def test_zeros_are_padding_but_not_where_they_are_the_floor(tmp_path):
    np.save(tmp_path / "a.npy", np.nan_to_num(padded(ragged())))
    assert_traces(read(tmp_path), ragged())
    np.save(tmp_path / "a.npy", PULLS.round(4))
    assert_traces(read(tmp_path), PULLS.round(4))


@pytest.mark.parametrize("count", [1, 12])
def test_falling_distances_are_not_times(tmp_path, count):
    closing = PULLS[:count, ::-1]
    rows = np.concatenate([with_x(trace)[::-1] for trace in PULLS[:count]])
    (tmp_path / "a.txt").write_text(table(rows))
    assert_traces(read(tmp_path, unit="g0", speed_nm_per_s=10), closing, STEP_NM)


@pytest.mark.parametrize("name", ["data", "data_columns"])
def test_the_name_of_an_array_is_not_taken_for_its_layout(tmp_path, name):
    """Unlike columns may be other channels, and are refused. Unlike rows are traces."""
    traces = np.array([PULLS[0], PULLS[1] * 1e-3])
    np.savez(tmp_path / "a.npz", **{name: traces})
    assert_traces(read(tmp_path, unit="g0"), traces)
