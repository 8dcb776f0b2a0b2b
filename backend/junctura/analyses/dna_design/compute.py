"""Runs the search of a `dna-design` run, and tabulates the best sequences."""

from collections.abc import Iterator

import polars as pl

from junctura.analyses.base import Context, Result, Selection
from junctura.analyses.dna_design.schema import DesignParameters, DesignSummary
from junctura.analyses.shared.dna.table import (
    condition_rows,
    conductance_columns,
    expand_by_condition,
)
from junctura.core.notes import Note
from junctura.dna.design.constraints import IS_GC
from junctura.dna.design.search import Design, design
from junctura.dna.io.notation import decode
from junctura.dna.model import describe_condition
from junctura.dna.predictors.library import PredictorLibrary
from junctura.dna.sequences import BASES, Sequences


def compute_design(
    selection: Selection, parameters: DesignParameters, context: Context
) -> Result[DesignSummary]:
    [condition] = parameters.conditions()
    found = design(
        parameters.constraints(),
        parameters.goal == "highest",
        condition,
        PredictorLibrary(context.cache_folder, parameters.physics()),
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
    settings = condition_rows([condition], parameters.ladder())
    table = expand_by_condition(frame, settings, *conductance_columns(log10_g))
    best = table["sequence"][0]
    summary: DesignSummary = {
        "headline": f"The {parameters.goal} conductance {'is' if found.exhaustive else 'found is'} "
        f"that of {best}: log(G/G0) = {log10_g[0]:.3f} at {describe_condition(condition)}.",
        "best_sequence": best,
        "best_log_g0": float(log10_g[0]),
        "solved_exactly": len(found.codes),
        "every_candidate_solved": found.exhaustive,
        "conditions": settings,
        "substitutions_are_exact": found.substitutions_are_exact,
        "substitutions": [
            {"position": index + 1, "base": base}
            | {f"to_{new}_decades": float(value) for new, value in zip(BASES, row, strict=True)}
            for index, (base, row) in enumerate(zip(best, found.substitutions, strict=True))
        ],
    }
    notes = list(_notes(found, parameters.count))
    return Result(summary, table, {"substitutions": found.substitutions}, notes=notes)


def _notes(found: Design, count: int) -> Iterator[Note]:
    if len(found.codes) < count:
        text = f"Distinct junctions that meet the constraints: {len(found.codes):,}."
        yield Note("few_candidates", text)
    if found.unsolved:
        text = f"Candidates left out, since the solver gave no number: {found.unsolved:,}."
        yield Note("unsolved_candidates", text)
    if not found.substitutions_are_exact:
        yield Note(
            "predicted_substitutions",
            "The substitution map is predicted, since solving it would take too long. Below "
            "γ_d = 1 meV, that can be wrong by decades.",
        )
