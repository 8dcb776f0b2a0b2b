"""Traces as vectors about a reference trace, and the arms or clusters that they form."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from junctura.analyses.base import ADVANCED, Analysis, Context, Result, Selection
from junctura.analyses.shared import papers
from junctura.analyses.shared.parameters import Seed, TraceParameters
from junctura.analyses.vector_classification.figures import figures
from junctura.core.progress import subprogress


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
    def _as_typed(cls, value: Any) -> str:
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


def compute(selection: Selection, parameters: VectorParameters, context: Context) -> Result:
    from junctura.analyses.vector_classification.classes import classify
    from junctura.analyses.vector_classification.compute import result_of
    from junctura.analyses.vector_classification.space import place_selection

    space = place_selection(selection, parameters, subprogress(context.progress, 0, 0.6))
    context.progress(0.6, "Finding the classes")
    classes = classify(space)
    context.progress(0.7, "Making each class's histograms")
    return result_of(space, classes)


ANALYSIS = Analysis(
    name="vector-classification",
    title="Vector classification",
    description="Places each trace by its distance and angle from a reference trace, and parts "
    "the arms that the traces form, such as short and long plateaus.",
    takes="traces",
    parameters=VectorParameters,
    compute=compute,
    figures=figures,
    method="Each trace was described by its distance and angle from a reference trace, and "
    "classified by its place in those coordinates.",
    papers=(papers.LEMMER, papers.HAMILL),
)
