"""The parameters and summary of `cluster`."""

import re
from typing import Any, Literal, NotRequired, TypedDict

from pydantic import field_validator

from junctura.analyses.base import Summary, advanced, parameter
from junctura.analyses.shared.parameters import ClassRenames, ClusterCount, Seed, TraceParameters
from junctura.analyses.shared.summaries import MeasuredClassRow, ScanSummary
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
    features: Features = parameter("plateau", "Features")
    """What traces are compared by: their plateau's level, length and shape; their 1D histogram, 2D
    image or both; or the interpolated trace. `steps` clusters each plateau by itself instead.
    Sweeps have their own."""
    reduction: Reduction = parameter("pca", "Reduction")
    """How the features are cut down before clustering."""
    method: Method = parameter("gaussian-mixture", "Method")
    """Only `hdbscan` leaves traces in no class, as `unassigned`."""
    clusters: ClusterCount = parameter("auto", "Number of classes")
    """`auto` takes the most that all have a gap between them, which may be one."""
    names: ClassRenames = ""
    components: int = advanced(10, "Principal components", ge=2, le=50)
    """How many `pca` keeps, and t-SNE starts from."""
    seed: Seed = 0

    @field_validator("features", "reduction", "method", mode="before")
    @classmethod
    def _normalise_spelling(cls, value: Any) -> str:
        text = re.sub(r"[\s_-]", "", str(value).lower())
        text = text.removesuffix("s") if text != "kmeans" else text
        return _SPELLINGS.get(text, text)


class PlateauMedians(TypedDict, total=False):
    slope_decades_per_nm: float
    start_nm: float
    length_nm: float
    slope_decades_per_sample: float
    start_samples: float
    length_samples: float


class ClusterRow(MeasuredClassRow, PlateauMedians):
    """With a peak and lengths if traces were clustered, and with medians if plateaus were."""


class ClassCountRow(TypedDict):
    groups: int
    weakest_gap_sigmas: float | None
    gap_depth_percent: int | None
    verdict: str


class ClusterSummary(Summary):
    classes: list[ClusterRow]
    # Only if the number was chosen.
    number_of_classes: NotRequired[list[ClassCountRow]]
    clusters: int
    reliable: bool
    # One of these three: the size of the sample that the method saw.
    traces_fitted: NotRequired[int]
    plateaus_fitted: NotRequired[int]
    sweeps_fitted: NotRequired[int]
    sweeps: NotRequired[int]


class TraceClusterSummary(ClusterSummary, ScanSummary):
    """For traces or plateaus. Sweeps are not scanned."""
