"""A backup's list of files and checksums. It is kept twice, and has a checksum of its own."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from junctura.core.errors import InputError, check_format
from junctura.services.backup import folder
from junctura.services.backup.folder import DamagedError, Entry

BACKUP_FORMAT = 1
MANIFEST_FILES = ("backup.json", "backup-spare.json")
DATABASES = "databases"
FOLDERS = ("uploads", "outputs", "profiles", DATABASES)

_TEXT_FIELDS = ("server", "created", "database", "checksum")
_ENTRY = re.compile(r'"([^"\n]+)":\s*\{\s*"size_bytes": (\d+),\s*"sha256": "([0-9a-f]{64})"')


class _Versioned(BaseModel):
    format: int


class Manifest(BaseModel):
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
        own = self.model_copy(update={"format": BACKUP_FORMAT, "checksum": None})
        return hashlib.sha256(own.model_dump_json().encode()).hexdigest()

    def save(self, backup: Path) -> None:
        self.checksum = self._digest()
        for name in MANIFEST_FILES:
            folder.write_atomically(backup / name, [self.model_dump_json(indent=1).encode()])

    @classmethod
    def load(cls, backup: Path) -> "Manifest":
        """The first copy that is verified; or else every entry that can still be made out."""
        texts, manifest = [], None
        for name in MANIFEST_FILES:
            with suppress(DamagedError):
                texts.append(b"".join(folder.read_blocks(backup / name)).decode(errors="replace"))
        for text in texts:
            with suppress(ValidationError):
                if (parsed := cls.model_validate_json(text)).is_verified:
                    manifest = parsed
                    break
            with suppress(ValidationError):
                found = _Versioned.model_validate_json(text).format
                check_format("The backup", found, BACKUP_FORMAT)
        manifest = manifest or cls._salvaged("\n".join(texts))
        manifest.files = {name: entry for name, entry in manifest.files.items() if _is_inside(name)}
        if not manifest.files:
            raise InputError(
                f"{backup} is not a finished backup: its {MANIFEST_FILES[0]} is missing or "
                "damaged. Name a folder that `junctura backup` wrote."
            )
        return manifest

    @classmethod
    def _salvaged(cls, text: str) -> "Manifest":
        def field(name: str) -> str:
            return found[1] if (found := re.search(f'"{name}": "([^"\n]*)"', text)) else ""

        entries = _ENTRY.findall(text)
        files = {name: Entry(size_bytes=size, sha256=sha256) for name, size, sha256 in entries}
        return cls(files=files, **{name: field(name) for name in _TEXT_FIELDS})


def _is_inside(name: str) -> bool:
    parts = PurePosixPath(name).parts
    is_plain = ".." not in parts and not re.search(r"[\\\0]", name)
    return is_plain and len(parts) > 1 and parts[0] in FOLDERS
