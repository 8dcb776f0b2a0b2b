"""A dataset's files."""

from collections.abc import Callable
from importlib import resources
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import anyio
from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from junctura.api.dependencies import RAW_BODY, CurrentSite, CurrentUser, is_large, receive_body
from junctura.services.datasets import files, uploads
from junctura.services.datasets import uploads as released_watcher
from junctura.services.datasets.files import FileView
from junctura.services.datasets.uploads import (
    UPLOAD_NAME,
    ByteOffset,
    Renaming,
    UploadOptions,
    UploadView,
)

router = APIRouter(tags=["Files"])

UploadName = Annotated[str, Path(pattern=UPLOAD_NAME, description="Any that you choose.")]
ViewT = TypeVar("ViewT")

_storing = anyio.Semaphore(1)
_MAX_STORE_WAIT_S = 2


@router.put("/datasets/{id}/files/{path:path}", openapi_extra=RAW_BODY)
async def upload_file(
    id: str,
    path: str,
    sending: Annotated[UploadOptions, Query()],
    request: Request,
    site: CurrentSite,
    user: CurrentUser,
) -> FileView:
    """Stores the body as a file, or adds it to one. Repeating it changes nothing."""
    if is_large(request):
        await run_in_threadpool(uploads.check_target, site, user, id, path)
    with site.files.incoming() as incoming:
        await receive_body(request, incoming, site.settings.max_upload_bytes)
        is_old = released_watcher.is_legacy_watcher(request.headers, request.query_params)
        return await _store_serially(
            uploads.add_file, site, user, id, path, incoming, sending, is_old
        )


@router.get("/datasets/{id}/files")
def list_files(
    id: str, site: CurrentSite, user: CurrentUser, replaced: bool = False, removed: bool = False
) -> list[FileView]:
    """Its files, in the order that they are read; or those that were rewritten, or removed."""
    return files.list_all(site, user, id, replaced, removed)


@router.get("/datasets/{id}/earlier-versions")
def list_earlier_versions(
    id: str, site: CurrentSite, user: CurrentUser
) -> list[files.EarlierVersion]:
    """The rewritten versions of its present files, newest first. It keeps the traces they held."""
    return files.list_earlier(site, user, id)


@router.get("/datasets/{id}/files/{path:path}")
def download_file(
    id: str,
    path: str,
    site: CurrentSite,
    user: CurrentUser,
    sha256: Annotated[str | None, Query(pattern="^[0-9a-fA-F]{64}$")] = None,
) -> StreamingResponse:
    """A file as it was uploaded, or its earlier version with that checksum."""
    file, content = files.download(site, user, id, path, sha256)
    headers = {"Content-Length": str(file.size_bytes), **_save_as(file.path.rpartition("/")[2])}
    return StreamingResponse(content, media_type="application/octet-stream", headers=headers)


@router.post("/datasets/{id}/uploads/rename")
def rename_file(id: str, request: Renaming, site: CurrentSite, user: CurrentUser) -> FileView:
    """Gives a file another path. Earlier runs keep the old one."""
    return uploads.rename(site, user, id, request)


@router.put("/datasets/{id}/uploads/{upload}", openapi_extra=RAW_BODY)
async def upload_piece(
    id: str,
    upload: UploadName,
    request: Request,
    site: CurrentSite,
    user: CurrentUser,
    offset: ByteOffset = 0,
) -> UploadView:
    """Adds a piece to a large upload. To finish it, PUT a file with `upload` and `sha256`."""
    await run_in_threadpool(uploads.check_target, site, user, id)
    with site.files.incoming() as incoming:
        await receive_body(request, incoming, site.settings.max_upload_bytes)
        return await _store_serially(uploads.add_piece, site, user, id, upload, offset, incoming)


@router.get("/datasets/{id}/uploads/{upload}")
def get_upload(id: str, upload: UploadName, site: CurrentSite, user: CurrentUser) -> UploadView:
    """How much of a large upload has arrived."""
    return uploads.get_upload(site, user, id, upload)


@router.get("/client.py")
def download_client(user: CurrentUser) -> Response:
    """The notebook client and folder watcher, for any Python from 3.8."""
    script = resources.files("junctura").joinpath("client.py").read_bytes()
    return Response(script, media_type="text/x-python", headers=_save_as("client.py"))


async def _store_serially(store: Callable[..., ViewT], *arguments: Any) -> ViewT:
    """One at a time, so that many instruments slow a page no more than one does. A file that takes
    long to check holds up the others only briefly."""
    with anyio.move_on_after(_MAX_STORE_WAIT_S) as waiting:
        await _storing.acquire()
    try:
        return await run_in_threadpool(store, *arguments)
    finally:
        if not waiting.cancelled_caught:
            _storing.release()


def _save_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name, safe='')}"}
