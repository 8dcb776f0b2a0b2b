"""The table and summary of a `dna-train` run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.base import Result
from junctura.analyses.shared.dna.table import (
    conductance_columns,
    describe_conditions,
    per_condition,
)
from junctura.dna.predictors.examples import Examples

if TYPE_CHECKING:
    from junctura.dna.predictors.training import Fit


@dataclass(frozen=True)
class TrainingSet:
    # The rows of the result, with their sequences and values beside them.
    frame: pl.DataFrame
    every: Examples
    in_training: NDArray[np.bool_]
    training: Examples
    # What the intervals are calibrated on.
    check: Examples
    source: str
    from_table: bool = False


def training_result(data: TrainingSet, fit: "Fit") -> Result:
    from junctura.dna.predictors.model import serialise_predictor

    conditions, ladder = fit.conditions, fit.predictor.physics.ladder
    prediction = fit.predictor.predict(data.every.sequences, conditions)
    errors = prediction.log10_g - data.every.log10_g
    lengths, usable = data.every.sequences.lengths, np.isfinite(errors[:, 0])
    held_out = usable & ~data.in_training
    scored_lengths = _scored_lengths(lengths[data.in_training], lengths[held_out])
    scored = held_out & np.isin(lengths, scored_lengths)
    frame = data.frame.with_columns(
        length_bp=pl.Series(lengths).replace(0, None),
        set=pl.Series([None, "held out", "training"]).gather(usable * (1 + data.in_training)),
    )
    numbers = {
        "uncertainty_decades": prediction.uncertainty_decades,
        "target_log10_g": data.every.log10_g,
        "error_decades": errors,
    }
    table = per_condition(frame, conditions, ladder).with_columns(
        *conductance_columns(prediction.log10_g.ravel())[:2],
        *(pl.Series(name, values.ravel(), nan_to_null=True) for name, values in numbers.items()),
    )
    table = table.select(pl.exclude("problem"), pl.col("^problem$"))
    described = describe_conditions(conditions, ladder)
    scores = [
        condition
        | {"training_error_decades": _mean_size(errors[data.in_training, column])}
        | _validation(fit, column)
        | {"held_out_error_decades": _mean_size(errors[scored, column])}
        | {"held_out_rms_decades": float(np.sqrt(np.mean(errors[scored, column] ** 2)))}
        for column, condition in enumerate(described)
    ]
    summary = {
        "headline": _headline(data, fit, scores, scored_lengths),
        "notes": _notes(data, usable),
        "architecture": fit.predictor.architecture,
        "values_from": data.source,
        "training_sequences": len(data.training),
        "held_out_sequences": int(scored.sum()),
        "held_out_lengths_bp": scored_lengths,
        "conditions": scores,
    }
    arrays = {"validation_errors": fit.validation_errors, "comparison": fit.comparison}
    kept = {name: values for name, values in arrays.items() if values is not None}
    return Result(summary, table, kept, serialise_predictor(fit.predictor))


def _scored_lengths(trained: NDArray[Any], held_out: NDArray[Any]) -> list[int]:
    """The trained lengths if any were sampled; otherwise the nearest, longer before shorter."""
    if len(shared := np.intersect1d(trained, held_out)):
        return shared.tolist()
    return [int(min(set(held_out), key=lambda n: (n < trained.max(), abs(n - trained.max()))))]


def _mean_size(errors: NDArray[Any]) -> float:
    return float(np.nanmean(np.abs(errors)))


def _validation(fit: "Fit", column: int) -> dict[str, float]:
    if fit.validation_errors is None:
        return {}
    return {"validation_and_test_error_decades": _mean_size(fit.validation_errors[:, column])}


def _span(lengths: Any) -> str:
    return " to ".join(map(str, sorted({int(min(lengths)), int(max(lengths))})))


def _headline(data: TrainingSet, fit: "Fit", scores: list[Any], scored_lengths: list[int]) -> str:
    errors = sorted(score["held_out_error_decades"] for score in scores)
    error = " to ".join(dict.fromkeys(f"{value:.2g}" for value in (errors[0], errors[-1])))
    return (
        f"Trained {fit.predictor.architecture} on {len(data.training):,} sequences of "
        f"{_span(data.training.sequences.lengths)} base pairs: on others of "
        f"{_span(scored_lengths)}, its mean error is {error} decades."
    )


def _notes(data: TrainingSet, usable: NDArray[np.bool_]) -> list[str]:
    notes = []
    if not usable.all():
        first = data.frame["problem"].drop_nulls()[0]
        notes.append(f"Rows left out of training: {(~usable).sum():,}. The first: {first}")
    if data.from_table:
        notes.append(
            f"The values come from {data.source}. The intervals rest on {len(data.check):,} "
            f"held-out rows of {_span(data.check.sequences.lengths)} base pairs, and hold for "
            "sequences like those."
        )
    return notes
