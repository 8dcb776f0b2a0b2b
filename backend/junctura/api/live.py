"""The analysis that follows a dataset's new files, and the instruments that send them."""

from fastapi import APIRouter, Request, Response

from junctura.analyses.shared.parameters import TraceParameters
from junctura.api.dependencies import CurrentSite, CurrentUser, json_response
from junctura.engine.reference import FormField, form_fields
from junctura.engine.results import build_figure
from junctura.services.datasets import instruments, live
from junctura.services.datasets.instruments import CheckIn
from junctura.services.datasets.live import LiveRequest, LiveView

router = APIRouter(tags=["Live"])


def record_instrument(request: Request, site: CurrentSite, user: CurrentUser) -> None:
    """Comes before every request for a dataset's files."""
    dataset_id, path = (request.path_params.get(name, "") for name in ("id", "path"))
    instruments.record_request(site, user, dataset_id)
    if request.method == "PUT" and path and (sha256 := request.query_params.get("sha256")):
        instruments.refuse_removed(site, user, dataset_id, path, sha256)


@router.put("/datasets/{id}/watcher", status_code=204)
def check_in_watcher(id: str, request: CheckIn, site: CurrentSite, user: CurrentUser) -> None:
    """Shows that a watcher runs; send it every minute. 409 means that the dataset was deleted."""
    instruments.check_in(site, user, id, request)


@router.get("/live-parameters")
def list_live_parameters(user: CurrentUser) -> list[FormField]:
    """What can be saved for a dataset's live view."""
    return form_fields(TraceParameters)


@router.get("/datasets/{id}/live")
def look_live(id: str, site: CurrentSite, user: CurrentUser) -> LiveView:
    """The latest histograms, yield and drift. If files have come since, an update starts."""
    return live.get_view(site, user, id)


@router.put("/datasets/{id}/live")
def save_live(id: str, request: LiveRequest, site: CurrentSite, user: CurrentUser) -> LiveView:
    """Saves the parameters of the live view with the dataset."""
    return live.save_parameters(site, user, id, request)


@router.get("/datasets/{id}/live/figures/{name}")
def get_live_figure(
    id: str, name: str, request: Request, site: CurrentSite, user: CurrentUser
) -> Response:
    """A Plotly figure of the latest update. Query parameters change its view."""
    figures = live.live_figures(site, user, id)
    return json_response(build_figure(figures, name, dict(request.query_params)))
