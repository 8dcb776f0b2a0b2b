"""Histograms, fitted peaks and lengths of a selection of traces."""

from junctura.analyses.base import Analysis, Context, Result, Selection
from junctura.analyses.figures.histograms import figures
from junctura.analyses.histograms.parameters import HistogramParameters
from junctura.core.progress import share_of


def compute(selection: Selection, parameters: HistogramParameters, context: Context) -> Result:
    from junctura.analyses.histograms.result import result_of
    from junctura.analyses.shared.trace_scan import scan_selection

    scanning = share_of(context.progress, 0, 0.6)
    scan = scan_selection(selection, parameters, scanning, parameters.initial_length, context.share)
    context.progress(0.6, "Fitting peaks and measuring lengths")
    return result_of(scan, parameters)


ANALYSIS = Analysis(
    name="histograms",
    title="Histograms",
    description="Conductance histograms in 1D and 2D, fitted peaks, step and plateau lengths, "
    "and the correlation map.",
    takes="traces",
    parameters=HistogramParameters,
    compute=compute,
    figures=figures,
    method="Histograms were built from all selected traces on a logarithmic conductance axis. "
    "Peaks were fitted over a background, with standard errors from resampling whole "
    "traces.",
)
