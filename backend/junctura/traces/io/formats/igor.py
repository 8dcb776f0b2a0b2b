"""Igor binary waves (.ibw)."""

import logging
import math
import re
import struct
from itertools import pairwise
from typing import Any

import numpy as np

from junctura.core.errors import InputError
from junctura.core.text import decode
from junctura.traces.io.formats.base import InputFile, Part, report_damage
from junctura.traces.io.formats.matrices import matrix_parts
from junctura.traces.io.formats.names import header_settings, parse_axis_unit
from junctura.traces.io.formats.properties import apply_properties


def read(file: InputFile) -> list[Part]:
    from igor2 import binarywave

    logging.getLogger("igor2").setLevel(logging.CRITICAL)  # Else it logs a damaged wave whole.
    file.check_fits_in_memory(file.size, "Save it as several waves.")
    with file.open_seekable() as stream:
        check_header(stream.read(384), file.size)
        stream.seek(0)
        with report_damage("Igor wave"):
            wave = binarywave.load(stream)["wave"]
            header, data = wave["wave_header"], np.asarray(wave["wData"])
            unit = decode_field(wave.get("data_units")) or decode_field(header["dataUnits"])
            steps = np.atleast_1d(header["sfA"] if "sfA" in header else header["hsA"])
            units = [decode_field(axis) for axis in header.get("dimUnits", [header.get("xUnits")])]
            # A unit of over three bytes is kept after the data, with those of the other axes.
            ends = np.cumsum([0, *wave["bin_header"].get("dimEUnitsSize", [])])
            for axis, (start, stop) in enumerate(pairwise(ends)):
                units[axis] = decode_field(wave["dimension_units"][start:stop]) or units[axis]
            note = decode_field(wave.get("note"))
    if data.dtype.kind not in "fiu":
        raise InputError("the wave holds text or complex numbers, not traces.")
    parts = matrix_parts(data, file)
    along = int(len(units) > 1 and (parts[0].layout.is_by_row or data.shape[0] == 1))
    return with_wave_scaling(parts, unit, float(steps[along]), units[along], file, note)


def with_wave_scaling(
    parts: list[Part], unit: str, step: float, x_unit: str, file: InputFile, note: str = ""
) -> list[Part]:
    """`step` and `x_unit` are the scaling along a trace; `note` may state settings."""
    values: dict[str, Any] = {**header_settings(re.split(r"[\r\n;]", note))}
    for part in parts:
        if not part.has_axis and x_unit:
            part.axis_step, part.axis_unit = step, parse_axis_unit(x_unit)
        elif not part.has_axis:
            values["deltax"] = step
    return apply_properties(parts, values | {"data units": unit}, file)


def decode_field(field: Any) -> str:
    return decode(b"".join(np.atleast_1d(b"" if field is None else field).tolist())).strip("\0 ")


def check_header(head: bytes, size: int) -> None:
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
