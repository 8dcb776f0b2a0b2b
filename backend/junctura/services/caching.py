"""The web process's one cache of what it reads from immutable files, bounded by bytes."""

import functools
import gc
import mmap
import sys
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, is_dataclass
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import polars as pl
from cachetools import TLRUCache
from cachetools.keys import hashkey
from pydantic import BaseModel

P = ParamSpec("P")
T = TypeVar("T")

BUDGET_BYTES = 256 * 2**20
# A larger value is weighed as this. That is over half the budget, so no two are ever held.
_OVERSIZE_BYTES = 160 * 2**20
# Long enough for a page to fetch one figure after another.
_OVERSIZE_IDLE_S = 5
# A mapped file keeps its room on the disk after a worker has deleted it.
_IDLE_S = 300
_ENTRY_OVERHEAD_BYTES = 1024


@dataclass(frozen=True)
class _Entry:
    value: Any
    weight_bytes: int

    @property
    def idle_s(self) -> float:
        return _OVERSIZE_IDLE_S if self.weight_bytes == _OVERSIZE_BYTES else _IDLE_S


_entries: TLRUCache[Hashable, _Entry] = TLRUCache(
    BUDGET_BYTES,
    ttu=lambda _, entry, now: now + entry.idle_s,
    getsizeof=lambda entry: entry.weight_bytes,
)
_lock = threading.Lock()
_loading: "WeakValueDictionary[Hashable, threading.Lock]" = WeakValueDictionary()


def cached(key: Callable[..., Hashable] = hashkey) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Like `functools.lru_cache`; `key` takes the function's arguments.

    Calls with one key wait for the first. A value is weighed once, so it should not grow later.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def look_up(*args: P.args, **kwargs: P.kwargs) -> T:
            full_key = function, key(*args, **kwargs)
            with _lock:
                _start_expiry()
                loading = _loading.setdefault(full_key, threading.Lock())
            with loading:
                with _lock:
                    entry = _entries.get(full_key)
                if entry is None:
                    value = function(*args, **kwargs)
                    weight_bytes = _ENTRY_OVERHEAD_BYTES + size_bytes(value)
                    entry = _Entry(value, min(weight_bytes, _OVERSIZE_BYTES))
                with _lock:
                    # After a `clear` meanwhile, it may hold a deleted file.
                    if _loading.get(full_key) is loading:
                        _entries[full_key] = entry  # Also restarts its idle time.
            return entry.value

        return look_up

    return decorate


def clear() -> None:
    with _lock:
        _entries.clear()
        _loading.clear()
    # A caught exception, as in a kernel's compilation, leaves its callers' arrays in a cycle.
    gc.collect()


def size_bytes(value: object) -> int:
    """Of tables and arrays, also within containers and dataclasses. Mapped files cost nothing."""
    if isinstance(value, pl.DataFrame | pl.Series):
        columns = value.get_columns() if isinstance(value, pl.DataFrame) else [value]
        # Polars' estimate leaves out the 16-byte view that each string has.
        views_bytes = sum(16 * len(column) for column in columns if column.dtype == pl.String)
        return int(value.estimated_size()) + views_bytes
    if isinstance(value, np.ndarray):
        if isinstance(value.base, np.ndarray):
            return size_bytes(value.base)
        return 0 if isinstance(value.base, mmap.mmap) else value.nbytes
    if isinstance(value, BaseModel) or is_dataclass(value):
        value = getattr(value, "__dict__", value)
    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return sys.getsizeof(value) + sum(map(size_bytes, parts))
    return sys.getsizeof(value)


@functools.cache
def _start_expiry() -> None:
    """The cache itself drops expired entries only when it is used."""

    def expire() -> None:
        while True:
            time.sleep(1)
            with _lock:
                _entries.expire()

    threading.Thread(target=expire, name="cache expiry", daemon=True).start()
