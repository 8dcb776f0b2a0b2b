"""A reused process for jobs, so that cancelling or running out of memory ends only one job."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from junctura.services.settings import Settings
from junctura.services.site import Site
from junctura.services.tasks import Claim, Failure, Success
from junctura_worker.processes import SPAWN, configure_logging, when_parent_ends

_HEARTBEAT_S = 0.3
_PROGRESS_EVERY_S = 0.1


class ProcessDiedError(Exception):
    pass


class JobProcess:
    def __init__(self, settings: Settings) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = SPAWN.Process(target=_serve_jobs, args=(settings, theirs), name="job")
        self._process.start()
        theirs.close()

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def run(
        self, claim: Claim, heartbeat: Callable[[float, str], bool]
    ) -> Success | Failure | None:
        """The outcome; or None, with the process ended, once `heartbeat` returns false."""
        progress = (0.0, "Starting")
        next_beat = time.monotonic() + _HEARTBEAT_S
        try:
            self._pipe.send(claim)
            while True:
                if self._pipe.poll(max(0, next_beat - time.monotonic())):
                    message = self._pipe.recv()
                    if isinstance(message, Success | Failure):
                        return message
                    progress = message
                if time.monotonic() >= next_beat:
                    if not heartbeat(*progress):
                        self.kill()
                        return None
                    next_beat = time.monotonic() + _HEARTBEAT_S
        except (EOFError, OSError):
            self.kill()
            raise ProcessDiedError from None

    def kill(self) -> None:
        self._process.kill()
        self._process.join()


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
    # Ctrl-C reaches every process in the terminal; the worker decides what becomes of the job.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    when_parent_ends(lambda: os._exit(1))
    configure_logging()

    from junctura.services.jobs import perform
    from junctura_worker.warm_up import warm_up_steps

    site = Site(settings)
    warming = warm_up_steps()
    while True:
        while warming and not pipe.poll():
            warming.pop(0)()
        try:
            claim = pipe.recv()
        except EOFError:
            return
        pipe.send(perform(site, claim, _ProgressSender(pipe)))
