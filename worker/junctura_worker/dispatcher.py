"""Starting jobs, and supervising each on a thread of its own."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from cachetools import TTLCache

from junctura.services.scheduling import tasks, workers
from junctura.services.scheduling.tasks import Claim, Failure, Interruption, Outcome
from junctura.services.scheduling.workers import Offer, Outlook, Waiting
from junctura.services.site import Site, has_free_space
from junctura.store.tables import new_id
from junctura_worker.job_process import IdleProcesses, JobProcess
from junctura_worker.places import Place, in_turn, may_stay, place_for
from junctura_worker.processes import logging_errors

# How long a task is left to a worker that has less to do.
_DEFER_S = 1.0
# While jobs end as fast as this, waiting for a slot is quicker than starting another process.
_TURNOVER_S = 0.4
_HELP_AGAIN_S = 20
_MAX_STORE_FAILURES = 10
_NOT_STORED = Failure("Storing the result failed. The server's log has the details.")
log = logging.getLogger(__name__)
_MIN_EXTRAPOLATION_S = 1.5


class Dispatcher:
    def __init__(self, site: Site, has_gpu: bool, on_ending: Callable[[], None]) -> None:
        self.worker_id = new_id()
        self.has_gpu = has_gpu
        self.idle = IdleProcesses(site.settings)
        self._site, self._on_ending = site, on_ending
        self._lock = threading.RLock()
        self._jobs: dict[Claim | Offer, _Job] = {}
        self._stopping = False
        self._last_served: dict[str, float] = {}
        self._left_to_others: dict[str, float] = {}
        self._helped: TTLCache[Claim | Offer, None] = TTLCache(math.inf, _HELP_AGAIN_S)

    @property
    def jobs(self) -> list[Claim | Offer]:
        with self._lock:
            return list(self._jobs)

    def start_jobs(self) -> None:
        """Starts whatever has a place. With nothing else to do, helps another worker."""
        while has_free_space(self._site):
            outlook = workers.outlook(self._site, self.worker_id, self.has_gpu)
            if not self._start_next(outlook):
                with self._lock:
                    offer = next((o for o in outlook.offers if o not in self._helped), None)
                if offer and not self.jobs:
                    self._start(offer, None)
                return

    def stop(self) -> None:
        """Ends every job at once, and queues it again for the next worker."""
        with self._lock:
            self._stopping, jobs = True, dict(self._jobs)
        for job in jobs.values():
            job.process.kill()
        with logging_errors("Handing jobs back"):
            workers.sign_off(self._site, self.worker_id)
            for claim in jobs:
                if isinstance(claim, Claim):
                    tasks.finish(self._site, claim, Interruption())

    def _start_next(self, outlook: Outlook) -> bool:
        self._left_to_others = {
            t.task_id: self._left_to_others.get(t.task_id, time.monotonic())
            for t in outlook.waiting
        }
        slots, taken = self._site.settings.worker_slots, self._places()
        if len(taken) >= slots and min(place.age_s for place in taken) < _TURNOVER_S:
            return False
        for task in in_turn(outlook.waiting, self._last_served, self.has_gpu):
            place = place_for(task, taken, slots)
            if place and not self._is_for_another(task, outlook):
                if claim := tasks.claim(self._site, task.task_id, self.worker_id):
                    self._last_served[task.person] = time.monotonic()
                    self._start(claim, place)
                return True
        return False

    def _is_for_another(self, task: Waiting, outlook: Outlook) -> bool:
        needs_gpu, own = task.wants_gpu and self.has_gpu, len(self._places())
        return time.monotonic() < self._left_to_others[task.task_id] + _DEFER_S and any(
            other.running < own and (other.has_gpu or not needs_gpu) for other in outlook.colleagues
        )

    def _places(self) -> list[Place]:
        with self._lock:
            return [job.place for job in self._jobs.values() if job.place]

    def _start(self, work: Claim | Offer, place: Place | None) -> None:
        process = self.idle.take()
        with self._lock:
            self._jobs[work] = _Job(process, place)
        threading.Thread(target=self._supervise, args=(work, process, place), daemon=True).start()

    def _supervise(self, work: Claim | Offer, process: JobProcess, place: Place | None) -> None:
        started = time.monotonic()
        log_fields = {"worker": self.worker_id, **vars(work)}
        log_fields["task"] = log_fields.pop("task_id")
        try:
            if isinstance(work, Claim) and place:
                log.info("Job started", extra=log_fields)
                message, outcome = "Job ended", self._perform(work, process, place)
            else:
                message, outcome = "Help ended", process.run(work, lambda *_: self._end_help(work))
                with self._lock:
                    self._helped[work] = None
            log_fields |= {"outcome": type(outcome).__name__.lower()}
            log_fields |= vars(outcome) if isinstance(outcome, Interruption) else {}
            log.info(message, extra=log_fields | {"seconds": round(time.monotonic() - started, 3)})
        finally:
            self.idle.put_back(process)
            with self._lock:
                del self._jobs[work]
            self._on_ending()

    def _perform(self, claim: Claim, process: JobProcess, place: Place) -> Outcome:
        time_left = TimeLeft()

        def heartbeat(progress: float, stage: str) -> Interruption | None:
            if place.is_overdue(self._site.settings.quick_s) and not self._promote(place):
                return Interruption(is_long=True)
            # The job may well outlast the database's absence.
            with suppress(Exception):
                if not tasks.renew(self._site, claim, progress, stage, time_left(progress)):
                    return Interruption()
            return None

        outcome = process.run(claim, heartbeat)
        if self._stopping and isinstance(outcome, Interruption):
            return Interruption()
        # Writing to a mapped file on a full disk kills the process.
        if outcome == tasks.PROCESS_DIED and not has_free_space(self._site):
            outcome = tasks.NO_ROOM
        return self._record(claim, outcome)

    def _promote(self, place: Place) -> bool:
        with self._lock:
            slots = self._site.settings.worker_slots
            place.on_trial = not may_stay(place.person, self._places(), slots)
            return not place.on_trial

    def _record(self, claim: Claim, outcome: Outcome) -> Outcome:
        """Waits out an outage, since the work is done. What the database refuses is a failure."""
        failures = 0
        while failures < 2 * _MAX_STORE_FAILURES:
            outcome = outcome if failures < _MAX_STORE_FAILURES else _NOT_STORED
            with logging_errors("Storing a job's outcome"):
                tasks.finish(self._site, claim, outcome)
                break
            time.sleep(0.5)
            with suppress(Exception):
                tasks.renew(self._site, claim, 1, "Saving the results", None)
                failures += has_free_space(self._site)
        return outcome

    def _end_help(self, offer: Claim | Offer) -> Interruption | None:
        """Otherwise a helper ends by itself, and its process stays warm."""
        with suppress(Exception):
            if tasks.is_abandoned(self._site, offer.task_id):
                return Interruption()
        return None


class TimeLeft:
    """Extrapolates from the first progress seen, so that starting up does not count."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def __call__(self, progress: float) -> float | None:
        if not 0 < progress < 1:
            return None
        if self._first is None or progress < self._first[1]:
            self._first = time.monotonic(), progress
        spent_s, done = time.monotonic() - self._first[0], progress - self._first[1]
        if done <= 0 or spent_s < _MIN_EXTRAPOLATION_S:
            return None
        return round(spent_s * (1 - progress) / done, 1)


@dataclass(frozen=True)
class _Job:
    process: JobProcess
    # Helping takes none.
    place: Place | None
