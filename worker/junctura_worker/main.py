"""The worker's main loop."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from junctura.services.broker import WAKE_TASK
from junctura.services.datasets import cleanup
from junctura.services.logs import configure_logging
from junctura.services.scheduling import chunks, tasks, workers
from junctura.services.site import NoDatabaseError, Settings, Site
from junctura_worker.dispatcher import Dispatcher
from junctura_worker.processes import logging_errors, start_process, when_parent_ends
from junctura_worker.warm_up import compile_in_background

# Without a message, as when the broker is away or woke another worker.
_LOOK_EVERY_S = 0.5
_SWEEP_EVERY_S = 1.0
_CHORES_EVERY_S = 2.0
# After an outage every lease looks expired, until the living have had time to renew theirs.
_GRACE_S = 3.0
_CONNECT_EVERY_S = 1.0
# Each is cheap when there is nothing to do, and safe to repeat, on several workers at once.
_CHORES = (chunks.discard_finished, cleanup.free_unused_readings)

log = logging.getLogger(__name__)


def wait_for_database(settings: Settings) -> None:
    """After a power cut, a worker's machine may be up before the database's."""
    configure_logging()
    site, logged = Site(settings), None
    while True:
        try:
            site.prepare()
        except NoDatabaseError as error:
            if str(error) != logged:
                log.warning("Waiting for the database", extra={"cause": (logged := str(error))})
            time.sleep(_CONNECT_EVERY_S)
        else:
            return site.database.engine.dispose()


def run_worker(settings: Settings) -> None:
    """Works until it is told to stop, then ends this process."""
    configure_logging()
    stop, poll, chores_due = threading.Event(), threading.Event(), threading.Event()

    def stop_now() -> None:
        stop.set()
        poll.set()

    def on_ending() -> None:
        poll.set()
        chores_due.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread, since the handler may interrupt code that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop_now).start())
    when_parent_ends(stop_now)

    site = Site(settings)
    if settings.database_url:
        workers.check_data_folder(site)
    has_gpu = _has_gpu() if settings.worker_gpu is None else settings.worker_gpu
    dispatcher = Dispatcher(site, has_gpu, on_ending)
    log.info("Worker started", extra={"worker": dispatcher.worker_id, "gpu": has_gpu})
    if settings.warm_up:
        start_process("warm-up", 19, compile_in_background)
    threading.Thread(target=_listen, args=(site, poll), daemon=True).start()
    threading.Thread(target=_do_chores, args=(site, chores_due), daemon=True).start()
    sweeper = _Sweeper(site, dispatcher)
    while not stop.is_set():
        poll.clear()
        with logging_errors("Sweeping"):
            sweeper.sweep()
        with logging_errors("Looking for work"):
            dispatcher.start_jobs()
        poll.wait(_LOOK_EVERY_S)
    dispatcher.stop()
    # Celery holds only wake-up calls, so there is nothing of its own to wait for.
    os._exit(0)


class _Sweeper:
    """Shows that this worker lives, and makes up for those that do not."""

    def __init__(self, site: Site, dispatcher: Dispatcher) -> None:
        self._site, self._dispatcher = site, dispatcher
        self._swept_at = self._reported_at = self._in_touch_since = -float("inf")
        self._jobs_reported = 0

    def sweep(self) -> None:
        now, dispatcher, settings = time.monotonic(), self._dispatcher, self._site.settings
        if now < self._swept_at + _SWEEP_EVERY_S:
            return
        jobs = dispatcher.jobs
        dispatcher.idle.keep_ready(len(jobs))
        if len(jobs) != self._jobs_reported or now > self._reported_at + settings.lease_s / 4:
            workers.report_alive(self._site, dispatcher.worker_id, dispatcher.has_gpu, len(jobs))
            if time.monotonic() > self._reported_at + settings.lease_s * 0.8:
                self._in_touch_since = time.monotonic()
            self._reported_at, self._jobs_reported = time.monotonic(), len(jobs)
        if now > self._in_touch_since + _GRACE_S:
            held = [job for job in jobs if isinstance(job, tasks.Claim)]
            for claim in tasks.release_expired(self._site, held):
                log.warning("A lease ran out", extra={"task": claim.task_id})
        self._swept_at = now


def _listen(site: Site, poll: threading.Event) -> None:
    """Celery's part: each message makes the worker look at the database at once."""

    @site.celery.task(name=WAKE_TASK, shared=False)
    def wake() -> None:
        poll.set()

    # Pool threads look their task up in the default app.
    site.celery.set_default()
    while True:
        with logging_errors("Listening to the queue"):
            # The threads pool works on every platform; jobs get their own processes.
            site.celery.WorkController(
                pool_cls="threads",
                concurrency=1,
                without_gossip=True,
                without_heartbeat=True,
                without_mingle=True,
            ).start()
        time.sleep(5)


def _do_chores(site: Site, chores_due: threading.Event) -> None:
    while True:
        chores_due.wait(_CHORES_EVERY_S)
        chores_due.clear()
        for chore in _CHORES:
            with logging_errors(f"The chore {chore.__name__}"):
                chore(site)


def _has_gpu() -> bool:
    """Asks torch in another process, and only where there is a driver, since it is slow to load."""
    if not (shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()):
        return False
    probe = "import torch; raise SystemExit(not torch.cuda.is_available())"
    return subprocess.run([sys.executable, "-c", probe], check=False).returncode == 0
