"""Classes of traces or sweeps, by a choice of features, reduction and method."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from junctura.analyses.base import ADVANCED, Analysis, Context, Result, Selection
from junctura.analyses.cluster.figures import figures
from junctura.analyses.shared.papers import VAN_VEEN
from junctura.analyses.shared.parameters import ClassRenames, ClusterCount, Seed, TraceParameters
from junctura.learning.clustering.methods import Method
from junctura.learning.clustering.pipeline import Reduction

Features = Literal["plateau", "histogram", "image", "both", "trace", "steps"]

# What else people type, in lower case and without spaces or hyphens.
_SPELLINGS = {
    "gaussianmixture": "gaussian-mixture",
    "gmm": "gaussian-mixture",
    "ward": "agglomerative",
    "1d": "histogram",
    "2d": "image",
    "step": "steps",
    "segment": "steps",
}


class ClusterParameters(TraceParameters):
    features: Features = Field(
        "plateau",
        title="Features",
        description="What traces are compared by: their plateau's level, length and shape; their "
        "1D histogram, 2D image or both; or the interpolated trace. `steps` clusters each "
        "plateau by itself instead. Sweeps have their own.",
    )
    reduction: Reduction = Field(
        "pca", title="Reduction", description="How the features are cut down before clustering."
    )
    method: Method = Field(
        "gaussian-mixture",
        title="Method",
        description="Only `hdbscan` leaves traces in no class, as `unassigned`.",
    )
    clusters: ClusterCount = Field(
        "auto",
        title="Number of classes",
        description="`auto` takes the most that all have a gap between them, which may be one.",
    )
    names: ClassRenames = ""
    components: int = Field(
        10,
        ge=2,
        le=50,
        title="Principal components",
        description="How many `pca` keeps, and t-SNE starts from.",
        json_schema_extra=ADVANCED,
    )
    seed: Seed = 0

    @field_validator("features", "reduction", "method", mode="before")
    @classmethod
    def _as_spelt_here(cls, value: Any) -> str:
        text = re.sub(r"[\s_-]", "", str(value).lower())
        text = text.removesuffix("s") if text != "kmeans" else text
        return _SPELLINGS.get(text, text)


def compute(selection: Selection, parameters: ClusterParameters, context: Context) -> Result:
    from junctura.analyses.cluster.compute import of_plateaus, of_sweeps, of_traces

    if "sweep" in selection.columns.get_column("measurement", default=[]):
        return of_sweeps(selection, parameters, context)
    return (of_plateaus if parameters.features == "steps" else of_traces)(
        selection, parameters, context
    )


ANALYSIS = Analysis(
    name="cluster",
    title="Cluster",
    description="Groups traces, plateaus or I-V sweeps by the features and method of your choice, "
    "and shows how many classes they support.",
    takes="traces",
    parameters=ClusterParameters,
    compute=compute,
    figures=figures,
    method="Traces were clustered without labels. Where the number of classes was not given, they "
    "were over-clustered, and groups were merged until every pair had a significant gap in density "
    "between them.",
    papers=(VAN_VEEN,),
    measurements=("sweep", "trace"),
)
