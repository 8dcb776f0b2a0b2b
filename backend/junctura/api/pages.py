"""The page, signing in, and the health check."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from junctura.api.common import ThisSite
from junctura.api.gate import cookie_name
from junctura.services import accounts
from junctura_frontend import FOLDER, plotly_script

router = APIRouter()


@router.get("/health")
def health(site: ThisSite) -> dict[str, str]:
    site.database.engine.connect().close()
    return {"status": "ok"}


@router.get("/sign-in")
def sign_in(request: Request, site: ThisSite, code: str | None = None) -> Response:
    session = accounts.sign_in(site, code) if code else None
    if session is None:
        return FileResponse(FOLDER / "sign-in.html", 401 if code else 200)
    response = RedirectResponse("/", 303)
    response.set_cookie(
        cookie_name(site),
        session,
        max_age=accounts.SESSION_LIFETIME_S,
        httponly=True,
        secure=request.url.scheme == "https",
        samesite="lax",
    )
    return response


@router.get("/")
def page() -> FileResponse:
    return FileResponse(FOLDER / "index.html")


@router.get("/plotly.min.js")
async def plotly(request: Request) -> Response:
    # Through StaticFiles, which answers "not modified" instead of sending 5 MB again.
    script = plotly_script()
    return await StaticFiles(directory=script.parent).get_response(script.name, request.scope)
