"""Deleting, and undoing it."""

from fastapi import APIRouter

from junctura.api.common import CurrentUser, ThisSite
from junctura.services import trash
from junctura.services.trash import Emptied, TrashItem

router = APIRouter(tags=["Trash"])


@router.delete("/datasets/{id}", status_code=204)
def trash_dataset(id: str, site: ThisSite, user: CurrentUser) -> None:
    """Moves it to the trash, with the runs that are on it alone."""
    trash.trash_dataset(site, user, id)


@router.delete("/runs/{id}", status_code=204)
def trash_run(id: str, site: ThisSite, user: CurrentUser) -> None:
    """Moves it to the trash, and cancels it if it is under way."""
    trash.trash_run(site, user, id)


@router.get("/trash")
def list_trash(site: ThisSite, user: CurrentUser) -> list[TrashItem]:
    """What was deleted from the projects that you may edit, newest first."""
    return trash.list_all(site, user)


@router.post("/trash/{id}/restore", status_code=204)
def restore_from_trash(id: str, site: ThisSite, user: CurrentUser) -> None:
    """Puts a dataset or run back."""
    trash.restore(site, user, id)


@router.delete("/trash/{id}")
def delete_for_good(id: str, site: ThisSite, user: CurrentUser) -> Emptied:
    """Deletes one item, unless another run draws on it. This cannot be undone."""
    return trash.empty(site, user, id)


@router.delete("/trash")
def empty_trash(site: ThisSite, user: CurrentUser) -> Emptied:
    """Deletes all that it lists, but for what other runs draw on. This cannot be undone."""
    return trash.empty(site, user)
