"""A backup folder: copying files under their checksums, and the manifest that lists them."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from junctura.core.errors import InputError, check_format
from junctura.store.files import iter_blocks

BACKUP_FORMAT = 1
MANIFEST_FILES = ("backup.json", "backup-spare.json")
DATABASES = "databases"
FOLDERS = ("uploads", "outputs", "profiles", DATABASES)
_TEXT_FIELDS = ("server", "created", "database", "checksum")
_ENTRY = re.compile(r'"([^"\n]+)":\s*\{\s*"size_bytes": (\d+),\s*"sha256": "([0-9a-f]{64})"')


class Entry(BaseModel, frozen=True):
    """The first `size_bytes` of a file, which may since have grown."""

    size_bytes: int
    sha256: str


class DamagedError(Exception):
    """A file is missing, cannot be read, or has other bytes than it should."""


class Manifest(BaseModel):
    """It is stored twice, and has a checksum of its own."""

    format: int = BACKUP_FORMAT
    # The first account's id, which tells one server's backups from another's.
    server: str
    created: str
    # By path within the backup. `database` is one of them, and its spare another.
    files: dict[str, Entry]
    database: str
    # Release 0.1.0 wrote none.
    checksum: str | None = None

    @property
    def is_verified(self) -> bool:
        return self.checksum == self._digest()

    @property
    def databases(self) -> list[str]:
        return [name for name in self.files if name.startswith(f"{DATABASES}/")]

    def _digest(self) -> str:
        canonical = self.model_copy(update={"format": BACKUP_FORMAT, "checksum": None})
        return hashlib.sha256(canonical.model_dump_json().encode()).hexdigest()

    def save(self, backup: Path) -> None:
        self.checksum = self._digest()
        for name in MANIFEST_FILES:
            write_atomically(backup / name, [self.model_dump_json(indent=1).encode()])

    @classmethod
    def load(cls, backup: Path) -> "Manifest":
        """The first copy that is verified; or else every entry that can still be parsed."""
        texts, manifest = [], None
        for name in MANIFEST_FILES:
            with suppress(DamagedError):
                texts.append(b"".join(read_blocks(backup / name)).decode(errors="replace"))
        for text in texts:
            with suppress(ValidationError):
                if (parsed := cls.model_validate_json(text)).is_verified:
                    manifest = parsed
                    break
            with suppress(ValidationError):
                found = _Versioned.model_validate_json(text).format
                check_format("The backup", found, BACKUP_FORMAT)
        manifest = manifest or cls._salvage("\n".join(texts))
        manifest.files = {name: entry for name, entry in manifest.files.items() if _is_inside(name)}
        if not manifest.files:
            raise InputError(
                f"{backup} is not a finished backup: its {MANIFEST_FILES[0]} is missing or "
                "damaged. Name a folder that `junctura backup` wrote."
            )
        return manifest

    @classmethod
    def _salvage(cls, text: str) -> "Manifest":
        def field(name: str) -> str:
            return found[1] if (found := re.search(f'"{name}": "([^"\n]*)"', text)) else ""

        entries = _ENTRY.findall(text)
        files = {name: Entry(size_bytes=size, sha256=sha256) for name, size, sha256 in entries}
        return cls(files=files, **{name: field(name) for name in _TEXT_FIELDS})


def read_blocks(path: Path, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    """Raises no OSError, so that a bad source is not taken for a failure to write its copy."""
    try:
        yield from iter_blocks(path, start, stop)
    except OSError as error:
        raise DamagedError from error


def hash_file(path: Path) -> Entry | None:
    """None if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        return Entry(size_bytes=file.tell(), sha256=sha256)
    return None


def longest_intact(path: Path, versions: Iterable[Entry]) -> Entry | None:
    """The longest of a growing file's versions whose checksum holds, in one pass."""
    digest, size, intact = hashlib.sha256(), 0, None
    with suppress(DamagedError):
        for version in sorted(versions, key=lambda version: version.size_bytes):
            for block in read_blocks(path, size, version.size_bytes):
                digest.update(block)
            size = version.size_bytes
            intact = version if digest.hexdigest() == version.sha256 else intact
    return intact


def write_atomically(target: Path, data: Iterable[bytes], expected: Entry | None = None) -> Entry:
    """The target is whole and on disk afterwards. If the data is damaged, it stays as it was."""
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary, digest = target.with_name(f"{target.name}.copying"), hashlib.sha256()
    try:
        with temporary.open("wb") as file:
            for block in data:
                digest.update(block)
                file.write(block)
            file.flush()
            os.fsync(file.fileno())
            entry = Entry(size_bytes=file.tell(), sha256=digest.hexdigest())
        if expected not in (None, entry):
            raise DamagedError
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
    return entry


def write_if_intact(target: Path, data: Iterable[bytes], expected: Entry | None) -> Entry | None:
    try:
        return write_atomically(target, data, expected)
    except DamagedError:
        return None


class _Versioned(BaseModel):
    format: int


def _is_inside(name: str) -> bool:
    parts = PurePosixPath(name).parts
    is_plain = ".." not in parts and not re.search(r"[\\\0]", name)
    return is_plain and len(parts) > 1 and parts[0] in FOLDERS
