"""The page, signing in, and the health check."""

import gzip
import zlib
from functools import cache

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

from junctura.api.dependencies import CurrentSite
from junctura.api.gate import set_cookie
from junctura.services.accounts import credentials as accounts
from junctura_frontend import FOLDER, plotly_script

router = APIRouter()


@router.get("/health")
def health(site: CurrentSite) -> dict[str, str]:
    site.database.engine.connect().close()
    return {"status": "ok"}


@router.get("/sign-in")
def sign_in(request: Request, site: CurrentSite, code: str | None = None) -> Response:
    session = accounts.sign_in_by_link(site, code) if code else None
    if session is None:
        return FileResponse(FOLDER / "sign-in.html", 401 if code else 200)
    response = RedirectResponse("/", 303)
    set_cookie(request, response, "session", session)
    return response


@router.get("/")
def page() -> FileResponse:
    return FileResponse(FOLDER / "index.html")


@router.get("/plotly.min.js")
def plotly(request: Request) -> Response:
    packed, tag = _gzipped_plotly()
    headers = {"ETag": tag, "Vary": "Accept-Encoding"}
    if request.headers.get("If-None-Match") == tag:
        return Response(status_code=304, headers=headers)
    if "gzip" not in request.headers.get("Accept-Encoding", ""):
        return FileResponse(plotly_script())
    return Response(packed, 200, headers | {"Content-Encoding": "gzip"}, "text/javascript")


@cache
def _gzipped_plotly() -> tuple[bytes, str]:
    script = plotly_script().read_bytes()
    return gzip.compress(script, 5), f'"{zlib.crc32(script):x}"'
