"""Hands a set's samples to a compiled kernel, a run of traces at a time, on every core."""

import mmap
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.progress import Progress, no_progress
from junctura.core.spool import mapping_of
from junctura.core.threads import cpu_count, map_in_threads
from junctura.traces.traceset import TraceBlock, TraceSet

# Conductance, uneven distances (else empty), and where each trace starts and stops in them.
Arrays = tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.int64], NDArray[np.int64]]

_CHUNK_SAMPLES = 1 << 20
_KEPT_MAPPED_BYTES = 1 << 28


def map_blocks(
    work: Callable[[Arrays, slice], None],
    traces: TraceSet,
    in_nm: bool,
    progress: Progress = no_progress,
    stage: str = "",
) -> None:
    """Calls `work` on every core, with a run of traces and their rows in the whole set."""
    # By the arrays, not the traces: a large set comes here in several small parts.
    arrays = {id(block.conductance_g0): block.conductance_g0.nbytes for block in traces.blocks}
    releases = sum(arrays.values()) > _KEPT_MAPPED_BYTES

    def visit(chunk: tuple[TraceBlock, slice]) -> None:
        block, rows = chunk
        uneven = block.distance_nm if in_nm and block.distance_nm is not None else ()
        samples = _frozen(block.conductance_g0, np.float32), _frozen(uneven, np.float32)
        work((*samples, _frozen(block.starts, np.int64), _frozen(block.stops, np.int64)), rows)
        if releases:
            _release(block.conductance_g0, block)
            _release(uneven, block)

    # A few runs to a core: each costs some time under the interpreter's lock.
    share = int(traces.lengths.sum()) // (4 * cpu_count())
    chunks = list(_chunks(traces, min(max(share, _CHUNK_SAMPLES), 4 * _CHUNK_SAMPLES)))
    map_in_threads(visit, chunks, progress, stage)


def _chunks(traces: TraceSet, samples: int) -> Iterator[tuple[TraceBlock, slice]]:
    """Runs of traces with about so many samples, and their rows in the whole set."""
    first = 0
    for block in traces.blocks:
        numbers = np.cumsum(block.stops - block.starts) // samples
        cuts = [*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(block)]
        for start, stop in pairwise(cuts):
            yield block.take(slice(start, stop)), slice(first + start, first + stop)
        first += len(block)


def _frozen(values: Any, dtype: type) -> NDArray[Any]:
    """A read-only view: mapped and ordinary arrays then share one compiled kernel."""
    view: NDArray[Any] = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def _release(values: Any, block: TraceBlock) -> None:
    """Hands the block's pages of a read-only mapped file back, so that memory stays bounded."""
    mapping = mapping_of(values) if len(values) else None
    if mapping is None or not hasattr(mmap, "MADV_DONTNEED") or not memoryview(mapping).readonly:
        return
    origin = values.ctypes.data - np.frombuffer(mapping, np.uint8).ctypes.data
    start = int(origin + values.itemsize * block.starts.min()) // mmap.PAGESIZE * mmap.PAGESIZE
    stop = int(origin + values.itemsize * block.stops.max())
    if 0 <= start < stop <= len(mapping):
        mapping.madvise(mmap.MADV_DONTNEED, start, stop - start)
