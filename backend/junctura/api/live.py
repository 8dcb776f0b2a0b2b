"""The analysis that follows a dataset's new files."""

from fastapi import APIRouter, Request, Response

from junctura.analyses.shared.trace_parameters import TraceParameters
from junctura.api.common import CurrentUser, ThisSite, json_response
from junctura.engine.finished import build_figure
from junctura.engine.reference import FormField, fields_of
from junctura.services import live
from junctura.services.live import LiveRequest, LiveView

router = APIRouter(tags=["Live"])


@router.get("/live-parameters")
def list_live_parameters(user: CurrentUser) -> list[FormField]:
    """What can be saved for a dataset's live view."""
    return fields_of(TraceParameters)


@router.get("/datasets/{id}/live")
def look_live(id: str, site: ThisSite, user: CurrentUser) -> LiveView:
    """The latest histograms, yield and drift. If files have come since, an update starts."""
    return live.look(site, user, id)


@router.put("/datasets/{id}/live")
def save_live(id: str, request: LiveRequest, site: ThisSite, user: CurrentUser) -> LiveView:
    """Saves the parameters of the live view with the dataset."""
    return live.save(site, user, id, request)


@router.get("/datasets/{id}/live/figures/{name}")
def get_live_figure(
    id: str, name: str, request: Request, site: ThisSite, user: CurrentUser
) -> Response:
    """A Plotly figure of the latest update. Query parameters change its view."""
    figures = live.live_figures(site, user, id)
    return json_response(build_figure(figures, name, dict(request.query_params)))
