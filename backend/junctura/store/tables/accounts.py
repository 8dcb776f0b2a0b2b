"""People, their tokens, their projects, and whom those are shared with."""

import unicodedata
from typing import Literal

import sqlalchemy as sql
from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, Session, mapped_column, relationship, validates

from junctura.store.tables.base import Base, CreatedAt, Id, UserId

# `link` signs in; `password` lets its holder choose one, after an invitation or a reset.
TokenKind = Literal["api", "link", "password", "session"]
Role = Literal["view", "edit"]


def name_key(name: str) -> str:
    """Names that differ only in letter case or in encoding are one name."""
    return unicodedata.normalize("NFKC", name).casefold()


class User(Base):
    __tablename__ = "users"
    __allow_unmapped__ = True

    id: Mapped[Id]
    name: Mapped[str]
    key: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str | None]
    administrator: Mapped[bool] = mapped_column(default=False)
    disabled: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[CreatedAt]

    # Not stored: set while they act through a token that may only upload into this project.
    only_uploads_to: str | None = None
    # Not stored either: the API token that they act through.
    token_id: str | None = None

    @validates("name")
    def _keep_key(self, _: str, name: str) -> str:
        self.key = name_key(name)
        return name


class Token(Base):
    """An API token, a link's code or a browser's session. Only its hash is kept."""

    __tablename__ = "tokens"

    id: Mapped[Id]
    user_id: Mapped[UserId]
    kind: Mapped[TokenKind]
    name: Mapped[str]
    sha256: Mapped[str] = mapped_column(unique=True)
    upload_to: Mapped[str | None] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"))
    created_at: Mapped[CreatedAt]
    expires_at: Mapped[float | None]
    # To the hour, so that requests need not write.
    used_at: Mapped[float | None]


class Project(Base):
    __tablename__ = "projects"

    id: Mapped[Id]
    owner_id: Mapped[UserId]
    name: Mapped[str]
    # Each member has one, for whatever they make without naming a project.
    personal: Mapped[bool] = mapped_column(default=False)
    # What every member may do with it.
    group_role: Mapped[Role | None]
    created_at: Mapped[CreatedAt]

    owner: Mapped[User] = relationship()
    shares: Mapped[list["Share"]] = relationship(cascade="all, delete-orphan")


class Share(Base):
    __tablename__ = "shares"

    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    user_id: Mapped[UserId] = mapped_column(primary_key=True)
    role: Mapped[Role]


class Instrument(Base):
    """A token that feeds a dataset. It outlives both, to explain why no more files arrive."""

    __tablename__ = "instruments"

    # The dataset's. A row with a `dataset_id` would be erased with it.
    target_id: Mapped[str] = mapped_column(primary_key=True)
    token_id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[UserId]
    token_name: Mapped[str]
    # As the token first found the dataset, and whether it has left that project since.
    dataset_name: Mapped[str]
    project_id: Mapped[str]
    was_moved: Mapped[bool] = mapped_column(default=False)
    # A watcher has checked in, and has not signed off.
    is_watching: Mapped[bool] = mapped_column(default=False)
    # 0 once another token has taken over.
    seen_at: Mapped[float]

    user: Mapped[User] = relationship(lazy="joined")


class ProfileOwner(Base):
    """Who saved an instrument profile. The profile itself is a file."""

    __tablename__ = "profile_keepers"

    name: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[UserId]


# Every reading and run that a run draws on, however indirectly.
run_sources = sql.Table(
    "run_sources",
    Base.metadata,
    sql.Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    sql.Column(
        "source_id", ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True, index=True
    ),
)


def add_personal_project(db: Session, user: User) -> None:
    db.add(Project(owner=user, name="My data", personal=True))


def add_member(db: Session, name: str, administrator: bool) -> User:
    user = User(name=name, administrator=administrator)
    add_personal_project(db, user)
    db.flush()
    return user
