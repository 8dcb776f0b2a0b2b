"""Claiming tasks and seeing them through, a bounded number at a time."""

import logging
import threading
import time
from contextlib import suppress

from sqlalchemy.exc import OperationalError

from junctura.services import tasks
from junctura.services.site import Site
from junctura.services.tasks import Claim
from junctura_worker.job_process import JobProcess, ProcessDiedError

log = logging.getLogger(__name__)


class Slots:
    """Celery's threads call `work`; there are as many of them as slots."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._lock = threading.Lock()
        self._idle: list[JobProcess] = []
        self._busy: dict[Claim, JobProcess] = {}
        self._stopping = False

    def work(self) -> None:
        """Does tasks until none is ready."""
        while not self._stopping and (claim := tasks.claim(self._site)):
            # A finished reading can free several runs at once.
            if tasks.has_ready_task(self._site):
                self._site.wake_worker()
            self._see_through(claim)

    def sweep(self) -> None:
        """Makes up for dead workers and lost messages, and keeps a warm process at hand."""
        with self._lock:
            self._idle = [process for process in self._idle if process.is_alive]
            if not self._idle and not self._busy:
                self._idle.append(JobProcess(self._site.settings))
            held = list(self._busy)
        try:
            tasks.release_expired(self._site, held)
            if len(held) < self._site.settings.worker_slots and tasks.has_ready_task(self._site):
                self._site.wake_worker()
        except OperationalError as error:
            log.warning("The database cannot be reached: %s", error.orig)

    def stop(self) -> None:
        """Ends every job at once, and queues it again for the next worker."""
        with self._lock:
            self._stopping = True
            busy, idle = dict(self._busy), list(self._idle)
        for process in (*busy.values(), *idle):
            process.kill()
        for claim in busy:
            with suppress(OperationalError):
                tasks.release(self._site, claim, died=False)

    def _see_through(self, claim: Claim) -> None:
        with self._lock:
            if self._stopping:
                return tasks.release(self._site, claim, died=False)
            # The last one used is the warmest.
            process = self._idle.pop() if self._idle else JobProcess(self._site.settings)
            self._busy[claim] = process
        started = time.monotonic()
        outcome, died = None, False
        try:
            outcome = process.run(claim, lambda done, stage: self._renew(claim, done, stage))
        except ProcessDiedError:
            died = not self._stopping
        finally:
            with self._lock:
                del self._busy[claim]
                if outcome is None:
                    process.kill()
                else:
                    self._idle.append(process)
        if outcome is None:
            tasks.release(self._site, claim, died)
        else:
            tasks.finish(self._site, claim, outcome)
        ending = type(outcome).__name__.lower() if outcome else "died" if died else "stopped"
        log.info("Task %s: %s after %.2f s", claim.task_id, ending, time.monotonic() - started)

    def _renew(self, claim: Claim, progress: float, stage: str) -> bool:
        try:
            return tasks.renew(self._site, claim, progress, stage)
        except OperationalError:
            # The job may well outlast the database's absence.
            return True
