"""The parameters and summary of `dna-design`."""

import re
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from junctura.analyses.base import Summary, parameter
from junctura.analyses.shared.dna.inputs import ConditionParameters
from junctura.analyses.shared.dna.table import ConditionRow
from junctura.analyses.shared.parameters import Device
from junctura.dna.design.constraints import Constraints


class DesignParameters(ConditionParameters):
    pattern: str = parameter("N{12}", "Pattern", max_length=2_000)
    """IUPAC letters from 5′ to 3′, such as GNNWWNNC or GC(N){20}GC; N is any base."""
    goal: Literal["highest", "lowest"] = parameter("highest", "Goal")
    """Whether to look for good or poor conductors."""
    gc_min_percent: float = parameter(0, "Least GC content (%)", ge=0, le=100)
    """Of the whole sequence."""
    gc_max_percent: float = parameter(100, "Most GC content (%)", ge=0, le=100)
    """Of the whole sequence."""
    forbidden: str = parameter("", "Forbidden motifs", max_length=2_000)
    """IUPAC motifs that neither strand may hold, between commas: GGGG, GAATTC."""
    count: int = parameter(20, "Sequences", ge=1, le=10_000)
    """How many of the best to list."""
    device: Device = "auto"

    @field_validator("forbidden", mode="before")
    @classmethod
    def _join_motifs(cls, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list | tuple) else value

    @field_validator("gc_min_percent", "gc_max_percent")
    @classmethod
    def _refuse_fractions(cls, percent: float) -> float:
        if 0 < percent < 1:
            raise ValueError(f"give it in percent, such as {100 * percent:g}")
        return percent

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.conditions()) > 1:
            raise ValueError("A design is for one set of conditions. Give one value of each")
        self.constraints()
        return self

    def constraints(self) -> Constraints:
        motifs = list(filter(None, re.split(r"[,;\s]+", self.forbidden)))
        return Constraints.parse(self.pattern, (self.gc_min_percent, self.gc_max_percent), motifs)


class DesignSummary(Summary):
    best_sequence: str
    best_log_g0: float
    solved_exactly: int
    every_candidate_solved: bool
    conditions: list[ConditionRow]
    substitutions_are_exact: bool
    # Each has a `position`, its `base`, and the change in log G as `to_A_decades` and so on.
    substitutions: list[dict[str, int | str | float]]
