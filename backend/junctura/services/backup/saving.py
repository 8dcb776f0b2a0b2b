"""Making a backup, or verifying, mending and updating one, while the server goes on."""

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
    """The lists name files, and what they hold."""

    manifest: Manifest
    # Damaged in the backup, and copied again.
    mended: list[str]
    # Missing or damaged in the data folder: with a sound copy in the backup, and without.
    only_in_backup: list[str]
    lost: list[str]


@dataclass(frozen=True)
class _FileState:
    # For the manifest. A damaged copy keeps its entry, so that nothing deletes it.
    entry: Entry | None
    source_is_sound: bool = True
    copy_is_sound: bool = True
    was_mended: bool = False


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
        with FileLock(backup / f"{_LOCK_FILE}.held", timeout=0), site.files.keeping_outputs():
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
    with tempfile.TemporaryDirectory(prefix="junctura-backup-") as aside:
        # The trash may be emptied of a file before it is copied. A later snapshot does without it.
        for attempt in range(_MAX_SNAPSHOTS):
            snapshot = Path(aside) / f"{attempt}.sqlite"
            # Erasing waits for the last, or a busy server could outrun them all.
            with site.files.sharing() if attempt == _MAX_SNAPSHOTS - 1 else nullcontext():
                inventory = _take_snapshot(site, snapshot)
                outcomes = copier.copy_named(inventory, progress)
            if all(outcome.source_is_sound for outcome in outcomes.values()):
                break
        outcomes |= copier.copy_profiles()
        files = {name: outcome.entry for name, outcome in outcomes.items() if outcome.entry}
        stem = f"{DATABASES}/{secrets.token_hex(6)}"
        for name in (f"{stem}.sqlite", f"{stem}-spare.sqlite"):
            files[name] = archive.write_atomically(backup / name, archive.read_blocks(snapshot))
    created = datetime.now(UTC).isoformat(timespec="seconds")
    manifest = Manifest(server=server, created=created, files=files, database=f"{stem}.sqlite")
    manifest.save(backup)
    _prune(backup, manifest)

    def named(wanted: Callable[[_FileState], bool]) -> list[str]:
        return inventory.described(name for name, outcome in outcomes.items() if wanted(outcome))

    return BackupReport(
        manifest,
        mended=named(lambda outcome: outcome.was_mended),
        only_in_backup=named(lambda outcome: outcome.copy_is_sound and not outcome.source_is_sound),
        lost=named(lambda outcome: not outcome.copy_is_sound),
    )


def _take_snapshot(site: Site, path: Path) -> Inventory:
    with open_sqlite(path) as snapshot, snapshot.writing() as db:
        copy_rows(site.database, db.connection())
        # The live view's readings last seconds, and are made again.
        live = db.scalars(sql.select(Reading.id).where(Reading.live.is_not(None))).all()
        delete_rows(db, live)
        return Inventory.of(db)


class _Copier:
    """Reads each file on both sides, and replaces a copy only with bytes that are sound."""

    def __init__(self, data: Path, backup: Path, earlier: Manifest | None) -> None:
        self._data, self._backup = data, backup
        self._recorded = earlier.files if earlier else {}
        self._is_record_verified = bool(earlier and earlier.is_verified)
        self._is_record_damaged = bool(earlier and earlier.checksum and not earlier.is_verified)
        # So that a further snapshot costs only what is new in it.
        self._done: dict[tuple[str, int], _FileState] = {}

    def copy_named(self, inventory: Inventory, progress: Progress) -> dict[str, _FileState]:
        outputs = inventory.output_files(self._data)
        # What the server has lost, the backup may still hold.
        outputs |= {
            name
            for name in self._recorded
            if unit_of(name) in inventory.outputs
            and (self._is_record_verified or (self._backup / name).exists())
        }
        gone = inventory.outputs - set(map(unit_of, outputs))
        outcomes = {name: _FileState(None, False, False) for name in gone}
        wanted: dict[str, list[Entry]] = {name: [] for name in sorted(outputs)}
        wanted |= inventory.uploads
        for done, (name, versions) in enumerate(wanted.items()):
            progress(done / len(wanted), "Checking and copying files")
            # An upload that was erased a moment ago may have been sent again.
            known = self._done.get(key := (name, len(versions)))
            if known is None or not (known.source_is_sound or known.copy_is_sound):
                self._done[key] = self._upload(name, versions) if versions else self._output(name)
            outcomes[name] = self._done[key]
        return outcomes

    def _upload(self, name: str, versions: list[Entry]) -> _FileState:
        """The database has the checksum of each of its versions."""
        source, copy, recorded = self._data / name, self._backup / name, self._recorded.get(name)
        in_source, before = (archive.longest_intact(path, versions) for path in (source, copy))
        whole, held = versions[0], before
        if _size(in_source) > _size(held):
            data = archive.read_blocks(source, 0, _size(in_source))
            held = archive.write_if_intact(copy, data, in_source) or held
        if before and held != whole:
            # It has grown, and the damage may lie in the part that the backup has.
            start = archive.read_blocks(copy, 0, before.size_bytes)
            rest = archive.read_blocks(source, before.size_bytes, whole.size_bytes)
            held = archive.write_if_intact(copy, chain(start, rest), whole) or held
        was_mended = _size(before) < _size(recorded) <= _size(held)
        return _FileState(held or recorded, in_source == whole, held == whole, was_mended)

    def _output(self, name: str) -> _FileState:
        """It never changes, so its checksum is the one that its first backup recorded."""
        source, copy, recorded = self._data / name, self._backup / name, self._recorded.get(name)
        expected = recorded
        if recorded:
            in_source, in_copy = archive.hash_file(source), archive.hash_file(copy)
            if in_copy == recorded:
                return _FileState(recorded, source_is_sound=in_source == recorded)
            # The entry itself may be what is damaged.
            if self._is_record_damaged or (in_source == in_copy and not self._is_record_verified):
                expected = None
        if entry := archive.write_if_intact(copy, archive.read_blocks(source), expected):
            return _FileState(entry, was_mended=recorded is not None)
        return _FileState(recorded, source_is_sound=False, copy_is_sound=False)

    def copy_profiles(self) -> dict[str, _FileState]:
        """People change them, so one counts as sound if its options are valid."""
        profiles, outcomes = Profiles(self._data), {}
        for source in self._data.glob("profiles/*.json"):
            name = source.relative_to(self._data).as_posix()
            copy, recorded = self._backup / name, self._recorded.get(name)
            was_sound = bool(recorded and archive.is_intact(copy, recorded))
            try:
                validate_read_options("traces", profiles.get(source.stem))
                entry = archive.write_atomically(copy, archive.read_blocks(source))
                outcomes[name] = _FileState(entry, was_mended=bool(recorded) and not was_sound)
            except (ValueError, KeyError, TypeError, archive.DamagedError):
                if source.exists():
                    outcomes[name] = _FileState(recorded, False, copy_is_sound=was_sound)
        return outcomes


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
