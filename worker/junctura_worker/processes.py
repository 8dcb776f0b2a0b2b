"""What the worker and its job processes both need."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from typing import Any

from junctura.services.logs import configure_logging
from junctura.services.outages import classify_outage
from junctura_worker.priority import lower_priority
from junctura_worker.timing import Cooldown

# Forking after OpenMP has started hangs, and Windows cannot fork at all.
SPAWN = multiprocessing.get_context("spawn")

log = logging.getLogger(__name__)
_logged = Cooldown(60)


def start_process(name: str, niceness: int, work: Callable[..., None], *given: Any) -> BaseProcess:
    """With a lower priority than ours, so that the web server and the leases never wait for it."""
    process = SPAWN.Process(target=work, args=given, name=name)
    process.start()
    if process.pid:
        lower_priority(process.pid, niceness)
    return process


def follow_parent() -> None:
    """For a worker's child. Ctrl-C reaches every process, but the worker says what happens next."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    when_parent_ends(lambda: os._exit(1))
    configure_logging()


def when_parent_ends(action: Callable[[], object]) -> None:
    """So that even `kill -9` of a server leaves no process behind."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def watch() -> None:
        parent.join()
        action()

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def logging_errors(what: str) -> Iterator[None]:
    """Logs a failure and carries on. One that keeps coming is logged once a minute."""
    try:
        yield
    except Exception as error:
        if not _logged.holds(what):
            _logged.start(what)
            cause = {"cause": str(getattr(error, "orig", error))}
            log.error("%s failed", what, extra=cause, exc_info=not classify_outage(error))
