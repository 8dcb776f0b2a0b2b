"""API tokens, and signing out."""

from fastapi import APIRouter, Request, Response

from junctura.api.common import CurrentUser, ThisSite
from junctura.api.gate import cookie_name
from junctura.services import accounts
from junctura.services.accounts import NewToken, TokenRequest, TokenView

router = APIRouter(tags=["Access"])


@router.get("/tokens")
def list_tokens(site: ThisSite, user: CurrentUser) -> list[TokenView]:
    """Your API tokens."""
    return accounts.list_api_tokens(site, user)


@router.post("/tokens", status_code=201)
def create_token(request: TokenRequest, site: ThisSite, user: CurrentUser) -> NewToken:
    """Makes an API token. Its secret is shown only here."""
    return accounts.create_api_token(site, user, request.name)


@router.delete("/tokens/{id}", status_code=204)
def revoke_token(id: str, site: ThisSite, user: CurrentUser) -> None:
    """Revokes it."""
    accounts.revoke_api_token(site, user, id)


@router.post("/sign-out", status_code=204)
def sign_out(request: Request, response: Response, site: ThisSite, user: CurrentUser) -> None:
    """Ends this browser's session, and every sign-in link of yours."""
    accounts.sign_out(site, user, request.cookies.get(cookie_name(site), ""))
    response.delete_cookie(cookie_name(site))
