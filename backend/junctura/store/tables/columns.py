"""Columns, and which runs were given them."""

from typing import Any

import sqlalchemy as sql
from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from junctura.store.tables.base import Base, CreatedAt, DatasetId, Id
from junctura.store.tables.tasks import Reading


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
