"""Runs `coherent_transport` in child processes, since python-flint holds the interpreter's lock.

The children are plain subprocesses. Unlike those of `multiprocessing`, they can be started from a
script with no main guard or from a daemon, and they end when their parent does.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

import numpy as np
from numpy.typing import NDArray


def coherent_here(
    h: NDArray[np.float64], gamma_lr_ev: float, settings: Sequence[Sequence[float]]
) -> NDArray[np.float64]:
    """In this process. python-flint is slow to import, and only γ_d = 0 needs it."""
    from junctura.dna.solver.coherent import coherent_transport

    return coherent_transport(h, gamma_lr_ev, settings)


class CoherentPool:
    """Called like `coherent_transport`. A child is started whenever none is idle."""

    def __init__(self) -> None:
        self._children: list[subprocess.Popen[str]] = []
        self._idle: SimpleQueue[subprocess.Popen[str]] = SimpleQueue()

    def __call__(
        self, h: NDArray[np.float64], gamma_lr_ev: float, settings: Sequence[Sequence[float]]
    ) -> NDArray[np.float64]:
        try:
            child = self._idle.get_nowait()
        except Empty:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ
                | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
            )
            self._children.append(child)
        print(json.dumps([h.tolist(), gamma_lr_ev, settings]), file=child.stdin, flush=True)
        answer = child.stdout and child.stdout.readline()
        if not answer:
            raise RuntimeError(f"A solver process ended early, with status {child.wait()}.")
        self._idle.put(child)
        return np.array(json.loads(answer))

    def close(self) -> None:
        for child in self._children:
            child.kill()
            with suppress(OSError):
                child.communicate()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        for request in sys.stdin:
            matrix, *arguments = json.loads(request)
            print(json.dumps(coherent_here(np.array(matrix), *arguments).tolist()), flush=True)
