"""LabVIEW's TDMS: one channel of every group, as a recording."""

import io
import logging
import re
import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from junctura.core.arrays import AnyArray
from junctura.core.errors import InputError
from junctura.core.spool import Spool
from junctura.traces.io.formats import shapes
from junctura.traces.io.formats.base import InputFile, Layout, Part, report_damage
from junctura.traces.io.formats.channels import MAX_CHANNELS, PREFERRED_QUANTITIES
from junctura.traces.io.formats.names import (
    AMBIGUOUS_UNIT,
    Meaning,
    parse_name,
    parse_unit,
    stated_options,
)
from junctura.traces.io.units import AMPERES, VOLTS

_LEAD_IN_BYTES = 28
_BIG_ENDIAN = 1 << 6
_MAX_SCALES = 1000


def read(file: InputFile) -> list[Part]:
    from nptdms import TdmsFile
    from nptdms.log import log_manager

    log_manager.set_level(logging.ERROR)  # Its warnings reach the user as notes.
    size = file.bytes_to_read()
    with file.open_seekable(size) as stream:
        end, truncated = _intact_length(stream, size)
        with report_damage("TDMS file"):
            tdms = TdmsFile.open(io.BufferedReader(_StreamPrefix(stream, end)))
            _check_scales(tdms)
            groups = [(g, [c for c in g.channels() if _is_numeric(c)]) for g in tdms.groups()]
            declared = sum(len(channel) for _, channels in groups for channel in channels)
        if declared > file.size:
            raise InputError(f"the TDMS file is damaged: it declares {declared:,} samples.")
        parts: list[Part] = []
        for group, channels in groups:
            if file.max_values and sum(len(p.traces[0]) for p in parts) > file.max_values:
                file.is_clipped = True
                break
            parts += _group_parts(channels, {**tdms.properties, **group.properties}, file)
    if not parts:
        names = ", ".join(dict.fromkeys(c.name for _, channels in groups for c in channels))
        if names:
            raise InputError(f"it has no such channel. Set `channel` to one of: {names[:300]}.")
        raise InputError(
            "it is truncated before any samples." if truncated else "it holds no samples."
        )
    if truncated and size == file.size:
        file.note("truncated_file", "It is truncated: its whole samples were read.")
    return parts


def _check_scales(tdms: Any) -> None:
    """The library builds as many scales as a property declares, which can take for ever."""
    for owner in (tdms, *tdms.groups(), *(c for group in tdms.groups() for c in group.channels())):
        numbers = re.findall(r"NI_Scale\[(\d+)", " ".join(owner.properties))
        declared = max(map(int, [owner.properties.get("NI_Number_Of_Scales", 0), *numbers]))
        if declared > _MAX_SCALES:
            raise InputError(f"the TDMS file is damaged: it declares {declared:,} scales.")


def _is_numeric(channel: Any) -> bool:
    return bool(len(channel) and channel.dtype.kind in "fiu")


def _intact_length(stream: IO[bytes], size: int) -> tuple[int, bool]:
    """The bytes that hold segments, and whether a crash cut the file short."""
    position = 0
    while position < size:
        stream.seek(position)
        lead_in = stream.read(_LEAD_IN_BYTES)
        if not any(lead_in):
            return _written_length(stream, position), True
        if len(lead_in) < _LEAD_IN_BYTES or not any(lead_in[4:]):
            return position, True
        if not lead_in.startswith(b"TDSm"):
            raise InputError(f"the TDMS file is damaged: no segment starts at byte {position:,}.")
        order = ">" if lead_in[4] & _BIG_ENDIAN else "<"
        position += _LEAD_IN_BYTES + struct.unpack_from(f"{order}Q", lead_in, 12)[0]
    if position == size:
        return size, False
    written = _written_length(stream, size)
    return written if size - written > 64 else size, True


class _StreamPrefix(io.RawIOBase):
    """The first `size` bytes of a stream."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._size = stream, size
        stream.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            return self._stream.seek(self._size + offset)
        return self._stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")[: max(0, self._size - self._stream.tell())]
        return int(self._stream.readinto(view))  # type: ignore[attr-defined]


def _written_length(stream: IO[bytes], end: int) -> int:
    """A crash can leave space that was allotted but never written, which reads as zeros."""
    while end:
        start = stream.seek(max(0, end - 2**20))
        if written := stream.read(end - start).rstrip(b"\0"):
            return start + len(written)
        end = start
    return 0


def _channel_meaning(channel: Any) -> Meaning:
    written = str(channel.properties.get("unit_string", ""))
    has_unit = written and "(" not in written
    named = parse_name(f"{channel.name} ({written})" if has_unit else channel.name)
    lacks_unit = named.role in ("signal", "unknown") and named.unit in (None, AMBIGUOUS_UNIT)
    if lacks_unit and parse_unit(written):
        return Meaning("signal", parse_unit(written), named.quantity)
    return named


def _group_parts(channels: list[Any], properties: dict[str, Any], file: InputFile) -> list[Part]:
    meanings = {channel.name: _channel_meaning(channel) for channel in channels}
    signals = [c for c in channels if meanings[c.name].role in ("signal", "unknown", "number")]
    stems = {re.sub(r"\d+", "", channel.name).lower() for channel in signals}
    is_numbered = len(signals) > 1 and len(stems) == 1
    if wanted := file.options.channel:
        numbered = enumerate(channels, 1)
        signals = [c for n, c in numbered if wanted.casefold() in (c.name.casefold(), str(n))][:1]
    elif is_numbered and (len(signals) > MAX_CHANNELS or "trace" in min(stems)):
        return [_channel_part(channel, meanings, [], properties, file) for channel in signals]
    elif biased := _detect_bias_channels(channels, meanings, file):
        biased.stated = _stated_settings(channels[1], properties)
        return [biased]
    for quantity in ("current",) * (file.options.unit in AMPERES) + PREFERRED_QUANTITIES[:-1]:
        signals = [c for c in signals if meanings[c.name].quantity == quantity] or signals
    if len(signals) > 1:
        file.note(
            "chosen_channel", f"Channel `{signals[0].name}` was read. For another, set `channel`."
        )
    return [_channel_part(channel, meanings, channels, properties, file) for channel in signals[:1]]


def _detect_bias_channels(
    channels: list[Any], meanings: dict[str, Meaning], file: InputFile
) -> Part | None:
    """The first channels, if their values show them to be a bias and what it drives."""
    if len(channels) < 2 or len(channels[0]) != len(channels[1]):
        return None
    unnamed = all(meanings[c.name].quantity in ("", "voltage") for c in channels[:2])
    if not unnamed and len(channels) < 3:
        return None
    lines = [_load_samples(channel, file) for channel in channels[:3]]
    three = shapes.detect_bias_current_conductance(lines, file)
    return three or (
        shapes.detect_unnamed_bias(lines[:2], file, may_guess=False) if unnamed else None
    )


def _stated_settings(channel: Any, properties: dict[str, Any]) -> dict[str, float]:
    stated = stated_options({**properties, **channel.properties})
    interval_s = channel.properties.get("wf_increment")
    # LabVIEW writes 1 where it knows no better.
    if isinstance(interval_s, float) and 1e-12 < interval_s < 1:
        stated["sample_rate_hz"] = 1 / interval_s
    return stated


def _constant_bias_setting(channel: Any, found: Meaning, file: InputFile) -> dict[str, float]:
    bias = _load_samples(channel, file)
    if not shapes.is_steady(bias):
        raise InputError("its bias changes, but is not sampled with the current. Save them alike.")
    return {"bias_v": float(np.nanmedian(bias)) * VOLTS[found.unit]} if found.unit in VOLTS else {}


def _channel_part(
    channel: Any,
    meanings: dict[str, Meaning],
    siblings: list[Any],
    properties: dict[str, Any],
    file: InputFile,
) -> Part:
    named = meanings[channel.name]
    unit = named.unit if named.role == "signal" else None
    part = Part([_load_samples(channel, file)], Layout.TDMS_CHANNEL, unit, is_uncut=True)
    part.stated = _stated_settings(channel, properties)
    for other in siblings:
        found = meanings[other.name]
        is_bias = found.role == "bias" or (found.quantity, named.quantity) == ("voltage", "current")
        if is_bias and other is not channel and not part.bias:
            if abs(len(other) - len(channel)) > len(channel) / 2:
                # Logged at a rate of its own, so it serves only as a setting.
                part.stated |= _constant_bias_setting(other, found, file)
            else:
                part = shapes.with_bias(part, [_load_samples(other, file)], found.unit, file)
        elif found.quantity == "distance" and found.unit and len(other) == len(channel):
            part.axis, part.axis_unit = [_load_samples(other, file)], found.unit
    return part


def _load_samples(channel: Any, file: InputFile) -> AnyArray:
    spool = Spool(channel.dtype, file.scratch)
    for values in _iter_chunks(channel):
        spool.append(values)
        file.progress(min(1, spool.size / len(channel)))
        if file.max_values and file.max_values <= spool.size < len(channel):
            file.is_clipped = True
            break
    return spool.finish()


def _iter_chunks(channel: Any) -> Iterator[AnyArray]:
    with report_damage("TDMS file"):
        for chunk in channel.data_chunks():
            yield np.asarray(chunk[:], channel.dtype)
