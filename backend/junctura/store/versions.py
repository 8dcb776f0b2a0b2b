"""Checksums of files that grow, and whether one version of a file extends another."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from junctura.store.files import iter_blocks

_MAX_HASH_STATES = 4096

_hash_states: OrderedDict[str, Any] = OrderedDict()
_hash_states_lock = threading.Lock()


def checksum(data: Iterable[bytes], after: tuple[Path, int, str] | None = None) -> str:
    """The SHA-256 of `data`, `after` a stored file of that size and SHA-256.

    Recent states are remembered, so that a file is read again only after a restart.
    """
    state = hashlib.sha256()
    if after is not None:
        path, size_bytes, sha256 = after
        if known := _hash_states.get(sha256):
            state = known.copy()
        elif checksum(iter_blocks(path, 0, size_bytes)) == sha256:
            return checksum(data, after)
        else:
            raise OSError(f"the stored file {path.name} no longer has its checksum")
    for block in data:
        state.update(block)
    with _hash_states_lock:
        _hash_states[state.hexdigest()] = state
        _hash_states.move_to_end(state.hexdigest())
        if len(_hash_states) > _MAX_HASH_STATES:
            _hash_states.popitem(last=False)
    return state.hexdigest()


def is_extension(stored: Path, size_bytes: int, arrived: Path) -> bool:
    """Whether `arrived` starts with all of the stored file."""
    pairs = zip(
        iter_blocks(stored, 0, size_bytes), iter_blocks(arrived, 0, size_bytes), strict=True
    )
    return arrived.stat().st_size >= size_bytes and all(old == new for old, new in pairs)
