"""The parameters and summary of `iv-curves`."""

from typing import Literal, TypedDict

from junctura.analyses.base import Parameters, Summary, advanced, parameter


class IvParameters(Parameters):
    temperature_k: float = parameter(300, "Temperature (K)", ge=0, le=1000)
    """For the single-level fits."""
    rectification_bias_v: float | None = parameter(None, "Rectification at (V)", gt=0, le=100)
    """Empty: 90% of the bias that the sweeps reach either way."""
    flagged: Literal["leave-out", "keep"] = parameter("leave-out", "Flagged sweeps")
    """Whether sweeps that broke, jumped or saturated are measured and drawn whole."""
    jump_factor: float = advanced(4, "Jump factor", ge=1.2, le=1e6)
    """A sweep is flagged if I/V leaves its trend at once by this factor."""
    saturation_a: float | None = advanced(None, "Amplifier limit (A)", gt=0, le=10)
    """A sweep that reaches it is flagged. Empty: only those with a flat top are."""


class MedianRow(TypedDict):
    column: str
    median: float | None
    stderr: float | None
    sweeps: int


class IvSummary(Summary):
    # Full sweeps, which run from one limit of the bias to the other.
    sweeps: int
    partial_sweeps: int
    sweeps_measured: int
    junctions: int
    rectification_bias_v: float | None
    medians: list[MedianRow]
    # Each has a `sweep_direction`, its count of `sweeps`, and the medians of four columns.
    directions: list[dict[str, str | float | None]]
    # Counts of the values in the columns of these names.
    sweep_quality: dict[str, int]
    fit_quality: dict[str, int]
