"""Which stored files the database names. The trash and backups both go by this."""

import sqlalchemy as sql
from sqlalchemy.orm import Session

from junctura.store.tables import Column, File, Reading, Task
from junctura.store.tables.datasets import ERASED


def referenced_uploads(db: Session | sql.Connection) -> set[str]:
    return set(db.scalars(sql.select(File.blob).distinct())) - {ERASED}


def referenced_outputs(db: Session | sql.Connection) -> set[str]:
    folders = {*db.scalars(sql.select(Task.folder)), *db.scalars(sql.select(Column.folder))}
    folders.update(*db.scalars(sql.select(Reading.segments)))
    return {folder for folder in folders if folder}
