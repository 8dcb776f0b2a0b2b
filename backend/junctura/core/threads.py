"""Work shared among threads, for code that releases the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from junctura.core.progress import Progress, no_progress

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(
    work: Callable[[ItemT], ResultT],
    items: Sequence[ItemT],
    progress: Progress = no_progress,
    stage: str = "",
) -> list[ResultT]:
    """Results in the order of `items`. After an error, what has not started never does."""
    results = []
    pool = ThreadPoolExecutor(cores())
    try:
        for result in pool.map(work, items):
            results.append(result)
            progress(len(results) / len(items), stage)
    finally:
        pool.shutdown(cancel_futures=True)
    return results
