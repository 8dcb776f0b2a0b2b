"""Signing in: links, browser sessions and API tokens."""

import hashlib
import secrets
import time
from datetime import datetime

import sqlalchemy as sql
from pydantic import BaseModel, ConfigDict

from junctura.core.errors import validated
from junctura.services.access import Name, NotFoundError, Request
from junctura.services.site import OWNER_NAME, Site
from junctura.store.tables import Token, TokenKind, User

SESSION_LIFETIME_S = 30 * 24 * 3600
LINK_LIFETIME_S = 24 * 3600


class TokenRequest(Request):
    name: Name


class TokenView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    created_at: datetime


class NewToken(TokenView):
    secret: str


def owner(site: Site) -> User:
    """The account of whoever can run commands on the data folder."""
    with site.database.reading() as db:
        return db.scalars(sql.select(User).where(User.name == OWNER_NAME)).one()


def authenticate(site: Site, kind: TokenKind, secret: str) -> User | None:
    current = sql.or_(Token.expires_at.is_(None), Token.expires_at > time.time())
    query = sql.select(User).join(Token).where(Token.sha256 == _hash(secret), Token.kind == kind)
    with site.database.reading() as db:
        return db.scalar(query.where(current))


def create_api_token(site: Site, user: User, name: str) -> NewToken:
    return _issue(site, user, "api", validated(TokenRequest, {"name": name}, "token").name, None)


def create_link_code(site: Site, user: User) -> str:
    return _issue(site, user, "link", "sign-in link", LINK_LIFETIME_S).secret


def sign_in(site: Site, code: str) -> str | None:
    """A new session's secret, if the link's code is good."""
    user = authenticate(site, "link", code)
    return _issue(site, user, "session", "browser", SESSION_LIFETIME_S).secret if user else None


def sign_out(site: Site, user: User, secret: str) -> None:
    """Ends the session, and the links that the browser's history could sign in with again."""
    ended = sql.or_(Token.sha256 == _hash(secret), Token.kind == "link")
    with site.database.writing() as db:
        db.execute(sql.delete(Token).where(Token.user_id == user.id, ended))


def list_api_tokens(site: Site, user: User) -> list[TokenView]:
    with site.database.reading() as db:
        return [TokenView.model_validate(token) for token in db.scalars(_api_tokens(user))]


def revoke_api_token(site: Site, user: User, token_id: str) -> None:
    with site.database.writing() as db:
        for token in db.scalars(_api_tokens(user)):
            if token.id == token_id:
                return db.delete(token)
    raise NotFoundError("There is no such token.")


def _api_tokens(user: User) -> sql.Select[Token]:
    return sql.select(Token).filter_by(user_id=user.id, kind="api").order_by(Token.created_at)


def _issue(site: Site, user: User, kind: TokenKind, name: str, lifetime_s: int | None) -> NewToken:
    secret = secrets.token_hex(24)
    expires_at = time.time() + lifetime_s if lifetime_s else None
    token = Token(
        user_id=user.id, kind=kind, name=name, sha256=_hash(secret), expires_at=expires_at
    )
    with site.database.writing() as db:
        db.execute(sql.delete(Token).where(Token.expires_at < time.time()))
        db.add(token)
    return NewToken(**TokenView.model_validate(token).model_dump(), secret=secret)


def _hash(secret: str) -> str:
    # Secrets are long and random, so a fast hash is enough.
    return hashlib.sha256(secret.encode()).hexdigest()
