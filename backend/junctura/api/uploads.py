"""A dataset's files."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from junctura.api.bodies import RAW_BODY, receive
from junctura.api.common import CurrentUser, ThisSite
from junctura.services import uploads
from junctura.services.uploads import FileView

router = APIRouter(prefix="/datasets", tags=["Files"])


@router.put("/{id}/files/{path:path}", openapi_extra=RAW_BODY)
async def upload_file(
    id: str, path: str, request: Request, site: ThisSite, user: CurrentUser
) -> FileView:
    """Stores the body as a file. Repeating it changes nothing; a file may grow, but not change."""
    await run_in_threadpool(uploads.check_target, site, user, id, path)
    with site.files.incoming() as incoming:
        await receive(request, incoming, site.settings.max_upload_bytes)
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
