"""A backup's manifest, and the copying of files into and out of it."""

import hashlib
import os
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError, field_validator

from junctura.core.errors import InputError, check_format
from junctura.store.files import blocks

BACKUP_FORMAT = 1
MANIFEST_FILE = "backup.json"
DATA_FOLDERS = ("uploads", "outputs", "profiles")


class Entry(BaseModel, frozen=True):
    """The first `size_bytes` of a file, which may since have grown."""

    size_bytes: int
    sha256: str


class _Versioned(BaseModel):
    format: int


class Manifest(_Versioned):
    # The first account's id, which tells one server's backups from another's.
    server: str
    created: str
    # By path within the backup. `database` is one of them.
    files: dict[str, Entry]
    database: str

    @field_validator("files")
    @classmethod
    def _stay_inside(cls, files: dict[str, Entry]) -> dict[str, Entry]:
        for name in files:
            top, *rest = PurePosixPath(name).parts
            if top not in (*DATA_FOLDERS, "databases") or ".." in rest or "\\" in name:
                raise ValueError(f"{name} is outside the backup")
        return files

    @classmethod
    def load(cls, backup: Path) -> "Manifest":
        try:
            text = (backup / MANIFEST_FILE).read_bytes()
            check_format("The backup", _Versioned.model_validate_json(text).format, BACKUP_FORMAT)
            return cls.model_validate_json(text)
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            raise InputError(
                f"{backup} is not a finished backup: its {MANIFEST_FILE} is missing or damaged. "
                "Name a folder that `junctura backup` wrote."
            ) from None


def entry_of(path: Path, size_bytes: int | None = None) -> Entry:
    digest, size = hashlib.sha256(), 0
    for block in blocks(path, stop=size_bytes):
        digest.update(block)
        size += len(block)
    return Entry(size_bytes=size, sha256=digest.hexdigest())


def holds(path: Path, entry: Entry) -> bool:
    return has_room_for(path, entry) and entry_of(path, entry.size_bytes) == entry


def has_room_for(path: Path, entry: Entry) -> bool:
    return path.is_file() and path.stat().st_size >= entry.size_bytes


def copy_file(source: Path, target: Path, size_bytes: int | None = None) -> Entry:
    """The target is whole and on disk afterwards, or as it was."""
    target.parent.mkdir(parents=True, exist_ok=True)
    aside, digest = target.with_name(f"{target.name}.copying"), hashlib.sha256()
    try:
        with aside.open("wb") as file:
            for block in blocks(source, stop=size_bytes):
                digest.update(block)
                file.write(block)
            file.flush()
            os.fsync(file.fileno())
            entry = Entry(size_bytes=file.tell(), sha256=digest.hexdigest())
        aside.replace(target)
    finally:
        aside.unlink(missing_ok=True)
    return entry
