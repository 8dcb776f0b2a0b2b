"""Every request passes here, before any body is read: no route can forget to ask who it is."""

import hashlib

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from junctura.api.problems import problem
from junctura.services import accounts
from junctura.services.site import Site

OPEN_PATHS = ("/health", "/sign-in")
# Other sites can make a browser send its cookie, but not this header.
PAGE_HEADER = "X-Junctura-Page"
_LARGEST_JSON_BYTES = 32 * 2**20

_SECURITY_HEADERS = {
    # Plotly styles its elements inline, and exports images through blob and data addresses.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}


def cookie_name(site: Site) -> str:
    """Browsers share cookies among the ports of a host, so each data folder has its own."""
    return f"junctura-{hashlib.sha256(bytes(site.settings.data_dir)).hexdigest()[:8]}"


class Gate:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app = app
        self._site = site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        refusal = None
        if scope["type"] == "http" and scope["path"] not in OPEN_PATHS:
            request = Request(scope)
            refusal = await run_in_threadpool(self._identify, request) or _check_size(request)
        await (refusal or self._app)(scope, receive, send_secured)

    def _identify(self, request: Request) -> Response | None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        user = None
        if scheme.lower() == "bearer":
            user = accounts.authenticate(self._site, "api", token.strip())
        elif session := request.cookies.get(cookie_name(self._site)):
            if request.method not in ("GET", "HEAD") and PAGE_HEADER not in request.headers:
                return problem(403, "Only Junctura's own page may act with a browser's sign-in.")
            user = accounts.authenticate(self._site, "session", session)
        request.state.user = user
        if user is not None:
            return None
        if request.scope["path"] == "/":
            return RedirectResponse("/sign-in", 303)
        return problem(
            401,
            "Sign in, or send `Authorization: Bearer TOKEN` with a token from "
            "`junctura token create NAME`.",
            {"WWW-Authenticate": "Bearer"},
        )


def _check_size(request: Request) -> Response | None:
    """Files stream to disk under their own limit; any other body is held in memory."""
    if request.method == "PUT" and request.scope["path"].startswith("/api/v1/datasets/"):
        return None
    if "Transfer-Encoding" in request.headers:
        return problem(411, "Send this request with a Content-Length.")
    if int(request.headers.get("Content-Length", 0)) > _LARGEST_JSON_BYTES:
        return problem(413, "A request may have 32 MB of JSON. Upload data as a dataset's file.")
    return None
