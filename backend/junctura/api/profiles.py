"""Instrument profiles."""

from typing import Any

from fastapi import APIRouter

from junctura.api.dependencies import CurrentSite, CurrentUser
from junctura.services.datasets import catalog as profiles

router = APIRouter(prefix="/profiles", tags=["Instrument profiles"])


@router.get("")
def list_profiles(site: CurrentSite, user: CurrentUser) -> dict[str, dict[str, Any]]:
    """Each profile's read options, by its name."""
    return profiles.list_profiles(site, user)


@router.put("/{name}")
def save_profile(
    name: str, read: dict[str, Any], site: CurrentSite, user: CurrentUser
) -> dict[str, Any]:
    """Saves the body's read options, for use as `"read": {"profile": name}`.

    Only its maker or an administrator may replace one.
    """
    return profiles.save_profile(site, user, name, read)


@router.delete("/{name}", status_code=204)
def delete_profile(name: str, site: CurrentSite, user: CurrentUser) -> None:
    """Forgets it. Datasets that used it keep its options."""
    profiles.delete_profile(site, user, name)
