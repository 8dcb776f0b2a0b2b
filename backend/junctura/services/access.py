"""Who may see what, and the refusals that services raise."""

from typing import Annotated, Literal, TypeVar

import sqlalchemy as sql
from pydantic import BaseModel, ConfigDict, StringConstraints
from sqlalchemy.orm import Session

from junctura.core.errors import InputError
from junctura.store.tables import Dataset, Project, Reading, Run, User

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^\P{Cc}*$"),
]
# What a user means to do. Whoever may edit may also view and upload.
Need = Literal["view", "upload", "edit"]
OwnedT = TypeVar("OwnedT", Dataset, Reading, Run)


class NotFoundError(InputError):
    """It does not exist, or is not this user's to see."""


class ConflictError(InputError):
    """The request is sound, but not in the present state."""


class TooLargeError(InputError):
    pass


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


def projects_of(user: User, to: Need = "view") -> sql.Select[str]:
    return sql.select(Project.id).where(Project.owner_id == user.id).order_by(Project.created_at)


def project_for(db: Session, user: User, project_id: str | None, to: Need = "edit") -> str:
    """Where something new goes: that project, or else the user's own."""
    projects = projects_of(user, to)
    found = db.scalar(projects if project_id is None else projects.where(Project.id == project_id))
    if found is None:
        raise NotFoundError("There is no such project.")
    return found


def visible(user: User, table: type[OwnedT], to: Need = "view") -> sql.Select[OwnedT]:
    in_reach = table.project_id.in_(projects_of(user, to))
    return sql.select(table).where(in_reach, table.trashed_at.is_(None))


def fetch(
    db: Session, user: User, table: type[OwnedT], row_id: str, lock: bool = False, to: Need = "view"
) -> OwnedT:
    query = visible(user, table, to).where(table.id == row_id)
    # PostgreSQL fails on some text, such as NUL, instead of finding nothing.
    row = (
        db.scalar(query.with_for_update(key_share=True) if lock else query)
        if row_id.isalnum()
        else None
    )
    if row is None:
        raise NotFoundError(f"There is no {table.__name__.lower()} {row_id[:40]!r}.")
    return row
