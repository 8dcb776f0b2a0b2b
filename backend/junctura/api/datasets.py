"""Datasets."""

from fastapi import APIRouter

from junctura.api.common import CurrentUser, Limit, Offset, ThisSite
from junctura.services import datasets
from junctura.services.datasets import DatasetChange, DatasetRequest, DatasetView

router = APIRouter(prefix="/datasets", tags=["Datasets"])


@router.post("", status_code=201)
def create_dataset(request: DatasetRequest, site: ThisSite, user: CurrentUser) -> DatasetView:
    """Makes an empty dataset."""
    return datasets.create(site, user, request)


@router.post("/example", status_code=201)
def create_example(site: ThisSite, user: CurrentUser) -> DatasetView:
    """Makes a dataset of simulated traces."""
    return datasets.create_example(site, user)


@router.get("")
def list_datasets(
    site: ThisSite, user: CurrentUser, offset: Offset = 0, limit: Limit = 100
) -> list[DatasetView]:
    """Your datasets, newest first."""
    return datasets.list_all(site, user, offset, limit)


@router.get("/{id}")
def get_dataset(id: str, site: ThisSite, user: CurrentUser) -> DatasetView:
    """One dataset."""
    return datasets.get(site, user, id)


@router.patch("/{id}")
def change_dataset(
    id: str, request: DatasetChange, site: ThisSite, user: CurrentUser
) -> DatasetView:
    """Renames it, or changes its read options. Later runs read the same files again."""
    return datasets.change(site, user, id, request)
