"""Input files, by the names that their owner knows them under."""

import mmap
import os
import re
import secrets
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from junctura.core.errors import InputError

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class SourceFile:
    """One input file. Messages and format detection use `name`, never `path`."""

    # Relative, with forward slashes.
    name: str
    # On a server this is a content hash, with no extension and no siblings.
    path: Path


def natural_key(name: str) -> tuple[list[list[str | int]], str]:
    """Sorts `run 2` before `run 10`, folder by folder, whatever the padding or letter case."""
    pieces = (re.split(r"\s*([0-9]+)", part) for part in name.casefold().split("/"))
    return [[int(p) if i % 2 else p for i, p in enumerate(part)] for part in pieces], name


def find_sources(paths: Iterable[PathLike]) -> list[SourceFile]:
    """Every file at or under `paths`, in natural order, named from their common folder."""
    roots = [Path(os.path.abspath(Path(path).expanduser())) for path in paths]  # noqa: PTH100
    if not roots:
        return []
    found = [file for root in roots for file in _files_under(root)]
    for file, count in Counter(found).items():
        if count > 1:
            raise InputError(f"{file} is given twice, and would count twice. Give it once.")
    base = os.path.commonpath([root if root.is_dir() else root.parent for root in roots])
    sources = [SourceFile(file.relative_to(base).as_posix(), file) for file in found]
    return sorted(sources, key=lambda source: natural_key(source.name))


def _files_under(root: Path, parents: frozenset[Path] = frozenset()) -> list[Path]:
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise InputError(f"{root}: no such file or folder.")
    # Linked folders are followed, since skipping one would drop its traces without a word.
    if root.resolve() in parents:
        return []
    inside = parents | {root.resolve()}
    files = [file for child in root.iterdir() for file in _files_under(child, inside)]
    if not files and not parents:
        raise InputError(f"{root}: the folder holds no files.")
    return files


_BLOCK_BYTES = 1 << 22

_LONGEST_HEADER_BYTES = 1 << 16

# A first line this long may hold the x values of all the rows below it.
_ROW_BYTES = 512

_NUMBERS_BEGIN = re.compile(rb"^[ \t]*[-+]?[.,]?[0-9][^\n]*\n", re.MULTILINE)

_TDMS, _TDMS_LEAD_IN, _TDMS_HAS_SAMPLES = b"TDSm", 28, 1 << 3


@dataclass(frozen=True)
class StoredFile:
    """The first `size_bytes` of what lies at `path`."""

    name: str
    path: Path
    size_bytes: int
    may_grow: bool = False
    # Of a version that has been rewritten: its checksum, and its number in the dataset.
    sha256: str = field(default="", compare=False)
    revision: int = field(default=0, compare=False)

    def whole(self, scratch: Path) -> SourceFile:
        if self.may_grow:
            return self._copy(scratch, (0, self.size_bytes))
        return SourceFile(self.name, self.path)

    def end(self, scratch: Path, about_from: int) -> SourceFile | None:
        """Its header and its end, as a file of its own; None if its format has no such thing.

        This is a guess, which holds only if the traces then prove to be the known ones.
        """
        with (
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), self.size_bytes, access=mmap.ACCESS_READ) as content,
        ):
            header, start = _parts(self.name.lower(), content, about_from)
        if start <= header:
            return None
        return self._copy(scratch, (0, header), (start, self.size_bytes))

    def _copy(self, scratch: Path, *spans: tuple[int, int]) -> SourceFile:
        path = scratch / secrets.token_hex(8)
        with self.path.open("rb") as stored, path.open("wb") as copy:
            for start, stop in spans:
                stored.seek(start)
                for at in range(start, stop, _BLOCK_BYTES):
                    copy.write(stored.read(min(_BLOCK_BYTES, stop - at)))
        return SourceFile(self.name, path)


def _parts(name: str, content: mmap.mmap, about_from: int) -> tuple[int, int]:
    """Where the header ends, and where a record starts at or before `about_from`."""
    if content[:4] == _TDMS:
        return _tdms_header(content), content.rfind(_TDMS, 0, about_from)
    if re.search(rb"[\x00-\x08\x0e-\x19]", content[:256]):
        return 0, about_from // 4 * 4 if name.endswith((".dat", ".bin")) else 0
    header = content.find(b"\n", 0) + 1
    if first := _NUMBERS_BEGIN.search(content, 0, _LONGEST_HEADER_BYTES):
        header = first.end() if len(first[0]) > _ROW_BYTES else first.start()
    return header, content.rfind(b"\n", 0, about_from) + 1


def _tdms_header(content: mmap.mmap) -> int:
    """The segments up to the first with samples describe the channels."""
    end = 0
    while end + _TDMS_LEAD_IN < len(content):
        lead_in = content[end : end + _TDMS_LEAD_IN]
        end += _TDMS_LEAD_IN + int.from_bytes(lead_in[12:20], "little")
        if lead_in[4] & _TDMS_HAS_SAMPLES:
            break
    return end
