"""Text that a trace file states for each trace."""

import csv
import io

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from harness.files.formats import assert_traces, padded, ragged, read
from junctura.core.errors import InputError
from junctura.tables import text_matrix

TRACES = ragged(9)
CLASSES = ["P", "Q", "P", None, "none", "7", "Q", "P", "Q"]
WIDTH = max(map(len, TRACES))
SAMPLES = [["" if np.isnan(x) else f"{x:.6e}" for x in row] for row in padded(TRACES)]
NAMED, NUMBERED = ([f"{stem}{n}" for n in range(WIDTH)] for stem in ("g", ""))


def written(rows, separator=",", ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(rows)
    return text.getvalue()


def appended(heading=NAMED, classes=CLASSES):
    return [[*heading, "class"], *([*row, c] for row, c in zip(SAMPLES, classes, strict=True))]


def read_text(folder, text):
    (folder / "a.csv").write_bytes(text.encode())
    return read(folder / "a.csv", unit="g0")


TABLES = {
    "first": [[row[-1], *row[:-1]] for row in appended()],
    "last": appended(),
    "before a number": [[*row, n or "force"] for n, row in enumerate(appended())],
    "with an index": [[n - 1 if n else "", *row] for n, row in enumerate(appended(NUMBERED))],
}


@pytest.mark.parametrize("name", TABLES)
def test_a_tables_text_becomes_a_column_across_chunks_and_comments(name, tmp_path, monkeypatch):
    monkeypatch.setattr(text_matrix, "_CHUNK_BYTES", 2**15)
    rows = TABLES[name]
    reading = read_text(tmp_path, written([*rows[:3], [], ["# new tip"], *rows[3:], rows[0]]))
    assert_traces(reading, TRACES)
    assert reading.rows["class"].to_list() == CLASSES


def test_a_heading_of_numbers_still_names_the_text(tmp_path):
    reading = read_text(tmp_path, written(appended(NUMBERED)))
    assert reading.traces.lengths.tolist() == list(map(len, TRACES))
    assert reading.rows["class"].to_list() == CLASSES


@settings(max_examples=15)
@given(
    texts=st.lists(st.from_regex(r'x[xé ,;"]{0,4}y', fullmatch=True), min_size=9, max_size=9),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_quoted_text_at_both_ends_comes_back(tmp_path_factory, texts, separator, ending):
    rows = [[a, *row] for a, row in zip(["tip", *texts[::-1]], appended(NAMED, texts), strict=True)]
    reading = read_text(tmp_path_factory.mktemp("quoted"), written(rows, separator, ending))
    assert_traces(reading, TRACES)
    assert reading.rows.select("tip", "class").rows() == list(zip(texts[::-1], texts, strict=True))


def test_a_spoilt_sample_beside_a_column_of_text_is_still_refused(tmp_path):
    rows = appended()
    rows[5][100] = "oops"
    with pytest.raises(InputError, match=r"line 6: .* is not a number"):
        read_text(tmp_path, written(rows))


def save_h5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name] = values if name == "traces" else values.astype(object)


def save_cells(path, arrays):
    savemat(path, {n: v if n == "traces" else v.astype(object) for n, v in arrays.items()})


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npz", lambda path, arrays: np.savez(path, **arrays)),
        ("a.mat", savemat),
        ("cells.mat", save_cells),
        ("a.h5", save_h5),
    ],
)
def test_an_array_of_strings_becomes_a_column_that_importing_does_not_act_on(name, save, tmp_path):
    texts = np.array([each or "" for each in CLASSES])
    save(tmp_path / name, {"traces": padded(TRACES), "class": texts, "problem": texts})
    reading = read(tmp_path / name, unit="g0")
    assert_traces(reading, TRACES)
    assert reading.rows["class"].to_list() == reading.rows["source_problem"].to_list() == CLASSES
    assert reading.rows["problem"].null_count() == len(TRACES)
