"""Igor binary waves (.ibw)."""

import logging
import math
import struct
from typing import Any

import numpy as np

from junctura.core.errors import InputError
from junctura.core.text import decode
from junctura.traces.io.formats.base import InputFile, Part, report_damage
from junctura.traces.io.formats.matrices import matrix_parts
from junctura.traces.io.formats.names import parse_axis_unit, parse_unit


def read(file: InputFile) -> list[Part]:
    from igor2 import binarywave

    logging.getLogger("igor2").setLevel(logging.CRITICAL)  # Else it logs a damaged wave whole.
    file.check_fits_in_memory(file.size, "Save it as several waves.")
    with file.open_seekable() as stream:
        _check_header(stream.read(384), file.size)
        stream.seek(0)
        with report_damage("Igor wave"):
            wave = binarywave.load(stream)["wave"]
            header, data = wave["wave_header"], np.asarray(wave["wData"])
            unit = _decode(wave.get("data_units")) or _decode(header["dataUnits"])
            step = float(header["sfA"][0] if "sfA" in header else header["hsA"])
            x_unit = _decode(header["dimUnits"][0] if "dimUnits" in header else header["xUnits"])
            # A unit of over three bytes is kept after the data, with those of the other axes.
            if long_bytes := wave["bin_header"].get("dimEUnitsSize", [0])[0]:
                x_unit = _decode(wave["dimension_units"][:long_bytes])
    if data.dtype.kind not in "fiu":
        raise InputError("the wave holds text or complex numbers, not traces.")
    parts = matrix_parts(data, file)
    for part in parts:
        part.unit = part.unit or parse_unit(unit)
        if not part.has_axis and (part.is_uncut or part.is_columnwise) and parse_axis_unit(x_unit):
            part.axis_step, part.axis_unit = step, parse_axis_unit(x_unit)
    return parts


def _decode(field: Any) -> str:
    return decode(b"".join(np.atleast_1d(b"" if field is None else field).tolist())).strip("\0 ")


def _check_header(head: bytes, size: int) -> None:
    """The library allocates whatever the header declares."""
    order = "<" if head[:1] != b"\0" else ">"
    version = struct.unpack_from(f"{order}h", head.ljust(2))[0]
    if version not in (1, 2, 3, 5):
        raise InputError("it is not an Igor binary wave of version 1, 2, 3 or 5.")
    if len(head) < (384 if version == 5 else 146):
        raise InputError("it is truncated within its header.")
    if version == 5:
        sections = struct.unpack_from(f"{order}13i", head, 4)
        points, kind = struct.unpack_from(f"{order}ih", head, 76)
        dimensions = struct.unpack_from(f"{order}4i", head, 132)
        if not kind:
            raise InputError("the wave holds text, not traces.")
    else:
        sections = struct.unpack_from(f"{order}{version}i", head, 2)
        points = struct.unpack_from(f"{order}i", head, {1: 8, 2: 16, 3: 20}[version] + 42)[0]
        dimensions = (points,)
    declared = max(sum(sections), points, math.prod(filter(None, dimensions)))
    if min(*sections, points, *dimensions) < 0 or declared > size:
        raise InputError(
            f"it is truncated or damaged: it declares {declared:,} bytes, and has {size:,}."
        )
