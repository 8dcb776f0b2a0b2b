"""Datasets."""

from fastapi import APIRouter, Response

from junctura.api.dependencies import CurrentSite, CurrentUser, Limit, Offset
from junctura.services.datasets import catalog as datasets
from junctura.services.datasets import catalog as example
from junctura.services.datasets.catalog import DatasetChange, DatasetRequest, DatasetView
from junctura.services.runs import overview
from junctura.services.runs.overview import OverviewRequest, RunNode
from junctura.services.runs.submission import RunView

router = APIRouter(prefix="/datasets", tags=["Datasets"])


@router.post("", status_code=201)
def create_dataset(request: DatasetRequest, site: CurrentSite, user: CurrentUser) -> DatasetView:
    """Makes an empty dataset."""
    return datasets.create(site, user, request)


@router.post("/example", status_code=201)
def create_example(site: CurrentSite, user: CurrentUser, project: str | None = None) -> DatasetView:
    """Makes a dataset of simulated traces, and another of their blank."""
    return example.create_example(site, user, project)


@router.get("")
def list_datasets(
    site: CurrentSite,
    user: CurrentUser,
    project: str | None = None,
    name: str | None = None,
    search: str = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> list[DatasetView]:
    """Your datasets, newest first. `name` is exact; `search` finds words in names and details."""
    return datasets.list_all(site, user, offset, limit, project, name, search)


@router.get("/{id}")
def get_dataset(id: str, site: CurrentSite, user: CurrentUser) -> DatasetView:
    """One dataset."""
    return datasets.get(site, user, id)


@router.patch("/{id}")
def change_dataset(
    id: str, request: DatasetChange, site: CurrentSite, user: CurrentUser
) -> DatasetView:
    """Changes its name, details or read options. Later runs read the same files again."""
    return datasets.change(site, user, id, request)


@router.post("/{id}/overview")
def get_default_run(
    id: str, request: OverviewRequest, site: CurrentSite, user: CurrentUser
) -> RunView | None:
    """An analysis of all its present files with default parameters, started only if need be."""
    return overview.default_run(site, user, id, request)


@router.get("/{id}/tree")
def get_tree(id: str, site: CurrentSite, user: CurrentUser) -> list[RunNode]:
    """Its latest 200 runs, each with its classes and the class that it went on from."""
    return overview.tree(site, user, id)


@router.get("/{id}/thumbnail.svg", response_class=Response)
def get_thumbnail(id: str, site: CurrentSite, user: CurrentUser) -> Response:
    """Its latest conductance histogram, small."""
    return Response(overview.thumbnail(site, user, id), media_type="image/svg+xml")
