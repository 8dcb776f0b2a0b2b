"""Work shared among threads, for code that releases the interpreter's lock, or kept on one."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import accumulate
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from junctura.core.progress import Progress, no_progress

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(
    work: Callable[[ItemT], ResultT],
    items: Sequence[ItemT],
    progress: Progress = no_progress,
    stage: str = "",
    *,
    costs: Sequence[float] | None = None,
    threads: int | None = None,
) -> list[ResultT]:
    """Results in the order of `items`. After an error, what has not started never does.

    `costs` weigh the items' progress. All cores work unless `threads` is given.
    """
    results, done = [], list(accumulate(costs or [1.0] * len(items)))
    pool = ThreadPoolExecutor(threads or cpu_count())
    try:
        found = (pool.map if len(items) > 1 else map)(work, items)
        for result, so_far in zip(found, done, strict=True):
            results.append(result)
            progress(so_far / done[-1], stage)
    finally:
        pool.shutdown(cancel_futures=True)
    return results


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps BLAS on one thread, and torch if it has been imported.

    Small matrices gain no speed from more, and on one, sums add up in the same order anywhere.
    """
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
        yield


@lru_cache(maxsize=1)
def _libraries(modules_imported: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()
