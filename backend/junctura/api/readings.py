"""Readings and previews."""

from fastapi import APIRouter, Request, Response

from junctura.api.dependencies import (
    CurrentSite,
    CurrentUser,
    WaitS,
    figure_response,
    wait_until_finished,
)
from junctura.services.datasets import readings
from junctura.services.datasets.readings import ReadingRequest, ReadingView

router = APIRouter(tags=["Readings"])


@router.post("/datasets/{id}/readings", status_code=202)
def start_reading(
    id: str, request: ReadingRequest, site: CurrentSite, user: CurrentUser
) -> ReadingView:
    """Reads the files, or previews them. A run does not need this: it reads what it takes."""
    return readings.start(site, user, id, request)


@router.get("/readings/{id}")
async def get_reading(
    id: str, site: CurrentSite, user: CurrentUser, wait_s: WaitS = 0
) -> ReadingView:
    """What was detected and what became of each file; or which options are still needed."""
    return await wait_until_finished(lambda: readings.get(site, user, id), wait_s)


@router.post("/readings/{id}/cancel")
def cancel_reading(id: str, site: CurrentSite, user: CurrentUser) -> ReadingView:
    """Stops it, and the runs that wait for it. A finished reading stays as it is."""
    return readings.cancel(site, user, id)


@router.get("/readings/{id}/figures/{name}")
def get_preview_figure(
    id: str, name: str, request: Request, site: CurrentSite, user: CurrentUser
) -> Response:
    """A figure of `histograms`, for a preview's traces."""
    return figure_response(readings.preview_histograms(site, user, id), name, request)
