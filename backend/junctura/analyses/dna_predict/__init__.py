"""The conductance of many DNA sequences from a trained model, each with its uncertainty."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from pydantic import Field

from junctura.analyses.base import (
    Analysis,
    Context,
    Example,
    ExampleData,
    Figure,
    NextStep,
    Result,
    Selection,
)
from junctura.analyses.dna_train.figures import check_figures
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
from junctura.analyses.shared.parameters import Device
from junctura.core.errors import InputError
from junctura.core.progress import subprogress
from junctura.core.wording import counted
from junctura.dna.sequences import MAX_BASE_PAIRS, Sequences
from junctura.dna.solver import Physics

if TYPE_CHECKING:
    from junctura.dna.predictors.model import Predictor
    from junctura.dna.predictors.screening import Sample, Screening

_UNSOLVED = "The exact solver gives no number for it; `dna-conductance` says why."


class PredictParameters(ConditionParameters, SequenceParameters):
    model: str | None = Field(
        None,
        title="Model",
        description="From `dna-train`, for the same conditions. Empty: the shipped model, or one "
        "trained on demand.",
    )
    solve_unsure: bool = Field(
        True,
        title="Solve unsure sequences",
        description="Solve exactly any sequence whose 90% interval reaches beyond a factor of 3.",
    )
    device: Device = "auto"


def compute(selection: Selection, parameters: PredictParameters, context: Context) -> Result:
    from junctura.dna.predictors.screening import check_sample, resonant, screen

    rows = gather_sequences(selection, parameters)
    sequences, conditions, ladder = rows.sequences, parameters.conditions(), parameters.ladder()
    check_table_size(len(sequences), len(conditions))
    predictor = _predictor(sequences, parameters, context)
    # Exact values of the ladder model have no place among predictions of someone's measurements.
    solve_unsure = parameters.solve_unsure and not predictor.from_table
    screening = subprogress(context.progress, 0.5, 0.9)
    found = screen(sequences, conditions, predictor, solve_unsure, screening, context.share)
    known = np.isfinite(found.log10_g)
    if not known.any():
        raise InputError("No conductance could be computed. Run `dna-conductance` to see why.")
    samples = []
    for column, condition in enumerate(conditions):
        context.progress(0.9 + 0.1 * column / len(conditions), "Checking a sample")
        predicted = known[:, column] & ~found.exact[:, column]
        samples.append(check_sample(sequences, predicted, condition, predictor.physics))

    described = describe_conditions(conditions, ladder)
    mechanism_columns, mechanism_summary = dna_trends.mechanisms(found.log10_g, described)
    frame = rows.frame.with_columns(length_bp=pl.Series(sequences.lengths).replace(0, None))
    methods = pl.Series("method", [None, "predicted", "exact"])
    table = per_condition(frame, conditions, ladder).with_columns(
        *conductance_columns(found.log10_g.ravel()),
        pl.Series("uncertainty_decades", found.uncertainty_decades.ravel(), nan_to_null=True),
        methods.gather(np.add(known, found.exact, dtype=np.uint32).ravel()),
        *mechanism_columns,
    )
    if not known.all():
        unsolved = pl.when(pl.col("method").is_null()).then(pl.lit(_UNSOLVED))
        table = table.with_columns(pl.col("problem").fill_null(unsolved))
    table = table.select(pl.exclude("problem"), "problem")
    checks = [_check(found, column, sample) for column, sample in enumerate(samples)]
    notes = _notes(table, predictor, parameters)
    if not predictor.from_table and (resonant(sequences, conditions) & ~found.exact).any():
        notes.append(
            "Some predicted sequences are self-complementary. Below γ_d = 10 meV, their errors can "
            "be far beyond their intervals; `solve_unsure` solves them."
        )
    summary = {
        "headline": _headline(found, checks),
        "notes": notes,
        "sequences": len(sequences),
        "rows_without_a_value": table["problem"].count(),
        "model": _origin(predictor, context),
        "conditions": [c | check for c, check in zip(described, checks, strict=True)],
        **mechanism_summary,
        **dna_trends.length_fits(sequences.lengths, found.log10_g, described),
    }
    arrays = {
        # Places in the table.
        "checked": np.concatenate([s.rows * len(samples) + i for i, s in enumerate(samples)]),
        "checked_log10_g": np.concatenate([sample.log10_g for sample in samples]),
    }
    return Result(summary, table, arrays)


def _predictor(
    sequences: Sequences, parameters: PredictParameters, context: Context
) -> "Predictor":
    from junctura.dna.predictors import model as model_file
    from junctura.dna.predictors.library import Library
    from junctura.dna.predictors.screening import predictor_for

    physics, conditions = Physics(parameters.ladder(), parameters.probe), parameters.conditions()
    if context.model_path is None:
        library, share = (
            Library(context.cache_folder, physics),
            subprogress(context.progress, 0, 0.5),
        )
        return predictor_for(
            sequences, conditions, library, parameters.solve_unsure, parameters.device, share
        )
    predictor = model_file.load_predictor(context.model_path)
    if predictor.physics != physics:
        other = "`tables`" if predictor.physics.probe == physics.probe else "`probe`"
        raise InputError(
            f"The model was trained with another value of {other}. Give the one of its "
            "`dna-train` run, or leave `model` out."
        )
    for condition in conditions:
        predictor.locate(condition)
    return predictor


def _check(found: "Screening", column: int, sample: "Sample") -> dict[str, Any]:
    errors = np.abs(found.log10_g[sample.rows, column] - sample.log10_g)
    inside = errors <= found.uncertainty_decades[sample.rows, column]
    return {
        "solved_exactly": int(found.exact[:, column].sum()),
        "checked": len(errors),
        "mean_error_decades": float(errors.mean()) if len(errors) else None,
        "largest_error_decades": float(errors.max()) if len(errors) else None,
        "share_inside_interval": float(inside.mean()) if len(errors) else None,
    }


def _headline(found: "Screening", checks: list[dict[str, Any]]) -> str:
    exact = int(found.exact.sum())
    predicted = int(np.isfinite(found.log10_g).sum()) - exact
    if not predicted:
        return f"Solved {counted(exact, 'conductance')} exactly, and predicted none."
    words = (
        f"Predicted {counted(predicted, 'conductance')}"
        + f" and solved {exact:,} exactly" * bool(exact)
    )
    if not (checked := sum(check["checked"] for check in checks)):
        return words + "; none could be checked against the exact solver."
    mean = sum(c["checked"] * (c["mean_error_decades"] or 0) for c in checks) / checked
    return words + f"; on {checked:,} checked by the solver, the mean error is {mean:.2g} decades."


def _origin(predictor: "Predictor", context: Context) -> str:
    from junctura.dna.predictors.library import shipped

    if context.model_path is not None:
        return f"yours ({predictor.architecture})"
    kinds = {
        "shipped" if any(part is own for own in shipped().parts) else "trained on demand"
        for part in predictor.parts
    }
    return " and ".join(sorted(kinds)) or "none, since solving was quicker than training one"


def _notes(table: pl.DataFrame, predictor: "Predictor", parameters: PredictParameters) -> list[str]:
    from junctura.dna.predictors.screening import UNSURE_DECADES

    notes = table_notes(table, predictor.physics.ladder)
    if predictor.from_table:
        notes.append(
            "This model learnt your own values, so no row is solved exactly, and the check's error "
            "includes how your values differ from the ladder model."
        )
    if count := (table["uncertainty_decades"] > UNSURE_DECADES).sum():
        solves = parameters.solve_unsure and not predictor.from_table
        why = f" The solver could not verify them, or they exceed {MAX_BASE_PAIRS} base pairs."
        notes.append(f"Predictions uncertain beyond a factor of 3: {count:,}." + why * solves)
    return notes


def figures(result: Result) -> list[Figure]:
    return [*check_figures(result), *distribution_figures(result), *length_figures(result)]


ANALYSIS = Analysis(
    name="dna-predict",
    title="DNA prediction",
    description="The conductance of millions of DNA sequences in seconds, each with a calibrated "
    "uncertainty, and checked against the exact solver.",
    takes="sequences",
    parameters=PredictParameters,
    compute=compute,
    example=Example({"length": 4}, ExampleData.NONE),
    benchmark=Example(data=ExampleData.SEQUENCES),
    figures=figures,
    input_optional=True,
    method="The conductance of each DNA duplex was predicted by a trained model, with an "
    "uncertainty calibrated on held-out sequences.",
    papers=(papers.KOROL, papers.SENTHILKUMAR),
    model_from=("dna-train",),
    gives_conductances=True,
    next_steps=(NextStep("dna-design", "Design a better one", "conditions"),),
)
