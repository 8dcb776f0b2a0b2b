"""NumPy .npz: named arrays in a zip."""

import math
import zipfile
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.core.spool import CHUNK_VALUES, Spool
from junctura.traces.io.formats.archives import why_unreadable
from junctura.traces.io.formats.base import MAX_FILES, InputFile, Part, damage_reported
from junctura.traces.io.formats.npy import checked_text, read_header
from junctura.traces.io.formats.variables import Variable, variable_parts


def read(file: InputFile) -> list[Part]:
    with file.open_seekable() as stream:
        with damage_reported("NumPy archive"):
            archive = zipfile.ZipFile(stream)
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if len(members) > MAX_FILES:
            raise InputError(f"it holds over {MAX_FILES:,} arrays. Save them as one matrix.")
        file.check_declared([sum(member.file_size for member in members)])
        variables, refusal = {}, None
        for member in members:
            if cause := why_unreadable(member):
                raise InputError(f"{member.filename}: {cause}")
            try:
                with damage_reported("NumPy archive"), archive.open(member) as array:
                    shape, _, dtype = read_header(array, member.file_size)
            except InputError as error:
                # Pickled settings may lie beside plain traces.
                if "pickled" not in str(error):
                    raise
                file.notes.append(f"`{member.filename[:-4]}` is pickled, and was not loaded.")
                refusal = error
                continue
            load = partial(_load, archive, member, file)
            variables[member.filename[:-4]] = Variable(shape, dtype.kind, load)
        if refusal and not any(len(variable.shape) > 1 for variable in variables.values()):
            raise refusal
        return variable_parts(variables, file)


def _load(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, file: InputFile, rows: int | None
) -> NDArray[Any]:
    with damage_reported("NumPy archive"), archive.open(member) as stream:
        shape, order, dtype = read_header(stream, member.file_size)
        if rows is not None and order == "C":
            shape = (min(rows, shape[0]), *shape[1:])
        spool, count = Spool(dtype, file.scratch), math.prod(shape)
        step = max(1, 8 * CHUNK_VALUES // dtype.itemsize)
        for done in range(0, count, step):
            size = min(step, count - done)
            spool.append(np.frombuffer(stream.read(size * dtype.itemsize), dtype, size))
        array = checked_text(spool.finish().reshape(shape, order=order))
        return array if rows is None else array[:rows]
