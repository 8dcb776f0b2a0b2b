"""Request bodies that stream to disk."""

import errno
import os

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from junctura.services.access import TooLargeError
from junctura.services.outages import has_room
from junctura.store.files import IncomingFile

_WRITE_BYTES = 1 << 20
RAW_BODY = {"requestBody": {"content": {"*/*": {"schema": {"format": "binary"}}}}}


def is_large(request: Request) -> bool:
    return int(request.headers.get("Content-Length", _WRITE_BYTES)) >= _WRITE_BYTES


async def receive_body(request: Request, incoming: IncomingFile, limit_bytes: int) -> None:
    too_large = TooLargeError(f"This file may have at most {limit_bytes:,} bytes. Split it.")
    if (declared := int(request.headers.get("Content-Length", 0))) > limit_bytes:
        raise too_large
    _check_room(request, declared)
    pending = bytearray()
    async for chunk in request.stream():
        pending += chunk
        if incoming.size_bytes + len(pending) > limit_bytes:
            raise too_large
        # The stream's last chunk is empty.
        if len(pending) >= _WRITE_BYTES or not chunk:
            _check_room(request, len(pending))
            await run_in_threadpool(incoming.write, pending)
            pending = bytearray()


def _check_room(request: Request, size_bytes: int) -> None:
    if not has_room(request.app.state.site, size_bytes):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
