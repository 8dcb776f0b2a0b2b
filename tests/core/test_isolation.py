"""Files on which a native library never returns, or crashes."""

import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import h5py
import numpy as np
import polars as pl
import psutil
import pytest
from nptdms import ChannelObject, TdmsWriter

from harness.files.formats import assert_traces, endless_hdf5, pulls, read, save_xlsx, statuses
from harness.reference_data import shared
from harness.service.servers import eventually
from junctura.core import isolation
from junctura.core.errors import InputError
from junctura.core.isolation import expect_progress, isolated
from junctura.core.sources import SourceFile
from junctura.engine.attaching import columns_from_file
from junctura.tables import workbooks as sheets

PULLS = pulls()


class Library:
    """Stands in for one, in the child process."""

    def __init__(self, stream):
        self.stream, self.close = stream, stream.close

    def content(self):
        yield os.getpid(), self.stream.read()

    def slow_disk(self):
        time.sleep(1.5 * isolation.BASE_CPU_S)
        yield "read"

    def large(self):
        isolation.BASE_CPU_S, usual = 0.1, isolation.BASE_CPU_S
        expect_progress()
        for _ in range(6):
            yield spin(0.03)
        expect_progress(1)
        yield spin(0.2)
        isolation.BASE_CPU_S = usual

    def crash(self):
        yield os.abort()

    def hang_without_a_cpu_timer(self, holds_gil):
        signal.setitimer(signal.ITIMER_PROF, 0)
        del signal.setitimer
        isolation.BASE_CPU_S, isolation.BLOCKED_WALL_S = 0.1, 1
        isolation._watchdog.start()
        expect_progress()
        time.sleep(1.3)
        Path(self.stream.name).write_text("waited")
        yield sum(range(10**15)) if holds_gil else spin(1e9)


def spin(cpu_s):
    until = time.process_time() + cpu_s
    while time.process_time() < until:
        pass


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def stream(tmp_path):
    (tmp_path / "file").write_bytes(b"content")
    with (tmp_path / "file").open("rb") as stream:
        yield stream


def test_each_endless_file_fails_by_name_and_the_rest_import(tmp_path):
    (tmp_path / "a.h5").write_bytes(endless_hdf5())
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("endless.mat", endless_hdf5(matlab=True))
        with h5py.File(tmp_path / "c.h5", "w") as file:
            file["g"] = PULLS[:6]
        archive.write(tmp_path / "c.h5", "sound.h5")
    with h5py.File(tmp_path / "c.h5", "w") as file:
        file["g"] = PULLS[6:]
    reading = read(tmp_path)
    assert statuses(reading) == {
        "a.h5": "failed",
        "b.zip/endless.mat": "failed",
        "b.zip/sound.h5": "read",
        "c.h5": "read",
    }
    assert all("no progress" in file.detail for file in reading.report.files[:2])
    assert_traces(reading, PULLS)


def test_a_script_without_a_main_guard_runs_once_and_leaves_no_process(tmp_path):
    (tmp_path / "endless.h5").write_bytes(shared("cases/endless.h5").read_bytes())
    with h5py.File(tmp_path / "z.h5", "w") as file:
        file["g"] = PULLS
    script = (
        "import junctura, psutil\n"
        f"print(len(junctura.read_traces({str(tmp_path)!r}).traces))\n"
        "print(*(child.pid for child in psutil.Process().children()))\n"
    )
    (tmp_path / "script.py").write_text(script)
    output = subprocess.check_output([sys.executable, tmp_path / "script.py"], timeout=100)
    traces, idle_child = map(int, output.split())
    assert traces == len(PULLS)
    assert not psutil.pid_exists(idle_child)


def test_a_child_that_hangs_ends_though_its_parent_was_killed(tmp_path):
    (tmp_path / "a.h5").write_bytes(endless_hdf5())
    script = (
        "from junctura.core.hdf5 import Container\n"
        "from junctura.core.isolation import isolated\n"
        "with isolated(Container, open('a.h5', 'rb'), 'file') as remote:\n"
        "    print(flush=True)\n"
        "    list(remote('walk'))\n"
    )
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        [child] = psutil.Process(parent.pid).children()
        time.sleep(0.2)
        parent.kill()
    eventually(lambda: has_ended(child))


@pytest.mark.parametrize(
    "declared", [{"NI_Number_Of_Scales": 2**28}, {"NI_Scale[99999999]_Scale_Type": ""}]
)
def test_a_tdms_file_cannot_declare_endless_scales(tmp_path, declared):
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment([ChannelObject("run", "G", PULLS[0], declared)])
    with pytest.raises(InputError, match=r"a\.tdms.*scales"):
        read(tmp_path)


def test_waiting_and_announced_work_are_no_hang(stream):
    with isolated(Library, stream, "file") as remote:
        assert list(remote("slow_disk")) == ["read"]
        assert len(list(remote("large"))) == 7


def test_a_crash_fails_only_that_file(stream):
    with pytest.raises(InputError, match="crashed"), isolated(Library, stream, "file") as remote:
        list(remote("crash"))
    with isolated(Library, stream, "file") as remote:
        assert [content for _, content in remote("content")] == [b"content"]


@pytest.mark.parametrize("holds_gil", [True, False])
def test_a_hang_ends_where_there_is_no_cpu_timer_as_on_windows(stream, holds_gil):
    with pytest.raises(InputError, match="no progress"), isolated(Library, stream, "") as remote:
        list(remote("hang_without_a_cpu_timer", holds_gil))
    assert stream.read() == b"waited"


def test_one_child_serves_many_files_and_ends_when_idle(stream, monkeypatch):
    def pid():
        with isolated(Library, stream, "file") as remote:
            [(pid, _)] = remote("content")
        return pid

    child = psutil.Process(pid())
    monkeypatch.setattr(isolation, "IDLE_S", 0.1)
    assert pid() == child.pid
    eventually(lambda: has_ended(child))


@pytest.mark.parametrize("chunks", [None, (7, 1000), (3000, 16)])
def test_an_array_of_several_slabs_arrives_whole(tmp_path, chunks):
    traces = pulls(4400, 1000).astype(np.float32)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("g", data=traces, chunks=chunks)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.h5", "a.h5")
    assert_traces(read(tmp_path / ("a.h5" if chunks else "a.zip")), traces)


def test_a_spreadsheet_of_columns_is_under_the_same_limit(tmp_path, monkeypatch):
    """No workbook is known that hangs the library, so this one is left no time.

    It is large enough to take several ticks of the CPU timer.
    """
    save_xlsx(tmp_path / "a.xlsx", {"labels": np.ones((12_000, 10)).tolist()})
    monkeypatch.setattr(sheets, "_ALLOCATION_CPU_S", 1e-6 - isolation.BASE_CPU_S)
    monkeypatch.setattr(sheets, "_CPU_S_PER_BYTE", 0)
    with pytest.raises(InputError, match=r"a\.xlsx: reading it makes no progress"):
        columns_from_file(SourceFile("a.xlsx", tmp_path / "a.xlsx"), "traces", pl.DataFrame())
