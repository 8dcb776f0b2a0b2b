"""The parameters and summary of `making-traces`."""

from typing import Literal, TypedDict

from junctura.analyses.base import Summary, parameter
from junctura.analyses.shared.parameters import TraceParameters


class MakingParameters(TraceParameters):
    snap_back_from: Literal["auto", "turning-point", "tunnelling"] = parameter(
        "auto", "Snap-back from"
    )
    """The turning point, if each push starts where its pull ended; else equal tunnelling
    conductances. `auto` takes the first for files that hold whole cycles."""


class SnapBackMedians(TypedDict, total=False):
    """In nm, or without a distance axis in samples. None where the pairs do not give it."""

    snap_back_nm: float | None
    snap_back_stderr_nm: float | None
    snap_back_at_least_nm: float | None
    snap_back_samples: float | None
    snap_back_stderr_samples: float | None
    snap_back_at_least_samples: float | None


class CorrelationPeak(TypedDict):
    correlation: float
    breaking_log_g0: float
    making_log_g0: float
    largest_in_control: float


class MakingSummary(Summary, SnapBackMedians):
    pairs: int
    traces: int
    snap_back_pairs: int
    snap_back_from: str
    strongest_correlation: CorrelationPeak
    # Counts of the values in the column of this name.
    pair_quality: dict[str, int]
