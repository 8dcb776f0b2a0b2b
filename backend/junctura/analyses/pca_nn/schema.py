"""The parameters and summary of `pca-nn`."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import Field, field_validator

from junctura.analyses.base import advanced, parameter
from junctura.analyses.shared.parameters import BinSweep, NetworkParameters, Seeds
from junctura.analyses.shared.summaries import ClassRow, ExplanationSummary, Structure, TraceSummary

# The low end of the projection, then the high end.
CLASS_NAMES = ("A", "B")
_MAX_COMPONENT = 20


class PcaNnParameters(NetworkParameters):
    component: Literal["auto"] | Annotated[int, Field(ge=1, le=_MAX_COMPONENT)] = parameter(
        "auto", "Principal component"
    )
    """The one to split on, counted from 1. `auto` takes the one that best parts the traces without
    following an artefact."""
    depth: int = parameter(1, "Levels of splitting", ge=1, le=20)
    """Above 1, each class is split again for as long as it parts into two reliable groups. Classes
    are then named like `B/A`."""
    tail_fraction: float = parameter(0.2, "Share of traces in each tail", gt=0, le=0.5)
    """The network learns from this share at either end of the projection."""
    refine: bool = advanced(True, "Move the boundary into the gap")
    """Where the traces thin out between the tails, train on until the boundary lies there. Off:
    learn from the tails alone, as published."""
    seeds: Seeds = 3
    bin_sweep: BinSweep = False

    @field_validator("component", mode="before")
    @classmethod
    def _auto_or_number(cls, value: Any) -> str | int:
        text = str(value).strip().lower().removeprefix("pc").strip()
        if text == "auto":
            return text
        if text not in map(str, range(1, _MAX_COMPONENT + 1)):
            raise ValueError(f"give `auto`, or a whole number from 1 to {_MAX_COMPONENT}")
        return int(text)


class ExcessRow(ClassRow):
    """Where a class has more counts than the other side of its split; None if nowhere."""

    excess_from_log_g0: float | None
    excess_to_log_g0: float | None
    excess_peak_log_g0: float | None


class ComponentRow(TypedDict):
    component: int
    variance_percent: float
    stability: float
    gap_depth: float | None
    gap_strength: float | None
    verdict: str


class TreeRow(ClassRow):
    share_of_parent_percent: float
    verdict: str


class NetworkSettings(TypedDict):
    inputs: int
    hidden_neurons: int
    traces_in_each_tail: int
    trained_on_each_tail: int
    boundary_moved_into_gap: bool


class PcaNnSummary(TraceSummary, ExplanationSummary):
    # Only if `depth` is above 1. Parents come first.
    tree: NotRequired[list[TreeRow]]
    component: int
    reliable: bool
    structure: Structure
    stability: float
    traces_classified: int
    classes: list[ExcessRow]
    components: list[ComponentRow]
    network: NetworkSettings
