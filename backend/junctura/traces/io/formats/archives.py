"""Lists the files of an upload, inside zips too. Nothing is unpacked under a member's own name."""

import stat
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from junctura.core.errors import InputError
from junctura.core.reading import FileReport
from junctura.core.sources import SourceFile, natural_key
from junctura.core.text import storable
from junctura.traces.io.formats import is_no_data
from junctura.traces.io.formats.base import (
    MAX_ARCHIVE_DEPTH,
    MAX_EXPANSION,
    MAX_FILES,
    InputFile,
    expansion_limit,
    report_damage,
)

_MAX_NAME = 1000
# Python unpacks the other methods without a bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@dataclass
class _Allowance:
    """What one uploaded zip may still unpack to, with all the zips inside it."""

    bytes: int
    files: int = MAX_FILES


class OpenArchives:
    """Keeps only the last few zips open, since an upload may hold thousands."""

    def __init__(self) -> None:
        self._open: dict[object, tuple[zipfile.ZipFile, IO[bytes]]] = {}

    def get(self, file: InputFile) -> zipfile.ZipFile:
        if file.open not in self._open:
            with report_damage("zip"), ExitStack() as on_failure:
                stream = on_failure.enter_context(file.open_seekable())
                self._open[file.open] = zipfile.ZipFile(stream), stream
                on_failure.pop_all()
            self.close(keep=2 * MAX_ARCHIVE_DEPTH)
        return self._open[file.open][0]

    def open_member(self, file: InputFile, member: zipfile.ZipInfo) -> IO[bytes]:
        with report_damage("zip"):
            return self.get(file).open(member)

    def close(self, keep: int = 0) -> None:
        while len(self._open) > keep:
            for handle in self._open.pop(next(iter(self._open))):
                handle.close()


def list_files(
    sources: Sequence[SourceFile], scratch: Path | None, archives: OpenArchives
) -> list[InputFile | FileReport]:
    """Each file to read, or the report on one that will not be."""
    entries: list[InputFile | FileReport] = []
    _check_count(len(sources))
    for source in sources:
        name = storable(source.name)
        try:
            size = source.path.stat().st_size
        except OSError as error:
            entries.append(_failed(name, f"it cannot be opened ({error.strerror})."))
            continue
        file = InputFile(name, size, partial(_open, source.path), size, scratch=scratch)
        entries += _expanded(file, archives, _Allowance(expansion_limit(size)), depth=1)
        _check_count(len(entries))
    return sorted(entries, key=lambda entry: natural_key(entry.name))


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _check_count(count: int) -> None:
    if count > MAX_FILES:
        raise InputError(f"There are over {MAX_FILES:,} files. Split them into several datasets.")


def _failed(name: str, cause: str) -> FileReport:
    return FileReport(name=name, status="failed", detail=cause)


def _expanded(
    file: InputFile, archives: OpenArchives, allowance: _Allowance, depth: int
) -> list[InputFile | FileReport]:
    if is_no_data(file.name):
        return [FileReport(name=file.name, status="skipped", detail="not a data file")]
    if not file.name.lower().endswith(".zip") or not file.size:
        return [file]
    try:
        if depth > MAX_ARCHIVE_DEPTH:
            raise InputError(f"zips are nested over {MAX_ARCHIVE_DEPTH} deep. Unpack it first.")
        members = _checked_members(archives.get(file), allowance)
        return list(_entries(file, members, archives, allowance, depth))
    except InputError as error:
        return [_failed(file.name, str(error))]


def _checked_members(archive: zipfile.ZipFile, allowance: _Allowance) -> list[zipfile.ZipInfo]:
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    if not members:
        raise InputError("the zip holds no files.")
    allowance.files -= len(members)
    allowance.bytes -= sum(member.file_size for member in members)
    if allowance.files < 0:
        raise InputError(f"the zip holds over {MAX_FILES:,} files. Split it.")
    if allowance.bytes < 0:
        raise InputError(
            f"the zip unpacks to over {MAX_EXPANSION} times its size. Unpack it, if it is sound."
        )
    return members


def why_unreadable(member: zipfile.ZipInfo) -> str | None:
    path = member.filename.replace("\\", "/")
    if path.startswith("/") or ".." in path.split("/") or path[1:3] == ":/":
        return "its path leads outside the zip."
    if len(path) > _MAX_NAME:
        return f"its path is longer than {_MAX_NAME:,} characters."
    if stat.S_ISLNK(member.external_attr >> 16):
        return "it is a link, and links in a zip are not followed."
    if member.flag_bits & 1:
        return "it is encrypted. Zip it without a password."
    if member.compress_type not in _METHODS:
        return "it is packed by an unusual method. Zip it with Deflate, the usual one."
    return None


def _entries(
    file: InputFile,
    members: list[zipfile.ZipInfo],
    archives: OpenArchives,
    allowance: _Allowance,
    depth: int,
) -> Iterator[InputFile | FileReport]:
    seen = set()
    for member in members:
        name = f"{file.name}/" + member.filename.replace("\\", "/").removeprefix("./")
        cause = "the zip holds this name twice." if name in seen else why_unreadable(member)
        seen.add(name)
        if cause:
            yield _failed(name[: 2 * _MAX_NAME], cause)
            continue
        packed = min(member.compress_size, file.packed_size)
        opener = partial(archives.open_member, file, member)
        inner = InputFile(name, member.file_size, opener, packed, scratch=file.scratch)
        yield from _expanded(inner, archives, allowance, depth + 1)
