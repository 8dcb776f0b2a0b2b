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
# A header may become this much shorter.
_SLACK_BYTES = 256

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
            if new.find(probe, max(0, start - _SLACK_BYTES)) < 0:
                if new.find(probe, 0) < 0:
                    missing += 1
                else:  # It has moved up, as in a file that drops its oldest traces.
                    allowed = 0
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
