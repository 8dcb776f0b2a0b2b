"""Traces as vectors about a reference trace, and the arms or clusters that they form."""

from junctura.analyses.base import Analysis, Context, Result, Selection
from junctura.analyses.shared import papers
from junctura.analyses.vector_classification.figures import figures
from junctura.analyses.vector_classification.schema import VectorParameters, VectorSummary


def compute(
    selection: Selection, parameters: VectorParameters, context: Context
) -> Result[VectorSummary]:
    from junctura.analyses.vector_classification.compute import classify_vectors

    return classify_vectors(selection, parameters, context)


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
