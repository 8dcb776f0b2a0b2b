"""Instrument profiles belong to the group. A changed gain would change everyone's numbers, so
only a profile's maker or an administrator may change it."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sql
from sqlalchemy.orm import Session

from junctura.engine.profiles import Profiles
from junctura.services.access import ForbiddenError
from junctura.services.site import Site
from junctura.store.tables import User
from junctura.store.tables.accounts import ProfileOwner


def list_profiles(site: Site, user: User) -> dict[str, dict[str, Any]]:
    return Profiles(site.settings.data_dir).all()


def save_profile(site: Site, user: User, name: str, read: Mapping[str, Any]) -> dict[str, Any]:
    with site.database.writing() as db:
        is_new = not _check_may_change_profile(site, db, user, name)
        saved = Profiles(site.settings.data_dir).save(name, read)
        if is_new:
            db.merge(ProfileOwner(name=name.lower(), user_id=user.id))
        return saved


def delete_profile(site: Site, user: User, name: str) -> None:
    with site.database.writing() as db:
        _check_may_change_profile(site, db, user, name)
        Profiles(site.settings.data_dir).delete(name)
        db.execute(sql.delete(ProfileOwner).filter_by(name=name.lower()))


def _check_may_change_profile(site: Site, db: Session, user: User, name: str) -> bool:
    """Whether the profile exists. One saved from the server's shell is the administrators'."""
    if name.lower() not in list_profiles(site, user):
        return False
    keeper = db.get(ProfileOwner, name.lower())
    if not user.administrator and (keeper is None or keeper.user_id != user.id):
        raise ForbiddenError(
            f"Only its maker or an administrator may change the profile {name!r}. "
            "Save yours under another name."
        )
    return True
