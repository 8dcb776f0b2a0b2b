"""The group's members."""

from fastapi import APIRouter

from junctura.api.dependencies import CurrentSite, CurrentUser
from junctura.services.accounts import members
from junctura.services.accounts.members import (
    HandOver,
    Invitation,
    MemberChange,
    MemberLink,
    MemberView,
    OwnChange,
    OwnView,
)

router = APIRouter(tags=["Members"])


@router.get("/me")
def get_own_account(user: CurrentUser) -> OwnView:
    """Whose sign-in or token this is."""
    return members.own_view(user)


@router.patch("/me")
def change_own_account(request: OwnChange, site: CurrentSite, user: CurrentUser) -> MemberView:
    """Changes the name that you sign in with."""
    return members.change(site, user, user.id, request)


@router.get("/members")
def list_members(site: CurrentSite, user: CurrentUser) -> list[MemberView]:
    """Everyone in the group."""
    return members.list_all(site, user)


@router.post("/members", status_code=201)
def invite_member(request: Invitation, site: CurrentSite, user: CurrentUser) -> MemberLink:
    """Administrators: makes an account, and a link with which to choose its password."""
    return members.invite(site, user, request)


@router.patch("/members/{id}")
def change_member(
    id: str, request: MemberChange, site: CurrentSite, user: CurrentUser
) -> MemberView:
    """Administrators: renames, appoints, disables or enables a member."""
    return members.change(site, user, id, request)


@router.post("/members/{id}/reset")
def reset_password(id: str, site: CurrentSite, user: CurrentUser) -> MemberLink:
    """Administrators: ends their password, sessions and full tokens, and gives a new link."""
    return members.reset_password(site, user, id)


@router.post("/members/{id}/hand-over", status_code=204)
def hand_over_projects(id: str, request: HandOver, site: CurrentSite, user: CurrentUser) -> None:
    """Administrators: gives a disabled member's projects to another member."""
    members.hand_over(site, user, id, request)
