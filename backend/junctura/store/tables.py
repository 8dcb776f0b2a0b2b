"""The database's tables. A change here needs a migration. Times are Unix seconds."""

import secrets
import time
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import sqlalchemy as sql
from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from junctura.core.reading import Kind

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[State, ...] = ("queued", "running")
TokenKind = Literal["api", "link", "session"]


def new_id() -> str:
    return secrets.token_hex(6)


Id = Annotated[str, mapped_column(primary_key=True, default=new_id)]
CreatedAt = Annotated[float, mapped_column(default=time.time)]
DatasetId = Annotated[str, mapped_column(ForeignKey("datasets.id"), index=True)]
ProjectId = Annotated[str, mapped_column(ForeignKey("projects.id"), index=True)]
UserId = Annotated[str, mapped_column(ForeignKey("users.id"))]


class Base(DeclarativeBase):
    # Named constraints can be altered later, on SQLite too.
    metadata = sql.MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: sql.Text,
        int: sql.BigInteger,
        float: sql.Double,
        Literal: sql.Text,
        dict[str, Any]: sql.JSON,
        list[Any]: sql.JSON,
    }


class User(Base):
    __tablename__ = "users"

    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[CreatedAt]


class Token(Base):
    """An API token, a sign-in link or a browser's session. Only its hash is kept."""

    __tablename__ = "tokens"

    id: Mapped[Id]
    user_id: Mapped[UserId]
    kind: Mapped[TokenKind]
    name: Mapped[str]
    sha256: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[CreatedAt]
    expires_at: Mapped[float | None]


class Project(Base):
    __tablename__ = "projects"

    id: Mapped[Id]
    owner_id: Mapped[UserId]
    name: Mapped[str]
    created_at: Mapped[CreatedAt]


class Dataset(Base):
    __tablename__ = "datasets"

    id: Mapped[Id]
    project_id: Mapped[ProjectId]
    name: Mapped[str]
    kind: Mapped[Kind]
    read: Mapped[dict[str, Any]]
    # Counts the uploads, so that one number names the files as they were at some time.
    revision: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[CreatedAt]


class File(Base):
    """One upload. A file that has grown has a row for each of its sizes."""

    __tablename__ = "files"
    __table_args__ = (UniqueConstraint("dataset_id", "path", "size_bytes"),)

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), primary_key=True)
    revision: Mapped[int] = mapped_column(primary_key=True)
    path: Mapped[str]
    size_bytes: Mapped[int]
    sha256: Mapped[str]
    created_at: Mapped[CreatedAt]


class Task(Base):
    """Work for a worker. This row is the truth; a queue message only wakes someone."""

    __tablename__ = "tasks"
    __mapper_args__: Mapping[str, Any] = {"polymorphic_on": "kind"}

    id: Mapped[Id]
    kind: Mapped[str]
    project_id: Mapped[ProjectId]
    state: Mapped[State] = mapped_column(default="queued", index=True)
    # Counts the claims. A worker may write only while its own number is the current one.
    attempt: Mapped[int] = mapped_column(default=0)
    # Attempts whose process or worker died.
    deaths: Mapped[int] = mapped_column(default=0)
    lease_until: Mapped[float | None]
    progress: Mapped[float] = mapped_column(default=0)
    stage: Mapped[str] = mapped_column(default="")
    error: Mapped[str | None]
    # The read options that would cure the error.
    missing_options: Mapped[list[Any]] = mapped_column(default=list)
    # Among the outputs; set on success.
    folder: Mapped[str | None]
    created_at: Mapped[CreatedAt] = mapped_column(index=True)
    finished_at: Mapped[float | None]


class Reading(Task):
    """A dataset's files at one revision, under one set of read options."""

    __tablename__ = "readings"
    __mapper_args__: Mapping[str, Any] = {"polymorphic_identity": "reading"}

    id: Mapped[str] = mapped_column(ForeignKey("tasks.id"), primary_key=True, default=new_id)
    dataset_id: Mapped[DatasetId]
    revision: Mapped[int]
    options: Mapped[dict[str, Any]]
    # A preview reads only a few traces, and keeps only their histograms.
    is_preview: Mapped[bool]
    # Output folders, in order. All but the last belong to earlier readings.
    segments: Mapped[list[Any]] = mapped_column(default=list)
    rows: Mapped[int | None]

    dataset: Mapped[Dataset] = relationship()


class Run(Task):
    __tablename__ = "runs"

    id: Mapped[str] = mapped_column(ForeignKey("tasks.id"), primary_key=True, default=new_id)
    user_id: Mapped[UserId]
    analysis: Mapped[str]
    parameters: Mapped[dict[str, Any]]
    conditions: Mapped[list[Any]]
    model_run_id: Mapped[str | None] = mapped_column(ForeignKey("runs.id"))
    summary: Mapped[dict[str, Any] | None]
    # What can be downloaded beside the table and the report.
    files: Mapped[list[Any]] = mapped_column(default=list)

    inputs: Mapped[list["RunInput"]] = relationship(order_by="RunInput.position")
    columns: Mapped[list["Column"]] = relationship(secondary="run_columns")

    __mapper_args__: Mapping[str, Any] = {"polymorphic_identity": "run"}


class RunInput(Base):
    __tablename__ = "run_inputs"

    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    reading_id: Mapped[str] = mapped_column(ForeignKey("readings.id"), index=True)
    # The dataset's name in this run's table.
    label: Mapped[str]

    reading: Mapped[Reading] = relationship(lazy="joined")


class Column(Base):
    """One immutable version of a value per row of a reading: attached, or made by a run."""

    __tablename__ = "columns"

    id: Mapped[Id]
    dataset_id: Mapped[DatasetId]
    reading_id: Mapped[str] = mapped_column(ForeignKey("readings.id"))
    run_id: Mapped[str | None] = mapped_column(ForeignKey("runs.id"), index=True)
    name: Mapped[str]
    version: Mapped[int]
    # For people: the attached file's name, or the run's analysis.
    origin: Mapped[str]
    # The output folder whose table holds it; and its dataset's label there, if it holds several.
    folder: Mapped[str]
    label: Mapped[str | None]
    numeric: Mapped[bool]
    # Every value that occurs, if they are few.
    choices: Mapped[list[Any]]
    created_at: Mapped[CreatedAt]

    reading: Mapped[Reading] = relationship(foreign_keys=[reading_id])


# The columns that a run was given.
run_columns = sql.Table(
    "run_columns",
    Base.metadata,
    sql.Column("run_id", ForeignKey("runs.id"), primary_key=True),
    sql.Column("column_id", ForeignKey("columns.id"), primary_key=True),
)
