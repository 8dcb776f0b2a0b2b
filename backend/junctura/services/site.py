"""One deployment: its settings, database, files and broker, and the outages that they can have."""

import errno
import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sql
from filelock import FileLock
from pydantic import Field, HttpUrl, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import exc

from junctura.core.errors import InputError
from junctura.core.folders import default_data_folder
from junctura.store.database import Database
from junctura.store.files import FileStore
from junctura.store.tables import User, add_member

if TYPE_CHECKING:
    from junctura.services.broker import Broker

OWNER_NAME = "owner"
# Left free for the database, so that people can still sign in and empty the trash.
RESERVE_BYTES = 32 * 2**20
# Compiled libraries and the databases report a full disk in words, without its number.
_DISK_FULL_MESSAGES = (os.strerror(errno.ENOSPC), "Disk quota exceeded", "database or disk is full")


@dataclass(frozen=True)
class Outage:
    """A transient failure that is nobody's mistake, with its HTTP status."""

    status: int
    message: str


NO_DATABASE = Outage(503, "The database cannot be reached. Try again shortly.")
DISK_FULL = Outage(507, "The server's disk is full, and this was not stored. Empty the trash.")


class Settings(BaseSettings):
    """From JUNCTURA_* environment variables."""

    model_config = SettingsConfigDict(env_prefix="JUNCTURA_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(default_factory=default_data_folder)
    # Both default to SQLite files in the data folder.
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    # The address that people type, such as https://junctura.example.org. Links are made from it.
    public_url: HttpUrl | None = None
    # Further names that the server answers to, and proxies whose X-Forwarded-* it trusts.
    allowed_hosts: str = ""
    trusted_proxies: str = "127.0.0.1,::1"
    worker_slots: int = Field(2, ge=1, le=256)
    # By default, detected.
    worker_gpu: bool | None = None
    job_niceness: int = Field(10, ge=0, le=19)
    warm_up: bool = True
    # The time limit of the quick queue, past which a job moves on; and that of the others.
    quick_s: float = Field(15, gt=0)
    long_s: float = Field(7 * 86_400, gt=0)
    # How long a worker keeps its task without a heartbeat.
    lease_s: float = Field(15, ge=2)
    max_upload_bytes: int = Field(64 * 2**30, ge=1)

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    def time_limit_s(self, queue: str | None) -> float:
        return self.quick_s if queue == "quick" else self.long_s

    def database(self) -> sql.URL:
        if self.database_url is None:
            return sql.URL.create("sqlite", database=str(self.data_dir / "junctura.sqlite"))
        url = sql.make_url(self.database_url)
        is_postgres = url.drivername in ("postgres", "postgresql")
        return url.set(drivername="postgresql+psycopg") if is_postgres else url


class NoDatabaseError(InputError):
    pass


class Site:
    """The first argument of every service function."""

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
    def broker(self) -> "Broker":
        # Celery is slow to import, and the server should start at once.
        from junctura.services.broker import Broker

        return Broker(self.settings.broker_url, self.settings.data_dir)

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


def load_settings(data_dir: Path | None) -> Settings:
    try:
        overrides: dict[str, Any] = {} if data_dir is None else {"data_dir": data_dir}
        # A file there, such as junctura_database_url, stands for the variable of its name.
        return Settings(_secrets_dir=os.environ.get("JUNCTURA_SECRETS_DIR") or None, **overrides)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"JUNCTURA_{str(problem['loc'][0]).upper()}: {problem['msg']}.") from None


def has_free_space(site: Site, for_bytes: int = 0) -> bool:
    return shutil.disk_usage(site.settings.data_dir).free >= RESERVE_BYTES + for_bytes


def classify_outage(error: BaseException) -> Outage | None:
    # Not the whole of a database error, which also quotes the user's values.
    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    text = "" if isinstance(cause, ValueError) else str(cause)
    if any(message in text for message in _DISK_FULL_MESSAGES):
        return DISK_FULL
    if isinstance(error, exc.DBAPIError) and error.connection_invalidated:
        return NO_DATABASE
    return NO_DATABASE if isinstance(error, exc.OperationalError | exc.TimeoutError) else None
