"""Datasets and their files."""

from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from junctura.core.reading import Kind
from junctura.store.tables.base import Base, CreatedAt, Id, ProjectId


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
    # What people say of it: the molecule, solvent, tags and so on.
    details: Mapped[dict[str, Any]] = mapped_column(default=dict)
    trashed_at: Mapped[float | None]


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
