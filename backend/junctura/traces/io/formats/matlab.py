"""MATLAB files up to version 7. Version 7.3 is HDF5."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from junctura.traces.io.formats.base import InputFile, Part, damage_reported
from junctura.traces.io.formats.matlab_check import checked_and_unpacked
from junctura.traces.io.formats.variables import Variable, variable_parts


def read(file: InputFile) -> list[Part]:
    from scipy.io import loadmat

    file.check_held(file.size, "Save it with -v7.3.")
    with file.open() as stream:
        data = checked_and_unpacked(stream.read(file.size), file)
    with damage_reported("MATLAB file"), warnings.catch_warnings():
        warnings.simplefilter("error")  # It only warns of a variable that it could not read.
        contents = loadmat(io.BytesIO(data))
    del data
    named = (pair for name, value in contents.items() for pair in _variables(name, value))
    return variable_parts({name: v for name, v in named if not name.startswith("__")}, file)


def _variables(path: str, value: Any) -> Iterator[tuple[str, Variable]]:
    if not isinstance(value, np.ndarray):
        return
    if not value.dtype.names:
        # MATLAB counts cells down the columns.
        yield path, Variable.of(list(value.ravel("F")) if value.dtype == object else value)
    elif value.size == 1:
        for name in value.dtype.names:
            yield from _variables(f"{path}/{name}", value[name].item())
    else:
        for name in value.dtype.names:
            yield f"{path}/{name}", struct_field(list(value[name].ravel("F")))


def struct_field(values: list[Any]) -> Variable:
    """One field of a struct array: a number for each element, or else a cell array."""
    scalars = (isinstance(x, np.ndarray) and x.size == 1 and x.dtype.kind in "fiu" for x in values)
    return Variable.of(np.array([x.item() for x in values]) if all(scalars) else values)
