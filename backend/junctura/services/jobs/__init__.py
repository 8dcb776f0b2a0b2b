"""What a claimed task does, in a worker's job process. Access was checked on submission."""

import logging

from junctura.core.errors import InputError, MissingOptionError
from junctura.core.progress import Progress
from junctura.services.jobs.analyse import analyse
from junctura.services.jobs.read import read
from junctura.services.site import Site
from junctura.services.tasks import Claim, Failure, Success
from junctura.store.tables import Task

log = logging.getLogger(__name__)


def perform(site: Site, claim: Claim, progress: Progress) -> Success | Failure:
    with site.database.reading() as db:
        job = {"reading": read, "run": analyse}[db.get_one(Task, claim.task_id).kind]
    try:
        return job(site, claim, progress)
    except MissingOptionError as error:
        return Failure(str(error), error.options)
    except InputError as error:
        return Failure(str(error))
    except MemoryError:
        return Failure("The worker ran out of memory. Select fewer rows, or give it more memory.")
    except OSError as error:
        log.exception("Task %s failed", claim.task_id)
        return Failure(f"The worker could not use its data folder: {error.strerror or error}.")
    except Exception as error:
        log.exception("Task %s failed", claim.task_id)
        return Failure(
            f"Junctura itself failed ({type(error).__name__}: {error}). "
            "The server's log has the details."
        )
