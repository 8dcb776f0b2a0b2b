"""Histograms, fitted peaks and lengths of a selection of traces."""

from junctura.analyses.base import Analysis, Example, Role, Shortcut, lazy_import
from junctura.analyses.histograms.figures import figures
from junctura.analyses.histograms.schema import HistogramParameters, HistogramSummary
from junctura.analyses.shared.papers import LEVELS_METHOD


def _method(summary: HistogramSummary) -> str:
    peaks = (
        "Histograms were built from all selected traces on a logarithmic conductance axis. Peaks "
        "were fitted over a background, with standard errors from resampling whole traces."
    )
    return f"{peaks} {LEVELS_METHOD}" if "levels" in summary else peaks


ANALYSIS = Analysis(
    name="histograms",
    title="Histograms",
    description="Conductance histograms in 1D and 2D, fitted peaks, molecular levels, step "
    "and plateau lengths, and the correlation map.",
    takes="traces",
    parameters=HistogramParameters,
    compute=lazy_import(f"{__name__}.compute:compute_histograms"),
    example=Example({"plateau_log_g_min": -5}),
    benchmark=Example(),
    figures=figures,
    method=_method,
    shortcut=Shortcut(
        Role.TRACE_OVERVIEW,
        "Make the histograms",
        figures=("histogram-1d", "histogram-2d", "drift"),
    ),
)
