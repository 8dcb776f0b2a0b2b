"""The parameters and summary of `vector-classification`."""

from enum import StrEnum
from typing import Any, Literal, NotRequired, Self, TypedDict

from pydantic import Field, field_validator, model_validator

from junctura.analyses.base import ADVANCED
from junctura.analyses.shared.parameters import Seed, TraceParameters
from junctura.analyses.shared.summaries import ClassRow, Structure, TraceSummary


class VectorParameters(TraceParameters):
    reference: Literal["pc1", "tunnelling"] = Field(
        "pc1",
        title="Reference trace",
        description="`pc1`: the mean trace plus the first principal component. `tunnelling`: an "
        "ideal tunnelling curve, which needs the bias.",
    )
    method: Literal["arms", "dbscan"] = Field(
        "arms",
        title="Classes",
        description="`arms` parts the two arms of the vector plot. `dbscan` finds dense clusters, "
        "as published.",
    )
    window_start_nm: float = Field(
        0,
        ge=-1000,
        le=1000,
        title="Vectors from (nm)",
        description="Counted from the alignment point.",
    )
    window_stop_nm: float = Field(
        1,
        ge=-1000,
        le=1000,
        title="Vectors to (nm)",
        description="Should reach past the end of the longest plateaus.",
    )
    points: int = Field(
        128,
        ge=4,
        le=400,
        title="Points per vector",
        description="Evenly spaced, both ends of the window included.",
        json_schema_extra=ADVANCED,
    )
    start_current_na: float = Field(
        20,
        ge=1e-6,
        le=1e6,
        title="Tunnelling reference: I₀ (nA)",
        description="Its current at the alignment point.",
        json_schema_extra=ADVANCED,
    )
    decay_per_angstrom: float = Field(
        0.5,
        gt=0,
        le=100,
        title="Tunnelling reference: β (1/Å)",
        description="Its current falls as exp(−β × distance).",
        json_schema_extra=ADVANCED,
    )
    bias_v: float | None = Field(
        None,
        ge=-100,
        le=100,
        title="Tunnelling reference: bias (V)",
        description="Turns I₀ into a conductance. Empty: the bias that the traces were read with.",
        json_schema_extra=ADVANCED,
    )
    dbscan_radius: float | None = Field(
        None,
        gt=0,
        le=100,
        title="DBSCAN radius (standard deviations)",
        description="Empty: wide enough to make 90% of the traces core points.",
        json_schema_extra=ADVANCED,
    )
    dbscan_neighbours: int = Field(
        20,
        ge=2,
        le=1000,
        title="DBSCAN neighbours",
        description="A core point has this many traces within the radius, among 4,000 at most.",
        json_schema_extra=ADVANCED,
    )
    seed: Seed = 0

    @field_validator("reference", "method", mode="before")
    @classmethod
    def _normalise_spelling(cls, value: Any) -> str:
        return str(value).strip().lower().replace("tunneling", "tunnelling")

    @field_validator("bias_v")
    @classmethod
    def _not_zero(cls, value: float | None) -> float | None:
        if value == 0:
            raise ValueError("a bias of zero gives no conductance")
        return value

    @model_validator(mode="after")
    def _window_is_open(self) -> Self:
        if self.window_stop_nm - self.window_start_nm < 1e-3:
            raise ValueError("`window_stop_nm` must lie above `window_start_nm`")
        return self


class PartedBy(StrEnum):
    """The values of `parted_by`, which may also be "component N"."""

    LENGTH = "plateau length"
    SHAPE = "plateau level and shape"
    DETECTION = "having a plateau"
    DENSITY = "density"
    # Only in results of release 0.1.0.
    COORDINATES = "vector coordinates"


class VectorClassRow(ClassRow):
    median_distance: float | None
    median_angle_deg: float | None
    median_share_above: float | None
    median_rupture_to_floor_nm: float | None


class VectorSettings(TypedDict):
    from_nm: float
    to_nm: float
    points: int
    floor_log_g0: float


class VectorSummary(TraceSummary):
    reference: Literal["pc1", "tunnelling"]
    reliable: bool
    structure: Structure
    stability: float | None
    parted_by: str | None
    traces_classified: int
    classes: list[VectorClassRow]
    vectors: VectorSettings
    reference_bias_v: NotRequired[float]
    dbscan_radius: NotRequired[float]
