"""The data folder's immutable files: uploads by their content hash, and tasks' outputs."""

import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_BLOCK_BYTES = 1 << 20
_ABANDONED_AFTER_S = 24 * 3600


class IncomingFile:
    """An upload on its way in."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path = path
        self.size_bytes = 0
        self._file = file
        self._hash = hashlib.sha256()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self._file.write(data)
        self._hash.update(data)
        self.size_bytes += len(data)

    def finish(self) -> str:
        """Its SHA-256, once it is safely on disk."""
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()
        return self._hash.hexdigest()

    def extends(self, earlier: Path) -> bool:
        with earlier.open("rb") as old, self.path.open("rb") as new:
            while block := old.read(_BLOCK_BYTES):
                if block != new.read(len(block)):
                    return False
        return True


class FileStore:
    def __init__(self, data_folder: Path) -> None:
        self._uploads = data_folder / "uploads"
        self._outputs = data_folder / "outputs"
        self._incoming = data_folder / "incoming"

    def prepare(self) -> None:
        for folder in (self._uploads, self._outputs, self._incoming):
            folder.mkdir(exist_ok=True)
        for file in self._incoming.iterdir():
            if file.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
                file.unlink()

    def upload(self, sha256: str) -> Path:
        return self._uploads / sha256[:2] / sha256

    def output(self, folder: str) -> Path:
        return self._outputs / folder

    @contextmanager
    def incoming(self) -> Iterator[IncomingFile]:
        """A scratch file, gone after the block unless `keep` took it."""
        path = self._incoming / secrets.token_hex(12)
        try:
            with path.open("xb") as file:
                yield IncomingFile(path, file)
        finally:
            path.unlink(missing_ok=True)

    def keep(self, incoming: IncomingFile, sha256: str) -> None:
        target = self.upload(sha256)
        if not target.exists():
            target.parent.mkdir(exist_ok=True)
            incoming.path.replace(target)
            _sync(target.parent, self._uploads)

    @contextmanager
    def new_output(self, name: str) -> Iterator[Path]:
        """An empty folder, which is safely on disk after the block, or gone if that raises."""
        folder = self.output(name)
        folder.mkdir()
        try:
            yield folder
            _sync(*folder.rglob("*"), folder, self._outputs)
        except BaseException:
            self.discard_output(name)
            raise

    def discard_output(self, name: str) -> None:
        shutil.rmtree(self.output(name), ignore_errors=True)


def _sync(*paths: Path) -> None:
    """The database must never name a file that a power cut could take back."""
    for path in paths:
        if path.is_dir() and os.name == "nt":
            continue
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
