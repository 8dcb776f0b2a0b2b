"""Exact conductance and Seebeck coefficient of DNA junctions, for lists of conditions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from junctura.core.chunks import Arrays, Chunks, Share, compute_locally, split_by_cost
from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.core.threads import cpu_count, map_in_threads, one_thread
from junctura.dna.model import BOLTZMANN_EV_PER_K, PUBLISHED, Condition, LadderModel
from junctura.dna.sequences import MAX_BASE_PAIRS, Codes, Sequences
from junctura.dna.solver.verification import (
    WEAK_PROBE_EV,
    Coherent,
    CoherentPool,
    coherent_in_process,
    verified_transport,
)

Real = NDArray[np.float64]

PROBLEMS = (
    "",
    "There is no sequence.",
    f"The sequence is longer than the exact solver's limit of {MAX_BASE_PAIRS} base pairs.",
    "The value could not be verified to six digits. Try a less extreme γ_d or γ_LR.",
    "No current flows: with these tables nothing joins the two leads.",
)
_EMPTY, _TOO_LONG, _UNVERIFIED, _NO_CURRENT = range(1, 5)

# Base pairs squared, summed over coherent junctions: about two seconds, worth starting processes.
_POOL_THRESHOLD = 40_000
_TASK_SECONDS = 0.02
# Enough to keep every core of a large machine busy.
_MIN_TASKS_PER_CHUNK = 64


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


@dataclass(frozen=True)
class _Task:
    """Some junctions of one length, under conditions that share a diagonalisation."""

    rows: slice
    columns: list[int]
    seconds: float
    solve: Callable[[], Real]


def solve(
    sequences: Sequences | Sequence[str],
    conditions: Sequence[Condition] = (Condition(),),
    model: LadderModel = PUBLISHED,
    progress: Progress = no_progress,
    threads: int | None = None,
    share: Share = compute_locally,
) -> Solution:
    """Solves every sequence under every condition, on all cores unless `threads` is given."""
    # Compiled code multiplies with SciPy's BLAS, which must be loaded for its threads to be found.
    import scipy.linalg.cython_blas  # noqa: F401

    if not isinstance(sequences, Sequences):
        sequences = Sequences.from_strings(sequences)
    junctions, index = sequences.junctions()
    values = np.full((len(junctions), len(conditions), 3), np.nan)
    threads = threads or cpu_count()
    coherent_work = (junctions.lengths**2).sum() * sum(c.gamma_d_mev == 0 for c in conditions)
    with closing(CoherentPool()) as pool, one_thread():
        coherent = pool if threads > 1 and coherent_work > _POOL_THRESHOLD else coherent_in_process
        tasks = list(_tasks(junctions, conditions, model, coherent))
        basis = junctions.codes, junctions.offsets, conditions
        _run(tasks, values, threads, progress, share, basis)

    problem = np.zeros(values.shape[:2], np.uint8)
    problem[np.isnan(values[..., 0])] = _UNVERIFIED
    problem[np.isneginf(values[..., 0])] = _NO_CURRENT
    problem[junctions.lengths == 0] = _EMPTY
    problem[junctions.lengths > MAX_BASE_PAIRS] = _TOO_LONG
    values[problem > 0] = np.nan
    return Solution(values[index, :, 0], values[index, :, 1], values[index, :, 2], problem[index])


def core_seconds(length: int, condition: Condition) -> float:
    """Roughly how long one junction takes on one core."""
    closed_form = 2.5e-9 * (length + 6) ** 4
    return closed_form * (15 if condition.gamma_d_mev / 1000 < WEAK_PROBE_EV else 1)


def _tasks(
    junctions: Sequences,
    conditions: Sequence[Condition],
    model: LadderModel,
    coherent: Coherent,
) -> Iterator[_Task]:
    def transport(codes: Codes, gamma_lr: float, settings: Real) -> Real:
        return verified_transport(model.hamiltonians(codes), gamma_lr, settings, coherent)

    settings = np.array([_setting(condition, model) for condition in conditions])
    for rows, codes in junctions.by_length():
        if not 0 < codes.shape[1] <= MAX_BASE_PAIRS:
            continue
        for columns, seconds in _condition_groups(conditions, codes.shape[1]):
            gamma_lr = conditions[columns[0]].gamma_lr_mev / 1000
            size = max(1, int(_TASK_SECONDS / seconds))
            for start in range(0, len(rows), size):
                part = codes[start : start + size]
                work = partial(transport, part, gamma_lr, settings[columns])
                own = slice(rows[start], rows[start] + len(part))
                yield _Task(own, columns, seconds * len(part), work)


def _condition_groups(
    conditions: Sequence[Condition], length: int
) -> Iterator[tuple[list[int], float]]:
    """Conditions that share a diagonalisation, and their cost; a slow group is cut into several."""
    for gamma_lr_mev in dict.fromkeys(condition.gamma_lr_mev for condition in conditions):
        columns: list[int] = []
        seconds = 0.0
        for column, condition in enumerate(conditions):
            if condition.gamma_lr_mev == gamma_lr_mev:
                if seconds > 100 * _TASK_SECONDS:
                    yield columns, seconds
                    columns, seconds = [], 0.0
                columns.append(column)
                seconds += core_seconds(length, condition)
        yield columns, seconds


def _setting(condition: Condition, model: LadderModel) -> tuple[float, float, float]:
    """γ_d, kT, and the Fermi energy from the model's own, in eV."""
    kt = BOLTZMANN_EV_PER_K * condition.temperature_k
    return condition.gamma_d_mev / 1000, kt, model.fermi_energy_ev(condition) - model.fermi_energy


def _run(
    tasks: list[_Task],
    values: Real,
    threads: int,
    progress: Progress,
    share: Share,
    basis: tuple[Any, ...],
) -> None:
    """Fills `values`. A task is the same in any chunk, so the chunks change no digit."""
    seconds = [task.seconds for task in tasks]
    spent = np.cumsum([0, *seconds])
    done = spent / (spent[-1] or 1)

    def solve_chunk(span: slice, _: Progress) -> Arrays:
        solved = map_in_threads(
            lambda task: task.solve().reshape(-1, 3),
            tasks[span],
            subprogress(progress, done[span.start], done[span.stop]),
            "Solving",
            costs=seconds[span],
            threads=threads,
        )
        return {"values": np.concatenate([np.empty((0, 3)), *solved])}

    progress(0, "Solving")
    spans = split_by_cost(np.array(seconds), _MIN_TASKS_PER_CHUNK)
    chunks = share(Chunks(spans, solve_chunk, basis), no_progress)
    for span, chunk in zip(spans, chunks, strict=True):
        rest = chunk["values"]
        for task in tasks[span]:
            count = (task.rows.stop - task.rows.start) * len(task.columns)
            values[task.rows, task.columns] = rest[:count].reshape(-1, len(task.columns), 3)
            rest = rest[count:]


MAX_CORE_HOURS = 2


@dataclass(frozen=True)
class Physics:
    """What, beside a `Condition`, decides a conductance."""

    ladder: LadderModel = PUBLISHED
    probe: str = "voltage-temperature"

    def explicit(self, condition: Condition) -> Condition:
        """The one way of writing this condition, so that equal ones compare equal."""
        return replace(condition, fermi_energy_ev=self.ladder.fermi_energy_ev(condition))

    def log10_g(
        self,
        sequences: Sequences,
        conditions: Sequence[Condition],
        progress: Progress = no_progress,
        threads: int | None = None,
        share: Share = compute_locally,
    ) -> NDArray[np.float64]:
        """Exact, shaped (sequences, conditions), with NaN where the solver gives no number."""

        solution = solve(sequences, conditions, self.ladder, progress, threads, share)
        return solution.log10_g_for(self.probe)


def solving_seconds(lengths: ArrayLike, condition: Condition) -> NDArray[np.float64]:
    """Rough time on one core for each length. Never timed, so that a run repeats anywhere."""

    each = [
        core_seconds(length, condition) for length in range(int(np.max(lengths, initial=0)) + 1)
    ]
    return np.array(each)[np.asarray(lengths, np.int64)]


def check_solving_time(seconds: float, what: str, remedy: str) -> None:
    if seconds > MAX_CORE_HOURS * 3600:
        raise InputError(
            f"Solving {what} exactly would take about {seconds / 3600:,.1f} hours of one core; "
            f"the limit is {MAX_CORE_HOURS}. {remedy}"
        )
