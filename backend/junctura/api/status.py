"""Workers, queue and disk."""

from fastapi import APIRouter

from junctura.api.dependencies import CurrentSite, CurrentUser
from junctura.services.scheduling import status
from junctura.services.scheduling.status import Status

router = APIRouter(tags=["Status"])


@router.get("/status")
def get_status(site: CurrentSite, user: CurrentUser) -> Status:
    """The workers, the queue and the disk. Jobs that are none of yours are only counted."""
    return status.get(site, user)
