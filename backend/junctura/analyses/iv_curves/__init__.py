"""I–V sweeps: histograms, rectification, transition voltages and single-level fits."""

from junctura.analyses.base import (
    Analysis,
    Example,
    ExampleData,
    Role,
    Shortcut,
    lazy_import,
)
from junctura.analyses.iv_curves.figures import figures
from junctura.analyses.iv_curves.schema import IvParameters

ANALYSIS = Analysis(
    name="iv-curves",
    title="I–V curves",
    description="Histograms of current and differential conductance, the mean curve, "
    "rectification, transition voltages and single-level fits of bias sweeps.",
    takes="traces",
    parameters=IvParameters,
    compute=lazy_import(f"{__name__}.compute:compute_iv_curves"),
    example=Example(data=ExampleData.SWEEPS),
    figures=figures,
    measurements=("sweep",),
    method="Recordings were cut into sweeps at the turning points of the bias, and each sweep's "
    "current at zero bias was subtracted. Transition voltages were taken at the minimum of "
    "ln(|I|/V²). Full sweeps were fitted with the Landauer current through one Lorentzian level "
    "of full width Γ_L + Γ_R that shifts with the bias in proportion to the asymmetry of its "
    "couplings. Standard errors of medians treat each junction as one draw.",
    shortcut=Shortcut(Role.SWEEP_OVERVIEW, "Analyse the I–V curves"),
)
