"""Filling an empty server from a backup, whichever database either one has."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy.orm import Session

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress
from junctura.services.backup import folder
from junctura.services.backup.folder import Entry
from junctura.services.backup.inventory import Inventory, unit_of
from junctura.services.backup.losses import record_losses
from junctura.services.backup.manifest import Manifest
from junctura.services.backup.rows import copy_rows, open_sqlite
from junctura.services.site import Site
from junctura.store.tables import Base, Dataset, Task, User


@dataclass(frozen=True)
class RestoreReport:
    created: str
    files: dict[str, Entry]
    # Names the files that are missing or damaged in the backup, and what they held.
    lost: list[str]


def restore(site: Site, backup: Path, progress: Progress = no_progress) -> RestoreReport:
    """The tables are filled last, all at once. An interrupted restore can be started again."""
    manifest, data = Manifest.load(backup), site.settings.data_dir
    with site.database.reading() as db:
        _require_empty(db)
    with tempfile.TemporaryDirectory(dir=data, prefix=".restoring-") as aside:
        # A copy, because an older one is migrated.
        copy = Path(aside) / "database.sqlite"
        if not any(
            _copy_longest_intact(backup / n, copy, [manifest.files[n]]) for n in manifest.databases
        ):
            raise InputError(
                f"The database in {backup} is missing or damaged, and nothing can be restored "
                "without it. Use another backup."
            )
        with open_sqlite(copy) as saved:
            with saved.writing() as db:
                inventory = Inventory.of(db)
                files, lost = _copy_files(backup, data, manifest, inventory, progress)
                record_losses(db, lost, files)
            with site.database.writing() as db:
                _require_empty(db)
                for table in reversed(Base.metadata.sorted_tables):
                    db.execute(table.delete())
                copy_rows(saved, db.connection())
    return RestoreReport(manifest.created, files, inventory.described(lost))


def _require_empty(db: Session) -> None:
    """A first start makes one account, which the backup's accounts replace."""
    datasets, tasks, users = (db.scalar(sql.func.count(t.id)) or 0 for t in (Dataset, Task, User))
    if datasets or tasks or users > 1:
        raise InputError(
            "This server already has data or members, which a restore would replace. Restore into "
            "a new data folder (--data-dir), or a new database (JUNCTURA_DATABASE_URL)."
        )


def _copy_files(
    backup: Path, data: Path, manifest: Manifest, inventory: Inventory, progress: Progress
) -> tuple[dict[str, Entry], set[str]]:
    """Gives what was restored, and the names of what was not, or only in part."""
    databases = manifest.databases
    wanted = {name: [entry] for name, entry in manifest.files.items() if name not in databases}
    if not manifest.is_verified:
        # A file that a damaged manifest no longer lists has no checksum, and is taken as it is.
        unlisted = inventory.output_files(backup) - wanted.keys()
        wanted |= {name: [entry] for name in unlisted if (entry := folder.hash_file(backup / name))}
    wanted |= inventory.uploads
    files, lost = {}, inventory.outputs - set(map(unit_of, wanted))
    for done, (name, versions) in enumerate(wanted.items()):
        progress(done / len(wanted), "Copying files")
        if entry := _copy_longest_intact(backup / name, data / name, versions):
            files[name] = entry
        if entry != versions[0]:
            lost.add(name)
    return files, lost


def _copy_longest_intact(source: Path, target: Path, versions: list[Entry]) -> Entry | None:
    """Copies the longest of the versions that is sound."""
    if not target.exists():
        whole = versions[0]
        if folder.write_if_intact(target, folder.read_blocks(source, 0, whole.size_bytes), whole):
            return whole
    sound = folder.longest_intact(source, versions)
    if target.exists():
        present = folder.longest_intact(target, versions)
        if present is None:
            raise InputError(f"{target} differs from the backup's. Restore into a new data folder.")
        if sound is None or present.size_bytes >= sound.size_bytes:
            return present
    return sound and folder.write_if_intact(
        target, folder.read_blocks(source, 0, sound.size_bytes), sound
    )
