"""Runs `coherent_transport` in child processes, since python-flint holds the interpreter's lock.

The children are plain subprocesses. Unlike those of `multiprocessing`, they can be started from a
script with no main guard or from a daemon, and they end when their parent does.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray


def coherent_here(
    h: NDArray[np.float64], gamma_lr_ev: float, settings: Sequence[Sequence[float]]
) -> NDArray[np.float64]:
    """In this process. python-flint is slow to import, and only γ_d = 0 needs it."""
    from junctura.dna.coherent import coherent_transport

    return coherent_transport(h, gamma_lr_ev, settings)


class CoherentPool:
    """Called like `coherent_transport`. Each calling thread gets a child of its own."""

    def __init__(self) -> None:
        self._children: dict[int, subprocess.Popen[str]] = {}

    def __call__(
        self, h: NDArray[np.float64], gamma_lr_ev: float, settings: Sequence[Sequence[float]]
    ) -> NDArray[np.float64]:
        thread = threading.get_ident()
        if thread not in self._children:
            self._children[thread] = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ
                | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        child = self._children[thread]
        print(json.dumps([h.tolist(), gamma_lr_ev, settings]), file=child.stdin, flush=True)
        answer = child.stdout and child.stdout.readline()
        if not answer:
            raise RuntimeError(f"A solver process ended early, with status {child.wait()}.")
        return np.array(json.loads(answer))

    def close(self) -> None:
        for child in self._children.values():
            child.kill()
            with suppress(OSError):
                child.communicate()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        for request in sys.stdin:
            matrix, *arguments = json.loads(request)
            print(json.dumps(coherent_here(np.array(matrix), *arguments).tolist()), flush=True)
