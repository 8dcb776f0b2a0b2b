"""A trace that is met twice counts once, and a run's table fits its own traces alone."""

import zipfile

import h5py
import numpy as np
import polars as pl
import pytest

import junctura
from harness.files import formats as plain
from harness.traces import samples
from junctura import InputError, TraceSet

COUNT = 120
NIGHT = samples.simulated().conductance_g0[:COUNT]


def zipped(folder):
    with zipfile.ZipFile(folder / "b.zip", "w") as archive:
        archive.write(folder / "a.npy", "a.npy")


def exported(folder):
    junctura.run("export", folder, read=samples.READ).save(folder.parent / "out")
    (folder.parent / "out/exported.csv").rename(folder / "b.csv")


COPIES = {
    "copy": lambda folder: np.save(folder / "b.npy", NIGHT),
    "newest first, as doubles": lambda folder: np.save(folder / "b.npy", NIGHT[::-1].astype(float)),
    "zip": zipped,
    "six digits": lambda folder: np.savetxt(folder / "b.csv", NIGHT, "%.6g", ","),
    "in siemens": lambda folder: np.savetxt(folder / "b.csv", NIGHT * plain.G0, "%.6g", ","),
    "six decimals": lambda folder: np.savetxt(folder / "b.csv", NIGHT, "%.6f", ","),
    "ten decimals": lambda folder: np.savetxt(folder / "b.csv", NIGHT, "%.10f", ","),
    "log of |G|": lambda folder: np.savetxt(folder / "b.csv", np.log10(np.abs(NIGHT)), "%.6g", ","),
    "export": exported,
}


@pytest.fixture
def night(tmp_path):
    (tmp_path / "night").mkdir()
    np.save(tmp_path / "night/a.npy", NIGHT)
    return tmp_path / "night"


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_keeps_its_rows_and_changes_no_number(night, copy):
    alone = junctura.run("histograms", night, read=samples.READ)
    COPIES[copy](night)
    both = junctura.run("histograms", night, read=samples.READ)
    assert (both.table["quality"] == "duplicate").to_list() == [False] * COUNT + [True] * COUNT
    assert both.table[:COUNT].select(alone.table.columns).equals(alone.table)
    assert sorted(both.table["duplicate_of"][COUNT:]) == list(range(COUNT))
    assert (both.summary["traces"], both.summary["duplicates"]) == (2 * COUNT, COUNT)
    for name in ("traces_used", "peaks"):
        assert both.summary[name] == alone.summary[name]
    assert any("120 duplicate traces" in note and "a.npy" in note for note in both.summary["notes"])


def test_traces_that_differ_only_near_the_floor_are_no_copies(night):
    np.save(night / "b.npy", NIGHT + np.float32(3e-7))
    assert "duplicates" not in junctura.run("export", night, read=samples.READ).summary


def test_copies_that_disagree_are_named(night):
    right, wrong = (
        junctura.read_traces(night, unit="volt", bias_v=0.1, gain_a_per_v=gain).with_columns(
            {"trace": [0, 1], "label": ["a", str(gain)]}
        )
        for gain in (1e-5, 1e-4)
    )
    notes = " ".join(junctura.run("export", [right, wrong]).summary["notes"])
    assert "120 of them are converted with another" in notes
    assert "1 of them have another 'label'" in notes


def test_rolling_files_count_each_trace_once(tmp_path):
    for number, start in enumerate(range(0, 61, 20)):
        np.save(tmp_path / f"{number}.npy", NIGHT[start : start + 60])
    run = junctura.run("export", tmp_path, read=samples.READ)
    assert (run.summary["traces"], run.summary["duplicates"]) == (COUNT, 4 * 60 - COUNT)


@pytest.mark.parametrize(
    "analysis", ["sort", "pca-nn", "cluster", "remove-tunnelling", "vector-classification"]
)
def test_analyses_and_their_figures_leave_out_repeats_across_datasets(analysis, night):
    np.save(night.parent / "again.npy", NIGHT[40:80])
    first, again = (
        junctura.read_traces(p, **samples.READ) for p in (night, night.parent / "again.npy")
    )
    alone, both = junctura.run(analysis, first), junctura.run(analysis, [first, again])
    assert both.table["class"].to_list() == [*alone.table["class"], *[None] * 40]
    repeats = both.table.filter(quality="duplicate")
    assert repeats["duplicate_of"].to_list() == list(range(40, 80))
    assert set(repeats["duplicate_of_dataset"]) == {"night"}
    assert both.figure_names == alone.figure_names
    for name in both.figure_names:
        assert both.figure(name).data


def test_random_labels_are_not_learnt_from_copies():
    traces = samples.simulated().conductance_g0[:300]
    labels = np.random.default_rng(0).choice(["a", "b"], len(traces))
    once, twice = (
        junctura.run(
            "supervised-nn",
            TraceSet.from_arrays(np.tile(traces, (times, 1)), 0.005),
            columns={"label": np.tile(labels, times)},
            column="label",
        )
        for times in (1, 2)
    )
    assert twice.summary["headline"] == once.summary["headline"]


def test_a_copy_can_be_selected_alone_and_has_its_originals_values(night):
    COPIES["six digits"](night)
    dataset = junctura.read_traces(night, **samples.READ)
    dataset = dataset.with_columns({"trace": [3, COUNT + 5], "label": ["x", "x"]})

    def taken(**where):
        table = junctura.run("export", dataset, where=where).result.without_duplicates().table
        return table["trace"].to_list()

    assert taken(label="x") == [3, 5]
    assert taken(label="x", file="b.csv") == [COUNT + 3, COUNT + 5]
    assert taken(quality="duplicate") == list(range(COUNT, 2 * COUNT))
    assert max(taken(quality="ok")) < COUNT


@pytest.fixture
def table(tmp_path):
    """A run's table, with the row number as `mark`, of traces in a folder that looks like a sum."""
    (tmp_path / "night/-0.1 V").mkdir(parents=True)
    np.save(tmp_path / "night/-0.1 V/a.npy", NIGHT)
    marks = {"mark": [f"-{n}" + "x" for n in range(COUNT)]}
    junctura.run("export", tmp_path / "night", read=samples.READ, columns=marks).save(
        tmp_path / "o"
    )
    return tmp_path / "o/table.csv"


def marks(path, table, **options):
    attached = junctura.read_traces(path, **options).with_columns(table).table["mark"]
    return attached.str.strip_chars("-x").cast(int).to_list()


def test_a_runs_table_fits_its_traces_wherever_they_are(table, tmp_path):
    assert marks(tmp_path / "night", table) == list(range(COUNT))
    assert marks(tmp_path / "night", table, unit="nanoampere", bias_v=0.1) == list(range(COUNT))
    assert marks(tmp_path / "o/exported.csv", table) == list(range(COUNT))
    others = samples.simulated().conductance_g0[COUNT : COUNT + 3]
    np.savetxt(tmp_path / "moved.txt", [*others, *NIGHT[:19:-1]], "%.6g")
    assert marks(tmp_path / "moved.txt", table) == [None] * 3 + list(range(COUNT - 1, 19, -1))
    moved = junctura.read_traces(tmp_path / "moved.txt").with_columns(pl.read_csv(table))
    assert "without 20 rows of other traces" in moved.report.notes[-1]


def test_it_fits_no_other_night_of_the_same_name_and_count(table, tmp_path):
    np.save(tmp_path / "night/-0.1 V/a.npy", samples.simulated().conductance_g0[COUNT : 2 * COUNT])
    with pytest.raises(InputError, match="other traces"):
        marks(tmp_path / "night", table)


def test_a_table_without_fingerprints_fits_a_folder_that_begins_with_a_minus(table, tmp_path):
    pl.read_csv(table).drop("fingerprint", "converted_fingerprint").write_csv(table)
    assert marks(tmp_path / "night", table) == list(range(COUNT))


def test_an_export_keeps_the_recordings_fingerprints_unless_it_is_edited(night, tmp_path):
    volts = {"unit": "volt", "bias_v": 0.1, "gain_a_per_v": 1e-5}
    run = junctura.run("export", night, read=volts, format="h5")
    run.save(tmp_path / "out")
    file = tmp_path / "out/exported.h5"
    assert junctura.read_traces(file).table["fingerprint"].equals(run.table["fingerprint"])
    with h5py.File(file, "r+") as edited:
        edited["conductance_g0"][1] *= 2
    is_kept = junctura.read_traces(file).table["fingerprint"] == run.table["fingerprint"]
    assert (~is_kept).arg_true().to_list() == [1]
