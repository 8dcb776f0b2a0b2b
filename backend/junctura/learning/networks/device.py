"""Where networks run, and what happens when a GPU's memory runs out."""

import ctypes
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeVar

from junctura.core.errors import InputError

if TYPE_CHECKING:
    import torch


DeviceChoice = Literal["auto", "cpu", "cuda"]
ResultT = TypeVar("ResultT")


def choose_device(choice: DeviceChoice) -> "torch.device":
    import torch

    if choice == "auto":
        choice = "cuda" if torch.cuda.is_available() else "cpu"
    elif choice == "cuda" and not torch.cuda.is_available():
        raise InputError("This machine has no GPU that torch can use. Set `device` to auto or cpu.")
    return torch.device(choice)


def with_batch_that_fits(work: Callable[[int], ResultT], batch: int) -> tuple[ResultT, int]:
    """Calls `work(batch)`, and again with half the batch while the GPU runs out of memory."""
    import torch

    while batch:
        try:
            return work(batch), batch
        except torch.OutOfMemoryError:
            batch //= 2
        # Outside the handler, whose traceback keeps the failed attempt's tensors alive.
        torch.cuda.empty_cache()
    raise InputError("The GPU has too little free memory. Free some, or set `device` to cpu.")


def in_batches(work: Callable[[slice], ResultT], count: int, batch: int) -> list[ResultT]:
    """`work` on consecutive slices of `count` rows, which shrink if the GPU runs out of memory."""

    def from_row(start: int, size: int) -> ResultT:
        return work(slice(start, min(start + size, count)))

    results, start = [], 0
    while start < count:
        result, batch = with_batch_that_fits(partial(from_row, start), batch)
        results.append(result)
        start += batch
    return results


def choose_gpu(choice: DeviceChoice) -> "torch.device | None":
    """None for the CPU. Without NVIDIA's driver, that is known without importing torch."""
    if choice == "cpu":
        return None
    if choice == "auto":
        try:
            ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        except OSError:
            return None
    device = choose_device(choice)
    return None if device.type == "cpu" else device
