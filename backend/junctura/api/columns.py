"""A dataset's columns."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from junctura.api.bodies import RAW_BODY, receive
from junctura.api.common import CurrentUser, ThisSite, once_finished
from junctura.services import columns, readings, uploads
from junctura.services.columns import ColumnView

router = APIRouter(prefix="/datasets", tags=["Columns"])

_LARGEST_COLUMN_FILE_BYTES = 256 * 2**20
_WAIT_FOR_READING_S = 600


@router.put("/{id}/columns/{file_name}", openapi_extra=RAW_BODY)
async def attach_columns(
    id: str, file_name: str, request: Request, site: ThisSite, user: CurrentUser
) -> list[ColumnView]:
    """Attaches the columns of the body, a table or a list of labels, to the present rows."""
    await run_in_threadpool(uploads.check_target, site, user, id, file_name)
    with site.files.incoming() as incoming:
        await receive(request, incoming, _LARGEST_COLUMN_FILE_BYTES)
        reading = await run_in_threadpool(readings.start, site, user, id, readings.ReadingRequest())
        await once_finished(lambda: readings.get(site, user, reading.id), _WAIT_FOR_READING_S)
        return await run_in_threadpool(columns.attach, site, user, reading.id, file_name, incoming)


@router.get("/{id}/columns")
def list_columns(id: str, site: ThisSite, user: CurrentUser) -> list[ColumnView]:
    """Its attached columns, and those that runs have made."""
    return columns.list_all(site, user, id)
