"""Delft-style .dat: a header, `@`, the breaking rows, `@`, the making rows."""

import re

from junctura.core.errors import InputError
from junctura.core.text import decode
from junctura.tables.text_matrix import read_matrix, utf8_chunks
from junctura.traces.io.formats.base import InputFile, Part
from junctura.traces.io.formats.names import header_settings, leading_number

_PIEZO_NM_PER_V = 300


def read(file: InputFile) -> list[Part]:
    file.check_held(file.size, "A Delft file holds one cycle.")
    with file.open() as stream:
        header, *sections = re.split(rb"(?<![^\r\n])@[^\r\n]*", b"".join(utf8_chunks(stream)))
    if len(sections) > 2 and any(section.strip() for section in sections[2:]):
        raise InputError("it has more than two `@` sections, so it is not one Delft cycle.")
    settings = header_settings(decode(header).splitlines())
    parts = []
    for section, direction in zip(sections, ("breaking", "making"), strict=False):
        if not section.strip():
            continue
        end = max(section.rfind(b"\n"), section.rfind(b"\r")) + 1
        rows = read_matrix(iter([section[:end], section[end:]]), file).values
        if rows.shape[1] < 2:
            raise InputError(f"its {direction} rows lack a column: expected time and conductance.")
        part = Part([rows[:, 1]], "a Delft cycle", "g0", axis=[rows[:, 0]], axis_unit="s")
        part.push_rod_nm_per_s = _push_rod_nm_per_s(settings, direction)
        part.columns["direction"] = [direction]
        if bias_v := _setting(settings, "set voltage", "juncture voltage"):
            part.columns["bias_v"] = [bias_v]
        parts.append(part)
    if not parts:
        raise InputError("it is truncated: no rows follow its header.")
    return parts


def _push_rod_nm_per_s(settings: dict[str, str], direction: str) -> float | None:
    if um_per_s := _setting(settings, "motor speed"):
        return abs(um_per_s) * 1000
    v_per_s = _setting(settings, f"{direction} speed 2", f"{direction} speed")
    return v_per_s and abs(v_per_s) * _PIEZO_NM_PER_V


def _setting(settings: dict[str, str], *keys: str) -> float | None:
    return next((leading_number(settings[key])[0] for key in keys if key in settings), None)
