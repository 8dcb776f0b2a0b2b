"""Routes for members, API tokens, passwords, and signing in and out."""

import asyncio
import ipaddress
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request, Response

from junctura.api.dependencies import SiteDep, UserDep
from junctura.api.gate import read_cookie, set_cookie
from junctura.services.accounts import credentials, members, passwords
from junctura.services.accounts.credentials import NewToken, TokenRequest, TokenView

members_router = APIRouter(tags=["Members"])
access_router = APIRouter(tags=["Access"])
_attempts = passwords.AttemptLimiter()
# Each hash takes 64 MB. Requests that wait for the limiter hold no thread.
_hash_limiter = CapacityLimiter(2)
_lock_by_address: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


@members_router.get("/me")
def get_own_account(user: UserDep) -> members.OwnView:
    """Whose sign-in or token this is."""
    return members.own_view(user)


@members_router.patch("/me")
def change_own_account(
    request: members.OwnChange, site: SiteDep, user: UserDep
) -> members.MemberView:
    """Changes the name that you sign in with."""
    return members.change(site, user, user.id, request)


@members_router.get("/members")
def list_members(site: SiteDep, user: UserDep) -> list[members.MemberView]:
    """Everyone in the group."""
    return members.list_all(site, user)


@members_router.post("/members", status_code=201)
def invite_member(request: members.Invitation, site: SiteDep, user: UserDep) -> members.MemberLink:
    """Administrators: makes an account, and a link with which to choose its password."""
    return members.invite(site, user, request)


@members_router.patch("/members/{id}")
def change_member(
    id: str, request: members.MemberChange, site: SiteDep, user: UserDep
) -> members.MemberView:
    """Administrators: renames, appoints, disables or enables a member."""
    return members.change(site, user, id, request)


@members_router.post("/members/{id}/reset")
def reset_password(id: str, site: SiteDep, user: UserDep) -> members.MemberLink:
    """Administrators: ends their password, sessions and full tokens, and gives a new link."""
    return members.reset_password(site, user, id)


@members_router.post("/members/{id}/hand-over", status_code=204)
def hand_over_projects(id: str, request: members.HandOver, site: SiteDep, user: UserDep) -> None:
    """Administrators: gives a disabled member's projects to another member."""
    members.hand_over(site, user, id, request)


@access_router.get("/tokens")
def list_tokens(site: SiteDep, user: UserDep) -> list[TokenView]:
    """Your API tokens."""
    return credentials.list_api_tokens(site, user)


@access_router.post("/tokens", status_code=201)
def create_token(request: TokenRequest, site: SiteDep, user: UserDep) -> NewToken:
    """Makes an API token. Its secret is shown only here."""
    return credentials.create_api_token(site, user, request)


@access_router.delete("/tokens/{id}", status_code=204)
def revoke_token(id: str, site: SiteDep, user: UserDep) -> None:
    """Revokes it."""
    credentials.revoke_api_token(site, user, id)


@access_router.post("/sign-in", status_code=204)
async def sign_in(body: passwords.SignInRequest, request: Request, site: SiteDep) -> Response:
    """Begins a browser's session. Needs no token."""
    address, device_token = _client_address(request), read_cookie(request, "mark")
    return await _start_session(
        request, passwords.sign_in, site, _attempts, body, address, device_token
    )


@access_router.post("/link-holder")
def get_link_holder(body: passwords.LinkCode, site: SiteDep) -> members.OwnView:
    """Whom an invitation or a reset link is for. Needs no token."""
    return members.own_view(passwords.link_holder(site, body))


@access_router.post("/set-password", status_code=204)
async def set_password(body: passwords.PasswordByLink, request: Request, site: SiteDep) -> Response:
    """Uses up an invitation or a reset link, and begins a session. Needs no token."""
    return await _start_session(request, passwords.set_by_link, site, body)


@access_router.put("/me/password", status_code=204)
async def change_password(
    body: passwords.PasswordChange, request: Request, site: SiteDep, user: UserDep
) -> Response:
    """Changes your password, and signs out your other browsers."""
    return await _start_session(request, passwords.change, site, _attempts, user, body)


@access_router.post("/sign-out", status_code=204)
def sign_out(request: Request, response: Response, site: SiteDep, user: UserDep) -> None:
    """Ends this browser's session, and every sign-in link of yours."""
    credentials.sign_out(site, user, read_cookie(request, "session"))
    set_cookie(request, response, "session", "")


async def _start_session(
    request: Request, authenticate: Callable[..., passwords.SignedIn], *arguments: Any
) -> Response:
    # One at a time from each address, so that a flood delays only its own sender.
    async with _lock_by_address.setdefault(_client_address(request), asyncio.Lock()):
        signed_in = await to_thread.run_sync(authenticate, *arguments, limiter=_hash_limiter)
    response = Response(status_code=204)
    set_cookie(request, response, "session", signed_in.session)
    set_cookie(request, response, "mark", signed_in.device_token)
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
