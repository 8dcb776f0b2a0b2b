"""People, their tokens and their projects."""

from typing import Literal

from sqlalchemy.orm import Mapped, mapped_column

from junctura.store.tables.base import Base, CreatedAt, Id, UserId

TokenKind = Literal["api", "link", "session"]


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
