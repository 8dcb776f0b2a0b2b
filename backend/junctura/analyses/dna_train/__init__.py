"""Trains the series network or one of the paper's, on exact values or on a user's own."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, field_validator, model_validator

from junctura.analyses.base import (
    ADVANCED,
    Analysis,
    Context,
    Example,
    ExampleData,
    NextStep,
    Result,
    Selection,
)
from junctura.analyses.dna_train.compute import TrainingSet, training_result
from junctura.analyses.dna_train.figures import training_figures
from junctura.analyses.dna_train.measurements import Unit, read_measurements
from junctura.analyses.shared import papers
from junctura.analyses.shared.dna.inputs import (
    ConditionParameters,
    SequenceParameters,
    gather_sequences,
)
from junctura.analyses.shared.parameters import Device, Seed
from junctura.core.errors import InputError
from junctura.core.progress import Progress, subprogress
from junctura.dna.io.notation import decode
from junctura.dna.predictors.examples import Examples, joined
from junctura.dna.sequences import MAX_BASE_PAIRS
from junctura.dna.solver import Physics, check_solving_time, solving_seconds

if TYPE_CHECKING:
    from junctura.dna.predictors.training import Fit

MAX_CONDITIONS = 20
MAX_SEQUENCES = 200_000
PAPER_SEQUENCES = 10_952


class TrainParameters(ConditionParameters):
    architecture: Literal["series", "nn-4", "nn-6", "nn-16", "nn-18", "nn-64", "nn-66"] = Field(
        "series",
        title="Architecture",
        description="Series adds resistances along the chain. The others are the paper's, by their "
        "number of inputs.",
    )
    lengths: str | None = Field(
        None,
        max_length=1_000,
        title="Lengths (bp)",
        description="To train on, such as 3-7, 8 or 3-7, 10. Empty: the paper's 3-7, or 3-20 for "
        "series.",
    )
    sample_size: int = Field(
        PAPER_SEQUENCES,
        ge=50,
        le=MAX_SEQUENCES,
        title="Sequences",
        description="The most to train on. Lengths with more than their share are sampled.",
    )
    column: str | None = Field(
        None,
        title="Conductance column",
        description="With a dataset: the column of your own values. Empty: the only one that fits.",
    )
    unit: Unit = Field(
        "auto",
        title="Unit of that column",
        description="Auto reads it from the heading, and otherwise takes G/G0.",
    )
    repeats_and_blocks: bool | None = Field(
        None,
        title="Repeats and blocks",
        description="Make half of a sample repeats, blocks and lopsided compositions. Empty: only "
        "for series.",
        json_schema_extra=ADVANCED,
    )
    compare_descriptors: bool = Field(
        True,
        title="Compare descriptors",
        description="With one of the paper's networks, also train all six at 5, 10 and 15 units.",
        json_schema_extra=ADVANCED,
    )
    steps: int = Field(
        3_000,
        ge=10,
        le=100_000,
        title="Training steps",
        description="For series, each on 128 sequences. 3,000 take under a minute.",
        json_schema_extra=ADVANCED,
    )
    seed: Seed = 0
    device: Device = "auto"

    @field_validator("lengths", mode="before")
    @classmethod
    def _lengths_as_text(cls, value: object) -> object:
        numbers = [value] if isinstance(value, int) else value
        return ", ".join(map(str, numbers)) if isinstance(numbers, list | range) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (count := len(self.conditions())) > MAX_CONDITIONS:
            raise ValueError(f"The lists make {count} conditions; a model takes {MAX_CONDITIONS}")
        self.length_list()
        return self

    def length_list(self) -> list[int]:
        text = (self.lengths or "").strip() or ("3-20" if self.architecture == "series" else "3-7")
        lengths: set[int] = set()
        for piece in re.split(r"[,;\s]+", re.sub(r"\s*([-–−:]|\.\.|to)\s*", "-", text)):
            found = re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", piece)
            first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
            if not 1 <= first <= last <= MAX_BASE_PAIRS:
                raise ValueError(
                    f"`lengths` must be numbers or rising ranges from 1 to {MAX_BASE_PAIRS}, such "
                    f"as 3-7, 10; it is {text[:40]!r}"
                )
            lengths.update(range(first, last + 1))
        return sorted(lengths)


def compute(selection: Selection, parameters: TrainParameters, context: Context) -> Result:
    physics, progress = Physics(parameters.ladder(), parameters.probe), context.progress
    if len(selection):
        data = _from_table(selection, parameters, physics)
    else:
        data = _from_solver(parameters, physics, subprogress(progress, 0, 0.2))
    return training_result(data, _fit(data, parameters, physics, subprogress(progress, 0.2, 1)))


def _from_solver(parameters: TrainParameters, physics: Physics, progress: Progress) -> TrainingSet:
    from junctura.dna.predictors.training import FEWEST_JUNCTIONS, QUICK, exact_examples

    if parameters.column:
        raise InputError("`column` names a column of your own values, but no dataset is given.")
    conditions, patterned = parameters.conditions(), parameters.repeats_and_blocks
    check_count = min(1_000, parameters.sample_size // 10 + 40)
    recipe = replace(
        QUICK["strong"],
        lengths=parameters.length_list(),
        count=parameters.sample_size,
        falloff=0,
        check_seconds=check_count / 1_000,
        check_count=check_count,
        patterned=parameters.architecture == "series" if patterned is None else patterned,
    )
    lengths = recipe.training_sequences(parameters.seed).lengths
    if len(lengths) < FEWEST_JUNCTIONS:
        raise InputError(f"These lengths have only {len(lengths)} junctions. Add a longer one.")
    check_solving_time(
        sum(solving_seconds(lengths, condition).sum() for condition in conditions),
        f"{len(lengths):,} sequences",
        "Lower `sample_size` or `lengths`, or give fewer conditions.",
    )
    training, check = exact_examples(conditions, physics, recipe, parameters.seed, progress)
    every = joined(training, check)
    frame = pl.select(row=pl.int_range(len(every)), sequence=decode(every.sequences))
    in_training = np.arange(len(every)) < len(training)
    return TrainingSet(frame, every, in_training, training, check, "the exact solver")


def _from_table(selection: Selection, parameters: TrainParameters, physics: Physics) -> TrainingSet:
    from junctura.dna.predictors.training import held_out_rows

    conditions = parameters.conditions()
    if len(conditions) > 1:
        raise InputError("A table holds values for one set of conditions. Give one value of each.")
    if parameters.lengths or parameters.sample_size != PAPER_SEQUENCES:
        raise InputError("A dataset is trained on whole. Leave `lengths` and `sample_size` out.")
    if len(selection) > MAX_SEQUENCES:
        raise InputError(f"There are {len(selection):,} rows; training takes {MAX_SEQUENCES:,}.")
    rows = gather_sequences(selection, SequenceParameters())
    own = read_measurements(
        selection.columns, parameters.column, parameters.unit, physics.explicit(conditions[0])
    )
    frame = rows.frame.with_columns(
        pl.col("problem").fill_null(
            pl.when(pl.Series(np.isnan(own.log10_g)))
            .then(pl.lit(f"Column {own.column!r} holds no usable value here."))
            .when(pl.Series(rows.sequences.lengths > MAX_BASE_PAIRS))
            .then(pl.lit(f"Training takes sequences of up to {MAX_BASE_PAIRS} base pairs."))
        )
    )
    usable = frame["problem"].is_null().to_numpy()
    every = Examples(rows.sequences, np.where(usable, own.log10_g, np.nan)[:, None])
    in_training = usable.copy()
    in_training[usable] = ~held_out_rows(every.known(), parameters.seed)
    training, check = (
        every.take(np.flatnonzero(usable & side)) for side in (in_training, ~in_training)
    )
    source = f"column {own.column!r}, read as {own.unit}"
    return TrainingSet(frame, every, in_training, training, check, source, from_table=True)


def _fit(
    data: TrainingSet, parameters: TrainParameters, physics: Physics, progress: Progress
) -> "Fit":
    from junctura.dna.predictors import training

    task = training.Task(
        parameters.conditions(),
        physics,
        data.training,
        data.check,
        data.from_table,
        parameters.seed,
    )
    if parameters.architecture == "series":
        return training.train_series(task, parameters.steps, parameters.device, progress)
    inputs = int(parameters.architecture.removeprefix("nn-"))
    return training.train_paper(task, inputs, parameters.compare_descriptors, progress)


ANALYSIS = Analysis(
    name="dna-train",
    title="DNA predictor training",
    description="Trains a model that predicts a DNA sequence's conductance, on exact values or on "
    "your own table, and shows how well it does on sequences that it has not seen.",
    takes="sequences",
    parameters=TrainParameters,
    compute=compute,
    example=Example({"architecture": "nn-4", "lengths": "3-4"}, ExampleData.NONE),
    benchmark=Example({"architecture": "nn-16", "lengths": "3-6"}, ExampleData.NONE),
    figures=training_figures,
    input_optional=True,
    uses_network=True,
    method="A model was trained to predict the conductance of DNA duplexes from their sequences,"
    " and tested on sequences held out of training.",
    papers=(papers.KOROL, papers.SENTHILKUMAR),
    next_steps=(NextStep("dna-predict", "Predict with this model", "model"),),
)
