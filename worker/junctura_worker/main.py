"""The worker's main loop."""

import logging
import os
import signal
import threading

from junctura.services.queue import WAKE_TASK
from junctura.services.settings import Settings
from junctura.services.site import Site
from junctura_worker.processes import configure_logging, when_parent_ends
from junctura_worker.slots import Slots

_SWEEP_EVERY_S = 1.0

log = logging.getLogger(__name__)


def run_worker(settings: Settings) -> None:
    """Works until it is told to stop, then ends this process."""
    configure_logging()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread, since the handler may interrupt code that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    when_parent_ends(stop.set)

    site = Site(settings)
    slots = Slots(site)

    @site.celery.task(name=WAKE_TASK, shared=False)
    def wake() -> None:
        slots.work()

    # Pool threads look their task up in the default app.
    site.celery.set_default()
    # The threads pool works on every platform; jobs get their own processes from `Slots`.
    controller = site.celery.WorkController(
        pool_cls="threads",
        concurrency=settings.worker_slots,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    celery = threading.Thread(target=controller.start, daemon=True)
    celery.start()
    try:
        while celery.is_alive() and not stop.is_set():
            slots.sweep()
            stop.wait(_SWEEP_EVERY_S)
    except Exception:
        log.exception("The worker failed")
    finally:
        slots.stop()
        # Celery holds only wake-up calls, so there is nothing of its own to wait for.
        os._exit(0 if stop.is_set() else 1)
