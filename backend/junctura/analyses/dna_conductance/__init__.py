"""The exact conductance and Seebeck coefficient of DNA sequences."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.base import (
    Analysis,
    Context,
    Example,
    ExampleData,
    Figure,
    NextStep,
    Result,
    Role,
    Selection,
    Shortcut,
)
from junctura.analyses.dna_conductance.figures import spectrum_figures
from junctura.analyses.shared import papers
from junctura.analyses.shared.dna import trends as dna_trends
from junctura.analyses.shared.dna.figures import distribution_figures, length_figures
from junctura.analyses.shared.dna.inputs import (
    ConditionParameters,
    SequenceParameters,
    gather_sequences,
)
from junctura.analyses.shared.dna.table import (
    check_table_size,
    conductance_columns,
    describe_conditions,
    per_condition,
    table_notes,
)
from junctura.core.errors import InputError
from junctura.dna.model import CITATION, PUBLISHED, Condition
from junctura.dna.sequences import MAX_BASE_PAIRS

MAX_CORE_HOURS = 100


class ConductanceParameters(ConditionParameters, SequenceParameters):
    pass


def compute(selection: Selection, parameters: ConductanceParameters, context: Context) -> Result:
    from junctura.dna.solver import PROBLEMS, solve

    rows = gather_sequences(selection, parameters)
    conditions, ladder = parameters.conditions(), parameters.ladder()
    lengths = rows.sequences.lengths
    _check_size(lengths, conditions)
    solution = solve(rows.sequences, conditions, ladder, context.progress, share=context.share)
    log10_g = solution.log10_g_for(parameters.probe)

    described = describe_conditions(conditions, ladder)
    mechanism_columns, mechanism_summary = dna_trends.mechanisms(log10_g, described)
    frame = rows.frame.with_columns(length_bp=pl.Series(lengths).replace(0, None))
    table = per_condition(frame, conditions, ladder).with_columns(
        *conductance_columns(log10_g.ravel()),
        pl.Series("seebeck_kb_per_e", solution.seebeck_kb_per_e.ravel(), nan_to_null=True),
        *mechanism_columns,
        pl.col("problem").fill_null(pl.Series([None, *PROBLEMS[1:]])[solution.problem.ravel()]),
    )
    table = table.select(pl.exclude("problem"), "problem")
    if np.isnan(log10_g).all():
        reasons = table["problem"].unique(maintain_order=True).head(3)
        raise InputError("No conductance could be computed. " + " ".join(reasons))
    summary = {
        "headline": _headline(table, log10_g),
        "notes": table_notes(table, ladder),
        "sequences": len(lengths),
        "rows_without_a_value": table["problem"].count(),
        "probe": parameters.probe,
        "tables": CITATION[0] + ("" if ladder == PUBLISHED else ", with your changes"),
        "conditions": [c | _spread(g) for c, g in zip(described, log10_g.T, strict=True)],
        **mechanism_summary,
        **dna_trends.length_fits(lengths, log10_g, described),
    }
    return Result(summary, table, {"tables": np.array([json.dumps(ladder.tables())])})


def _check_size(lengths: NDArray[np.int64], conditions: Sequence[Condition]) -> None:
    from junctura.dna.solver import core_seconds

    check_table_size(len(lengths), len(conditions))
    counts = np.bincount(lengths)[: MAX_BASE_PAIRS + 1]
    seconds = sum(
        counts[n] * core_seconds(int(n), c) for n in counts.nonzero()[0] for c in conditions
    )
    if seconds > MAX_CORE_HOURS * 3600:
        raise InputError(
            f"This would take about {seconds / 3600:,.0f} hours of one core; the limit is "
            f"{MAX_CORE_HOURS}. Screen the sequences with `dna-predict`, or run fewer at a time."
        )


def _spread(log10_g: NDArray[np.float64]) -> dict[str, Any]:
    known = log10_g[np.isfinite(log10_g)]
    values = np.quantile(known, [0, 0.5, 1]).tolist() if len(known) else [None] * 3
    return dict(zip(("lowest_log_g0", "median_log_g0", "highest_log_g0"), values, strict=True))


def _headline(table: pl.DataFrame, log10_g: NDArray[np.float64]) -> str:
    solved = int(np.isfinite(log10_g).any(axis=1).sum())
    what = f"{solved:,}" if solved == len(log10_g) else f"{solved:,} of {len(log10_g):,}"
    what += " sequence" + "s" * (len(log10_g) > 1)
    where = ", ".join(
        f"{symbol} = {_listed(table[column].head(log10_g.shape[1]))} {unit}"
        for symbol, column, unit in (
            ("γ_LR", "gamma_lr_mev", "meV"),
            ("γ_d", "gamma_d_mev", "meV"),
            ("T", "temperature_k", "K"),
        )
    )
    lowest, highest = _scientific(np.nanmin(log10_g)), _scientific(np.nanmax(log10_g))
    span = f"is {lowest}" if lowest == highest else f"runs from {lowest} to {highest}"
    return f"Solved {what} at {where}: the conductance {span} G0."


def _listed(column: pl.Series) -> str:
    values = [f"{value:g}" for value in column.unique(maintain_order=True)]
    if len(values) > 6:
        return f"{len(values)} values from {values[0]} to {values[-1]}"
    return " and ".join(filter(None, [", ".join(values[:-1]), values[-1]]))


def _scientific(log10_value: float) -> str:
    """Also for values that float64 cannot hold."""
    digits, carry = f"{10 ** (log10_value % 1):.2e}".split("e")
    return f"{digits}e{int(log10_value // 1) + int(carry)}"


def figures(result: Result) -> list[Figure]:
    return [*distribution_figures(result), *length_figures(result), *spectrum_figures(result)]


ANALYSIS = Analysis(
    name="dna-conductance",
    title="DNA conductance",
    description="The exact conductance and Seebeck coefficient of double-stranded DNA between two "
    "electrodes, from a ladder model with Büttiker probes.",
    takes="sequences",
    parameters=ConductanceParameters,
    compute=compute,
    example=Example({"family": "G(A){1-6}G", "gamma_d_mev": "0, 1e-4, 10"}, ExampleData.NONE),
    benchmark=Example(data=ExampleData.SEQUENCES, max_rows=10_000),
    figures=figures,
    input_optional=True,
    method="The conductance of each DNA duplex was computed in linear response from a tight-"
    "binding ladder model, with Büttiker probes for dephasing.",
    papers=(papers.KOROL, papers.SENTHILKUMAR),
    gives_conductances=True,
    next_steps=(NextStep("dna-design", "Design a better one", "conditions"),),
    shortcut=Shortcut(Role.SEQUENCE_OVERVIEW, "Compute conductance"),
)
