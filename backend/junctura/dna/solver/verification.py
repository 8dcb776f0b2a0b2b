"""Chooses the quickest method whose answer can be vouched for.

Every value is computed at least twice, with different rounding. If the results disagree, a more
careful method takes over; if that cannot vouch for the value either, it is NaN.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

import numpy as np
from numpy.typing import NDArray

from junctura.dna.model import with_leads
from junctura.dna.solver import kernels

Real = NDArray[np.float64]
Coherent = Callable[[Real, float, Sequence[Sequence[float]]], Real]

# Below this γ_d the closed form often cancels.
WEAK_PROBE_EV = 1e-3
# For the two conductances and the Seebeck coefficient. The closed form's error is mostly one
# rounding error, so two wrong values agree by chance unless the bar is far below the 1e-6 promised.
_CLOSED_FORM_TOLERANCES = (3e-10, 3e-10, 3e-8)
_PANEL_TOLERANCES = (1e-7, 1e-7, 1e-7)
# A Seebeck coefficient passes through zero, so a smaller one is judged as if it were this large.
_SEEBECK_FLOOR = 1e-3
# Stands for absolute zero in float64.
_LEAST_KT_EV = 1e-30


def verified_transport(stack: Real, gamma_lr: float, settings: Real, coherent: Coherent) -> Real:
    """Both log10 G and the Seebeck coefficient, of shape (Hamiltonians, settings, 3).

    A setting is (γ_d, kT, E_F), in eV.
    """
    warmed = np.maximum(settings, [0, _LEAST_KT_EV, -np.inf])
    values = _by_closed_form(stack, gamma_lr, warmed)
    doubtful, has_probes = np.isnan(values[..., 0]), settings[:, 0] > 0
    for row in np.flatnonzero(doubtful.any(axis=1)):
        if (redo := doubtful[row] & has_probes).any():
            values[row, redo] = solve_by_quadrature(stack[row], gamma_lr, warmed[redo])
        if (redo := doubtful[row] & ~has_probes).any():
            proven = coherent(stack[row], gamma_lr, settings[redo, 1:].tolist())
            values[row, redo] = proven[:, [0, 0, 1]]
    values[:, settings[:, 1] == 0, 2] = 0
    return values


def _by_closed_form(stack: Real, gamma_lr: float, settings: Real) -> Real:
    def opinion(hamiltonians: Real, shift_ev: float, chosen: Real) -> Real:
        out = np.empty((len(stack), len(chosen), 3))
        # A shift alone would leave the widths and the Fermi integrals with the same rounding.
        nudge = 1 + 1e-13 * shift_ev
        opened = with_leads(hamiltonians, gamma_lr * nudge)
        kernels.closed_form(opened, shift_ev, gamma_lr, chosen * [nudge, nudge, 1], out)
        return out

    first = opinion(stack, 0.0, settings)
    second = opinion(stack[:, ::-1, ::-1], 0.37, settings)
    agreed = _agree(first, second, _CLOSED_FORM_TOLERANCES)
    if (weak := (settings[:, 0] < WEAK_PROBE_EV) & agreed.any(axis=0)).any():
        third = opinion(stack, -0.23, settings[weak])
        agreed[:, weak] &= _agree(first[:, weak], third, _CLOSED_FORM_TOLERANCES)
    return _logarithms(first, agreed)


def solve_by_quadrature(h: Real, gamma_lr: float, settings: Real) -> Real:
    opened, mirrored = with_leads(h, gamma_lr), with_leads(h[::-1, ::-1], gamma_lr)
    levels = np.linalg.eigvals(opened)
    first, second = np.full((2, len(settings), 3), np.nan)
    for i in np.flatnonzero(settings[:, 0] >= 2 * kernels.RESOLUTION_EV):
        kernels.gauss_panels(opened, levels, gamma_lr, settings[i], 0.6, first[i])
        kernels.gauss_panels(mirrored, levels, gamma_lr, settings[i], 0.67, second[i])
    # Beside a smaller value, what lies outside the panels could matter.
    large_enough = first[:, 0] > 1e15 * np.exp(-kernels.WINDOW_KT)
    return _logarithms(first, _agree(first, second, _PANEL_TOLERANCES) & large_enough)


def _agree(first: Real, second: Real, tolerances: tuple[float, ...]) -> NDArray[np.bool_]:
    with np.errstate(all="ignore"):
        close = abs(first - second) < np.maximum(abs(first), [0, 0, _SEEBECK_FLOOR]) * tolerances
    return np.asarray(close.all(axis=-1) & (first[..., :2] > 1e-250).all(axis=-1))


def _logarithms(values: Real, trusted: NDArray[np.bool_]) -> Real:
    values = np.where(trusted[..., None], values, np.nan)
    values[..., :2] = np.log10(values[..., :2])
    return values


def coherent_in_process(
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
            print(
                json.dumps(coherent_in_process(np.array(matrix), *arguments).tolist()), flush=True
            )
