"""Filling an empty server from a backup, whichever database either one has."""

import tempfile
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy.orm import Session

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress
from junctura.services.backup import folder
from junctura.services.backup.folder import Entry, Manifest
from junctura.services.backup.rows import copy_rows, sqlite_file
from junctura.services.site import Site
from junctura.store.tables import Base, Dataset, Task, User


def restore(site: Site, backup: Path, progress: Progress = no_progress) -> Manifest:
    """The tables are filled last, all at once. An interrupted restore can be started again."""
    manifest, data = Manifest.load(backup), site.settings.data_dir
    with site.database.reading() as db:
        _require_empty(db)
    files = dict(manifest.files)
    with tempfile.TemporaryDirectory(dir=data, prefix=".restoring-") as aside:
        # A copy, because an older one is migrated.
        copy = Path(aside) / "database.sqlite"
        _copy_checked(backup / manifest.database, copy, files.pop(manifest.database))
        with sqlite_file(copy) as saved:
            for done, (name, entry) in enumerate(files.items()):
                progress(done / len(files), "Copying files")
                _copy_checked(backup / name, data / name, entry)
            with site.database.writing() as db:
                _require_empty(db)
                for table in reversed(Base.metadata.sorted_tables):
                    db.execute(table.delete())
                copy_rows(saved, db.connection())
    return manifest


def _require_empty(db: Session) -> None:
    """A first start makes one account, which the backup's accounts replace."""
    datasets, tasks, users = (db.scalar(sql.func.count(t.id)) or 0 for t in (Dataset, Task, User))
    if datasets or tasks or users > 1:
        raise InputError(
            "This server already has data or members, which a restore would replace. Restore into "
            "a new data folder (--data-dir), or a new database (JUNCTURA_DATABASE_URL)."
        )


def _copy_checked(source: Path, target: Path, entry: Entry) -> None:
    if folder.holds(target, entry):
        return
    if target.exists():
        raise InputError(f"{target} differs from the backup's. Restore into a new data folder.")
    if folder.has_room_for(source, entry):
        if folder.copy_file(source, target, entry.size_bytes) == entry:
            return
        target.unlink()
    raise InputError(f"The backup's {source} is missing or damaged. Use another copy of it.")
