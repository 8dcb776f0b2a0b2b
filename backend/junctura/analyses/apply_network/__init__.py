"""Classes from a network that was trained on other traces."""

from pydantic import Field

from junctura.analyses.base import (
    Analysis,
    Context,
    Example,
    Figure,
    Parameters,
    Result,
    Selection,
)
from junctura.analyses.shared import papers
from junctura.analyses.shared.figures.classes import class_figures, probability_figure
from junctura.analyses.shared.parameters import Device, TraceParameters

_SHARED = TraceParameters.model_fields


class ApplyParameters(Parameters):
    model: str = Field(
        min_length=1, title="Model", description="From a `pca-nn` or `supervised-nn` run."
    )
    # The model sets the bins, the range and where traces end.
    align_g0: float | None = _SHARED["align_g0"]  # type: ignore[assignment]
    noise_floor_g0: float | None = _SHARED["noise_floor_g0"]  # type: ignore[assignment]
    distance_min: float | None = _SHARED["distance_min"]  # type: ignore[assignment]
    distance_max: float | None = _SHARED["distance_max"]  # type: ignore[assignment]
    device: Device = "auto"


def compute(selection: Selection, parameters: ApplyParameters, context: Context) -> Result:
    from junctura.analyses.apply_network.compute import apply

    assert context.model_path is not None
    return apply(context.model_path, selection, parameters, context.progress)


def figures(result: Result) -> list[Figure]:
    return [*class_figures(result), probability_figure(result)]


ANALYSIS = Analysis(
    name="apply-network",
    title="Apply a trained network",
    description="Classifies traces with the network of an earlier `pca-nn` or `supervised-nn` run, "
    "rescaled to their step length. Refuses traces that do not resolve what it needs.",
    takes="traces",
    parameters=ApplyParameters,
    compute=compute,
    example=Example(model_from="pca-nn"),
    figures=figures,
    uses_network=True,
    method="Traces were classified by a previously trained network with one hidden layer, after "
    "rescaling to its step length.",
    papers=(papers.MAGYARKUTI,),
    model_from=("pca-nn", "supervised-nn"),
)
