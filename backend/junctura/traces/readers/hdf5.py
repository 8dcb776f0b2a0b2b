"""HDF5: any arrangement of datasets, Budapest's blocks of cycles, and MATLAB 7.3."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.traces.importing.spool import CHUNK_VALUES, Spool
from junctura.traces.readers.base import MAX_FILES, InputFile, Part, damage_reported
from junctura.traces.readers.budapest import budapest_parts
from junctura.traces.readers.matlab import struct_field
from junctura.traces.readers.variables import Variable, plain_value, variable_parts

_MAX_DEPTH = 16
_MAX_CHUNK_BYTES = 256 * 2**20


def read(file: InputFile) -> list[Part]:
    with arrays(file) as variables:
        return budapest_parts(variables, file) or variable_parts(variables, file)


@contextmanager
def arrays(file: InputFile) -> Iterator[dict[str, Variable]]:
    with file.open_seekable() as stream:
        is_matlab = stream.read(6) == b"MATLAB"
        with damage_reported("HDF5 file"):
            container = h5py.File(stream, "r")
        with container:
            reader = _Datasets(container, file, is_matlab)
            with damage_reported("HDF5 file"):
                variables = dict(reader.walk(container, "", {}))
            yield variables


class _Datasets:
    """Reads only what lies in this very file, and no more than its size allows."""

    def __init__(self, container: h5py.File, file: InputFile, is_matlab: bool) -> None:
        self._container, self._file, self._is_matlab = container, file, is_matlab
        self._seen: set[Any] = set()
        self._loaded_bytes = 0

    def walk(
        self, group: h5py.Group, prefix: str, inherited: Mapping[str, Any]
    ) -> Iterator[tuple[str, Variable]]:
        inherited = {**inherited, **_attributes(group)}
        for name in group:
            path = f"{prefix}{name}"
            link = group.get(name, getlink=True)
            if isinstance(link, h5py.ExternalLink):
                raise InputError(f"`{path}` links to another file, and links are not followed.")
            # A soft link names what is reached anyway, or leads through an external one.
            if not isinstance(link, h5py.HardLink) or path.startswith("#"):
                continue
            node = group[name]
            address = h5py.h5o.get_info(node.id).addr
            if address in self._seen:
                continue
            self._seen.add(address)
            if len(self._seen) > 5 * MAX_FILES or path.count("/") > _MAX_DEPTH:
                raise InputError("it holds too many objects, or nests them too deeply. Split it.")
            if isinstance(node, h5py.Group):
                yield from self.walk(node, f"{path}/", inherited)
            elif isinstance(node, h5py.Dataset) and node.shape is not None:
                yield from self._variables(path, node, {**inherited, **_attributes(node)})

    def _variables(
        self, path: str, dataset: h5py.Dataset, attributes: Mapping[str, Any]
    ) -> Iterator[tuple[str, Variable]]:
        self._check(dataset)
        if self._is_matlab and dataset.dtype.hasobject:
            cells = self._matlab(dataset)
            yield (
                path,
                Variable.of(cells) if "MATLAB_class" in dataset.attrs else struct_field(cells),
            )
        elif self._is_matlab and (dataset.size < CHUNK_VALUES or dataset.ndim < 2):
            yield path, Variable.of(self._matlab(dataset))
        elif self._is_matlab:
            load = partial(self._load, path)
            yield (
                path,
                Variable(dataset.shape[::-1], dataset.dtype.kind, lambda rows: load(None).T[:rows]),
            )
        elif h5py.check_string_dtype(dataset.dtype):
            yield path, Variable(dataset.shape, "S", partial(self._load, path), attributes)
        elif h5py.check_vlen_dtype(dataset.dtype) and dataset.ndim == 1:
            yield (
                path,
                Variable(dataset.shape, "O", lambda rows: list(self._load(path, rows)), attributes),
            )
        elif dataset.dtype.names:
            for name in dataset.dtype.names:
                if not dataset.dtype[name].shape and not dataset.dtype[name].hasobject:
                    load = partial(self._load, path, member=name)
                    kind = dataset.dtype[name].kind
                    yield f"{path}/{name}", Variable(dataset.shape, kind, load, attributes)
        elif dataset.dtype.kind in "fiub":
            load = partial(self._load, path)
            yield path, Variable(dataset.shape, dataset.dtype.kind, load, attributes)

    def _check(self, dataset: h5py.Dataset) -> None:
        if dataset.is_virtual or dataset.external:
            raise InputError(
                f"`{dataset.name}` keeps its values in another file, which is not read."
            )
        self._file.check_declared(dataset.shape, dataset.dtype.itemsize)
        if math.prod(dataset.chunks or ()) * dataset.dtype.itemsize > _MAX_CHUNK_BYTES:
            raise InputError(f"`{dataset.name}` has chunks of over 256 MiB. Save it with smaller.")

    def _load(self, path: str, rows: int | None, member: str | None = None) -> NDArray[Any]:
        with damage_reported("HDF5 file"):
            return self._values(self._container[path], rows, member)

    def _values(
        self, dataset: h5py.Dataset, rows: int | None = None, member: str | None = None
    ) -> NDArray[Any]:
        source = dataset if member is None else dataset.fields(member)
        shape = dataset.shape if rows is None else (min(rows, len(dataset)), *dataset.shape[1:])
        self._loaded_bytes += math.prod(shape) * source.dtype.itemsize + 100
        self._file.check_declared([self._loaded_bytes])
        if dataset.dtype.hasobject or math.prod(shape) <= CHUNK_VALUES:
            return np.asarray(source[()] if rows is None else source[:rows])
        spool = Spool(source.dtype, self._file.scratch)
        for slab in _slabs(shape, dataset.chunks):
            spool.append(source[slab])
        return spool.finish().reshape(shape)

    def _matlab(self, dataset: Any, is_cell: bool = False) -> Any:
        """A value as SciPy gives it for older files. MATLAB stores its matrices transposed."""
        if not isinstance(dataset, h5py.Dataset) or (is_cell and dataset.dtype.hasobject):
            return None
        self._check(dataset)
        names = list(dataset.attrs)
        if "MATLAB_empty" in names and dataset.attrs["MATLAB_empty"]:
            return np.empty((0, 0))
        values = self._values(dataset)
        if dataset.dtype.hasobject:
            return [self._matlab(self._container[cell], is_cell=True) for cell in values.ravel()]
        if values.dtype == np.uint16 and dataset.attrs.get("MATLAB_class") == b"char":
            return np.array([values.tobytes().decode("utf-16-le", "replace")])
        return values.T


def _slabs(shape: tuple[int, ...], chunks: tuple[int, ...] | None) -> Iterator[tuple[Any, ...]]:
    """Bounded selections that cover an array in C order, along whole chunks where those fit."""
    row = math.prod(shape[1:])
    if row > 16 * CHUNK_VALUES:
        for index in range(shape[0]):
            yield from ((index, *rest) for rest in _slabs(shape[1:], chunks and chunks[1:]))
        return
    unit = min(chunks[0], max(1, 32 * CHUNK_VALUES // row)) if chunks else 1
    step = max(1, 4 * CHUNK_VALUES // (row * unit)) * unit
    for start in range(0, shape[0], step):
        yield (slice(start, min(start + step, shape[0])),)


def _attributes(node: Any) -> dict[str, Any]:
    """The single numbers and words."""
    found = {}
    for name in node.attrs:
        described = node.attrs.get_id(name)
        if described.shape in ((), (1,), (1, 1)) and described.dtype.kind in "fiuSO":
            found[name] = plain_value(node.attrs[name])
    return found
