"""A dataset's files, kept byte for byte."""

from pathlib import Path

import sqlalchemy as sql
from pydantic import BaseModel, ConfigDict
from sqlalchemy.orm import Session

from junctura.core.errors import InputError
from junctura.core.sources import natural_key
from junctura.services.access import ConflictError, NotFoundError, fetch
from junctura.services.site import Site
from junctura.store.files import IncomingFile
from junctura.store.tables import Dataset, File, User

_LONGEST_PATH_BYTES = 1000


class FileView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    path: str
    size_bytes: int
    sha256: str


def checked_path(path: str) -> str:
    """The path is only ever a name; nothing is stored under it."""
    parts = path.replace("\\", "/").split("/")
    if {"", ".", ".."} & set(parts) or min(path) < " " or len(path.encode()) > _LONGEST_PATH_BYTES:
        raise InputError(
            f"{path[:80]!r} is not a file's path within a dataset. Write it like day-1/scan-2.txt, "
            f"in at most {_LONGEST_PATH_BYTES:,} bytes."
        )
    return "/".join(parts)


def check_target(site: Site, user: User, dataset_id: str, path: str) -> None:
    """What can be refused before a large body is received."""
    checked_path(path)
    with site.database.reading() as db:
        fetch(db, user, Dataset, dataset_id)


def add_file(
    site: Site, user: User, dataset_id: str, path: str, incoming: IncomingFile
) -> FileView:
    path, sha256 = checked_path(path), incoming.finish()
    while True:
        with site.database.reading() as db:
            fetch(db, user, Dataset, dataset_id)
            versions = _versions(db, dataset_id, path)
        if any(version.sha256 == sha256 for version in versions):
            return FileView.model_validate(versions[-1])
        # Comparing gigabytes must not hold the write lock, so it is done first and confirmed below.
        if versions and not incoming.extends(site.files.upload(versions[-1].sha256)):
            raise ConflictError(
                f"The dataset already has another {path}. A file may grow, but not change: "
                "upload this one under another name, or into a new dataset."
            )
        with site.database.writing() as db:
            dataset = fetch(db, user, Dataset, dataset_id, lock=True)
            if len(_versions(db, dataset_id, path)) == len(versions):
                site.files.keep(incoming, sha256)
                dataset.revision += 1
                file = FileView(path=path, size_bytes=incoming.size_bytes, sha256=sha256)
                db.add(File(dataset_id=dataset_id, revision=dataset.revision, **file.model_dump()))
                return file


def list_files(site: Site, user: User, dataset_id: str) -> list[FileView]:
    with site.database.reading() as db:
        return files_at(db, dataset_id, fetch(db, user, Dataset, dataset_id).revision)


def stored_file(site: Site, user: User, dataset_id: str, path: str) -> Path:
    with site.database.reading() as db:
        fetch(db, user, Dataset, dataset_id)
        versions = _versions(db, dataset_id, checked_path(path))
    if not versions:
        raise NotFoundError(f"The dataset has no file {path}.")
    return site.files.upload(versions[-1].sha256)


def files_at(db: Session, dataset_id: str, revision: int) -> list[FileView]:
    """The files as they were at that revision, in natural order."""
    uploads = sql.select(File).where(File.dataset_id == dataset_id, File.revision <= revision)
    latest = {file.path: file for file in db.scalars(uploads.order_by(File.revision))}
    return [FileView.model_validate(latest[path]) for path in sorted(latest, key=natural_key)]


def _versions(db: Session, dataset_id: str, path: str) -> list[File]:
    query = sql.select(File).filter_by(dataset_id=dataset_id, path=path).order_by(File.revision)
    return list(db.scalars(query))
