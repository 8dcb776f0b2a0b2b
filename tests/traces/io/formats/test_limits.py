"""Archives, bad files among good ones, and files that declare more than they hold."""

import io
import struct
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
import xlsxwriter
from numpy.lib import format as npy_format
from scipy.io import savemat
from scipy.sparse import eye

from harness.files.formats import (
    assert_traces,
    cell,
    cycles,
    pulls,
    read,
    save_ibw,
    save_tdms,
    statuses,
    table,
    zipped,
)
from junctura.core.errors import InputError
from junctura.core.sources import SourceFile, find_sources
from junctura.traces.io.assembly import reading as preview
from junctura.traces.io.assembly.reading import read_traces
from junctura.traces.io.formats import base, registry
from junctura.traces.io.options import ReadOptions

PULLS = pulls()
CSV = table(PULLS)


def assert_refused_cheaply(path, cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{path.name}.*{cause}"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_litter_and_notes_are_listed_as_skipped(tmp_path):
    litter = ["__MACOSX/._a.csv", ".DS_Store", "Thumbs.db", "README.md", "lab notes.txt"]
    members = {
        "a.csv": CSV,
        **dict.fromkeys(litter, "Fresh tip at 10:30.\nBias 0.1 V, 500 pulls\n"),
    }
    (tmp_path / "x.zip").write_bytes(zipped(members))
    expected = {"x.zip/a.csv": "read", **{f"x.zip/{name}": "skipped" for name in litter}}
    assert statuses(read(tmp_path)) == expected


@pytest.mark.parametrize("bad", ["", "1,2,3\n", "0.98\n0.97\nabc\n" + "0.1\n" * 20])
def test_one_bad_file_among_a_thousand(tmp_path, bad):
    texts = [table(np.c_[trace[:90]]) for trace in PULLS]
    members = {f"{n}.txt": bad if n == 500 else texts[n % 12] for n in range(1000)}
    (tmp_path / "x.zip").write_bytes(zipped(members))
    reading = read(tmp_path)
    assert reading.rows["file"].to_list() == [f"x.zip/{n}.txt" for n in range(1000) if n != 500]
    assert [f.name for f in reading.report.files if f.status == "failed"] == ["x.zip/500.txt"]


def test_a_preview_samples_every_folder(tmp_path):
    members = {f"{day}/{n}.csv": CSV for day in "abc" for n in range(30)}
    (tmp_path / "x.zip").write_bytes(zipped(members))
    reading = read(tmp_path, limit_traces=27)
    assert reading.rows["file"].value_counts()["count"].to_list() == [3] * 9
    assert list(statuses(reading).values()).count("read") == 9


def test_a_zip_cannot_reach_outside(tmp_path):
    (tmp_path / "secret.csv").write_text(CSV)
    link = zipfile.ZipInfo("link.csv")
    link.external_attr = 0o120777 << 16
    members = {"a.csv": CSV, "../up.csv": CSV, f"{tmp_path}/abs.csv": CSV, link: "secret.csv"}
    (tmp_path / "x.zip").write_bytes(zipped(members))
    assert sorted(statuses(read(tmp_path / "x.zip")).values()) == ["failed"] * 3 + ["read"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["secret.csv", "x.zip"]


def test_zip_expansion_and_nesting(tmp_path):
    data = bytearray(zipped({"a.csv": CSV}))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 2**31)
    (tmp_path / "bomb.zip").write_bytes(data)
    assert_refused_cheaply(tmp_path / "bomb.zip", "200 times")
    nested = zipped({"a.csv": CSV})
    for _ in range(3):
        nested = zipped({"in.zip": nested})
    (tmp_path / "deep.zip").write_bytes(nested)
    assert_refused_cheaply(tmp_path / "deep.zip", "nested")


def test_file_size_and_count(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(base, "MAX_FILES", 3)
    (tmp_path / "a.csv").write_text(CSV)
    assert_refused_cheaply(tmp_path / "a.csv", "larger than")
    (tmp_path / "x.zip").write_bytes(zipped(dict.fromkeys("abcd", "1")))
    with pytest.raises(InputError, match="over 3 files"):
        read(tmp_path)


@pytest.mark.parametrize("way", ["link", "virtual", "raw"])
def test_hdf5_cannot_reach_outside(tmp_path, way):
    with h5py.File(tmp_path / "secret.h5", "w") as file:
        file["g"] = PULLS
    PULLS.tofile(tmp_path / "secret.bin")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if way == "link":
            file["a"] = h5py.SoftLink("/g")
            file["g"] = h5py.ExternalLink(tmp_path / "secret.h5", "g")
        elif way == "virtual":
            layout = h5py.VirtualLayout(PULLS.shape, "f8")
            layout[:] = h5py.VirtualSource(str(tmp_path / "secret.h5"), "g", PULLS.shape)
            file.create_virtual_dataset("g", layout)
        else:
            raw = [(tmp_path / "secret.bin", 0, PULLS.nbytes)]
            file.create_dataset("g", PULLS.shape, "f8", external=raw)
    assert_refused_cheaply(tmp_path / "a.h5", "another file")


def test_hdf5_cycles_end(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/g"] = PULLS
        file["run/again"] = file["run"]
    assert_traces(read(tmp_path), PULLS)


def test_declared_sizes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("g", (10**6, 10**4), "f8", chunks=(10, 10))
    assert_refused_cheaply(tmp_path / "a.h5", "declares")

    header = io.BytesIO()
    npy_format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 9)}
    )
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    (tmp_path / "a.npz").write_bytes(zipped({"g.npy": header.getvalue()}))
    assert_refused_cheaply(tmp_path / "a.npy", "declares")
    assert_refused_cheaply(tmp_path / "a.npz", "declares")

    savemat(tmp_path / "a.mat", {"cells": cell(list(PULLS))})
    save_ibw(tmp_path / "a.ibw", PULLS)
    for name, offset in (("a.mat", 160), ("a.ibw", 76)):
        data = bytearray((tmp_path / name).read_bytes())
        struct.pack_into("<i", data, offset, 2**30)
        (tmp_path / name).write_bytes(data)
        assert_refused_cheaply(tmp_path / name, "declares")

    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    assert_refused_cheaply(tmp_path / "a.xlsx", "spans")

    (tmp_path / "a.csv").write_text("0.5," * 50_000 + "\n" + "0.5\n" * 50_000)
    with pytest.raises(InputError, match="declares"):
        read(tmp_path / "a.csv")


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", cell(list(PULLS)))
    np.savez(tmp_path / "a.npz", g=cell(list(PULLS)))
    assert_refused_cheaply(tmp_path / "a.npy", "pickled")
    assert_refused_cheaply(tmp_path / "a.npz", "pickled")


def test_other_matlab_classes_are_passed_over(tmp_path):
    others = {"sparse": eye(30).tocsc(), "complex": np.ones(30) * 1j}
    savemat(tmp_path / "a.mat", {**others, "run": {**others, "g": PULLS}})
    assert_traces(read(tmp_path), PULLS)


def test_more_zips_than_stay_open(tmp_path):
    for number in range(20):
        (tmp_path / f"{number}.zip").write_bytes(zipped({"in.zip": zipped({"a.csv": CSV})}))
    seen = []
    reading = read_traces(
        find_sources([tmp_path]), ReadOptions(), progress=lambda f, _: seen.append(f)
    )
    assert_traces(reading, np.tile(PULLS, (20, 1)))
    assert seen == sorted(seen) and seen[-1] == 1


def test_a_preview_reads_only_the_head_of_a_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(preview, "PREVIEW_VALUES", 1000)
    save_tdms(tmp_path / "a.tdms", {"G": cycles(30)[0]})
    reading = read(tmp_path, limit_traces=100)
    assert 2 <= len(reading.traces) <= 4
    assert "truncated" not in " ".join(reading.report.notes)


def test_text_that_is_not_unicode(tmp_path):
    unit = np.full(1, 0xFFFFFF, "<u4").view("<U1")
    np.savez(tmp_path / "a.npz", g=PULLS, unit=unit)
    assert_refused_cheaply(tmp_path / "a.npz", "not Unicode")
    (tmp_path / "b.csv").write_text(CSV)
    reading = read_traces([SourceFile("5 \udcb5M.csv", tmp_path / "b.csv")], ReadOptions())
    assert reading.rows["file"][0] == r"5 \udcb5M.csv"
