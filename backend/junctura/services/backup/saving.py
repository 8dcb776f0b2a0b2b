"""Making or updating a backup while the server goes on."""

import secrets
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sql
from filelock import FileLock, Timeout

from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress
from junctura.services.backup import folder
from junctura.services.backup.folder import MANIFEST_FILE, Entry, Manifest
from junctura.services.backup.rows import copy_rows, sqlite_file
from junctura.services.site import Site
from junctura.store.holdings import named_outputs
from junctura.store.tables import File, Reading, Task, User

_LOCK_FILE = "backup.lock"
_MOST_SNAPSHOTS = 3


@dataclass(frozen=True)
class Saved:
    manifest: Manifest
    # What the database names, but the data folder has lost or holds other bytes of.
    damaged: list[str]


def back_up(site: Site, backup: Path, progress: Progress = no_progress) -> Saved:
    """An earlier backup there stays whole until this one is, and saves copying its files."""
    if backup.resolve().is_relative_to(site.settings.data_dir):
        raise InputError("A backup inside the data folder is lost with it. Name another folder.")
    if backup.exists() and any(backup.iterdir()) and not (backup / _LOCK_FILE).exists():
        raise InputError(f"{backup} holds other files. Name an empty folder, or an earlier backup.")
    backup.mkdir(mode=0o700, parents=True, exist_ok=True)
    # It also marks the folder as a backup's, should this one be interrupted.
    (backup / _LOCK_FILE).touch()
    try:
        with FileLock(backup / f"{_LOCK_FILE}.held", timeout=0):
            return _back_up(site, backup, progress)
    except Timeout:
        raise InputError(f"Another backup is being written to {backup}.") from None


def _back_up(site: Site, backup: Path, progress: Progress) -> Saved:
    with site.database.reading() as db:
        server = db.scalars(sql.select(User.id).order_by(User.created_at).limit(1)).one()
    earlier = Manifest.load(backup) if (backup / MANIFEST_FILE).exists() else None
    if earlier and earlier.server != server:
        raise InputError(f"{backup} is another server's backup. Name another folder.")
    copied = dict(earlier.files) if earlier else {}

    with tempfile.TemporaryDirectory(dir=backup, prefix=".writing-") as name:
        aside = Path(name)
        # The trash may be emptied of a file before it is copied. A later snapshot does without it.
        for attempt in range(_MOST_SNAPSHOTS):
            snapshot = aside / f"{attempt}.sqlite"
            uploads, outputs = _take_snapshot(site, snapshot)
            files, damaged = _copy_files(site, backup, uploads, outputs, copied, progress)
            if not damaged:
                break
        database = f"databases/{secrets.token_hex(6)}.sqlite"
        files[database] = folder.copy_file(snapshot, backup / database)
        manifest = Manifest(
            format=folder.BACKUP_FORMAT,
            server=server,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            files=files,
            database=database,
        )
        (aside / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=1), "utf-8")
        folder.copy_file(aside / MANIFEST_FILE, backup / MANIFEST_FILE)
    _prune(backup, manifest)
    return Saved(manifest, damaged)


def _take_snapshot(site: Site, path: Path) -> tuple[dict[str, Entry], set[str]]:
    """Gives the uploads that it names, each at its longest, and the output folders."""
    with sqlite_file(path) as snapshot, snapshot.writing() as db:
        copy_rows(site.database, db.connection())
        # The live view's readings last seconds, and are made again.
        live = db.scalars(sql.select(Reading.id).where(Reading.live.is_not(None))).all()
        for table in (Reading.__table__, Task.__table__):
            db.execute(sql.delete(table).where(table.c.id.in_(live)))  # type: ignore[arg-type]
        versions = sql.select(File.blob, File.size_bytes, File.sha256).order_by(File.size_bytes)
        uploads = {b: Entry(size_bytes=size, sha256=s) for b, size, s in db.execute(versions)}
        return uploads, named_outputs(db)


def _copy_files(
    site: Site,
    backup: Path,
    uploads: dict[str, Entry],
    outputs: set[str],
    copied: dict[str, Entry],
    progress: Progress,
) -> tuple[dict[str, Entry], list[str]]:
    """Gives the files now in the backup, and the damaged ones. `copied` is kept up to date."""
    data = site.settings.data_dir

    def name_of(path: Path) -> str:
        return path.relative_to(data).as_posix()

    wanted: dict[str, Entry | None] = {name_of(site.files.upload(b)): e for b, e in uploads.items()}
    inside = [file for output in outputs for file in site.files.output(output).rglob("*")]
    wanted |= {name_of(file): None for file in inside if not file.is_dir()}
    # What the server has lost, an earlier backup may still hold.
    folders = {name_of(site.files.output(output)) for output in outputs}
    wanted |= {name: None for name in copied if "/".join(name.split("/")[:2]) in folders}
    damaged = sorted(name for name in folders if not (data / name).is_dir())
    for profile in map(name_of, data.glob("profiles/*.json")):
        wanted[profile] = None
        copied.pop(profile, None)

    for done, (name, expected) in enumerate(wanted.items()):
        progress(done / len(wanted), "Copying files")
        have = copied.get(name)
        if have and expected in (None, have) and folder.has_room_for(backup / name, have):
            continue
        if expected and not folder.holds(data / name, expected):
            damaged.append(name)
            continue
        try:
            size_bytes = expected.size_bytes if expected else None
            copied[name] = folder.copy_file(data / name, backup / name, size_bytes)
        except FileNotFoundError:
            damaged.append(name)
    return {name: copied[name] for name in wanted if name in copied}, damaged


def _prune(backup: Path, manifest: Manifest) -> None:
    for top in (*folder.DATA_FOLDERS, "databases"):
        for path in sorted((backup / top).rglob("*"), reverse=True):
            if not path.is_dir():
                if path.relative_to(backup).as_posix() not in manifest.files:
                    path.unlink()
            elif not any(path.iterdir()):
                path.rmdir()
