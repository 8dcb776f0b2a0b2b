"""Instrument PCs keep their client.py, and its notes, when the server is upgraded."""

import os
import runpy
from pathlib import Path

import pytest

from harness.service.people import move, new_project
from harness.service.rig import Rig, lines, upload_token
from harness.upgrade.releases import Release
from junctura.client import Watcher

pytestmark = pytest.mark.parametrize("deploy", ["sqlite"], indirect=True)


@pytest.fixture(scope="module")
def released():
    backend = Release("0.1.0").environment["PYTHONPATH"].split(os.pathsep)[0]
    return runpy.run_path(str(Path(backend) / "junctura/client.py"))


@pytest.fixture
def rig(server, tmp_path, released):
    rig = Rig(server, tmp_path)
    rig.upgraded_network = rig.network
    rig.network = released["Client"](server.url, upload_token(server))
    rig.watcher_class = released["Watcher"]
    rig.restart()
    return rig


def test_it_follows_files_and_todays_client_goes_on_from_its_notes(rig):
    rig.write("current.txt", b"# 0\n" + lines(300))
    rig.wait()
    rig.write("current.txt", b"# 1\n", "r+b")
    rig.write("current.txt", lines(10, 1), "ab")
    (rig.folder / "current.txt").rename(rig.folder / "a.txt")
    rig.wait()
    assert rig.stored() == rig.local()

    rig.network, rig.watcher_class = rig.upgraded_network, Watcher
    rig.restart()
    rig.write("a.txt", more := lines(10, 2), "ab")
    rig.wait(0, 6, 200)
    assert (rig.stored(), rig.network.sent_bytes) == (rig.local(), len(more))


def test_it_brings_back_neither_a_removed_file_nor_a_moved_dataset(rig, released):
    rig.write("a.txt", lines(300))
    rig.wait()
    rig.stored()
    rig.server.http.delete(f"/datasets/{rig.dataset}/files/a.txt").raise_for_status()
    rig.write("b.txt", lines(300, 1))
    rig.wait(0, 400, 6)
    assert list(rig.stored()) == ["b.txt"]

    move(rig.server, f"/datasets/{rig.dataset}", new_project(rig.server))
    rig.restart()
    with pytest.raises(released["JuncturaError"], match="has been moved"):
        rig.wait()


def test_it_loses_no_scan_under_a_name_that_is_used_again(rig):
    scans = [lines(500 + seed % 5, seed) for seed in range(12)]
    for scan in scans:
        rig.write("scan.txt", scan)
        rig.wait(0, 6, 24)
    sent = {version for path in rig.stored() for version in rig.versions(path)}
    assert sum(scan in sent for scan in scans) == len(scans)
