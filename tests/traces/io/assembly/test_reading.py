"""The reference sets, from a folder and from a zip."""

import shutil

import numpy as np
import pytest

from harness.files.formats import G0, read, statuses
from harness.reference_data import shared
from junctura.core.errors import MissingOptionError


@pytest.fixture(params=["folder", "zip"])
def real(request, tmp_path):
    def path(name):
        folder = shared(f"traces/real/{name}")
        is_zip = request.param == "zip"
        return shutil.make_archive(tmp_path / "set", "zip", folder) if is_zip else folder

    return path


def test_rows_csv(real):
    traces = read(real("rows-csv")).traces
    lengths = traces.lengths
    assert (len(traces), lengths.sum(), lengths.min(), lengths.max()) == (48, 34_416, 266, 3133)
    assert np.isnan(traces.step_nm).all()


def test_igor_block(real):
    reading = read(real("igor-block"))
    assert reading.traces.lengths.tolist() == [10_000] * 100
    assert reading.traces.step_nm == pytest.approx(0.0005)
    assert set(reading.rows["bias_v"]) == {0.025}
    assert np.mean([t.conductance_g0 <= 0 for t in reading.traces]) == pytest.approx(
        0.32, abs=0.005
    )
    assert list(statuses(reading).values()) == ["read", "companion", "companion", "companion"]


def test_push_pull_stream(real):
    with pytest.raises(MissingOptionError) as refusal:
        read(path := real("push-pull-stream"))
    assert refusal.value.likely_units[0] == "g0"
    reading = read(path, unit="g0")
    assert not [note for note in reading.report.tagged_notes if note.kind == "implausible_unit"]
    assert reading.rows["direction"].to_list() == ["making", "breaking"] * 8
    assert reading.traces.lengths.sum() == 160_000


def test_dna_matlab(real):
    path = real("dna-matlab")
    with pytest.raises(MissingOptionError, match="`unit`"):
        read(path)
    folders = {"MisMatch_1": {"bias_v": 0.15}, "MisMatch_2": {"bias_v": 0.1}}
    given = read(path, unit="volt", gain_a_per_v=1e-8, bias_v=0.2, folders=folders)
    for reading in (given, read(path, unit="volt")):
        files = reading.rows.group_by("file", maintain_order=True).agg("samples")["samples"]
        assert files.list.len().to_list() == [3518, 4019, 2187]
        assert files.list.sum().to_list() == [347_729, 382_234, 255_635]
        first = reading.traces[3518 + 4019].conductance_g0[0]
        assert first == pytest.approx(10.5556e-8 / (0.2 * G0), rel=1e-4)


def test_iv_sweeps():
    reading = read(shared("traces/real/iv-sweeps"), unit="microampere")
    assert reading.rows["measurement"].to_list() == ["trace"] + ["sweep"] * 6
    assert reading.rows["full_sweep"].to_list() == [None, False, True, True, True, True, False]
    assert reading.rows["junction"].n_unique() == 1
    assert reading.traces[0].bias_v == pytest.approx(0.05, rel=0.1)
    assert reading.traces[0].conductance_g0[0] == pytest.approx(5.2704e-6 / 0.0497 / G0, rel=0.01)
    assert reading.traces.lengths.sum() == pytest.approx(12_000, abs=30)


def test_truth_tables_lie_beside_the_synthetic_sets():
    reading = read(shared("traces/synthetic"))
    assert [file.rows for file in reading.report.files] == [5500, 0, 8000, 0, 4000, 0, 4500, 0]


@pytest.mark.parametrize("count", [2, 3, 5, 10, 19, 48])
def test_real_rows_in_volts_do_not_pass_for_g0(tmp_path, count):
    path = shared("traces/real/rows-csv/example_tunneling_data.csv")
    rows = np.loadtxt(path, delimiter=",", max_rows=count)
    for volts_per_g0 in (0.775, 1.55, 3.875, 7.75):
        np.save(tmp_path / "a.npy", rows * volts_per_g0)
        with pytest.raises(MissingOptionError):
            read(tmp_path)


@pytest.mark.parametrize("number", [8, 9, 10, 11])
def test_each_file_of_the_stream_reads_alone(number):
    reading = read(shared(f"traces/real/push-pull-stream/blank{number:5d}.txt"), unit="g0")
    assert reading.rows["direction"].to_list() == ["making", "breaking"] * 2
