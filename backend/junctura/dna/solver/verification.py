"""Solves by the quickest method whose answer can be verified. Energies are in eV.

The closed form is evaluated at least twice, with different rounding. If the results disagree,
quadrature takes over, or at γ_d = 0 ball arithmetic. If that cannot verify it either, it is NaN.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

import numpy as np

from junctura.core.arrays import BoolArray, Float64Array
from junctura.dna.model import with_leads

CoherentSolver = Callable[[Float64Array, float, Sequence[Sequence[float]]], Float64Array]
# Below this γ_d the closed form often cancels.
WEAK_PROBE_EV = 1e-3
# For the two conductances and the Seebeck coefficient. The closed form's error is mostly one
# rounding error, so two wrong values agree by chance unless the bar is far below the 1e-6 promised.
_CLOSED_FORM_TOLERANCES = (3e-10, 3e-10, 3e-8)
_QUADRATURE_TOLERANCES = (1e-7, 1e-7, 1e-7)
# A Seebeck coefficient passes through zero, so a smaller one is judged as if it were this large.
_SEEBECK_FLOOR = 1e-3
# Stands for absolute zero in float64.
_MIN_KT_EV = 1e-30


def verified_transport(
    stack: Float64Array, gamma_lr: float, settings: Float64Array, coherent: CoherentSolver
) -> Float64Array:
    """Both log10 G and the Seebeck coefficient, of shape (Hamiltonians, settings, 3).

    A setting is (γ_d, kT, E_F), in eV.
    """
    nonzero_kt = np.maximum(settings, [0, _MIN_KT_EV, -np.inf])
    values = _solve_in_closed_form(stack, gamma_lr, nonzero_kt)
    unverified, has_probes = np.isnan(values[..., 0]), settings[:, 0] > 0
    for row in np.flatnonzero(unverified.any(axis=1)):
        if (redo := unverified[row] & has_probes).any():
            values[row, redo] = solve_by_quadrature(stack[row], gamma_lr, nonzero_kt[redo])
        if (redo := unverified[row] & ~has_probes).any():
            proven = coherent(stack[row], gamma_lr, settings[redo, 1:].tolist())
            values[row, redo] = proven[:, [0, 0, 1]]
    values[:, settings[:, 1] == 0, 2] = 0
    return values


def solve_by_quadrature(h: Float64Array, gamma_lr: float, settings: Float64Array) -> Float64Array:
    """Integrates over energy twice, with different panels and the ladder mirrored."""
    from junctura.dna.solver.kernels import RESOLUTION_EV, WINDOW_KT, gauss_panels

    effective, mirrored = with_leads(h, gamma_lr), with_leads(h[::-1, ::-1], gamma_lr)
    levels = np.linalg.eigvals(effective)
    first, second = np.full((2, len(settings), 3), np.nan)
    for i in np.flatnonzero(settings[:, 0] >= 2 * RESOLUTION_EV):
        gauss_panels(effective, levels, gamma_lr, settings[i], 0.6, first[i])
        gauss_panels(mirrored, levels, gamma_lr, settings[i], 0.67, second[i])
    # Beside a smaller value, what lies outside the panels could matter.
    large_enough = first[:, 0] > 1e15 * np.exp(-WINDOW_KT)
    agreed = _agree(first, second, _QUADRATURE_TOLERANCES)
    return _log10_where_verified(first, agreed & large_enough)


def coherent_in_process(
    h: Float64Array, gamma_lr_ev: float, settings: Sequence[Sequence[float]]
) -> Float64Array:
    """python-flint is slow to import, and only γ_d = 0 needs it."""
    from junctura.dna.solver.coherent import coherent_transport

    return coherent_transport(h, gamma_lr_ev, settings)


class CoherentPool:
    """Runs `coherent_transport` in child processes, since python-flint holds the GIL.

    A child is started whenever none is idle. Unlike those of `multiprocessing`, plain subprocesses
    can be started from a daemon or a script with no main guard, and they end with their parent.
    """

    def __init__(self) -> None:
        self._children: list[subprocess.Popen[str]] = []
        self._idle: SimpleQueue[subprocess.Popen[str]] = SimpleQueue()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Another worker starts children of its own."""
        return CoherentPool, ()

    def __del__(self) -> None:
        self.close()

    def __call__(
        self, h: Float64Array, gamma_lr_ev: float, settings: Sequence[Sequence[float]]
    ) -> Float64Array:
        try:
            child = self._idle.get_nowait()
        except Empty:
            overrides = {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "junctura.dna.solver.coherent"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | overrides,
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


def _solve_in_closed_form(
    stack: Float64Array, gamma_lr: float, settings: Float64Array
) -> Float64Array:
    from junctura.dna.solver.kernels import closed_form

    def evaluate(hamiltonians: Float64Array, shift_ev: float, chosen: Float64Array) -> Float64Array:
        out = np.empty((len(stack), len(chosen), 3))
        # A shift alone would leave the widths and the Fermi integrals with the same rounding.
        perturbation = 1 + 1e-13 * shift_ev
        effective = with_leads(hamiltonians, gamma_lr * perturbation)
        closed_form(effective, shift_ev, gamma_lr, chosen * [perturbation, perturbation, 1], out)
        return out

    first = evaluate(stack, 0.0, settings)
    second = evaluate(stack[:, ::-1, ::-1], 0.37, settings)
    agreed = _agree(first, second, _CLOSED_FORM_TOLERANCES)
    if (weak := (settings[:, 0] < WEAK_PROBE_EV) & agreed.any(axis=0)).any():
        third = evaluate(stack, -0.23, settings[weak])
        agreed[:, weak] &= _agree(first[:, weak], third, _CLOSED_FORM_TOLERANCES)
    return _log10_where_verified(first, agreed)


def _agree(first: Float64Array, second: Float64Array, tolerances: tuple[float, ...]) -> BoolArray:
    with np.errstate(all="ignore"):
        close = abs(first - second) < np.maximum(abs(first), [0, 0, _SEEBECK_FLOOR]) * tolerances
    return np.asarray(close.all(axis=-1) & (first[..., :2] > 1e-250).all(axis=-1))


def _log10_where_verified(values: Float64Array, verified: BoolArray) -> Float64Array:
    values = np.where(verified[..., None], values, np.nan)
    values[..., :2] = np.log10(values[..., :2])
    return values
