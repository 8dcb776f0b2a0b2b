"""Two classes of traces, without labels: a network learns the tails of a principal component."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from junctura.analyses.base import ADVANCED, Analysis, Context, Result, Role, Selection, Shortcut
from junctura.analyses.pca_nn.figures import figures
from junctura.analyses.shared import papers
from junctura.analyses.shared.parameters import BinSweep, NetworkParameters, Seeds
from junctura.core.progress import subprogress

_LAST_COMPONENT = 20


class PcaNnParameters(NetworkParameters):
    component: Literal["auto"] | Annotated[int, Field(ge=1, le=_LAST_COMPONENT)] = Field(
        "auto",
        title="Principal component",
        description="The one to split on, counted from 1. `auto` takes the one that best parts "
        "the traces without following an artefact.",
    )
    depth: int = Field(
        1,
        ge=1,
        le=20,
        title="Levels of splitting",
        description="Above 1, each class is split again for as long as it parts into two reliable "
        "groups. Classes are then named like `B/A`.",
    )
    tail_fraction: float = Field(
        0.2,
        gt=0,
        le=0.5,
        title="Share of traces in each tail",
        description="The network learns from this share at either end of the projection.",
    )
    refine: bool = Field(
        True,
        title="Move the boundary into the gap",
        description="Where the traces thin out between the tails, train on until the boundary "
        "lies there. Off: learn from the tails alone, as published.",
        json_schema_extra=ADVANCED,
    )
    seeds: Seeds = 3
    bin_sweep: BinSweep = False

    @field_validator("component", mode="before")
    @classmethod
    def _auto_or_number(cls, value: Any) -> str | int:
        text = str(value).strip().lower().removeprefix("pc").strip()
        if text == "auto":
            return text
        if text not in map(str, range(1, _LAST_COMPONENT + 1)):
            raise ValueError(f"give `auto`, or a whole number from 1 to {_LAST_COMPONENT}")
        return int(text)


def compute(selection: Selection, parameters: PcaNnParameters, context: Context) -> Result:
    from junctura.analyses.pca_nn.compute import result_of
    from junctura.analyses.pca_nn.split import split_selection

    middle = 0.8 if parameters.depth == 1 else 0.4
    split = split_selection(selection, parameters, subprogress(context.progress, 0, middle))
    return result_of(split, subprogress(context.progress, middle, 1))


ANALYSIS = Analysis(
    name="pca-nn",
    title="Find two classes (PCA and network)",
    description="Splits traces in two without labels, shows which conductances decide, and says "
    "whether the classes are separate groups or one continuum.",
    takes="traces",
    parameters=PcaNnParameters,
    compute=compute,
    figures=figures,
    uses_network=True,
    method="Each trace's conductance histogram was projected onto a principal component of the "
    "set. A network with one hidden layer was trained on the extremes of the projection "
    "and classified all traces; its summed weight products show which conductances "
    "decide.",
    papers=(papers.MAGYARKUTI,),
    # A component's number means something else within a class.
    shortcut=Shortcut(Role.SPLIT_CLASS, "Split this class", {"component": "auto"}),
)
