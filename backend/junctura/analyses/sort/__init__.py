"""The whole chain with no tuning: remove tunnelling, cluster the rest, fit and explain."""

from pydantic import Field

from junctura.analyses.base import ADVANCED, Analysis, Context, Result, Selection
from junctura.analyses.cluster import Clusters
from junctura.analyses.figures.sort import figures
from junctura.analyses.shared.class_names import Names
from junctura.analyses.shared.network_parameters import Device, Seed
from junctura.analyses.shared.papers import MAGYARKUTI, VAN_VEEN
from junctura.analyses.shared.trace_parameters import TraceParameters


class SortParameters(TraceParameters):
    clusters: Clusters = Field(
        "auto",
        title="Number of molecular classes",
        description="`auto` takes the most that all have a gap between them. A blank has none, "
        "whatever is asked.",
    )
    names: Names = ""
    model: str | None = Field(
        None,
        title="Tunnelling filter",
        description="The model of a `train-filter` run. Empty: the one that comes with Junctura.",
        json_schema_extra=ADVANCED,
    )
    seed: Seed = 0
    device: Device = "auto"


def compute(selection: Selection, parameters: SortParameters, context: Context) -> Result:
    from junctura.analyses.sort.result import result_of

    return result_of(selection, parameters, context)


ANALYSIS = Analysis(
    name="sort",
    title="Sort",
    description="Start here. Sets the tunnelling traces aside, finds the molecular classes among "
    "the rest, and gives each one's conductance, length and share.",
    takes="traces",
    parameters=SortParameters,
    compute=compute,
    figures=figures,
    uses_network=True,
    method="Tunnelling traces were removed by a convolutional network. The rest were clustered by "
    "Gaussian mixtures on the level, length and shape of their plateaus, and groups were merged "
    "until every pair had a significant gap in density between them. Each class's peak was fitted "
    "over a background, and the class was explained by the summed weight products of a network "
    "that tells it from the others.",
    papers=(VAN_VEEN, MAGYARKUTI),
)
