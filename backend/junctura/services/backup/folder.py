"""Checking files against their checksums, and copying them into and out of a backup."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from junctura.store.files import iter_blocks


class Entry(BaseModel, frozen=True):
    """The first `size_bytes` of a file, which may since have grown."""

    size_bytes: int
    sha256: str


class DamagedError(Exception):
    """A file is missing, cannot be read, or has other bytes than it should."""


def read_blocks(path: Path, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    """Raises no OSError, so that a bad source is not taken for a failure to write its copy."""
    try:
        yield from iter_blocks(path, start, stop)
    except OSError as error:
        raise DamagedError from error


def hash_file(path: Path) -> Entry | None:
    """None if it cannot be read."""
    digest, size = hashlib.sha256(), 0
    try:
        for block in read_blocks(path):
            digest.update(block)
            size += len(block)
    except DamagedError:
        return None
    return Entry(size_bytes=size, sha256=digest.hexdigest())


def is_intact(path: Path, entry: Entry) -> bool:
    return longest_intact(path, [entry]) is not None


def longest_intact(path: Path, versions: Iterable[Entry]) -> Entry | None:
    """Of the versions of a file that grew, in one pass."""
    digest, size, held = hashlib.sha256(), 0, None
    with suppress(DamagedError):
        for version in sorted(versions, key=lambda version: version.size_bytes):
            for block in read_blocks(path, size, version.size_bytes):
                digest.update(block)
            size = version.size_bytes
            held = version if digest.hexdigest() == version.sha256 else held
    return held


def write_atomically(target: Path, data: Iterable[bytes], expected: Entry | None = None) -> Entry:
    """The target is whole and on disk afterwards. If the data is damaged, it stays as it was."""
    target.parent.mkdir(parents=True, exist_ok=True)
    aside, digest = target.with_name(f"{target.name}.copying"), hashlib.sha256()
    try:
        with aside.open("wb") as file:
            for block in data:
                digest.update(block)
                file.write(block)
            file.flush()
            os.fsync(file.fileno())
            entry = Entry(size_bytes=file.tell(), sha256=digest.hexdigest())
        if expected not in (None, entry):
            raise DamagedError
        aside.replace(target)
    finally:
        aside.unlink(missing_ok=True)
    return entry


def write_if_intact(target: Path, data: Iterable[bytes], expected: Entry | None) -> Entry | None:
    try:
        return write_atomically(target, data, expected)
    except DamagedError:
        return None
