"""Copying every table from one database to another, of either kind."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sql

from junctura.core.errors import InputError
from junctura.store.database import Database
from junctura.store.tables import Base

_BATCH_ROWS = 1000
# Heartbeats say nothing of another time or server.
_NOT_COPIED = ("workers",)


@contextmanager
def open_sqlite(path: Path) -> Iterator[Database]:
    """At the present format, and with no write-ahead log for a later reader to open."""
    database = Database(sql.URL.create("sqlite", database=str(path)), allow_wal=False)
    try:
        database.migrate()
        yield database
    finally:
        database.engine.dispose()


def check_integrity(database: Database) -> None:
    """A damaged SQLite file could give fewer rows, and a backup of them would drop sound files."""
    if database.engine.dialect.name != "sqlite":
        return
    try:
        with database.reading() as db:
            problem = db.scalar(sql.text("PRAGMA integrity_check(1)"))
    except sql.exc.OperationalError:
        raise
    except sql.exc.DatabaseError as error:
        problem = error.orig
    if problem != "ok":
        raise InputError(
            f"The server's database is damaged ({problem}), so the backup was left as it is. "
            "Restore it into a new data folder."
        )


def copy_rows(source: Database, target: sql.Connection) -> None:
    """As they were at one moment, whatever is being written meanwhile."""
    with source.engine.connect() as connection:
        if connection.dialect.name == "postgresql":
            connection.execution_options(isolation_level="REPEATABLE READ")
        for table in Base.metadata.sorted_tables:
            if table.name not in _NOT_COPIED:
                _copy_table(table, connection, target)


def _copy_table(table: sql.Table, source: sql.Connection, target: sql.Connection) -> None:
    # A row may name a later one of its own table, so such links are filled in afterwards.
    links = [key.parent for key in table.foreign_keys if key.column.table is table]
    plain = sql.select(*(column for column in table.c if not any(column is c for c in links)))
    for rows in source.execute(plain.execution_options(yield_per=_BATCH_ROWS)).partitions():
        target.execute(table.insert(), [row._asdict() for row in rows])
    for link in links:
        for row_id, value in source.execute(sql.select(table.c.id, link).where(link.is_not(None))):
            target.execute(table.update().where(table.c.id == row_id).values({link: value}))
