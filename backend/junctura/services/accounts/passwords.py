"""Choosing a password and signing in with it, under a limit on wrong guesses."""

import hmac
import math
import secrets
import threading
import time
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import sqlalchemy as sql
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import Field
from sqlalchemy.orm import Session

from junctura.core.errors import InputError
from junctura.core.wording import counted
from junctura.services.access import ForbiddenError, Name, Request
from junctura.services.accounts import credentials
from junctura.services.site import Site
from junctura.store.tables import User, name_key

FAILURE_WINDOW_S = 15 * 60
MAX_FAILURES_PER_SOURCE = 10
MAX_FAILURES_PER_TARGET = 100
MAX_UNKNOWN_NAMES = 1000
MIN_PASSWORD_LENGTH = 12
_MIN_DISTINCT_CHARACTERS = 5
_EXPIRED_LINK = "This link has been used or has expired. Ask an administrator for a new one."
_HASHER = PasswordHasher()
Secret = Annotated[str, Field(max_length=200, repr=False)]


class TooManyAttemptsError(InputError):
    def __init__(self, wait_s: float) -> None:
        self.wait_s = math.ceil(wait_s)
        wait = counted(math.ceil(wait_s / 60), "minute")
        super().__init__(f"Too many wrong passwords. Wait {wait}, or ask for a reset link.")


class AttemptLimiter:
    """Keeps the time and source of each target's recent failures, in bounded memory."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        # Unknown names are limited too, so that the limit does not reveal which names exist.
        # They are stored separately, so that a flood of them cannot evict a member's count.
        self._known: dict[str, list[tuple[float, str]]] = {}
        self._unknown: dict[str, list[tuple[float, str]]] = {}

    def begin(self, target: str, source: str, is_known: bool) -> None:
        """Counts it as a failure at once, so that guesses sent together gain nothing."""
        targets = self._known if is_known else self._unknown
        with self._lock:
            now = self._clock()
            recent = [(at, by) for at, by in targets.get(target, []) if now - at < FAILURE_WINDOW_S]
            from_source = [(at, by) for at, by in recent if by == source]
            for failures, limit in (
                (from_source, MAX_FAILURES_PER_SOURCE),
                (recent, MAX_FAILURES_PER_TARGET),
            ):
                if len(failures) >= limit:
                    raise TooManyAttemptsError(failures[0][0] + FAILURE_WINDOW_S - now)
            targets[target] = [*recent, (now, source)]
            if len(self._unknown) > MAX_UNKNOWN_NAMES:
                del self._unknown[next(iter(self._unknown))]

    def succeed(self, target: str, source: str) -> None:
        with self._lock:
            self._known[target] = [(at, by) for at, by in self._known[target] if by != source]


class NotSignedInError(InputError):
    """A wrong password, or a link that is used up."""


class SignInRequest(Request):
    name: Name
    password: Secret


class LinkCode(Request):
    code: Secret = Field(description="From the link of an invitation or a reset.")


class PasswordByLink(LinkCode):
    password: Secret


class PasswordChange(Request):
    current: Secret = Field("", description="Needed if you have a password.")
    password: Secret


@dataclass(frozen=True)
class SignedIn:
    session: str
    # Proves later that this browser once knew the password. It signs nobody in.
    device_token: str


def sign_in(
    site: Site, limiter: AttemptLimiter, request: SignInRequest, address: str, device_token: str
) -> SignedIn:
    key = name_key(request.name)
    with site.database.reading() as db:
        user = db.scalar(sql.select(User).filter_by(key=key, disabled=False))
    target, source = f"name {key}", address
    # The member's own browsers are counted apart, so nobody else can use up their attempts.
    if user is not None and _is_known_device(user, device_token):
        target, source = f"browsers of {user.id}", device_token
    limiter.begin(target, source, is_known=user is not None)
    if _verify_password(user, request.password) and user is not None:
        limiter.succeed(target, source)
        with site.database.writing() as db:
            if _lock_if_unchanged(db, user):
                return _start_session(db, user)
    raise NotSignedInError("The name or the password is wrong.")


def link_holder(site: Site, request: LinkCode) -> User:
    if user := credentials.authenticate(site, "password", request.code):
        return user
    raise NotSignedInError(_EXPIRED_LINK)


def set_by_link(site: Site, request: PasswordByLink) -> SignedIn:
    user = link_holder(site, request)
    password_hash = _new_hash(user, request.password)
    with site.database.writing() as db:
        current = _lock_if_unchanged(db, user)
        if current is None or not credentials.consume_token(db, "password", request.code):
            raise NotSignedInError(_EXPIRED_LINK)
        return _replace_password(db, current, password_hash)


def change(site: Site, limiter: AttemptLimiter, user: User, request: PasswordChange) -> SignedIn:
    """Ends every session, and begins a new one."""
    wrong_password = ForbiddenError("Your current password is wrong.")
    if user.password_hash is not None:
        limiter.begin(f"change by {user.id}", "", is_known=True)
        if not _verify_password(user, request.current):
            raise wrong_password
        limiter.succeed(f"change by {user.id}", "")
    password_hash = _new_hash(user, request.password)
    with site.database.writing() as db:
        if current := _lock_if_unchanged(db, user):
            return _replace_password(db, current, password_hash)
    raise wrong_password


def _lock_if_unchanged(db: Session, user: User) -> User | None:
    """Hashing is slow, and the account may have been reset or disabled meanwhile."""
    same = sql.select(User).filter_by(id=user.id, password_hash=user.password_hash, disabled=False)
    return db.scalar(same.with_for_update(key_share=True))


def _replace_password(db: Session, user: User, password_hash: str) -> SignedIn:
    user.password_hash = password_hash
    credentials.end_sessions_and_links(db, user)
    return _start_session(db, user)


def _start_session(db: Session, user: User) -> SignedIn:
    session = credentials.issue_token(db, user, "session").secret
    return SignedIn(session, _device_token(user, secrets.token_hex(8)))


def _device_token(user: User, nonce: str) -> str:
    proof = hmac.digest(str(user.password_hash).encode(), nonce.encode(), "sha256")
    return f"{nonce}.{proof.hex()}"


def _is_known_device(user: User, token: str) -> bool:
    expected = _device_token(user, token.partition(".")[0])
    return user.password_hash is not None and hmac.compare_digest(token.encode(), expected.encode())


def _new_hash(user: User, password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise InputError(f"A password needs {MIN_PASSWORD_LENGTH} characters. A few words will do.")
    if len(set(password)) < _MIN_DISTINCT_CHARACTERS or name_key(password) == user.key:
        raise InputError("That password is too easy to guess. A few unrelated words will do.")
    return _HASHER.hash(_normalised(password))


def _verify_password(user: User | None, password: str) -> bool:
    if user is None or user.password_hash is None:
        # Takes as long as a check, so that the time does not tell which names exist.
        _HASHER.hash(_normalised(password))
        return False
    with suppress(VerificationError):
        return _HASHER.verify(user.password_hash, _normalised(password))
    return False


def _normalised(password: str) -> bytes:
    """The same on every keyboard: é can be one code point or two."""
    return unicodedata.normalize("NFKC", password).encode()
