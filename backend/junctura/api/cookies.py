"""A browser's cookies. Scripts can read none of them."""

import hashlib
from typing import Literal

from fastapi import Request, Response

from junctura.services.accounts.credentials import DAY_S, LIFETIME_S
from junctura.services.settings import Settings

Cookie = Literal["session", "mark"]
_LIFETIME_S = {"session": LIFETIME_S["session"], "mark": 365 * DAY_S}


def read_cookie(request: Request, cookie: Cookie) -> str:
    return request.cookies.get(_cookie_name(request, cookie), "")


def set_cookie(request: Request, response: Response, cookie: Cookie, value: str) -> None:
    """An empty value removes it."""
    response.set_cookie(
        _cookie_name(request, cookie),
        value,
        max_age=_LIFETIME_S[cookie] if value else 0,
        httponly=True,
        secure=_is_behind_tls(request),
        samesite="lax",
    )


def _cookie_name(request: Request, cookie: Cookie) -> str:
    # The prefix stops the other sites of a university's domain from planting one.
    prefix = "__Host-" if _is_behind_tls(request) else ""
    # Browsers share cookies among the ports of a host, so each data folder has its own.
    folder = hashlib.sha256(bytes(_settings(request).data_dir)).hexdigest()[:8]
    return f"{prefix}junctura-{folder}-{cookie}"


def _is_behind_tls(request: Request) -> bool:
    public = _settings(request).public_url
    return "https" in (request.scope["scheme"], public and public.scheme)


def _settings(request: Request) -> Settings:
    return request.app.state.site.settings
