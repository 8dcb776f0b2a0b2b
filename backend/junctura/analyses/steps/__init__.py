"""Every plateau of every pull, from the step model. See docs/steps.md."""

from junctura.analyses.base import Analysis, Context, Result, Selection
from junctura.analyses.shared.parameters import TraceParameters
from junctura.analyses.steps.figures import figures
from junctura.analyses.steps.schema import StepsSummary


def compute(
    selection: Selection, parameters: TraceParameters, context: Context
) -> Result[StepsSummary]:
    from junctura.analyses.steps.compute import list_plateaus

    return list_plateaus(selection, parameters, context)


ANALYSIS = Analysis(
    name="steps",
    title="Plateaus and steps",
    description="Fits each trace as tunnelling and plateaus, and lists every plateau with its "
    "level, slope, start and length.",
    takes="traces",
    parameters=TraceParameters,
    compute=compute,
    figures=figures,
    method="From the rupture on, each trace was fitted as curved tunnelling, sloping plateaus and "
    "the noise floor in parallel. A plateau's level is its own conductance halfway along it, and a "
    "class's level is the mean over its traces.",
)
