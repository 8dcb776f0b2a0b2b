"""`junctura worker`: starts a Celery worker for each queue, and again if it ends."""

import logging
import multiprocessing
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from junctura.services.logs import configure_logging
from junctura.services.scheduling.workers import check_data_folder
from junctura.services.site import NoDatabaseError, Settings, Site
from junctura.store.tables import QUEUES, Queue
from junctura_worker.node import run_node
from junctura_worker.processes import logging_errors, start_process

log = logging.getLogger(__name__)


def wait_for_database(settings: Settings) -> None:
    """After a power cut, a worker's machine may be up before the database's."""
    configure_logging()
    site, logged = Site(settings), None
    while True:
        try:
            site.prepare()
            break
        except NoDatabaseError as error:
            if str(error) != logged:
                log.warning("Waiting for the database", extra={"cause": (logged := str(error))})
            time.sleep(1)
    if settings.database_url:
        check_data_folder(site)
    site.database.engine.dispose()


@contextmanager
def running_workers(
    settings: Settings, queues: Sequence[Queue] = (), concurrency: int | None = None
) -> Iterator[None]:
    """A worker for each of `queues`; or without them, for each that this machine can serve."""
    stopping = threading.Event()
    # By default, one place more than any member may hold.
    places = concurrency or settings.worker_slots + 1

    def keep_alive(queue: Queue) -> None:
        if queue == "gpu" and not queues and not _has_gpu(settings):
            return
        while not stopping.is_set():
            ours, theirs = multiprocessing.Pipe()
            with logging_errors("Running a worker"):
                with ours, theirs:
                    process = start_process("worker", 0, run_node, settings, queue, places, theirs)
                    while process.is_alive() and not stopping.wait(0.5):
                        pass
                process.join(10)
                process.kill()
            if not stopping.wait(1):
                log.warning("A worker ended; starting another", extra={"queue": queue})

    compiler = start_process("warm-up", 19, _compile) if settings.warm_up else None
    with ThreadPoolExecutor(3) as keepers:
        keepers.map(keep_alive, queues or QUEUES)
        try:
            yield
        finally:
            stopping.set()
            if compiler:
                compiler.kill()


def _compile() -> None:
    from junctura_worker.warm_up import compile_in_background

    compile_in_background()


def _has_gpu(settings: Settings) -> bool:
    """Asks torch in another process, and only where there is a driver, since it is slow to load."""
    if settings.worker_gpu is not None:
        return settings.worker_gpu
    has_driver = shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()
    probe = "import torch; raise SystemExit(not torch.cuda.is_available())"
    return bool(has_driver) and subprocess.call([sys.executable, "-c", probe]) == 0
