"""The parameters and summary of `sort`."""

from typing import NotRequired

from junctura.analyses.base import Summary, advanced, parameter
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
    clusters: ClusterCount = parameter("auto", "Number of molecular classes")
    """`auto` takes one for each level, length or pattern that stands apart. A blank has none,
    whatever is asked."""
    names: ClassRenames = ""
    model: str | None = advanced(None, "Tunnelling filter")
    """The model of a `train-filter` run. Empty: the one that comes with Junctura."""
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
