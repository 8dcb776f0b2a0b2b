"""Continuous recordings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.files.formats import assert_traces, cycles, ragged, read, save_tdms
from junctura.core import spool
from junctura.core.errors import MissingOptionError

STREAM, SWITCHES = cycles()
DIRECTIONS = ["breaking", "making"] * 6


def save_split(folder, stream, at):
    for number, piece in enumerate(np.split(stream, at), 7):
        np.save(folder / f"run {number}.npy", piece)


def joined(reading):
    return np.concatenate([trace.conductance_g0 for trace in reading.traces])


def assert_one_switch_each(reading):
    assert reading.rows["direction"].to_list() == DIRECTIONS
    edges = np.cumsum(reading.traces.lengths)
    assert np.searchsorted(edges, SWITCHES).tolist() == list(range(12))
    # The true turning points lie every 400 samples; the rest at the floor is some 400 long.
    assert np.abs(edges - np.arange(1, 13) * 400).max() < 80


@given(st.sets(st.integers(1, len(STREAM) // 10 - 1), max_size=30))
def test_no_trace_is_lost_at_a_file_boundary(tmp_path_factory, tens):
    folder = tmp_path_factory.mktemp("stream")
    at = np.array(sorted(tens), int) * 10
    save_split(folder, STREAM, at)
    reading = read(folder)
    assert_one_switch_each(reading)
    np.testing.assert_allclose(joined(reading), STREAM, rtol=1e-6)
    assert not reading.report.self_contained
    numbers = reading.rows["file"].str.extract(r"(\d+)").cast(int).to_numpy() - 7
    starts = np.r_[0, at][numbers] + reading.rows["first_sample"].to_numpy()
    assert starts.tolist() == [0, *np.cumsum(reading.traces.lengths)[:-1]]


def test_a_boundary_may_fall_on_the_rupture(tmp_path):
    save_split(tmp_path, STREAM, [SWITCHES[4]])
    assert_one_switch_each(read(tmp_path))


def test_spilled_and_chunked_gives_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "CHUNK_VALUES", 97)
    monkeypatch.setattr(spool, "MAX_IN_MEMORY_BYTES", 1000)
    save_tdms(tmp_path / "a.tdms", {"G": STREAM})
    reading = read(tmp_path)
    assert_one_switch_each(reading)
    assert spool.mapping_of(reading.traces.blocks[0].conductance_g0)


def test_spikes_and_flicker_make_no_traces(tmp_path):
    stream = STREAM.copy()
    stream[[300, 1150, 1152]], stream[SWITCHES[2] + 2], stream[790] = 2, 1, 0
    save_split(tmp_path, stream, [])
    assert read(tmp_path).rows["direction"].to_list() == DIRECTIONS


def test_a_stream_that_never_reaches_gold(tmp_path):
    save_split(tmp_path, np.minimum(STREAM, 7e-3), [])
    assert read(tmp_path, unit="g0").rows["direction"].to_list() == DIRECTIONS


def test_a_stream_with_time_and_piezo_columns(tmp_path):
    samples = np.arange(len(STREAM))
    columns = np.c_[samples / 1e4, STREAM, np.abs(samples % 800 - 400) / 100]
    np.savetxt(tmp_path / "a.txt", columns)
    assert_one_switch_each(read(tmp_path))


def test_an_unfinished_tail_is_reported(tmp_path):
    save_split(tmp_path, STREAM[: SWITCHES[-1] - 5], [])
    reading = read(tmp_path)
    assert reading.rows["direction"].to_list() == DIRECTIONS[:-1]
    assert f"last {SWITCHES[-1] - 5 - len(joined(reading))} samples" in reading.report.notes[0]


def test_a_missing_file_breaks_the_recording(tmp_path):
    save_split(tmp_path, STREAM, np.arange(1, 6) * 800)
    (tmp_path / "run 9.npy").unlink()
    reading = read(tmp_path)
    assert len(reading.traces) == 10
    assert "run 8.npy: The recording is not joined" in reading.report.notes[0]


def test_files_of_one_trace_are_not_joined(tmp_path):
    traces = ragged()
    traces[3] = np.r_[traces[3], traces[3][::-1]]  # Closes again.
    traces[7] = traces[7][:25]  # Never opens.
    for number, trace in enumerate(traces):
        np.save(tmp_path / f"{number}.npy", trace)
    reading = read(tmp_path)
    assert_traces(reading, traces)
    assert len(reading.traces.blocks) == 1


def test_two_streams_side_by_side_need_a_channel(tmp_path):
    np.save(tmp_path / "a.npy", np.c_[cycles(seed=1)[0], STREAM])
    with pytest.raises(MissingOptionError, match="`channel`"):
        read(tmp_path)
    assert_one_switch_each(read(tmp_path, channel=2))


@pytest.mark.parametrize("lost", [1, 8, 1003, 2400, 2410, 2440, 2465, 3000])
@pytest.mark.parametrize("zeros", [0, 8000])
def test_tdms_cut_short_by_a_crash(tmp_path, lost, zeros):
    path = tmp_path / "a.tdms"
    save_tdms(path, {"G": STREAM})
    data = path.read_bytes()
    segments = [data.index(STREAM[start:][:500].tobytes()) for start in range(0, 4800, 500)]
    kept = len(data) - lost
    whole = sum(np.clip((kept - start) // 8, 0, 500) for start in segments)
    path.write_bytes(data[:kept] + bytes(zeros))
    reading = read(tmp_path, layout="one_per_file")
    assert "truncated" in reading.report.notes[0]
    samples = joined(reading)
    assert len(samples) == whole
    np.testing.assert_allclose(samples[:whole], STREAM[:whole], rtol=1e-6)
    assert samples.all()


@pytest.mark.parametrize(
    ("names", "is_joined"),
    [(("run 8", "run 10"), False), (("12-00-08", "12-00-10"), True), (("at0", "at2400"), True)],
)
def test_two_files_are_not_joined_across_a_missing_one(tmp_path, names, is_joined):
    for name, piece in zip(names, np.split(STREAM, 2), strict=True):
        np.save(tmp_path / f"{name}.npy", piece)
    assert any("not joined" in note for note in read(tmp_path).report.notes) != is_joined


def test_two_pulls_are_no_recording_though_one_closes_again(tmp_path):
    one, other = ragged(2)
    traces = [np.r_[one[:100], one[:100][::-1], one], other]
    for number, trace in enumerate(traces):
        np.save(tmp_path / f"{number}.npy", trace)
    assert_traces(read(tmp_path, unit="g0"), traces)
