"""The peaks of `histograms`, and what it says of them."""

from collections.abc import Iterator
from typing import Any

from junctura.analyses.histograms.parameters import PeakParameters
from junctura.analyses.shared.trace_scan import TraceScan
from junctura.core.wording import counted
from junctura.traces.peaks.choice import PeakChoice
from junctura.traces.peaks.fit import Fit
from junctura.traces.peaks.late import LateSamples
from junctura.traces.peaks.measures import Peak

_NO_PEAK = (
    "A peak is reported only if batches of consecutive traces agree on it. A bump from a few "
    "traces, or one that runs into the floor, is not; a rare molecule may show after sorting."
)
_ON_BACKGROUND = (
    "A centre is that of the histogram, and its ± is from sampling alone. Tunnelling beside a "
    "plateau can raise it by up to 0.1 decade. The late centre is fitted far from the rupture, "
    "where tunnelling has faded: it is a flat plateau's own level, and a sloping one's lower end."
)
_SHOULDER = (
    "The histogram does not rise towards a peak marked as a shoulder. It improves the fit, but so "
    "would the skew of its neighbour: check it in the 2D histogram."
)


def choice_of(parameters: PeakParameters) -> PeakChoice | None:
    choice = PeakChoice(parameters.peaks, parameters.window("fit"))
    return None if choice == PeakChoice() else choice


def peak_rows(scan: TraceScan, peaks: list[Peak], fits: list[Fit]) -> list[dict[str, Any]]:
    samples = LateSamples(scan.traces, scan.found, scan.grid, scan.digitisers_g0, scan.instrument)
    rows = []
    for peak in peaks:
        fit = next(fit for fit in fits if peak.center_log_g0 in fit.centers)
        row: dict[str, Any] = {
            "kind": peak.kind,
            "center_log_g0": round(peak.center_log_g0, 5),
            "center_stderr_decades": _rounded(peak.center_stderr_decades),
            "conductance_g0": _rounded(10**peak.center_log_g0),
            "width_decades": round(peak.width_decades, 4),
            "effective_traces": round(peak.effective_traces),
        }
        if peak.kind == "molecular":
            late = samples.center_of(peak, fit)
            row |= {
                "late_center_log_g0": late and round(late.center_log_g0, 5),
                "late_stderr_decades": late and _rounded(late.stderr_decades),
                f"late_from_{scan.histograms.distance_unit}": late and late.beyond,
            }
        rows.append(row | ({"shoulder": True} if peak.shoulder else {}))
    return rows


def peak_notes(molecular: list[Peak], asked: int | None) -> Iterator[str]:
    if asked and len(molecular) < asked:
        supported = len(molecular) or "none"
        yield f"Asked for {counted(asked, 'peak')}, but the traces support {supported}."
    yield _ON_BACKGROUND if molecular else _NO_PEAK
    for peak in molecular:
        if peak.cut_off:
            yield (
                f"The range or window cuts off a flank of the peak at {peak.center_log_g0:.2f}. "
                "Its centre then depends on the background, and is less sure than its ± says."
            ).replace("-", "−")
    if any(peak.shoulder for peak in molecular):
        yield _SHOULDER


def headline(traces: int, peaks: list[Peak]) -> str:
    places = [
        f"{peak.center_log_g0:.2f} ± {max(peak.center_stderr_decades, 0.01):.2f}"
        + " (a shoulder)" * peak.shoulder
        for peak in peaks
        if peak.kind == "molecular"
    ]
    found = "no clear molecular peak"
    if places:
        found = f"{'a peak' if len(places) == 1 else 'peaks'} at log(G/G0) = {', '.join(places)}"
    for peak in peaks:
        if peak.kind == "gold":
            gold_g0 = 10**peak.center_log_g0
            error_g0 = gold_g0 * (10**peak.center_stderr_decades - 1)
            found += f"; gold at {gold_g0:.2f} ± {max(error_g0, 0.01):.2f} G0"
    return f"{counted(traces, 'trace')}: {found.replace('-', '−')}."


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
