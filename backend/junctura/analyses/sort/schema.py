"""The parameters and summary of `sort`."""

from typing import NotRequired

from pydantic import Field

from junctura.analyses.base import ADVANCED, Summary
from junctura.analyses.shared.parameters import (
    ClassRenames,
    ClusterCount,
    Device,
    Seed,
    TraceParameters,
)
from junctura.analyses.shared.summaries import (
    ClassKey,
    ClassPeak,
    ClassRow,
    LevelRow,
    MedianLengths,
    ScanSummary,
)


class SortParameters(TraceParameters):
    clusters: ClusterCount = Field(
        "auto",
        title="Number of molecular classes",
        description="`auto` takes one for each level, length or pattern that stands apart. A blank "
        "has none, whatever is asked.",
    )
    names: ClassRenames = ""
    model: str | None = Field(
        None,
        title="Tunnelling filter",
        description="The model of a `train-filter` run. Empty: the one that comes with Junctura.",
        json_schema_extra=ADVANCED,
    )
    seed: Seed = 0
    device: Device = "auto"


class SortClassRow(ClassRow, ClassPeak, MedianLengths):
    # "single", "stepped" or "switching"; None unless the class is molecular.
    behaviour: NotRequired[str | None]
    share_is_lower_bound: NotRequired[bool]


class ExplanationRow(ClassKey, total=False):
    """The ranges of log G that count most for a class, and against it."""

    lingers_from_log_g0: float
    lingers_to_log_g0: float
    avoids_from_log_g0: float
    avoids_to_log_g0: float
    network_agrees_percent: float


class SortFindings(Summary):
    levels: NotRequired[list[LevelRow]]
    classes: list[SortClassRow]
    molecular_classes: int
    yield_percent: float | None
    what_sets_each_class_apart: NotRequired[list[ExplanationRow]]


class SortSummary(SortFindings, ScanSummary):
    pass
