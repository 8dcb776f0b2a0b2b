"""Making a job give way to the web server, without starving it."""

import ctypes
import os
import platform
import struct
import sys
from contextlib import suppress

# Python has no call for it.
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_SLICE_NS = 10_000_000


def lower_priority(pid: int, niceness: int) -> None:
    """Call it at once: on Linux it holds only for threads that start afterwards."""
    if not niceness or not hasattr(os, "setpriority"):
        return
    nice = min(os.nice(0) + niceness, 19)
    with suppress(ProcessLookupError):
        os.setpriority(os.PRIO_PROCESS, pid, nice)
    # Niceness alone lets a job finish its time slice, which a request would wait for many times
    # over. From Linux 6.12, whatever has a shorter slice may interrupt it. A refusal does no harm.
    if sys.platform == "linux" and (call := _SCHED_SETATTR.get(platform.machine())):
        attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, nice, 0, _SLICE_NS, 0, 0)
        ctypes.CDLL(None).syscall(call, pid, attributes, 0)
