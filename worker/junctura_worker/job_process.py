"""A reused process for jobs, so that cancelling or running out of memory ends only one job."""

import gc
import multiprocessing
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from junctura.services.scheduling.tasks import PROCESS_DIED, Claim, Interruption, Outcome
from junctura.services.scheduling.workers import Offer
from junctura.services.site import Settings, Site
from junctura_worker.processes import follow_parent, start_process

_HEARTBEAT_S = 0.4
_PROGRESS_EVERY_S = 0.1
_SURPLUS_KEPT_S = 120

# Takes the progress and the stage, and may interrupt the job.
Heartbeat = Callable[[float, str], Interruption | None]


class JobProcess:
    def __init__(self, settings: Settings) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = start_process("job", settings.job_niceness, _serve_jobs, settings, theirs)
        theirs.close()
        self.last_used = time.monotonic()
        self.has_worked = False

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def run(self, job: Claim | Offer, heartbeat: Heartbeat) -> Outcome:
        progress = (0.0, "Starting")
        next_beat = time.monotonic() + _HEARTBEAT_S
        try:
            self._pipe.send(job)
            while True:
                if self._pipe.poll(max(0, next_beat - time.monotonic())):
                    message = self._pipe.recv()
                    if isinstance(message, Outcome):
                        self.last_used, self.has_worked = time.monotonic(), True
                        return message
                    progress = message
                if time.monotonic() >= next_beat:
                    if interruption := heartbeat(*progress):
                        self.kill()
                        return interruption
                    next_beat = time.monotonic() + _HEARTBEAT_S
        except (EOFError, OSError):
            self.kill()
            return PROCESS_DIED

    def kill(self) -> None:
        self._process.kill()
        self._process.join()


class IdleProcesses:
    """Job processes that have done their imports, and wait."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._idle: list[JobProcess] = []

    def take(self) -> JobProcess:
        with self._lock:
            self._tidy()
            return self._idle.pop() if self._idle else JobProcess(self._settings)

    def put_back(self, process: JobProcess) -> None:
        with self._lock:
            self._idle.append(process)
            self._tidy()

    def keep_ready(self, jobs: int) -> None:
        """Two in all, so that a lone job never shares the machine with a process that starts."""
        wanted = max(1, 2 - jobs) if self._settings.warm_up else int(not jobs)
        with self._lock:
            self._tidy()
            for surplus in self._idle[:-2]:
                if time.monotonic() > surplus.last_used + _SURPLUS_KEPT_S:
                    surplus.kill()
            if len(self._idle) < wanted:
                self._idle.insert(0, JobProcess(self._settings))

    def _tidy(self) -> None:
        """Puts the warmest last."""
        alive = (process for process in self._idle if process.is_alive)
        self._idle = sorted(alive, key=lambda process: process.has_worked * process.last_used)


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
