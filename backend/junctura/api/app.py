"""The FastAPI application, put together."""

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from junctura._version import __version__
from junctura.api import (
    analyses,
    columns,
    datasets,
    live,
    members,
    pages,
    problems,
    profiles,
    projects,
    publishing,
    readings,
    runs,
    status,
    tokens,
    traces,
    trash,
    uploads,
)
from junctura.api.gate import Gate
from junctura.services.site import Site
from junctura_frontend import STATIC_FOLDER


def make_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="Junctura",
        version=__version__,
        openapi_url="/api/v1/openapi.json",
        # FastAPI's own reference pages load from a CDN; the page has one that works offline.
        docs_url=None,
        redoc_url=None,
    )
    app.state.site = site
    app.add_middleware(Gate, site=site)
    problems.add_exception_handlers(app)
    for resource in (
        datasets,
        uploads,
        readings,
        columns,
        traces,
        live,
        runs,
        publishing,
        analyses,
        profiles,
        projects,
        members,
        tokens,
        trash,
        status,
    ):
        app.include_router(
            resource.router,
            prefix="/api/v1",
            responses=problems.RESPONSES,
            dependencies=[Depends(live.record_instrument)] if resource is uploads else [],
        )
    app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC_FOLDER))
    return app
