"""Attaching a file of columns.

It is parsed in a process of its own: a large or malformed table could otherwise hold the server's
interpreter for minutes, or take all its memory.
"""

import json
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl

from junctura.core.errors import InputError
from junctura.engine import column_parser
from junctura.services.access import fetch
from junctura.services.columns import catalog as columns
from junctura.services.datasets import readings
from junctura.services.datasets.files import checked_path
from junctura.services.site import Site
from junctura.store.files import IncomingFile
from junctura.store.tables import Dataset, Reading, User

_PARSE_TIMEOUT_S = 120
_PARSERS = threading.Semaphore(2)


def check_may_attach(site: Site, user: User, dataset_id: str, file_name: str) -> None:
    """What can be refused before a large body is received."""
    checked_path(file_name)
    with site.database.reading() as db:
        fetch(db, user, Dataset, dataset_id, to="edit")


def attach_file(
    site: Site, user: User, reading_id: str, file_name: str, incoming: IncomingFile
) -> list[columns.ColumnView]:
    with site.database.reading() as db:
        reading = fetch(db, user, Reading, reading_id, to="edit")
        kind = reading.dataset.kind
    readings.require_success(reading)
    incoming.finish()
    parquet = _parse_in_subprocess(
        file_name, incoming.path, kind, readings.segment_folders(site, reading)
    )
    caveat = pl.read_parquet_metadata(parquet)[column_parser.CAVEAT]
    origin = f"{file_name}, {caveat}" if caveat else file_name
    return columns.add(site, user, {reading: pl.read_parquet(parquet)}, origin, replace=True)


def _parse_in_subprocess(name: str, path: Path, kind: str, segments: list[Path]) -> bytes:
    command = [sys.executable, "-P", "-m", column_parser.__name__]
    request = json.dumps([name, path, kind, segments], default=str).encode()
    remedy = "Attach fewer columns at a time, as CSV."
    try:
        with _PARSERS:
            done = subprocess.run(
                command, input=request, stdout=subprocess.PIPE, timeout=_PARSE_TIMEOUT_S
            )
    except subprocess.TimeoutExpired:
        raise InputError(f"{name} takes over {_PARSE_TIMEOUT_S} s to read. {remedy}") from None
    if done.returncode == column_parser.REFUSED:
        raise InputError(json.loads(done.stdout))
    if done.returncode:
        raise InputError(f"{name} could not be read, perhaps for lack of memory. {remedy}")
    return done.stdout
