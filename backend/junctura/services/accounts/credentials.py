"""What proves who someone is: links, browser sessions and API tokens."""

import hashlib
import secrets
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

import sqlalchemy as sql
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from junctura.services.access import Name, NotFoundError, Request, is_valid_id, resolve_project
from junctura.services.site import Site
from junctura.store.tables import Token, TokenKind, User

DAY_S = 24 * 3600
LIFETIME_S: dict[TokenKind, int] = {"link": DAY_S, "password": 7 * DAY_S, "session": 30 * DAY_S}
_USED_AT_RESOLUTION_S = 3600

# Built once, since every request runs it.
_TOKEN_HOLDER = (
    sql.select(User, Token.id, Token.upload_to, Token.used_at)
    .join(Token)
    .where(
        Token.sha256 == sql.bindparam("sha256"),
        Token.kind == sql.bindparam("kind"),
        sql.or_(Token.expires_at.is_(None), Token.expires_at > sql.bindparam("now")),
        ~User.disabled,
    )
)


class TokenRequest(Request):
    name: Name
    upload_to: str | None = Field(None, description="Limits it to uploading into this project.")


class TokenView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    upload_to: str | None
    created_at: datetime
    used_at: datetime | None = Field(description="When it was last used, to the hour.")


class NewToken(TokenView):
    secret: str


def first_administrator(site: Site) -> User:
    """Commands on the server act as this member."""
    first = sql.select(User).order_by(User.disabled, User.administrator.desc(), User.created_at)
    with site.database.reading() as db:
        return db.scalars(first.limit(1)).one()


def authenticate(site: Site, kind: TokenKind, secret: str) -> User | None:
    now = time.time()
    with site.database.reading() as db:
        found = db.execute(
            _TOKEN_HOLDER, {"sha256": _hash(secret), "kind": kind, "now": now}
        ).first()
    if found is None:
        return None
    user, token_id, upload_to, used_at = found
    user.only_uploads_to, user.token_id = upload_to, token_id if kind == "api" else None
    if kind == "api" and now - (used_at or 0) > _USED_AT_RESOLUTION_S:
        # A full disk must not stop people from reading.
        with suppress(sql.exc.DBAPIError), site.database.writing() as db:
            db.execute(sql.update(Token).filter_by(id=token_id).values(used_at=now))
    return user


def issue_token(
    db: Session, user: User, kind: TokenKind, name: str = "", **fields: Any
) -> NewToken:
    secret = secrets.token_hex(24)
    expires_at = time.time() + LIFETIME_S[kind] if kind in LIFETIME_S else None
    token = Token(
        user_id=user.id, kind=kind, name=name, sha256=_hash(secret), expires_at=expires_at, **fields
    )
    db.execute(sql.delete(Token).where(Token.user_id == user.id, Token.expires_at < time.time()))
    db.add(token)
    db.flush()
    return NewToken(**TokenView.model_validate(token).model_dump(), secret=secret)


def consume_token(db: Session, kind: TokenKind, secret: str) -> bool:
    """Deletes a single-use token. Of concurrent callers, only one gets True."""
    token = sql.delete(Token).filter_by(kind=kind, sha256=_hash(secret))
    return db.scalar(token.returning(Token.id)) is not None


def end_sessions_and_links(db: Session, user: User) -> None:
    db.execute(sql.delete(Token).where(Token.user_id == user.id, Token.kind != "api"))


def create_link_code(site: Site, user: User) -> str:
    with site.database.writing() as db:
        return issue_token(db, user, "link").secret


def sign_in_by_link(site: Site, code: str) -> str | None:
    """A new session's secret, if the link's code is good."""
    user = authenticate(site, "link", code)
    if user is None:
        return None
    with site.database.writing() as db:
        return issue_token(db, user, "session").secret


def sign_out(site: Site, user: User, secret: str) -> None:
    """Ends the session, and the links that the browser's history could sign in with again."""
    ended = sql.or_(Token.sha256 == _hash(secret), Token.kind == "link")
    with site.database.writing() as db:
        db.execute(sql.delete(Token).where(Token.user_id == user.id, ended))


def create_api_token(site: Site, user: User, request: TokenRequest) -> NewToken:
    with site.database.writing() as db:
        if request.upload_to is not None:
            resolve_project(db, user, request.upload_to, "edit")
        return issue_token(db, user, "api", request.name, upload_to=request.upload_to)


def list_api_tokens(site: Site, user: User) -> list[TokenView]:
    with site.database.reading() as db:
        return [TokenView.model_validate(token) for token in db.scalars(_api_tokens(user))]


def revoke_api_token(site: Site, user: User, token_id: str) -> None:
    with site.database.writing() as db:
        if is_valid_id(token_id) and (token := db.scalar(_api_tokens(user).filter_by(id=token_id))):
            return db.delete(token)
    raise NotFoundError("There is no such token.")


def _api_tokens(user: User) -> sql.Select[Token]:
    return sql.select(Token).filter_by(user_id=user.id, kind="api").order_by(Token.created_at)


def _hash(secret: str) -> str:
    # Secrets are long and random, so a fast hash is enough.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
