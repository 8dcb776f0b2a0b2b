"""Datasets, with their files and columns."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from junctura.api.common import CurrentUser, Limit, Offset, ThisSite, once_finished
from junctura.services import columns, datasets, readings, uploads
from junctura.services.access import TooLargeError
from junctura.services.columns import ColumnView
from junctura.services.datasets import DatasetChange, DatasetRequest, DatasetView
from junctura.services.uploads import FileView
from junctura.store.files import IncomingFile

router = APIRouter(prefix="/datasets", tags=["Datasets"])

_WRITE_BYTES = 1 << 20
_LARGEST_COLUMN_FILE_BYTES = 256 * 2**20
_WAIT_FOR_READING_S = 600
_RAW_BODY = {"requestBody": {"content": {"*/*": {"schema": {"format": "binary"}}}}}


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


@router.put("/{id}/files/{path:path}", openapi_extra=_RAW_BODY)
async def upload_file(
    id: str, path: str, request: Request, site: ThisSite, user: CurrentUser
) -> FileView:
    """Stores the body as a file. Repeating it changes nothing; a file may grow, but not change."""
    await run_in_threadpool(uploads.check_target, site, user, id, path)
    with site.files.incoming() as incoming:
        await _receive(request, incoming, site.settings.max_upload_bytes)
        return await run_in_threadpool(uploads.add_file, site, user, id, path, incoming)


@router.get("/{id}/files")
def list_files(id: str, site: ThisSite, user: CurrentUser) -> list[FileView]:
    """Its files, in the order that they are read."""
    return uploads.list_files(site, user, id)


@router.get("/{id}/files/{path:path}")
def download_file(id: str, path: str, site: ThisSite, user: CurrentUser) -> FileResponse:
    """A file as it was uploaded."""
    stored = uploads.stored_file(site, user, id, path)
    name = path.rpartition("/")[2]
    return FileResponse(stored, media_type="application/octet-stream", filename=name)


@router.put("/{id}/columns/{file_name}", openapi_extra=_RAW_BODY)
async def attach_columns(
    id: str, file_name: str, request: Request, site: ThisSite, user: CurrentUser
) -> list[ColumnView]:
    """Attaches the columns of the body, a table or a list of labels, to the present rows."""
    await run_in_threadpool(uploads.check_target, site, user, id, file_name)
    with site.files.incoming() as incoming:
        await _receive(request, incoming, _LARGEST_COLUMN_FILE_BYTES)
        reading = await run_in_threadpool(readings.start, site, user, id, readings.ReadingRequest())
        await once_finished(lambda: readings.get(site, user, reading.id), _WAIT_FOR_READING_S)
        return await run_in_threadpool(columns.attach, site, user, reading.id, file_name, incoming)


@router.get("/{id}/columns")
def list_columns(id: str, site: ThisSite, user: CurrentUser) -> list[ColumnView]:
    """Its attached columns, and those that runs have made."""
    return columns.list_all(site, user, id)


async def _receive(request: Request, incoming: IncomingFile, limit_bytes: int) -> None:
    too_large = TooLargeError(f"This file may have at most {limit_bytes:,} bytes. Split it.")
    if int(request.headers.get("Content-Length", 0)) > limit_bytes:
        raise too_large
    pending = bytearray()
    async for chunk in request.stream():
        pending += chunk
        if incoming.size_bytes + len(pending) > limit_bytes:
            raise too_large
        # The stream's last chunk is empty.
        if len(pending) >= _WRITE_BYTES or not chunk:
            await run_in_threadpool(incoming.write, pending)
            pending = bytearray()
