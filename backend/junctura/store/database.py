"""Transactions on SQLite or PostgreSQL, and migrations."""

from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import psutil
import sqlalchemy as sql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session, sessionmaker

from junctura.core.errors import InputError
from junctura.store.tables import Base

_SQLITE_BUSY_TIMEOUT_S = 30
# Under an exclusive lock, a file that had a write-ahead log gives it up without shared memory. The
# next read lets go of that lock. With no spilling, readers wait only while a writer commits.
_USE_ROLLBACK_JOURNAL = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = DELETE;
    PRAGMA locking_mode = NORMAL;
    PRAGMA schema_version;
    PRAGMA cache_spill = OFF;
"""
# So that a machine that vanishes leaves neither side waiting, nor a row locked, for hours.
_POSTGRES_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
    "options": "-c tcp_keepalives_idle=10 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=4",
}


class _Now(sql.FunctionElement[float]):
    type = sql.Double()
    inherit_cache = True


# Unix time by the database's clock: the one clock that all machines share.
NOW_S = _Now()
# Network and cluster file systems are too many to list, so an unknown kind counts as one.
_LOCAL_FILE_SYSTEMS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "ufs"),
    *("tmpfs", "overlay", "ecryptfs", "fuseblk", "vfat", "ntfs3"),
    *("apfs", "hfs", "msdos"),
    *("ntfs", "refs", "fat32", "exfat"),
}


class Database:
    def __init__(self, url: sql.URL, allow_wal: bool = True) -> None:
        if url.get_backend_name() == "sqlite":
            # A write-ahead log needs shared memory, which network file systems do not give.
            uses_wal = allow_wal and is_on_local_disk(Path(url.database or "").resolve())
            settings = {"timeout": _SQLITE_BUSY_TIMEOUT_S, "isolation_level": None}
            self.engine = sql.create_engine(url, connect_args=settings)
            sql.event.listen(self.engine, "connect", partial(_configure_sqlite, uses_wal))
            sql.event.listen(self.engine, "begin", _begin_on_sqlite)
            # Without the log, a reading transaction would hold up every writer until it ends.
            reader = self.engine.execution_options(begins=uses_wal)
        else:
            with_timeouts = url.update_query_dict(_POSTGRES_TIMEOUTS | dict(url.query))
            self.engine = sql.create_engine(with_timeouts, pool_pre_ping=True)
            # Each statement sees its own moment anyway, so a transaction around reads would only
            # add two round trips.
            reader = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._writer = self.engine.execution_options(writes=True)
        self._reading = sessionmaker(reader, expire_on_commit=False)
        self._writing = sessionmaker(self._writer, expire_on_commit=False)

    def reading(self) -> Session:
        return self._reading()

    def writing(self) -> AbstractContextManager[Session]:
        """Commits at the end of the block."""
        return self._writing.begin()

    def migrate(self) -> None:
        from alembic import command, migration, script

        from junctura_migrations import alembic_config

        with self._writer.begin() as connection:
            config = alembic_config(connection, Base.metadata)
            scripts = script.ScriptDirectory.from_config(config)
            found = migration.MigrationContext.configure(connection).get_current_revision()
            if found not in {None, *(known.revision for known in scripts.walk_revisions())}:
                raise InputError(
                    f"The database has format {found}, from a later Junctura. Upgrade Junctura."
                )
            command.upgrade(config, "head")


def is_on_local_disk(path: PurePath) -> bool:
    """`path` is resolved, and need not exist. A Windows share's path is under no mount."""
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    if not mounts:
        return False
    # Of two on one folder, the later hides the earlier.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    # Windows gives a mapped drive the file system of its server.
    return mount.fstype.lower() in _LOCAL_FILE_SYSTEMS and "remote" not in mount.opts.split(",")


@compiles(_Now, "sqlite")
def _now_on_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(_Now)
def _now_on_postgres(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


def _configure_sqlite(uses_wal: bool, connection: Any, record: Any) -> None:
    connection.executescript("PRAGMA journal_mode = WAL" if uses_wal else _USE_ROLLBACK_JOURNAL)
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_on_sqlite(connection: sql.Connection) -> None:
    # A transaction that reads and only then asks to write fails at once if another is writing.
    options = connection.get_execution_options()
    if options.get("begins", True):
        connection.exec_driver_sql("BEGIN IMMEDIATE" if options.get("writes") else "BEGIN")
