"""Failures that are nobody's mistake, and that pass: no database, or no room on the disk."""

import errno
import os
import shutil
from dataclasses import dataclass

from sqlalchemy import exc

from junctura.services.site import Site

# Left free for the database, so that people can still sign in and empty the trash.
RESERVE_BYTES = 32 * 2**20
# Compiled libraries and the databases report a full disk in words, without its number.
_DISK_FULL_MESSAGES = (os.strerror(errno.ENOSPC), "Disk quota exceeded", "database or disk is full")


@dataclass(frozen=True)
class Outage:
    status: int
    message: str


NO_DATABASE = Outage(503, "The database cannot be reached. Try again shortly.")
DISK_FULL = Outage(507, "The server's disk is full, and this was not stored. Empty the trash.")


def has_room(site: Site, for_bytes: int = 0) -> bool:
    return shutil.disk_usage(site.settings.data_dir).free >= RESERVE_BYTES + for_bytes


def classify_outage(error: BaseException) -> Outage | None:
    # Not the whole of a database error, which also quotes the user's values.
    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    if not isinstance(cause, ValueError) and any(
        words in str(cause) for words in _DISK_FULL_MESSAGES
    ):
        return DISK_FULL
    lost = isinstance(error, exc.DBAPIError) and error.connection_invalidated
    return (
        NO_DATABASE if lost or isinstance(error, exc.OperationalError | exc.TimeoutError) else None
    )
