"""Zip members packed with Deflate64, which Windows uses for large folders."""

import copy
import io
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import IO, cast

DEFLATE64 = 9
# The library has no limit on its output, and so many bytes unpack to at most 32 MiB.
_PACKED_BYTES = 1024


def open_deflate64(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # As a stored member with no checksum, it gives its packed bytes.
    packed = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC
    return cast(IO[bytes], _Inflating(partial(archive.open, packed), member))


class _Inflating(io.BufferedIOBase):
    """Like any member of a zip, it seeks by unpacking up to the place."""

    def __init__(self, open_packed: Callable[[], IO[bytes]], member: zipfile.ZipInfo) -> None:
        self._open_packed, self._member = open_packed, member
        self._packed: IO[bytes] = io.BytesIO()
        self._rewind()

    def _rewind(self) -> None:
        import inflate64

        self._packed.close()
        self._packed = self._open_packed()
        self._inflater = inflate64.Inflater()
        self._buffer = bytearray()
        self._left, self._crc = self._member.file_size, 0

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._member.file_size - self._left - len(self._buffer)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = max(0, offset + (0, self.tell(), self._member.file_size)[whence])
        if target < self.tell():
            self._rewind()
        while self.read(min(target - self.tell(), 2**20)):
            pass
        return self.tell()

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        size = self._member.file_size if size is None or size < 0 else size
        while len(self._buffer) < size and self._left:
            self._inflate()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def close(self) -> None:
        self._packed.close()
        super().close()

    def _inflate(self) -> None:
        if not (packed := self._packed.read(_PACKED_BYTES)):
            raise zipfile.BadZipFile("it ends early")
        try:
            data = self._inflater.inflate(packed)[: self._left]
        except ValueError as error:
            raise zipfile.BadZipFile(str(error)) from None
        self._buffer += data
        self._left -= len(data)
        self._crc = zlib.crc32(data, self._crc)
        if not self._left and self._crc != self._member.CRC:
            raise zipfile.BadZipFile("bad checksum")
