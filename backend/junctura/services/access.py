"""Who may see what, and the refusals that services raise."""

from typing import Annotated, TypeVar

import sqlalchemy as sql
from pydantic import BaseModel, ConfigDict, StringConstraints
from sqlalchemy.orm import Session

from junctura.core.errors import InputError
from junctura.store.tables import Dataset, Project, Reading, Run, User

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^\P{Cc}*$"),
]
OwnedT = TypeVar("OwnedT", Dataset, Reading, Run)


class NotFoundError(InputError):
    """It does not exist, or is not this user's to see."""


class ConflictError(InputError):
    """The request is sound, but not in the present state."""


class TooLargeError(InputError):
    pass


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


def projects_of(user: User) -> sql.Select[str]:
    return sql.select(Project.id).where(Project.owner_id == user.id).order_by(Project.created_at)


def visible(user: User, table: type[OwnedT]) -> sql.Select[OwnedT]:
    return sql.select(table).where(table.project_id.in_(projects_of(user)))


def fetch(db: Session, user: User, table: type[OwnedT], row_id: str, lock: bool = False) -> OwnedT:
    query = visible(user, table).where(table.id == row_id)
    # PostgreSQL fails on some text, such as NUL, instead of finding nothing.
    row = (
        db.scalar(query.with_for_update(key_share=True) if lock else query)
        if row_id.isalnum()
        else None
    )
    if row is None:
        raise NotFoundError(f"There is no {table.__name__.lower()} {row_id[:40]!r}.")
    return row
