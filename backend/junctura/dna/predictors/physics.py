"""What a model's numbers mean, and what it costs to get them exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from junctura.core.chunks import Share, compute_locally
from junctura.core.errors import InputError
from junctura.core.progress import Progress, no_progress
from junctura.dna.model import PUBLISHED, Condition, LadderModel
from junctura.dna.sequences import Sequences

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
        from junctura.dna.solver import solve

        solution = solve(sequences, conditions, self.ladder, progress, threads, share)
        return solution.log10_g_for(self.probe)


def solving_seconds(lengths: ArrayLike, condition: Condition) -> NDArray[np.float64]:
    """Rough time on one core for each length. Never timed, so that a run repeats anywhere."""
    from junctura.dna.solver import core_seconds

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


def describe(condition: Condition) -> str:
    return (
        f"γ_LR = {condition.gamma_lr_mev:g} meV, γ_d = {condition.gamma_d_mev:g} meV, "
        f"{condition.temperature_k:g} K"
    )
