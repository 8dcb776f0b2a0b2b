"""The parameters and summary of `supervised-nn`."""

from typing import Any, Literal, NotRequired, TypedDict

from pydantic import Field, field_validator

from junctura.analyses.base import ADVANCED, Parameters
from junctura.analyses.shared.parameters import BinSweep, NetworkParameters, Seeds
from junctura.analyses.shared.summaries import ClassRow, ExplanationSummary, TraceSummary


class _LabelParameters(Parameters):
    column: str = Field(
        min_length=1,
        title="Column to learn",
        description="Labels or a measured number; empty cells are unlabelled. `dataset`, `folder` "
        "or `file` makes those the classes.",
    )
    ignore: list[str] = Field(
        [],
        max_length=100,
        title="Leave out of training",
        description="Values such as `unclear`, or of another column, as `kind=unclear`. Those "
        "traces still get a class. Empty: `unclear` and the like, and −1 among numbered "
        "classes; `nothing` keeps those too.",
    )
    tails: Literal["range", "quantile"] = Field(
        "range",
        title="Tails of a measured number",
        description="Each tail is a share of the range of values, or a share of the traces.",
    )
    tail_fraction: float = Field(
        0.2,
        gt=0,
        le=0.5,
        title="Share in each tail",
        description="For a measured number, the network learns from this share at either end.",
    )
    treat_as: Literal["auto", "labels", "measurement"] = Field(
        "auto",
        title="Treat the column as",
        description="`auto`: text, and numbers with up to 12 different values, are labels.",
        json_schema_extra=ADVANCED,
    )
    balance: Literal["auto", "yes", "no"] = Field(
        "auto",
        title="Balance the classes",
        description="Repeat smaller classes until all weigh the same. `auto`: for tails and for "
        "classes that were recorded apart.",
        json_schema_extra=ADVANCED,
    )
    common_range: Literal["auto", "yes", "no"] = Field(
        "auto",
        title="Use only what all classes resolve",
        description="Keeps the amplifier's settings from being learnt. `auto`: if the classes "
        "were recorded apart.",
        json_schema_extra=ADVANCED,
    )
    folds: int = Field(
        5,
        ge=2,
        le=20,
        title="Cross-validation folds",
        description="Each labelled trace is scored by a network that has not seen its fold.",
        json_schema_extra=ADVANCED,
    )
    seeds: Seeds = 5
    bin_sweep: BinSweep = True

    @field_validator("ignore", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> list[str]:
        if isinstance(value, str):
            value = value.split(";" if ";" in value else ",")
        items = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return [text for item in items if (text := str(item).strip())]

    @field_validator("balance", "common_range", mode="before")
    @classmethod
    def _yes_or_no(cls, value: Any) -> str:
        text = str(value).strip().lower()
        return {"true": "yes", "false": "no"}.get(text, text)


# The last base's fields come first.
class SupervisedParameters(NetworkParameters, _LabelParameters):
    pass


class TrainedClassRow(ClassRow):
    trained_on: int
    recognised_percent: float


class NetworkSettings(TypedDict):
    inputs: int
    hidden_neurons: int
    folds: int
    classes_balanced: bool
    common_range_only: bool
    takes_shares: bool


class TailLimits(TypedDict):
    low_up_to: float
    high_from: float


class SupervisedSummary(TraceSummary, ExplanationSummary):
    column: str
    treated_as: Literal["labels", "measurement"]
    better_than_chance: bool
    # On held-out traces.
    accuracy_percent: float
    accuracy_stderr_percent: float
    chance_percent: float
    balanced_accuracy_percent: float
    traces_classified: int
    classes: list[TrainedClassRow]
    # A row has `label`, and a count under `found as NAME` for each class.
    confusion: list[dict[str, str | int]]
    network: NetworkSettings
    # Only for a measurement.
    tails: NotRequired[TailLimits]
