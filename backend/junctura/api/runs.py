"""Runs and their results."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from junctura.analyses.base import Widget
from junctura.api.dependencies import (
    CurrentSite,
    CurrentUser,
    Limit,
    Offset,
    WaitS,
    figure_response,
    wait_until_finished,
)
from junctura.engine.reference import FormField, form_fields
from junctura.reporting import presentation
from junctura.services.runs import results as table_pages
from junctura.services.runs import submission as runs
from junctura.services.runs.results import TablePage
from junctura.services.runs.submission import RunRequest, RunView

router = APIRouter(prefix="/runs", tags=["Runs"])


class FigureView(BaseModel):
    name: str
    title: str
    caption: str
    wide: bool
    widget: Widget
    view: list[FormField] = Field(description="The query parameters that the figure takes.")


@router.post("", status_code=202)
def start_run(request: RunRequest, site: CurrentSite, user: CurrentUser) -> RunView:
    """Queues an analysis of the files uploaded so far."""
    return runs.submit(site, user, request)


@router.get("")
def list_runs(
    site: CurrentSite,
    user: CurrentUser,
    dataset: str | None = None,
    project: str | None = None,
    with_model: bool = False,
    offset: Offset = 0,
    limit: Limit = 100,
) -> list[RunView]:
    """Your runs, or one dataset's or project's, newest first."""
    return runs.list_all(site, user, dataset, with_model, offset, limit, project)


@router.get("/{id}")
async def get_run(id: str, site: CurrentSite, user: CurrentUser, wait_s: WaitS = 0) -> RunView:
    """Its state and progress, and then its summary or error."""
    return await wait_until_finished(lambda: runs.get(site, user, id), wait_s)


@router.post("/{id}/cancel")
def cancel_run(id: str, site: CurrentSite, user: CurrentUser) -> RunView:
    """Stops it, as its starter and an administrator always may. A finished run stays as it is."""
    return runs.cancel(site, user, id)


@router.get("/{id}/sections")
def get_sections(id: str, site: CurrentSite, user: CurrentUser) -> list[presentation.Section]:
    """The summary and parameters, as text for display."""
    return presentation.run_sections(runs.open_result(site, user, id))


@router.get("/{id}/figures")
def list_figures(id: str, site: CurrentSite, user: CurrentUser) -> list[FigureView]:
    """The figures that it has."""
    return [
        FigureView.model_validate(vars(figure) | {"view": form_fields(figure.view)})
        for figure in runs.open_result(site, user, id).figures()
    ]


@router.get("/{id}/figures/{name}")
def get_figure(
    id: str, name: str, request: Request, site: CurrentSite, user: CurrentUser
) -> Response:
    """A Plotly figure. Query parameters change its view."""
    return figure_response(runs.open_result(site, user, id), name, request)


@router.get("/{id}/table")
def get_table_page(
    id: str,
    site: CurrentSite,
    user: CurrentUser,
    offset: Offset = 0,
    limit: Limit = 100,
    sort: str | None = None,
    descending: bool = False,
) -> TablePage:
    """Some rows of the table, in input order or sorted by a column."""
    return table_pages.table_page(site, user, id, offset, limit, sort, descending)


@router.get("/{id}/files/{name}")
def get_file(id: str, name: str, site: CurrentSite, user: CurrentUser) -> FileResponse:
    """One of its `files`: result.json, a model, or exported traces."""
    return FileResponse(runs.result_file(site, user, id, name), filename=name)
