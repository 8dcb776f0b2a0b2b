"""The parameters and summary of `iv-curves`."""

from typing import Literal, TypedDict

from pydantic import Field

from junctura.analyses.base import ADVANCED, Parameters, Summary


class IvParameters(Parameters):
    temperature_k: float = Field(
        300, ge=0, le=1000, title="Temperature (K)", description="For the single-level fits."
    )
    rectification_bias_v: float | None = Field(
        None,
        gt=0,
        le=100,
        title="Rectification at (V)",
        description="Empty: 90% of the bias that the sweeps reach either way.",
    )
    flagged: Literal["leave-out", "keep"] = Field(
        "leave-out",
        title="Flagged sweeps",
        description="Whether sweeps that broke, jumped or saturated are measured and drawn too.",
    )
    jump_factor: float = Field(
        4,
        ge=1.2,
        le=1e6,
        title="Jump factor",
        description="A sweep is flagged if I/V changes at once by this factor.",
        json_schema_extra=ADVANCED,
    )
    saturation_a: float | None = Field(
        None,
        gt=0,
        le=10,
        title="Amplifier limit (A)",
        description="A sweep that reaches it is flagged. Empty: only those with a flat top are.",
        json_schema_extra=ADVANCED,
    )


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
