"""A lab's own tunnelling filter: the paper's network, or the shipped one fine-tuned."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from junctura.analyses.base import (
    ADVANCED,
    Analysis,
    Context,
    Example,
    Parameters,
    Result,
    Selection,
)
from junctura.analyses.shared import papers
from junctura.analyses.shared.parameters import FilterParameters, Seed
from junctura.analyses.train_filter.figures import training_figures

# The place of a label here is its number; `skip` is -1.
LABELS = ("tunnelling", "molecular", "skip")


class _Teaching(Parameters):
    network: Literal["paper", "fine-tune"] = Field(
        "paper",
        title="Network",
        description="`paper`: van Veen et al.'s, trained afresh on 2D histograms. `fine-tune`: "
        "the shipped one, adapted; it needs few labels, and no distance axis.",
    )
    column: str | None = Field(
        None,
        title="Column of labels",
        description="`molecular` or `tunnelling` (or 1 or 0); empty and `unclear` cells are left "
        "out. Empty: label groups of traces on the wall.",
    )
    molecule_column: str | None = Field(
        None,
        title="Column of molecules",
        description="Molecules are balanced, and left out in turn as a test. Empty: `molecule` if "
        "it is attached, or else the datasets or folders.",
    )
    blanks: str = Field(
        "",
        max_length=10_000,
        title="Blanks",
        description="The datasets, folders or molecules that hold tunnelling alone, with `;` "
        "between them; or `all`.",
    )
    labels: str = Field(
        "",
        max_length=20_000,
        title="Labels of groups",
        description="Overrides the wall's suggestions, as `12=molecular; 40=tunnelling; 7=skip`.",
    )
    groups: int = Field(
        100,
        ge=2,
        le=400,
        title="Groups on the wall",
        description="The same traces, number and seed give the same groups.",
        json_schema_extra=ADVANCED,
    )
    wall_id: str = Field(
        "",
        max_length=40,
        title="Wall that the labels are for",
        description="From that run's summary. If the groups come out otherwise, as when the "
        "dataset has grown, `labels` is refused.",
        json_schema_extra=ADVANCED,
    )
    epochs: int | None = Field(
        None,
        ge=1,
        le=1000,
        title="Epochs",
        description="Empty: 20 for the paper's network, 6 to fine-tune.",
        json_schema_extra=ADVANCED,
    )
    batch: int = Field(
        32,
        ge=8,
        le=10_000,
        title="Traces in a batch",
        description="The paper took 1,600, with 200,000 traces and 200 epochs.",
        json_schema_extra=ADVANCED,
    )
    seed: Seed = 0

    @field_validator("labels")
    @classmethod
    def _readable(cls, text: Any) -> Any:
        parse_labels(text)
        return text


class TrainParameters(FilterParameters, _Teaching):
    pass


def parse_labels(text: str) -> dict[int, str]:
    labels: dict[int, str] = {}
    for entry in filter(str.strip, re.split(r"[;,\n]", text)):
        group, _, label = entry.lower().replace("tunneling", "tunnelling").partition("=")
        if not group.strip().isdecimal() or label.strip() not in LABELS:
            raise ValueError(
                f"cannot read {entry.strip()[:40]!r}. Write `12=molecular; 40=tunnelling; 7=skip`"
            )
        if labels.setdefault(int(group), label.strip()) != label.strip():
            raise ValueError(f"group {int(group)} has two labels")
    return labels


def compute(selection: Selection, parameters: TrainParameters, context: Context) -> Result:
    from junctura.analyses.train_filter.result import train_filter

    return train_filter(selection, parameters, context.progress)


ANALYSIS = Analysis(
    name="train-filter",
    title="Train a tunnelling filter",
    description="Trains a model for `remove-tunnelling` on your own traces, from labels that you "
    "confirm on a wall of 2D histograms, a column of labels, or blanks.",
    takes="traces",
    parameters=TrainParameters,
    compute=compute,
    example=Example({"groups": 12, "epochs": 1}),
    benchmark=Example(),
    figures=training_figures,
    uses_network=True,
    method="A convolutional neural network was trained with Adam to tell molecular from tunnelling "
    "traces, on 80% of the labelled traces, balanced across classes and molecules. Unless a column "
    "or blanks gave them, the labels were those of groups found by k-means on 2D histograms.",
    papers=(papers.VAN_VEEN,),
    model_from=("train-filter",),
)
