"""What the worker and its job processes both need."""

import logging
import multiprocessing
import threading
from collections.abc import Callable

# Forking after OpenMP has started hangs, and Windows cannot fork at all.
SPAWN = multiprocessing.get_context("spawn")


def when_parent_ends(action: Callable[[], object]) -> None:
    """So that even `kill -9` of a server leaves no process behind."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def watch() -> None:
        parent.join()
        action()

    threading.Thread(target=watch, daemon=True).start()


def configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("junctura_worker").setLevel(logging.INFO)
