"""I–V sweeps: histograms, rectification, transition voltages and single-level fits."""

from typing import Literal

from pydantic import Field

from junctura.analyses.base import ADVANCED, Analysis, Context, Parameters, Result, Selection
from junctura.analyses.iv_curves.figures import figures


class IvParameters(Parameters):
    temperature_k: float = Field(
        300, ge=0, le=1000, title="Temperature (K)", description="For the single-level fits."
    )
    rectification_bias_v: float | None = Field(
        None,
        gt=0,
        le=100,
        title="Rectification at (V)",
        description="Empty: 90% of the bias that the sweeps reach either way.",
    )
    flagged: Literal["leave-out", "keep"] = Field(
        "leave-out",
        title="Flagged sweeps",
        description="Whether sweeps that broke, jumped or saturated are measured and drawn too.",
    )
    jump_factor: float = Field(
        4,
        ge=1.2,
        le=1e6,
        title="Jump factor",
        description="A sweep is flagged if I/V changes at once by this factor.",
        json_schema_extra=ADVANCED,
    )
    saturation_a: float | None = Field(
        None,
        gt=0,
        le=10,
        title="Amplifier limit (A)",
        description="A sweep that reaches it is flagged. Empty: only those with a flat top are.",
        json_schema_extra=ADVANCED,
    )


def compute(selection: Selection, parameters: IvParameters, context: Context) -> Result:
    from junctura.analyses.iv_curves.result import result_of

    return result_of(selection, parameters, context.progress)


ANALYSIS = Analysis(
    name="iv-curves",
    title="I–V curves",
    description="Histograms of current and differential conductance, the mean curve, "
    "rectification, transition voltages and single-level fits of bias sweeps.",
    takes="traces",
    parameters=IvParameters,
    compute=compute,
    figures=figures,
    measurements=("sweep",),
    method="Recordings were cut into sweeps at the turning points of the bias, and each sweep's "
    "current at zero bias was subtracted. Transition voltages were taken at the minimum of "
    "ln(|I|/V²). Full sweeps were fitted with the Landauer current through one Lorentzian level "
    "of full width Γ_L + Γ_R that shifts with the bias in proportion to the asymmetry of its "
    "couplings. Standard errors of medians treat each junction as one draw.",
)
