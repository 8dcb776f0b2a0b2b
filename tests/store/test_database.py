"""Migrations, and SQLite without a write-ahead log where that is not safe."""

import sqlite3
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath
from types import SimpleNamespace

import psutil
import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from harness.service.servers import Server
from junctura.core.errors import InputError
from junctura.services.access import NotFoundError
from junctura.services.accounts import credentials
from junctura.services.datasets import catalog
from junctura.services.runs import submission
from junctura.store.database import Database, is_on_local_disk
from junctura.store.tables import Base, User

LINUX = [
    ("/", "ext4", "rw"),
    ("/home", "autofs", "rw"),
    ("/home", "nfs4", "rw"),
    ("/home/scratch", "xfs", "rw"),
    ("/mnt/lab", "ext4", "rw"),
    ("/mnt/lab", "cifs", "rw"),
    ("/mnt/far", "fuse.sshfs", "rw"),
]
MACOS = [("/", "apfs", "ro,local"), ("/Volumes/lab", "smbfs", "rw")]
WINDOWS = [("C:\\", "NTFS", "rw,fixed"), ("Z:\\", "NTFS", "rw,remote")]
# Python runs this at its start, so that the server's every process sees one NFS mount.
ALL_ON_NFS = """
import psutil, types
mount = types.SimpleNamespace(mountpoint="/", fstype="nfs4", opts="rw")
psutil.disk_partitions = lambda all: [mount]
"""


def mount(monkeypatch, table):
    mounts = [SimpleNamespace(mountpoint=at, fstype=kind, opts=opts) for at, kind, opts in table]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)


def uses_wal(path):
    return path.read_bytes()[18] == 2


@pytest.mark.parametrize(
    ("table", "local", "remote"),
    [
        (
            LINUX,
            ["/srv/a", "/homework/a", "/home/scratch/a"],
            ["/home/a", "/mnt/lab", "/mnt/far/a"],
        ),
        (MACOS, ["/Users/a"], ["/Volumes/lab/a"]),
        (WINDOWS, ["c:/Users/a"], ["Z:/a", "//server/share/a"]),
    ],
)
def test_network_folders_are_told_from_local_ones(monkeypatch, table, local, remote):
    mount(monkeypatch, table)
    path = PureWindowsPath if table is WINDOWS else PurePosixPath
    assert [name for name in local + remote if is_on_local_disk(path(name))] == local


def test_a_database_that_moves_to_a_network_folder_keeps_what_its_log_held(monkeypatch, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old")) as old:
        old.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
        for suffix in ("", "-wal"):
            (tmp_path / f"new{suffix}").write_bytes((tmp_path / f"old{suffix}").read_bytes())
    # Shared memory cannot be had.
    (tmp_path / "new-shm").mkdir()
    mount(monkeypatch, [("/", "cifs", "rw")])
    database = Database(sql.URL.create("sqlite", database=str(tmp_path / "new")))
    with database.reading() as reader:
        assert reader.scalar(sql.text("SELECT sum(n) FROM t")) == 1
        # An open reader does not hold up a writer.
        with database.writing() as writer:
            writer.execute(sql.text("INSERT INTO t VALUES (2)"))
        assert reader.scalar(sql.text("SELECT sum(n) FROM t")) == 3
    database.engine.dispose()
    assert not uses_wal(tmp_path / "new")


def test_a_server_on_a_network_folder_works_and_writes_no_log_nor_does_a_backup(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(ALL_ON_NFS)
    with Server(tmp_path, {"PYTHONPATH": str(tmp_path)}) as server:
        dataset = server.dataset({"a.txt": b"GGCC\nATAT\n"}, kind="sequences")
        runs = [server.submit("dna-conductance", dataset, gamma_d_mev=n + 1) for n in range(4)]
        server.cli("backup", tmp_path / "backup")
        assert [server.wait(run)["state"] for run in runs] == ["succeeded"] * 4
        assert not [*tmp_path.rglob("*-wal"), *tmp_path.rglob("*-shm")]
    databases = list(tmp_path.rglob("*.sqlite"))
    assert {"junctura.sqlite", "queue.sqlite"} < {path.name for path in databases}
    assert not any(map(uses_wal, databases))

    # Back on a local disk, the server has its log again, but the backup has none.
    del server.environment["PYTHONPATH"]
    server.cli("backup", tmp_path / "backup")
    assert [path.name for path in tmp_path.rglob("*.sqlite") if uses_wal(path)] == [
        "junctura.sqlite"
    ]


def test_the_migrations_make_the_tables_that_the_code_expects(site):
    with site.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_another_user_sees_nothing(site):
    dataset = catalog.create(
        site, credentials.first_administrator(site), catalog.DatasetRequest(name="mine")
    )
    with site.database.writing() as db:
        db.add(other := User(name="other"))
    assert catalog.list_all(site, other, 0, 10) == []
    with pytest.raises(NotFoundError):
        submission.submit(
            site, other, submission.RunRequest(analysis="histograms", datasets=[dataset.id])
        )


def test_a_later_releases_database_is_refused(site):
    with site.database.writing() as db:
        db.execute(sql.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="9999"):
        site.prepare()
