"""The parameters and summary of `vector-classification`."""

from enum import StrEnum
from typing import Any, Literal, NotRequired, Self, TypedDict

from pydantic import field_validator, model_validator

from junctura.analyses.base import advanced, parameter
from junctura.analyses.shared.parameters import Seed, TraceParameters
from junctura.analyses.shared.summaries import ClassRow, Structure, TraceSummary


class VectorParameters(TraceParameters):
    reference: Literal["pc1", "tunnelling"] = parameter("pc1", "Reference trace")
    """`pc1`: the mean trace plus the first principal component. `tunnelling`: an ideal tunnelling
    curve, which needs the bias."""
    method: Literal["arms", "dbscan"] = parameter("arms", "Classes")
    """`arms` parts the two arms of the vector plot. `dbscan` finds dense clusters, as published."""
    window_start_nm: float = parameter(0, "Vectors from (nm)", ge=-1000, le=1000)
    """Counted from the alignment point."""
    window_stop_nm: float = parameter(1, "Vectors to (nm)", ge=-1000, le=1000)
    """Should reach past the end of the longest plateaus."""
    points: int = advanced(128, "Points per vector", ge=4, le=400)
    """Evenly spaced, both ends of the window included."""
    start_current_na: float = advanced(20, "Tunnelling reference: I₀ (nA)", ge=1e-6, le=1e6)
    """Its current at the alignment point."""
    decay_per_angstrom: float = advanced(0.5, "Tunnelling reference: β (1/Å)", gt=0, le=100)
    """Its current falls as exp(−β × distance)."""
    bias_v: float | None = advanced(None, "Tunnelling reference: bias (V)", ge=-100, le=100)
    """Turns I₀ into a conductance. Empty: the bias that the traces were read with."""
    dbscan_radius: float | None = advanced(
        None, "DBSCAN radius (standard deviations)", gt=0, le=100
    )
    """Empty: wide enough to make 90% of the traces core points."""
    dbscan_neighbours: int = advanced(20, "DBSCAN neighbours", ge=2, le=1000)
    """A core point has this many traces within the radius, among 4,000 at most."""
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
