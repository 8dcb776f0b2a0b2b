"""Exact conductance and Seebeck coefficient of DNA junctions, for lists of conditions.

Every value is computed twice with different rounding. If the two disagree, a more careful method
takes over; if that cannot vouch for it either, the value is withheld and the reason given.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from junctura.core.progress import Progress, no_progress
from junctura.dna import kernels
from junctura.dna.coherent import coherent_transport
from junctura.dna.model import (
    BOLTZMANN_EV_PER_K,
    MAX_BASE_PAIRS,
    PUBLISHED,
    Condition,
    LadderModel,
    with_leads,
)
from junctura.dna.sequences import Codes, Sequences

Real = NDArray[np.float64]

PROBLEMS = (
    "",
    "There is no sequence.",
    f"The sequence is longer than the exact solver's limit of {MAX_BASE_PAIRS} base pairs.",
    "The value could not be verified to six digits. Try a less extreme γ_d or γ_LR.",
    "No current flows: with these tables nothing joins the two leads.",
)
_EMPTY, _TOO_LONG, _UNVERIFIED, _NO_CURRENT = range(1, 5)

# How closely two computations must agree. Far below the promised 1e-6, so that two wrong values
# hardly ever agree by chance.
_CLOSED_FORM_TOLERANCE = 1e-8
_PANEL_TOLERANCE = 1e-7
# A Seebeck coefficient passes through zero, so a smaller one is judged as if it were this large.
_SEEBECK_FLOOR = 1e-4
_CHECK_SHIFT_EV = 0.37
# Stands for absolute zero in float64.
_LEAST_KT_EV = 1e-30


@dataclass(frozen=True)
class Solution:
    """Arrays of shape (sequences, conditions). G is in G0; NaN wherever `problem` is not 0."""

    # With voltage-temperature probes.
    log10_g: Real
    log10_g_voltage: Real
    seebeck_kb_per_e: Real
    # An index into PROBLEMS.
    problem: NDArray[np.uint8]

    def log10_g_for(self, probe: str) -> Real:
        return {"voltage-temperature": self.log10_g, "voltage": self.log10_g_voltage}[probe]


def solve(
    sequences: Sequences | Sequence[str],
    conditions: Sequence[Condition] = (Condition(),),
    model: LadderModel = PUBLISHED,
    progress: Progress = no_progress,
    threads: int | None = None,
) -> Solution:
    """Solves every sequence under every condition, on all cores unless `threads` is given."""
    if not isinstance(sequences, Sequences):
        sequences = Sequences.from_strings(sequences)
    junctions, index = sequences.junctions()
    values = np.full((len(junctions), len(conditions), 3), np.nan)
    tasks = list(_tasks(junctions, conditions, model, values))
    _run(tasks, threads or _cores(), progress)

    problem = np.zeros(values.shape[:2], np.uint8)
    problem[np.isnan(values[..., 0])] = _UNVERIFIED
    problem[np.isneginf(values[..., 0])] = _NO_CURRENT
    problem[junctions.lengths == 0] = _EMPTY
    problem[junctions.lengths > MAX_BASE_PAIRS] = _TOO_LONG
    values[:, [condition.temperature_k == 0 for condition in conditions], 2] = 0
    values[problem > 0] = np.nan
    return Solution(values[index, :, 0], values[index, :, 1], values[index, :, 2], problem[index])


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _tasks(
    junctions: Sequences, conditions: Sequence[Condition], model: LadderModel, values: Real
) -> Iterator[tuple[float, Callable[[], None]]]:
    """Pieces of work that fill `values`, each with its rough cost."""

    def fill(first: int, codes: Codes, columns: list[int], gamma_lr: float, settings: Real) -> None:
        stack = model.hamiltonians(codes)
        values[first : first + len(codes), columns] = _solve_stack(stack, gamma_lr, settings)

    for gamma_lr_mev in dict.fromkeys(condition.gamma_lr_mev for condition in conditions):
        columns = [i for i, c in enumerate(conditions) if c.gamma_lr_mev == gamma_lr_mev]
        settings = np.array([_setting(conditions[i], model) for i in columns])
        effort = np.where(settings[:, 0] < 1e-4, 30, 1).sum()
        for rows, codes in junctions.by_length():
            if not 0 < codes.shape[1] <= MAX_BASE_PAIRS:
                continue
            cost = effort * (codes.shape[1] + 4) ** 3
            size = max(1, 500_000 // cost)
            for start in range(0, len(rows), size):
                part = codes[start : start + size]
                work = partial(fill, rows[start], part, columns, gamma_lr_mev / 1000, settings)
                yield cost * len(part), work


def _setting(condition: Condition, model: LadderModel) -> tuple[float, float, float]:
    """γ_d, kT, and the Fermi energy from the model's own, in eV."""
    kt = max(BOLTZMANN_EV_PER_K * condition.temperature_k, _LEAST_KT_EV)
    return condition.gamma_d_mev / 1000, kt, model.fermi_energy_ev(condition) - model.fermi_energy


def _run(tasks: list[tuple[float, Callable[[], None]]], threads: int, progress: Progress) -> None:
    total, done = sum(cost for cost, _ in tasks), 0.0
    progress(0, "Solving")
    pool = ThreadPoolExecutor(threads)
    try:
        for cost, future in [(cost, pool.submit(work)) for cost, work in tasks]:
            future.result()
            done += cost
            progress(done / total, "Solving")
    finally:
        pool.shutdown(cancel_futures=True)


def _solve_stack(stack: Real, gamma_lr: float, settings: Real) -> Real:
    """Both log10 G and the Seebeck coefficient, of shape (junctions, settings, 3)."""
    first, second = np.empty((2, len(stack), len(settings), 3))
    kernels.closed_form(with_leads(stack, gamma_lr), 0.0, gamma_lr, settings, first)
    mirrored = with_leads(stack[:, ::-1, ::-1], gamma_lr)
    kernels.closed_form(mirrored, _CHECK_SHIFT_EV, gamma_lr, settings, second)
    values = _if_agreed(first, second, _CLOSED_FORM_TOLERANCE)
    doubtful, coherent = np.isnan(values[..., 0]), settings[:, 0] == 0
    for row in np.flatnonzero(doubtful.any(axis=1)):
        if (redo := doubtful[row] & ~coherent).any():
            values[row, redo] = _by_panels(stack[row], gamma_lr, settings[redo])
        if (redo := doubtful[row] & coherent).any():
            exact = [(kt * (kt > _LEAST_KT_EV), fermi) for _, kt, fermi in settings[redo].tolist()]
            values[row, redo] = coherent_transport(stack[row], gamma_lr, exact)[:, [0, 0, 1]]
    return values


def _by_panels(h: Real, gamma_lr: float, settings: Real) -> Real:
    opened, mirrored = with_leads(h, gamma_lr), with_leads(h[::-1, ::-1], gamma_lr)
    levels = np.linalg.eigvals(opened)
    first, second = np.full((2, len(settings), 3), np.nan)
    for i in np.flatnonzero(settings[:, 0] >= 2 * kernels.RESOLUTION_EV):
        kernels.gauss_panels(opened, levels, gamma_lr, settings[i], 0.6, first[i])
        kernels.gauss_panels(mirrored, levels, gamma_lr, settings[i], 0.67, second[i])
    # What lies outside the panels could matter beside a value this small.
    first[first[:, 0] < 1e15 * np.exp(-kernels.WINDOW_KT)] = np.nan
    return _if_agreed(first, second, _PANEL_TOLERANCE)


def _if_agreed(first: Real, second: Real, tolerance: float) -> Real:
    """`first`, with its conductances as logarithms, where `second` bears it out; else NaN."""
    with np.errstate(all="ignore"):
        scale = np.maximum(abs(first), [0, 0, _SEEBECK_FLOOR])
        agreed = (abs(first - second) < tolerance * scale).all(axis=-1)
        agreed &= (first[..., :2] > 1e-280).all(axis=-1)
        values = np.concatenate([np.log10(first[..., :2]), first[..., 2:]], axis=-1)
    values[~agreed] = np.nan
    return values
