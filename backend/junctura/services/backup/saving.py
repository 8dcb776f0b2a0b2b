"""Making a backup, or verifying, repairing and updating one, while the server runs."""

import secrets
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import sqlalchemy as sql
from filelock import FileLock, Timeout

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress
from junctura.engine.dataset import validate_read_options
from junctura.engine.profiles import Profiles
from junctura.services.backup import archive
from junctura.services.backup.archive import DATABASES, FOLDERS, MANIFEST_FILES, Entry, Manifest
from junctura.services.backup.snapshot import (
    Inventory,
    check_integrity,
    copy_rows,
    open_sqlite,
    unit_of,
)
from junctura.services.datasets.cleanup import delete_rows
from junctura.services.site import Site
from junctura.store.tables import Reading, User

_LOCK_FILE = "backup.lock"
_MAX_SNAPSHOTS = 3


@dataclass(frozen=True)
class BackupReport:
    """Each list names files, with what they hold."""

    manifest: Manifest
    # Damaged in the backup, and copied again.
    repaired: list[str]
    # Missing or damaged in the data folder: with an intact copy in the backup, and without.
    only_in_backup: list[str]
    lost: list[str]


@dataclass(frozen=True)
class _FileState:
    # For the manifest. A damaged copy keeps its entry, so that nothing deletes it.
    entry: Entry | None
    is_source_intact: bool = True
    is_copy_intact: bool = True
    was_repaired: bool = False


def back_up(site: Site, backup: Path, progress: Progress = no_progress) -> BackupReport:
    """An earlier backup there stays whole until this one is, and saves copying its files."""
    if backup.resolve().is_relative_to(site.settings.data_dir):
        raise InputError("A backup inside the data folder is lost with it. Name another folder.")
    if backup.exists() and any(backup.iterdir()) and not (backup / _LOCK_FILE).exists():
        raise InputError(f"{backup} holds other files. Name an empty folder, or an earlier backup.")
    backup.mkdir(mode=0o700, parents=True, exist_ok=True)
    # It also marks the folder as a backup's, should this one be interrupted.
    (backup / _LOCK_FILE).touch()
    try:
        with FileLock(backup / f"{_LOCK_FILE}.held", timeout=0), site.files.lock_outputs():
            return _back_up(site, backup, progress)
    except Timeout:
        raise InputError(f"Another backup is being written to {backup}.") from None


def _back_up(site: Site, backup: Path, progress: Progress) -> BackupReport:
    check_integrity(site.database)
    with site.database.reading() as db:
        server = db.scalars(sql.select(User.id).order_by(User.created_at).limit(1)).one()
    is_finished = any((backup / name).exists() for name in MANIFEST_FILES)
    earlier = Manifest.load(backup) if is_finished else None
    if earlier and earlier.server != server:
        raise InputError(f"{backup} is another server's backup. Name another folder.")
    copier = _Copier(site.settings.data_dir, backup, earlier)

    # SQLite opens nothing in the backup, which is often on a network folder.
    with tempfile.TemporaryDirectory(prefix="junctura-backup-") as scratch:
        # The trash may be emptied of a file before it is copied. A later snapshot does without it.
        for attempt in range(_MAX_SNAPSHOTS):
            snapshot = Path(scratch) / f"{attempt}.sqlite"
            # Erasing waits for the last, or a busy server could outrun them all.
            with site.files.lock_uploads() if attempt == _MAX_SNAPSHOTS - 1 else nullcontext():
                inventory = _take_snapshot(site, snapshot)
                states = copier.copy_referenced(inventory, progress)
            if all(state.is_source_intact for state in states.values()):
                break
        states |= copier.copy_profiles()
        files = {name: state.entry for name, state in states.items() if state.entry}
        stem = f"{DATABASES}/{secrets.token_hex(6)}"
        for name in (f"{stem}.sqlite", f"{stem}-spare.sqlite"):
            files[name] = archive.write_atomically(backup / name, archive.read_blocks(snapshot))
    created = datetime.now(UTC).isoformat(timespec="seconds")
    manifest = Manifest(server=server, created=created, files=files, database=f"{stem}.sqlite")
    manifest.save(backup)
    _prune(backup, manifest)

    def describe_where(wanted: Callable[[_FileState], bool]) -> list[str]:
        return inventory.describe(name for name, state in states.items() if wanted(state))

    return BackupReport(
        manifest,
        repaired=describe_where(lambda state: state.was_repaired),
        only_in_backup=describe_where(
            lambda state: state.is_copy_intact and not state.is_source_intact
        ),
        lost=describe_where(lambda state: not state.is_copy_intact),
    )


def _take_snapshot(site: Site, path: Path) -> Inventory:
    with open_sqlite(path) as snapshot, snapshot.writing() as db:
        copy_rows(site.database, db.connection())
        # The live view's readings last seconds, and are made again.
        live = db.scalars(sql.select(Reading.id).where(Reading.live.is_not(None))).all()
        delete_rows(db, live)
        return Inventory.of(db)


class _Copier:
    """Reads each file on both sides, and replaces a copy only with intact bytes."""

    def __init__(self, data: Path, backup: Path, earlier: Manifest | None) -> None:
        self._data, self._backup = data, backup
        self._recorded = earlier.files if earlier else {}
        self._is_record_verified = bool(earlier and earlier.is_verified)
        self._is_record_damaged = bool(earlier and earlier.checksum and not earlier.is_verified)
        # So that a further snapshot costs only what is new in it.
        self._done: dict[tuple[str, int], _FileState] = {}

    def copy_referenced(self, inventory: Inventory, progress: Progress) -> dict[str, _FileState]:
        outputs = inventory.output_files(self._data)
        # What the server has lost, the backup may still hold.
        outputs |= {
            name
            for name in self._recorded
            if unit_of(name) in inventory.outputs
            and (self._is_record_verified or (self._backup / name).exists())
        }
        missing = inventory.outputs - set(map(unit_of, outputs))
        states = {name: _FileState(None, False, False) for name in missing}
        wanted: dict[str, list[Entry]] = {name: [] for name in sorted(outputs)}
        wanted |= inventory.uploads
        for done, (name, versions) in enumerate(wanted.items()):
            progress(done / len(wanted), "Checking and copying files")
            # An upload that was erased a moment ago may have been sent again.
            known = self._done.get(key := (name, len(versions)))
            if known is None or not (known.is_source_intact or known.is_copy_intact):
                self._done[key] = (
                    self._copy_upload(name, versions) if versions else self._copy_output(name)
                )
            states[name] = self._done[key]
        return states

    def _copy_upload(self, name: str, versions: list[Entry]) -> _FileState:
        """The database has the checksum of each of its versions."""
        source, copy, recorded = self._data / name, self._backup / name, self._recorded.get(name)
        in_source, before = (archive.longest_intact(path, versions) for path in (source, copy))
        latest, in_backup = versions[0], before
        if _size(in_source) > _size(in_backup):
            data = archive.read_blocks(source, 0, _size(in_source))
            in_backup = archive.write_if_intact(copy, data, in_source) or in_backup
        if before and in_backup != latest:
            # It has grown, and the damage may lie in the part that the backup has.
            start = archive.read_blocks(copy, 0, before.size_bytes)
            rest = archive.read_blocks(source, before.size_bytes, latest.size_bytes)
            in_backup = archive.write_if_intact(copy, chain(start, rest), latest) or in_backup
        was_repaired = _size(before) < _size(recorded) <= _size(in_backup)
        return _FileState(
            in_backup or recorded, in_source == latest, in_backup == latest, was_repaired
        )

    def _copy_output(self, name: str) -> _FileState:
        """It never changes, so its checksum is the one that its first backup recorded."""
        source, copy, recorded = self._data / name, self._backup / name, self._recorded.get(name)
        expected = recorded
        if recorded:
            in_source, in_copy = archive.hash_file(source), archive.hash_file(copy)
            if in_copy == recorded:
                return _FileState(recorded, is_source_intact=in_source == recorded)
            # The entry itself may be what is damaged.
            if self._is_record_damaged or (in_source == in_copy and not self._is_record_verified):
                expected = None
        if entry := archive.write_if_intact(copy, archive.read_blocks(source), expected):
            return _FileState(entry, was_repaired=recorded is not None)
        return _FileState(recorded, is_source_intact=False, is_copy_intact=False)

    def copy_profiles(self) -> dict[str, _FileState]:
        """People change them, so one counts as intact if its options are valid."""
        profiles, states = Profiles(self._data), {}
        for source in self._data.glob("profiles/*.json"):
            name = source.relative_to(self._data).as_posix()
            copy, recorded = self._backup / name, self._recorded.get(name)
            was_intact = bool(recorded and archive.longest_intact(copy, [recorded]))
            try:
                validate_read_options("traces", profiles.get(source.stem))
                entry = archive.write_atomically(copy, archive.read_blocks(source))
                states[name] = _FileState(entry, was_repaired=bool(recorded) and not was_intact)
            except (ValueError, KeyError, TypeError, archive.DamagedError):
                if source.exists():
                    states[name] = _FileState(recorded, False, is_copy_intact=was_intact)
        return states


def _size(entry: Entry | None) -> int:
    return entry.size_bytes if entry else -1


def _prune(backup: Path, manifest: Manifest) -> None:
    for top in FOLDERS:
        for path in sorted((backup / top).rglob("*"), reverse=True):
            if not path.is_dir():
                if path.relative_to(backup).as_posix() not in manifest.files:
                    path.unlink()
            elif not any(path.iterdir()):
                path.rmdir()
