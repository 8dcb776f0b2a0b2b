"""For a container's health check: `python -m junctura_worker.health`.

Exits with 0 if a worker on this host has lately reported to the database, and otherwise with 1.
"""

import socket
import sys

from sqlalchemy.exc import DBAPIError

from junctura.services.scheduling.workers import live_workers
from junctura.services.site import Site, load_settings

if __name__ == "__main__":
    try:
        with Site(load_settings(None)).database.reading() as db:
            alive = socket.gethostname() in {worker.host for worker in live_workers(db)}
    except DBAPIError as error:
        sys.exit(f"The database cannot be read: {error.orig}")
    sys.exit(0 if alive else "No worker on this host has reported lately.")
