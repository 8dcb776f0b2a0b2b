"""The DNA sequences with the highest or lowest conductance under a set of constraints."""

import re
from typing import TYPE_CHECKING, Any, Literal, Self

import polars as pl
from pydantic import Field, field_validator, model_validator

from junctura.analyses.base import Analysis, Context, Example, ExampleData, Result, Selection
from junctura.analyses.dna_design.figures import design_figures
from junctura.analyses.shared import papers
from junctura.analyses.shared.dna.inputs import ConditionParameters
from junctura.analyses.shared.dna.table import (
    conductance_columns,
    describe_conditions,
    per_condition,
)
from junctura.analyses.shared.parameters import Device
from junctura.dna.design.constraints import IS_GC, Constraints
from junctura.dna.io.notation import decode
from junctura.dna.model import describe_condition
from junctura.dna.sequences import BASES, Sequences
from junctura.dna.solver import Physics

if TYPE_CHECKING:
    from junctura.dna.design.search import Design


class DesignParameters(ConditionParameters):
    pattern: str = Field(
        "N{12}",
        max_length=2_000,
        title="Pattern",
        description="IUPAC letters from 5′ to 3′, such as GNNWWNNC or GC(N){20}GC; N is any base.",
    )
    goal: Literal["highest", "lowest"] = Field(
        "highest", title="Goal", description="Whether to look for good or poor conductors."
    )
    gc_min_percent: float = Field(
        0, ge=0, le=100, title="Least GC content (%)", description="Of the whole sequence."
    )
    gc_max_percent: float = Field(
        100, ge=0, le=100, title="Most GC content (%)", description="Of the whole sequence."
    )
    forbidden: str = Field(
        "",
        max_length=2_000,
        title="Forbidden motifs",
        description="IUPAC motifs that neither strand may hold, between commas: GGGG, GAATTC.",
    )
    count: int = Field(
        20, ge=1, le=10_000, title="Sequences", description="How many of the best to list."
    )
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


def compute(selection: Selection, parameters: DesignParameters, context: Context) -> Result:
    from junctura.dna.design.search import design
    from junctura.dna.predictors.library import Library

    [condition], ladder = parameters.conditions(), parameters.ladder()
    found = design(
        parameters.constraints(),
        parameters.goal == "highest",
        condition,
        Library(context.cache_folder, Physics(ladder, parameters.probe)),
        parameters.count,
        parameters.device,
        context.progress,
    )
    codes, log10_g = found.codes[: parameters.count], found.log10_g[: parameters.count]
    frame = pl.select(
        row=pl.int_range(len(codes)),
        sequence=decode(Sequences.from_matrix(codes)),
        gc_percent=pl.Series(100 * IS_GC[codes].mean(axis=1)),
    )
    table = per_condition(frame, [condition], ladder).with_columns(conductance_columns(log10_g))
    best = table["sequence"][0]
    summary = {
        "headline": f"The {parameters.goal} conductance {'is' if found.exhaustive else 'found is'} "
        f"that of {best}: log(G/G0) = {log10_g[0]:.3f} at {describe_condition(condition)}.",
        "notes": _notes(found, parameters.count),
        "best_sequence": best,
        "best_log_g0": float(log10_g[0]),
        "solved_exactly": len(found.codes),
        "every_candidate_solved": found.exhaustive,
        "conditions": describe_conditions([condition], ladder),
        "substitutions_are_exact": found.substitutions_are_exact,
        "substitutions": [
            {"position": place + 1, "base": base}
            | {f"to_{new}_decades": float(value) for new, value in zip(BASES, row, strict=True)}
            for place, (base, row) in enumerate(zip(best, found.substitutions, strict=True))
        ],
    }
    return Result(summary, table, {"substitutions": found.substitutions})


def _notes(found: "Design", count: int) -> list[str]:
    notes = []
    if len(found.codes) < count:
        notes.append(f"Distinct junctions that meet the constraints: {len(found.codes):,}.")
    if found.unsolved:
        notes.append(f"Candidates left out, since the solver gave no number: {found.unsolved:,}.")
    if not found.substitutions_are_exact:
        notes.append(
            "The substitution map is predicted, since solving it would take too long. Below "
            "γ_d = 1 meV, that can be wrong by decades."
        )
    return notes


ANALYSIS = Analysis(
    name="dna-design",
    title="DNA design",
    description="The best or worst conductors that fit a pattern, ranked by the exact solver, and "
    "what each single substitution would do to the first.",
    takes="nothing",
    parameters=DesignParameters,
    compute=compute,
    example=Example({"pattern": "GNNNG"}, ExampleData.NONE),
    benchmark=Example({"pattern": "N" * 12}, ExampleData.NONE),
    figures=design_figures,
    method="Sequences that fit the pattern were searched for the extreme conductance, and the "
    "best were ranked by solving a tight-binding ladder model with Büttiker probes.",
    papers=(papers.KOROL, papers.SENTHILKUMAR),
)
