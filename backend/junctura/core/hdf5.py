"""Every call into the HDF5 library. It runs under `core.isolation`, and imports little."""

import io
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple

import h5py
import numpy as np

from junctura.core.arrays import AnyArray
from junctura.core.errors import InputError
from junctura.core.isolation import expect_progress

_MAX_OBJECTS = 1_000_000
_MAX_DEPTH = 16
_MAX_CHUNK_BYTES = 256 * 2**20
_SLAB_VALUES = 2**22
# Values of variable length, whose sizes are unknown until they are read.
_SLAB_OBJECTS = 256
# Small arrays come with their description, which saves opening each a second time.
_EAGER_VALUES = 2**16
_EAGER_TOTAL_BYTES = 64 * 2**20

# CPU time that a call is allowed beyond the base: about ten times what sound files take.
_CPU_S_PER_DECODED_BYTE = 1 / 20e6
_CPU_S_PER_CHUNK = 2e-4
# Indexes and heaps grow with the file.
_CPU_S_PER_FILE_BYTE = 1 / 100e6
_MAX_FILE_CPU_S = 8

Slab = tuple[int | slice, ...]


class Group(NamedTuple):
    # "" for the root, and else with a slash at its end.
    prefix: str
    attributes: dict[str, Any]


class Array(NamedTuple):
    path: str
    # What `Container.slabs` and `Container.cells` take.
    handle: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    attributes: dict[str, Any]
    # None unless it is small.
    values: AnyArray | None


class Container:
    """Reads only what lies in this very file."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._file_cpu_s = min(_MAX_FILE_CPU_S, stream.seek(0, io.SEEK_END) * _CPU_S_PER_FILE_BYTE)
        self._expect_progress()
        self._file = h5py.File(stream, "r")
        self._seen: set[int] = set()
        # The path or reference behind each handle.
        self._keys: list[Any] = []
        self._eager_bytes = 0

    def close(self) -> None:
        self._expect_progress()
        self._file.close()

    def walk(self, prefix: str = "", group: h5py.Group | None = None) -> Iterator[Group | Array]:
        """Each group before its members."""
        group = self._file if group is None else group
        yield Group(prefix, self._attributes(group))
        self._expect_progress()
        for name in group:
            path = f"{prefix}{name}"
            link = group.get(name, getlink=True)
            if isinstance(link, h5py.ExternalLink):
                raise InputError(f"`{path}` links to another file, and links are not followed.")
            # A soft link names what is reached anyway, or leads through an external one.
            if isinstance(link, h5py.HardLink) and not path.startswith("#"):
                yield from self._walk_member(path, group[name])
            self._expect_progress()

    def cells(self, handle: int) -> Iterator[Array | None]:
        """What an array of references points to, where that is an array of plain values."""
        for references in self.slabs(handle):
            for reference in references.ravel():
                self._expect_progress()
                node = self._file[reference]
                is_plain = isinstance(node, h5py.Dataset) and not node.dtype.hasobject
                yield (self._describe("", reference, node, is_wanted=True) if is_plain else None)

    def slabs(
        self, handle: int, rows: int | None = None, field: str | None = None
    ) -> Iterator[AnyArray]:
        """An array, or its first `rows`, in C order and in pieces of bounded size."""
        self._expect_progress()
        dataset = self._file[self._keys[handle]]
        shape = dataset.shape if rows is None else (min(rows, len(dataset)), *dataset.shape[1:])
        is_variable = dataset.dtype.hasobject and field is None
        for slab in _slabs(shape, dataset.chunks, _SLAB_OBJECTS if is_variable else _SLAB_VALUES):
            yield self._read(dataset, slab, field)

    def _walk_member(self, path: str, node: Any) -> Iterator[Group | Array]:
        address = h5py.h5o.get_info(node.id).addr
        if address in self._seen:
            return
        self._seen.add(address)
        if len(self._seen) > _MAX_OBJECTS or path.count("/") > _MAX_DEPTH:
            raise InputError("it holds too many objects, or nests them too deeply. Split it.")
        if isinstance(node, h5py.Group):
            yield from self.walk(f"{path}/", node)
        elif isinstance(node, h5py.Dataset) and node.shape is not None:
            yield self._describe(path, path, node, is_wanted=False)

    def _describe(self, path: str, key: Any, dataset: h5py.Dataset, is_wanted: bool) -> Array:
        if dataset.is_virtual or dataset.external:
            raise InputError(
                f"`{dataset.name}` keeps its values in another file, which is not read."
            )
        shape, dtype, values = dataset.shape, dataset.dtype, None
        if math.prod(dataset.chunks or ()) * dtype.itemsize > _MAX_CHUNK_BYTES:
            raise InputError(f"`{dataset.name}` has chunks of over 256 MiB. Save it with smaller.")
        has_free_space = is_wanted or self._eager_bytes < _EAGER_TOTAL_BYTES
        if has_free_space and dtype.kind in "fiub" and 0 < math.prod(shape) <= _EAGER_VALUES:
            # Damage here matters only if the array is asked for.
            with suppress(OSError):
                values = self._read(dataset, ())
                self._eager_bytes += values.nbytes
        self._keys.append(key)
        return Array(path, len(self._keys) - 1, shape, dtype, self._attributes(dataset), values)

    def _read(self, dataset: h5py.Dataset, slab: Slab, field: str | None = None) -> AnyArray:
        self._expect_progress(_decoding_cpu_s(dataset, slab))
        return np.asarray((dataset if field is None else dataset.fields(field))[slab])

    def _attributes(self, node: Any) -> dict[str, Any]:
        """The single numbers and words."""
        found = {}
        self._expect_progress()
        for name in node.attrs:
            self._expect_progress()
            described = node.attrs.get_id(name)
            if described.shape in ((), (1,), (1, 1)) and described.dtype.kind in "fiuSO":
                value = np.ravel(node.attrs[name])[0]
                # A name that is not UTF-8 comes as bytes.
                if isinstance(name, str) and isinstance(value, np.generic | str | bytes):
                    found[name] = value
        return found

    def _expect_progress(self, extra_cpu_s: float = 0) -> None:
        expect_progress(self._file_cpu_s + extra_cpu_s)


def _slabs(shape: tuple[int, ...], chunks: tuple[int, ...] | None, values: int) -> Iterator[Slab]:
    """Selections of about `values` that cover an array, along whole chunks where those fit."""
    if not shape:
        yield ()
        return
    row = max(1, math.prod(shape[1:]))
    if row > 4 * values:
        for index in range(shape[0]):
            yield from ((index, *rest) for rest in _slabs(shape[1:], chunks and chunks[1:], values))
        return
    unit = min(chunks[0], max(1, 8 * values // row)) if chunks else 1
    step = max(1, values // (row * unit)) * unit
    for start in range(0, shape[0], step):
        yield (slice(start, min(start + step, shape[0])),)


def _decoding_cpu_s(dataset: h5py.Dataset, slab: Slab) -> float:
    """Every chunk that a selection touches is decoded whole."""
    spans = [(at, at + 1) if isinstance(at, int) else (at.start, at.stop) for at in slab]
    spans += [(0, length) for length in dataset.shape[len(slab) :]]
    chunk = dataset.chunks or (1,) * len(spans)
    touched = math.prod(-(-b // n) - a // n for (a, b), n in zip(spans, chunk, strict=True))
    decoded_bytes: int = touched * math.prod(chunk) * dataset.dtype.itemsize
    return (
        decoded_bytes * _CPU_S_PER_DECODED_BYTE + bool(dataset.chunks) * touched * _CPU_S_PER_CHUNK
    )
