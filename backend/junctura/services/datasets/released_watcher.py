"""Keeps release 0.1.0's watcher from losing data.

It takes an accepted revision for a file that only gains data, and waits twice as long before each
next one. Scans saved under one name would soon be overwritten unsent. After a refusal, it sends
each under another path. This module can go once no such watcher is left.
"""

import mmap
from collections.abc import Mapping
from pathlib import Path

_PROBES = 48
_PROBE_BYTES = 96
# The rest may be a header or an index.
_MIN_SHARE_KEPT = 0.9


def is_legacy_watcher(headers: Mapping[str, str], query: Mapping[str, str]) -> bool:
    """Later clients name themselves, as do browsers, curl and HTTP libraries."""
    return "user-agent" not in headers and query.get("revise") == "True"


def keeps_data(stored: Path, size_bytes: int, arrived: Path) -> bool:
    """Whether `arrived` seems to hold what the stored file does, wherever that now lies."""
    if arrived.stat().st_size < size_bytes:
        return False
    with (
        stored.open("rb") as old_file,
        arrived.open("rb") as new_file,
        mmap.mmap(old_file.fileno(), size_bytes, access=mmap.ACCESS_READ) as old,
        mmap.mmap(new_file.fileno(), 0, access=mmap.ACCESS_READ) as new,
    ):
        is_deflated_zip = old[:4] == b"PK\3\4" and old[8:10] != b"\0\0"
        if is_deflated_zip or (old[:6] == b"MATLAB" and old[128:129] == b"\x0f"):
            return len(new) > len(old)
        starts = range(0, size_bytes, max(_PROBE_BYTES, size_bytes // _PROBES))
        probes = [(start, old[start : start + _PROBE_BYTES]) for start in starts]
        # Padding is found in any file. Data that have moved up are those of a rolling file.
        found = [new.find(data, start) >= 0 for start, data in probes if data[8:] != data[:-8]]
        return sum(found) >= _MIN_SHARE_KEPT * len(found)
