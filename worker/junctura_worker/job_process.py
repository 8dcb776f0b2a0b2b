"""Reused processes for jobs, so that cancelling or running out of memory ends only one job."""

import gc
import multiprocessing
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from junctura.services.scheduling.tasks import PROCESS_DIED, Claim, Outcome
from junctura.services.site import Settings, Site
from junctura_worker.processes import follow_parent, start_process

_HEARTBEAT_S = 0.4
_PROGRESS_EVERY_S = 0.1
# Progress is not extrapolated from less than this.
_MIN_EVIDENCE_S = 1.5

# A claimed task, or the id of a run whose next chunk to compute.
Job = Claim | str
# Takes the progress and the stage, and may end the job with an outcome.
Heartbeat = Callable[[float, str], Outcome | None]


class ProcessPool:
    """Job processes are kept between jobs, with their imports and kernels loaded."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._all: dict[BaseProcess, Connection] = {}
        # The warmest is last.
        self._idle: deque[BaseProcess] = deque()

    @property
    def n_busy(self) -> int:
        return len(self._all) - len(self._idle)

    def keep_ready(self, count: int) -> None:
        """Also clears away those that died while idle."""
        for process in list(self._idle):
            if not process.is_alive():
                # A job may have taken it meanwhile.
                with suppress(ValueError):
                    self._idle.remove(process)
                    self._discard(process)
        if self._settings.warm_up and len(self._all) < count:
            self._idle.appendleft(self._start())

    def run(self, job: Job, heartbeat: Heartbeat) -> Outcome:
        process = self._take()
        pipe, progress = self._all[process], (0.0, "Starting")
        outcome: Outcome | None = None
        with suppress(EOFError, OSError):
            pipe.send(job)
            while outcome is None:
                next_beat = time.monotonic() + _HEARTBEAT_S
                while (left_s := next_beat - time.monotonic()) > 0 and pipe.poll(left_s):
                    if isinstance(message := pipe.recv(), Outcome):
                        self._idle.append(process)
                        return message
                    progress = message
                outcome = heartbeat(*progress)
        self._discard(process)
        return outcome or PROCESS_DIED

    def kill_all(self) -> None:
        for process in list(self._all):
            process.kill()

    def _take(self) -> BaseProcess:
        with suppress(IndexError):
            while not (process := self._idle.pop()).is_alive():
                self._discard(process)
            return process
        return self._start()

    def _start(self) -> BaseProcess:
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            niceness = self._settings.job_niceness
            process = start_process("job", niceness, _serve_jobs, self._settings, theirs)
        self._all[process] = ours
        return process

    def _discard(self, process: BaseProcess) -> None:
        process.kill()
        process.join()
        self._all.pop(process).close()


class TimeLeft:
    """Extrapolates from the first progress seen, so that starting up does not count."""

    _first: tuple[float, float] | None = None

    def __call__(self, progress: float) -> float | None:
        if not 0 < progress < 1:
            return None
        if self._first is None or progress < self._first[1]:
            self._first = time.monotonic(), progress
        spent_s, done = time.monotonic() - self._first[0], progress - self._first[1]
        is_evident = done > 0 and spent_s >= _MIN_EVIDENCE_S
        return round(spent_s * (1 - progress) / done, 1) if is_evident else None


class _ProgressSender:
    """Passes progress on, from any thread, no more often than anyone could read it."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()
        self._stage, self._sent_at = "", 0.0

    def __call__(self, fraction: float, stage: str) -> None:
        with self._lock:
            if stage != self._stage or time.monotonic() > self._sent_at + _PROGRESS_EVERY_S:
                self._stage, self._sent_at = stage, time.monotonic()
                self._pipe.send((min(1.0, max(0.0, float(fraction))), stage))


def _serve_jobs(settings: Settings, pipe: Connection) -> None:
    follow_parent()

    from junctura.services import caching
    from junctura.services.jobs import perform
    from junctura_worker.warm_up import loading_steps

    site = Site(settings)
    warming = loading_steps() if settings.warm_up else iter(())
    while True:
        while not pipe.poll() and (step := next(warming, None)):
            step()
        try:
            job = pipe.recv()
        except EOFError:
            return
        pipe.send(perform(site, job, _ProgressSender(pipe)))
        # Unmaps the job's files. What is left is imports and kernels, which last: searching them
        # for garbage again would add 0.1 to 0.4 s to every job.
        caching.clear()
        gc.freeze()
