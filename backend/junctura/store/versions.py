"""Checksums of files that grow, and how one version of a file stands to the next."""

import hashlib
import mmap
import threading
from collections import OrderedDict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from junctura.store.files import blocks

_STATES_KEPT = 4096
_PROBES, _PROBE_BYTES = 48, 96
_SHARE_KEPT = 0.9
# Zip and MATLAB files are compressed, so saving one again with more in it may keep no byte.
_SAVED_WHOLE = (b"PK\3\4", b"MATLAB 5")
_HDF5, _BARE_HDF5_BYTES = b"\x89HDF", 2**14

_states: OrderedDict[str, Any] = OrderedDict()
_states_lock = threading.Lock()


def checksum(data: Iterable[bytes], after: tuple[Path, int, str] | None = None) -> str:
    """The SHA-256 of `data`, `after` a stored file of that size and SHA-256.

    Recent states are remembered, so that a file is read again only after a restart.
    """
    state = hashlib.sha256()
    if after is not None:
        path, size_bytes, sha256 = after
        if known := _states.get(sha256):
            state = known.copy()
        elif checksum(blocks(path, 0, size_bytes)) == sha256:
            return checksum(data, after)
        else:
            raise OSError(f"the stored file {path.name} no longer has its checksum")
    for block in data:
        state.update(block)
    with _states_lock:
        _states[state.hexdigest()] = state
        _states.move_to_end(state.hexdigest())
        if len(_states) > _STATES_KEPT:
            _states.popitem(last=False)
    return state.hexdigest()


def extends(stored: Path, size_bytes: int, arrived: Path) -> bool:
    """Whether `arrived` starts with all of the stored file."""
    pairs = zip(blocks(stored, 0, size_bytes), blocks(arrived, 0, size_bytes), strict=True)
    return arrived.stat().st_size >= size_bytes and all(old == new for old, new in pairs)


def may_hold_more(stored: Path, size_bytes: int, arrived: Path) -> bool:
    """Whether it has grown, and is of a kind whose bytes cannot show what it has kept."""
    with stored.open("rb") as old, arrived.open("rb") as new:
        head, new_head = old.read(8), new.read(8)
    is_opaque = head.startswith(_SAVED_WHOLE) or (
        head.startswith(_HDF5) and size_bytes < _BARE_HDF5_BYTES
    )
    return is_opaque and head[:4] == new_head[:4] and arrived.stat().st_size > size_bytes


def is_revision(stored: Path, size_bytes: int, arrived: Path) -> bool:
    """Whether `arrived` still holds the stored file's data, wherever it now lies.

    True of a recording whose header or index was updated; false of another measurement, whose
    noise is its own.
    """
    if not arrived.stat().st_size:
        return False
    with stored.open("rb") as old_file, arrived.open("rb") as new_file:
        old = mmap.mmap(old_file.fileno(), size_bytes, access=mmap.ACCESS_READ)
        new = mmap.mmap(new_file.fileno(), 0, access=mmap.ACCESS_READ)
    with old, new:
        probes = _probes(old)
        allowed = 0 if len(new) < len(old) else round((1 - _SHARE_KEPT) * len(probes))
        missing = 0
        for start, probe in probes:
            missing += new[start : start + len(probe)] != probe and new.find(probe, 0) < 0
            if missing > allowed:
                return False
        return True


def _probes(file: mmap.mmap) -> list[tuple[int, bytes]]:
    """Stretches from all over its data, which leaves out padding and space not yet written."""
    found = []
    for start in range(0, len(file), max(_PROBE_BYTES, len(file) // (256 * _PROBES))):
        probe = file[start : start + _PROBE_BYTES]
        is_filler = len(probe) > 32 and any(probe[n:] == probe[:-n] for n in range(1, 17))
        found += [] if is_filler else [(start, probe)]
    return found[:: 1 + len(found) // _PROBES]
