"""One deployment: its database, files and queue. Every service function takes this first."""

from functools import cached_property
from typing import TYPE_CHECKING

import sqlalchemy as sql
from filelock import FileLock

from junctura.core.errors import InputError
from junctura.services.settings import Settings
from junctura.store.database import Database
from junctura.store.files import FileStore
from junctura.store.tables import User
from junctura.store.tables.accounts import add_member

if TYPE_CHECKING:
    from celery import Celery

OWNER_NAME = "owner"


class NoDatabaseError(InputError):
    pass


class Site:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.files = FileStore(settings.data_dir)
        try:
            self.database = Database(settings.database())
        except sql.exc.ArgumentError:
            raise InputError(
                "JUNCTURA_DATABASE_URL should look like postgresql://user:password@host/database."
            ) from None

    @cached_property
    def celery(self) -> "Celery":
        from junctura.services.scheduling.queue import make_celery

        return make_celery(self.settings)

    def wake_worker(self) -> None:
        from junctura.services.scheduling.queue import wake_worker

        wake_worker(self.celery)

    def prepare(self) -> None:
        """Makes or migrates the data folder and database. Safe beside a running server."""
        self.settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.settings.data_dir / "prepare.lock"):
            try:
                self.database.migrate()
                with self.database.writing() as db:
                    if db.scalar(sql.select(User.id).limit(1)) is None:
                        add_member(db, OWNER_NAME, administrator=True)
            except sql.exc.DatabaseError as error:
                # SQLite reports a damaged file as the base class.
                if type(error) not in (sql.exc.OperationalError, sql.exc.DatabaseError):
                    raise
                raise NoDatabaseError(f"The database cannot be opened: {error.orig}") from None
            # Only now, since the folder of a later release must stay as it is.
            self.files.prepare()
