"""Deleting, and undoing it."""

from fastapi import APIRouter

from junctura.api.dependencies import CurrentSite, CurrentUser
from junctura.services import trash
from junctura.services.datasets import files
from junctura.services.trash import Emptied, Erasure, StrandedRun, TrashItem

router = APIRouter(tags=["Trash"])


@router.delete("/datasets/{id}", status_code=204)
def trash_dataset(id: str, site: CurrentSite, user: CurrentUser) -> None:
    """Moves it to the trash, with the runs that are on it alone."""
    trash.trash_dataset(site, user, id)


@router.delete("/datasets/{id}/files/{path:path}", status_code=204)
def trash_file(id: str, path: str, site: CurrentSite, user: CurrentUser) -> None:
    """Moves one file of a dataset to the trash. Earlier runs keep it."""
    files.remove(site, user, id, path)


@router.delete("/runs/{id}", status_code=204)
def trash_run(id: str, site: CurrentSite, user: CurrentUser) -> None:
    """Moves it to the trash, and cancels it if it is under way."""
    trash.trash_run(site, user, id)


@router.get("/trash")
def list_trash(site: CurrentSite, user: CurrentUser) -> list[TrashItem]:
    """What was deleted from the projects that you may edit, newest first."""
    return trash.list_all(site, user)


@router.get("/stranded-runs")
def list_stranded_runs(site: CurrentSite, user: CurrentUser) -> list[StrandedRun]:
    """Your runs on data that is no longer shared with you. You may still delete them."""
    return trash.list_stranded(site, user)


@router.post("/trash/{id}/restore", status_code=204)
def restore_from_trash(id: str, site: CurrentSite, user: CurrentUser) -> None:
    """Puts a dataset, file or run back."""
    trash.restore(site, user, id)


@router.delete("/trash/{id}")
def delete_for_good(id: str, site: CurrentSite, user: CurrentUser) -> Emptied:
    """Deletes one item, with the runs on it that you trashed, unless another run draws on it."""
    return trash.erase_one(site, user, id)


@router.post("/trash/erase")
def delete_items_for_good(request: Erasure, site: CurrentSite, user: CurrentUser) -> Emptied:
    """Deletes exactly these items, but for what other runs draw on. This cannot be undone."""
    return trash.erase(site, user, set(request.items))


@router.delete("/trash")
def empty_trash(site: CurrentSite, user: CurrentUser) -> Emptied:
    """Deletes all that you put there, but for what other runs draw on. This cannot be undone."""
    return trash.empty(site, user)
