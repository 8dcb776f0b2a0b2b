"""A dataset's columns: attached, made on a run's page, and compared between runs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from junctura.api.dependencies import (
    RAW_BODY,
    CurrentSite,
    CurrentUser,
    receive_body,
    wait_until_finished,
)
from junctura.services.columns import catalog as column_files
from junctura.services.columns import catalog as columns
from junctura.services.columns.catalog import ColumnView
from junctura.services.datasets import readings
from junctura.services.runs import results as differences
from junctura.services.runs import selections

router = APIRouter(tags=["Columns"])

_MAX_COLUMN_FILE_BYTES = 256 * 2**20
_WAIT_FOR_READING_S = 600


@router.put("/datasets/{id}/columns/{file_name}", openapi_extra=RAW_BODY)
async def attach_columns(
    id: str, file_name: str, request: Request, site: CurrentSite, user: CurrentUser
) -> list[ColumnView]:
    """Attaches the columns of the body, a table or a list of labels, to the present rows."""
    await run_in_threadpool(column_files.check_may_attach, site, user, id, file_name)
    with site.files.incoming() as incoming:
        await receive_body(request, incoming, _MAX_COLUMN_FILE_BYTES)
        reading = await run_in_threadpool(readings.start, site, user, id, readings.ReadingRequest())
        await wait_until_finished(lambda: readings.get(site, user, reading.id), _WAIT_FOR_READING_S)
        return await run_in_threadpool(
            column_files.attach_file, site, user, reading.id, file_name, incoming
        )


@router.get("/datasets/{id}/columns")
def list_columns(id: str, site: CurrentSite, user: CurrentUser) -> list[ColumnView]:
    """Its attached columns, and those that runs have made."""
    return columns.list_all(site, user, id)


@router.patch("/datasets/{id}/columns")
def hide_column(
    id: str, request: columns.HidingRequest, site: CurrentSite, user: CurrentUser
) -> ColumnView:
    """Hides an attached column, or shows it again. A run that names it still gets it."""
    return columns.hide(site, user, id, request)


@router.post("/runs/{id}/selections")
def select_shape(
    id: str, request: selections.ShapeRequest, site: CurrentSite, user: CurrentUser
) -> selections.Selected:
    """Counts all rows within a shape on a figure. With a `name`, stores them as a column."""
    return selections.select_shape(site, user, id, request)


@router.post("/runs/{id}/point")
def find_point(
    id: str, request: selections.PointRequest, site: CurrentSite, user: CurrentUser
) -> selections.Point:
    """Which dataset a point of a figure belongs to. Changes nothing."""
    return selections.find_point(site, user, id, request)


@router.post("/runs/{id}/classes")
def rename_classes(
    id: str, request: selections.ClassesRequest, site: CurrentSite, user: CurrentUser
) -> list[ColumnView]:
    """Stores its classes, merged and renamed, as a new column. The run stays as it is."""
    return selections.rename_classes(site, user, id, request)


@router.get("/runs/{id}/differences")
def compare_runs(
    id: str,
    request: Annotated[differences.DifferencesRequest, Query()],
    site: CurrentSite,
    user: CurrentUser,
) -> differences.Differences:
    """The settings that differ from another run's, and how far their results agree."""
    return differences.compare_runs(site, user, id, request)
