"""Whether a changed file is a later version of a stored one, or another measurement."""

import json
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from junctura.services.site import Site
from junctura.store import versions
from junctura.store.tables import File

# Zip, which includes .npz and spreadsheets, and MATLAB: saving one again may keep no byte.
_PACKED = (b"PK\3\4", b"MATLAB")
_HDF5 = b"\x89HDF"
_UNPACKERS = threading.Semaphore(2)
_LEAST_PATIENCE_S, _SLOWEST_BYTES_PER_S = 100, 1e7


def supersedes(site: Site, stored: File, arrived: Path, read: dict[str, Any]) -> bool:
    path = site.files.upload(stored.blob)
    with path.open("rb") as file:
        head = file.read(8)
    if not head.startswith(_PACKED) and versions.is_revision(path, stored.size_bytes, arrived):
        return True
    if not head.startswith((*_PACKED, _HDF5)):
        return False
    # In a process of its own, since a large or malformed file could hold up or end the server.
    command = [sys.executable, "-P", "-m", "junctura.traces.growth.resaving"]
    request = json.dumps([stored.path, path, stored.size_bytes, arrived, read], default=str)
    patience_s = _LEAST_PATIENCE_S + arrived.stat().st_size / _SLOWEST_BYTES_PER_S
    try:
        with _UNPACKERS:
            done = subprocess.run(command, input=request.encode(), timeout=patience_s)
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0
