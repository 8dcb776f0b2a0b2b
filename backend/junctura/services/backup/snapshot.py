"""A snapshot of the database: copying its tables, and the files that they refer to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy.orm import Session

from junctura.core.errors import InputError
from junctura.services.backup.archive import Entry
from junctura.store import tables
from junctura.store.database import Database
from junctura.store.files import FileStore
from junctura.store.tables import Base, Column, Dataset, File, Reading, Run

# Gives paths within a data folder or a backup, which are laid out alike.
_LAYOUT = FileStore(Path())
_BATCH_ROWS = 1000
# Heartbeats mean nothing after a restore.
_NOT_COPIED = ("workers",)


@dataclass(frozen=True)
class Inventory:
    # Each upload's versions, longest first. A file that grew has several.
    uploads: dict[str, list[Entry]]
    outputs: set[str]
    # What each upload or output folder holds, in words.
    contents: dict[str, list[str]]

    @classmethod
    def of(cls, db: Session) -> "Inventory":
        uploads: dict[str, list[Entry]] = {
            upload_name(blob): [] for blob in tables.referenced_uploads(db)
        }
        versions = sql.select(File.blob, File.size_bytes, File.sha256).distinct()
        for blob, size_bytes, sha256 in db.execute(versions.order_by(File.size_bytes.desc())):
            if (name := upload_name(blob)) in uploads:
                uploads[name].append(Entry(size_bytes=size_bytes, sha256=sha256))
        return cls(uploads, set(map(output_name, tables.referenced_outputs(db))), _contents(db))

    def output_files(self, root: Path) -> set[str]:
        """Those that a data folder or a backup has."""
        inside = (path for name in self.outputs for path in (root / name).rglob("*"))
        return {path.relative_to(root).as_posix() for path in inside if not path.is_dir()}

    def describe(self, names: Iterable[str]) -> list[str]:
        known = {name: self.contents.get(unit_of(name)) for name in sorted(names)}
        return [f"{name} ({'; '.join(what)})" if what else name for name, what in known.items()]


def upload_name(blob: str) -> str:
    return _LAYOUT.upload(blob).as_posix()


def output_name(folder: str) -> str:
    return _LAYOUT.output(folder).as_posix()


def unit_of(name: str) -> str:
    """What is lost as a whole with this file: its output folder, or else the file itself."""
    return "/".join(name.split("/")[:2]) if name.startswith(f"{output_name('')}/") else name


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
    """A damaged SQLite file could give fewer rows, and a backup of them would drop intact files."""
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
    """Every table, from one consistent snapshot, between databases of either kind."""
    with source.engine.connect() as connection:
        if connection.dialect.name == "postgresql":
            connection.execution_options(isolation_level="REPEATABLE READ")
        for table in Base.metadata.sorted_tables:
            if table.name not in _NOT_COPIED:
                _copy_table(table, connection, target)


def _contents(db: Session) -> dict[str, list[str]]:
    contents = defaultdict(list)
    files = sql.select(File.blob, File.path, Dataset.name).join(Dataset).distinct()
    for blob, path, dataset in db.execute(files):
        contents[upload_name(blob)].append(f"{path} of the dataset {dataset!r}")
    for folder, run_id, analysis in db.execute(sql.select(Run.folder, Run.id, Run.analysis)):
        contents[output_name(folder or "")].append(f"the {analysis} run {run_id}")
    columns = sql.select(Column.folder, Column.name, Dataset.name).filter_by(run_id=None)
    for folder, name, dataset in db.execute(columns.join(Dataset).distinct()):
        contents[output_name(folder or "")].append(f"the column {name!r} of {dataset!r}")
    readings = sql.select(Reading.segments, Dataset.name).join(Reading.dataset)
    for segments, dataset in db.execute(readings):
        for folder in segments:
            contents[output_name(folder)] = [f"a reading of the dataset {dataset!r}"]
    return dict(contents)


def _copy_table(table: sql.Table, source: sql.Connection, target: sql.Connection) -> None:
    # A row may name a later one of its own table, so such links are filled in afterwards.
    links = [key.parent for key in table.foreign_keys if key.column.table is table]
    without_links = sql.select(
        *(column for column in table.c if not any(column is c for c in links))
    )
    for rows in source.execute(without_links.execution_options(yield_per=_BATCH_ROWS)).partitions():
        target.execute(table.insert(), [row._asdict() for row in rows])
    for link in links:
        for row_id, value in source.execute(sql.select(table.c.id, link).where(link.is_not(None))):
            target.execute(table.update().where(table.c.id == row_id).values({link: value}))
