"""API tokens, passwords, and signing in and out."""

import asyncio
import ipaddress
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request, Response

from junctura.api.dependencies import CurrentSite, CurrentUser
from junctura.api.gate import read_cookie, set_cookie
from junctura.services.accounts import credentials as accounts
from junctura.services.accounts import members, passwords
from junctura.services.accounts.credentials import NewToken, TokenRequest, TokenView
from junctura.services.accounts.members import OwnView
from junctura.services.accounts.passwords import (
    AttemptLimiter,
    LinkCode,
    PasswordByLink,
    PasswordChange,
    SignedIn,
    SignInRequest,
)

router = APIRouter(tags=["Access"])

_sign_in_limiter = AttemptLimiter()
# Each hash takes 64 MB. Those who wait for a turn hold no thread.
_hash_limiter = CapacityLimiter(2)
_lock_by_address: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


@router.get("/tokens")
def list_tokens(site: CurrentSite, user: CurrentUser) -> list[TokenView]:
    """Your API tokens."""
    return accounts.list_api_tokens(site, user)


@router.post("/tokens", status_code=201)
def create_token(request: TokenRequest, site: CurrentSite, user: CurrentUser) -> NewToken:
    """Makes an API token. Its secret is shown only here."""
    return accounts.create_api_token(site, user, request)


@router.delete("/tokens/{id}", status_code=204)
def revoke_token(id: str, site: CurrentSite, user: CurrentUser) -> None:
    """Revokes it."""
    accounts.revoke_api_token(site, user, id)


@router.post("/sign-in", status_code=204)
async def sign_in(body: SignInRequest, request: Request, site: CurrentSite) -> Response:
    """Begins a browser's session. Needs no token."""
    address, mark = _client_address(request), read_cookie(request, "mark")
    return await _start_session(
        request, passwords.sign_in, site, _sign_in_limiter, body, address, mark
    )


@router.post("/link-holder")
def get_link_holder(body: LinkCode, site: CurrentSite) -> OwnView:
    """Whom an invitation or a reset link is for. Needs no token."""
    return members.own_view(passwords.link_holder(site, body))


@router.post("/set-password", status_code=204)
async def set_password(body: PasswordByLink, request: Request, site: CurrentSite) -> Response:
    """Uses up an invitation or a reset link, and begins a session. Needs no token."""
    return await _start_session(request, passwords.set_by_link, site, body)


@router.put("/me/password", status_code=204)
async def change_password(
    body: PasswordChange, request: Request, site: CurrentSite, user: CurrentUser
) -> Response:
    """Changes your password, and signs out your other browsers."""
    return await _start_session(request, passwords.change, site, _sign_in_limiter, user, body)


@router.post("/sign-out", status_code=204)
def sign_out(request: Request, response: Response, site: CurrentSite, user: CurrentUser) -> None:
    """Ends this browser's session, and every sign-in link of yours."""
    accounts.sign_out(site, user, read_cookie(request, "session"))
    set_cookie(request, response, "session", "")


async def _start_session(request: Request, act: Callable[..., SignedIn], *given: Any) -> Response:
    # One at a time from each address, so that a flood delays only its own sender.
    async with _lock_by_address.setdefault(_client_address(request), asyncio.Lock()):
        signed_in = await to_thread.run_sync(act, *given, limiter=_hash_limiter)
    response = Response(status_code=204)
    set_cookie(request, response, "session", signed_in.session)
    set_cookie(request, response, "mark", signed_in.browser_mark)
    return response


def _client_address(request: Request) -> str:
    try:
        address = ipaddress.ip_address(request.client.host if request.client else "")
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv6Address):
        # One machine may use a whole /64.
        return str(address.ipv4_mapped or address.packed[:8].hex())
    return str(address)
