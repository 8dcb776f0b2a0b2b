"""Single traces of a reading, their order, and their labels."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from junctura.api.dependencies import CurrentSite, CurrentUser, json_response
from junctura.services import browser as browsing
from junctura.services.access import Name
from junctura.services.columns import labels

router = APIRouter(prefix="/readings", tags=["Traces"])


@router.get("/{id}/measurements")
def count_measurements(id: str, site: CurrentSite, user: CurrentUser) -> browsing.Measurements:
    """How many of its rows are traces, sweeps and holds."""
    return browsing.count_measurements(site, user, id)


@router.post("/{id}/order")
def order_traces(
    id: str, request: browsing.OrderRequest, site: CurrentSite, user: CurrentUser
) -> browsing.Order:
    """The numbers of up to 500 selected traces, in order. Changes nothing."""
    return browsing.order_traces(site, user, id, request)


@router.post("/{id}/histogram")
def draw_histogram(
    id: str, request: browsing.SelectionRequest, site: CurrentSite, user: CurrentUser
) -> Response:
    """A Plotly figure: the 2D histogram of up to 2,000 of the selected traces. Changes nothing."""
    return json_response(browsing.draw_histogram(site, user, id, request))


@router.get("/{id}/traces/{number}")
def get_trace(
    id: str,
    number: int,
    request: Annotated[browsing.TraceRequest, Query()],
    site: CurrentSite,
    user: CurrentUser,
) -> browsing.TraceView:
    """One trace, aligned, and thinned to 3,000 points that keep every spike."""
    return browsing.get_trace(site, user, id, number, request)


@router.post("/{id}/labels")
def give_label(
    id: str, request: labels.LabelRequest, site: CurrentSite, user: CurrentUser
) -> labels.LabelView:
    """Labels one trace, which makes a new version of the dataset's column."""
    return labels.add_label(site, user, id, request)


@router.delete("/{id}/labels/{label}", status_code=204)
def undo_label(id: str, label: str, site: CurrentSite, user: CurrentUser) -> None:
    """Takes back a label that you gave. The one before it stands again."""
    labels.undo_label(site, user, id, label)


@router.get("/{id}/labels")
def count_labels(
    id: str, site: CurrentSite, user: CurrentUser, column: Name = "label"
) -> dict[str, int]:
    """How many traces have each label."""
    return labels.count_labels(site, user, id, column)
