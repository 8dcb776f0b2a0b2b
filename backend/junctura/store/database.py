"""Transactions on SQLite or PostgreSQL, and migrations."""

from contextlib import AbstractContextManager
from typing import Any

import sqlalchemy as sql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session, sessionmaker

from junctura.core.errors import InputError

_SQLITE_BUSY_TIMEOUT_S = 30
# So that a machine that vanishes leaves neither side waiting, nor a row locked, for hours.
_POSTGRES_PATIENCE = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
    "options": "-c tcp_keepalives_idle=10 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=4",
}


class _Now(sql.FunctionElement[float]):
    type = sql.Double()
    inherit_cache = True


@compiles(_Now, "sqlite")
def _now_on_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(_Now)
def _now_on_postgres(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


# Unix time by the database's clock: the one clock that all machines share.
NOW_S = _Now()


class Database:
    def __init__(self, url: sql.URL) -> None:
        if url.get_backend_name() == "sqlite":
            settings = {"timeout": _SQLITE_BUSY_TIMEOUT_S, "isolation_level": None}
            self.engine = sql.create_engine(url, connect_args=settings)
            sql.event.listen(self.engine, "connect", _configure_sqlite)
            sql.event.listen(self.engine, "begin", _begin_on_sqlite)
            reader = self.engine
        else:
            patient = url.update_query_dict(_POSTGRES_PATIENCE | dict(url.query))
            self.engine = sql.create_engine(patient, pool_pre_ping=True)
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
            config = alembic_config(connection)
            scripts = script.ScriptDirectory.from_config(config)
            found = migration.MigrationContext.configure(connection).get_current_revision()
            if found not in {None, *(known.revision for known in scripts.walk_revisions())}:
                raise InputError(
                    f"The database has format {found}, from a later Junctura. Upgrade Junctura."
                )
            command.upgrade(config, "head")


def _configure_sqlite(connection: Any, record: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_on_sqlite(connection: sql.Connection) -> None:
    # A transaction that reads and only then asks to write fails at once if another is writing.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
