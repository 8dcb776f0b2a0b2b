"""A deployment's settings, from JUNCTURA_* environment variables."""

import os
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from pydantic import Field, HttpUrl, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from junctura.core.errors import InputError
from junctura.core.folders import default_data_folder


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="JUNCTURA_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(default_factory=default_data_folder)
    # Both default to SQLite files in the data folder.
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    # The address that people type, such as https://junctura.example.org. Links are made from it.
    public_url: HttpUrl | None = None
    # Further names that the server answers to, and proxies whose X-Forwarded-* it believes.
    allowed_hosts: str = ""
    trusted_proxies: str = "127.0.0.1,::1"
    worker_slots: int = Field(2, ge=1, le=256)
    # By default, a worker looks for itself.
    worker_gpu: bool | None = None
    job_niceness: int = Field(10, ge=0, le=19)
    warm_up: bool = True
    # How long a job may hold a place that is kept for quick ones.
    quick_s: float = Field(15, gt=0)
    # How long a silent worker keeps its task.
    lease_s: float = Field(15, ge=2)
    max_upload_bytes: int = Field(64 * 2**30, ge=1)

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    def database(self) -> sql.URL:
        if self.database_url is None:
            return sql.URL.create("sqlite", database=str(self.data_dir / "junctura.sqlite"))
        url = sql.make_url(self.database_url)
        is_postgres = url.drivername in ("postgres", "postgresql")
        return url.set(drivername="postgresql+psycopg") if is_postgres else url


def load_settings(data_dir: Path | None) -> Settings:
    try:
        given: dict[str, Any] = {} if data_dir is None else {"data_dir": data_dir}
        # A file there, such as junctura_database_url, stands for the variable of its name.
        return Settings(_secrets_dir=os.environ.get("JUNCTURA_SECRETS_DIR") or None, **given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"JUNCTURA_{str(problem['loc'][0]).upper()}: {problem['msg']}.") from None
