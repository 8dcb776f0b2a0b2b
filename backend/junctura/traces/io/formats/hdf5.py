"""HDF5: any arrangement of datasets, Budapest's blocks of cycles, and MATLAB 7.3."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import h5py
import numpy as np

from junctura.core.arrays import AnyArray
from junctura.core.hdf5 import Array, Container, Group
from junctura.core.isolation import Remote, isolated
from junctura.core.spool import CHUNK_VALUES, Spool
from junctura.traces.io.formats.base import InputFile, Part
from junctura.traces.io.formats.lab_formats import budapest_parts
from junctura.traces.io.formats.matlab import struct_field
from junctura.traces.io.formats.properties import is_settings
from junctura.traces.io.formats.variables import Variable, variable_parts


def read(file: InputFile) -> list[Part]:
    with file.open() as stream:
        is_matlab = stream.read(6) == b"MATLAB"
    with file.open() as stream, isolated(Container, stream, "HDF5 file", file.scratch) as remote:
        variables = dict(_VariableLoader(remote, file).variables(is_matlab))
        return budapest_parts(variables, file) or variable_parts(variables, file)


class _VariableLoader:
    """Loads no more than the file's size allows."""

    def __init__(self, remote: Remote, file: InputFile) -> None:
        self._remote, self._file = remote, file
        self._loaded_bytes = 0

    def variables(self, is_matlab: bool) -> Iterator[tuple[str, Variable]]:
        inherited: dict[str, dict[str, Any]] = {}
        for node in list(self._remote("walk")):
            if isinstance(node, Group):
                inherited[node.prefix] = inherited.get(_parent(node.prefix), {}) | node.attributes
                if is_settings(node.prefix[:-1].rpartition("/")[2]) and not is_matlab:
                    for name, value in node.attributes.items():
                        yield node.prefix + name, Variable.of(np.array(value))
                continue
            self._file.check_declared_size(node.shape, node.dtype.itemsize)
            if is_matlab:
                yield node.path, self._matlab_variable(node)
            else:
                attributes = inherited[_parent(node.path)] | node.attributes
                for path, variable in self._variables(node, attributes):
                    yield path, variable.unpacked(node.attributes, self._file)

    def _variables(
        self, array: Array, attributes: Mapping[str, Any]
    ) -> Iterator[tuple[str, Variable]]:
        path, shape, dtype, load = array.path, array.shape, array.dtype, partial(self._load, array)
        if h5py.check_string_dtype(dtype):
            yield path, Variable(shape, "S", load, attributes)
        elif h5py.check_vlen_dtype(dtype) and len(shape) == 1:
            yield path, Variable(shape, "O", lambda rows: list(load(rows)), attributes)
        elif dtype.names:
            for name in dtype.names:
                if not dtype[name].shape and not dtype[name].hasobject:
                    field = Variable(shape, dtype[name].kind, partial(load, field=name), attributes)
                    yield f"{path}/{name}", field
        elif dtype.kind in "fiub":
            yield path, Variable(shape, dtype.kind, load, attributes)

    def _matlab_variable(self, array: Array) -> Variable:
        if array.dtype.hasobject:
            cells = self._matlab_cells(array)
            return Variable.of(cells) if "MATLAB_class" in array.attributes else struct_field(cells)
        if math.prod(array.shape) < CHUNK_VALUES or len(array.shape) < 2:
            return Variable.of(self._matlab_value(array))
        return Variable(array.shape[::-1], array.dtype.kind, lambda n: self._load(array).T[:n])

    def _matlab_cells(self, array: Array) -> list[Any]:
        cells = []
        # Many cells may refer to one array, so they are counted as they arrive.
        for cell in self._remote("cells", array.handle):
            is_loaded = cell is not None and cell.values is not None
            cells.append(self._matlab_value(cell) if is_loaded else cell)
        return [self._matlab_value(cell) if isinstance(cell, Array) else cell for cell in cells]

    def _matlab_value(self, array: Array) -> AnyArray:
        """As SciPy gives it for older files. MATLAB stores its matrices transposed."""
        if array.attributes.get("MATLAB_empty"):
            return np.empty((0, 0))
        values = self._load(array)
        if values.dtype == np.uint16 and array.attributes.get("MATLAB_class") == b"char":
            return np.array([values.tobytes().decode("utf-16-le", "replace")])
        return values.T

    def _load(self, array: Array, rows: int | None = None, field: str | None = None) -> AnyArray:
        shape = array.shape if rows is None else (min(rows, array.shape[0]), *array.shape[1:])
        dtype = array.dtype if field is None else array.dtype[field]
        self._file.check_declared_size(shape, dtype.itemsize)
        self._loaded_bytes += math.prod(shape) * dtype.itemsize + 100
        self._file.check_declared_size([self._loaded_bytes])
        if array.values is not None:
            return array.values if rows is None else array.values[:rows]
        slabs = self._remote("slabs", array.handle, rows, field)
        if dtype.hasobject:
            return np.concatenate([np.empty(0, object), *map(np.ravel, slabs)]).reshape(shape)
        spool = Spool(dtype.base, self._file.scratch)
        spool.extend(slabs)
        return spool.finish().reshape(shape + dtype.shape)


def _parent(path: str) -> str:
    folder, slash, _ = path.removesuffix("/").rpartition("/")
    return folder + slash
