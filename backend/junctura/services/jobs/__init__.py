"""What a claimed task does, in a worker's job process. Access was checked on submission."""

import logging

from junctura.core.errors import InputError, MissingOptionError
from junctura.core.progress import Progress
from junctura.services.jobs.analyse import _compute_chunks, perform_run
from junctura.services.jobs.read import perform_reading
from junctura.services.outages import DISK_FULL, classify_outage, has_room
from junctura.services.scheduling import tasks
from junctura.services.scheduling.tasks import Claim, Failure, Outcome, Success
from junctura.services.scheduling.workers import Offer
from junctura.services.site import Site
from junctura.store.tables import Task

log = logging.getLogger(__name__)


def perform(site: Site, job: Claim | Offer, progress: Progress) -> Outcome:
    try:
        if isinstance(job, Offer):
            _compute_chunks(site, job.task_id)
            return Success({})
        with site.database.reading() as db:
            kind = db.get_one(Task, job.task_id).kind
        return {"reading": perform_reading, "run": perform_run}[kind](site, job, progress)
    except Exception as error:
        if outage := classify_outage(error):
            return tasks.NO_ROOM if outage == DISK_FULL else tasks.NO_DATABASE
        # Libraries that cannot write say so in many ways.
        return _failure(job.task_id, error) if has_room(site) else tasks.NO_ROOM


def _failure(task_id: str, error: Exception) -> Failure:
    if isinstance(error, InputError):
        return Failure(str(error), error.options if isinstance(error, MissingOptionError) else ())
    if isinstance(error, MemoryError):
        return Failure("The worker ran out of memory. Select fewer rows, or give it more memory.")
    log.error("A job failed", extra={"task": task_id}, exc_info=error)
    if isinstance(error, OSError):
        return Failure(f"The worker could not use its data folder: {error.strerror or error}.")
    return Failure(
        f"Junctura itself failed ({type(error).__name__}: {error}). "
        "The server's log has the details."
    )
