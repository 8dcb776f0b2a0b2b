"""Failures that are nobody's mistake, and that pass: no database, or no room on the disk."""

import errno
import os
from dataclasses import dataclass

from sqlalchemy import exc

# Compiled libraries and the databases report a full disk in words, without its number.
_FULL = (os.strerror(errno.ENOSPC), "Disk quota exceeded", "database or disk is full")


@dataclass(frozen=True)
class Outage:
    status: int
    message: str


NO_DATABASE = Outage(503, "The database cannot be reached. Try again shortly.")
DISK_FULL = Outage(507, "The server's disk is full, and this was not stored. Empty the trash.")


def outage_of(error: BaseException) -> Outage | None:
    # Not the whole of a database error, which also quotes the user's values.
    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    if not isinstance(cause, ValueError) and any(words in str(cause) for words in _FULL):
        return DISK_FULL
    lost = isinstance(error, exc.DBAPIError) and error.connection_invalidated
    return (
        NO_DATABASE if lost or isinstance(error, exc.OperationalError | exc.TimeoutError) else None
    )
