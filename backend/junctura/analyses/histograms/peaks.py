"""The peaks of `histograms`, and what it says of them."""

from collections.abc import Iterator
from typing import Any

from junctura.analyses.shared.levels import distinct_levels, verdict_phrase
from junctura.core.wording import counted
from junctura.traces.classification.verdict import Level, Verdict
from junctura.traces.peaks.finding import PeakChoice
from junctura.traces.peaks.measures import Peak

_NO_PEAK = (
    "A peak is reported only if batches of consecutive traces agree on it. A bump from a few "
    "traces, or one that runs into the floor, is not; a rare molecule may show after sorting."
)
_ON_BACKGROUND = (
    "A peak's centre is the histogram's own, and its ± is from sampling alone. A histogram weighs "
    "each trace by its samples, and tunnelling hides low plateaus for longer, so the peak can lie "
    "0.1 to 0.25 decade above the molecule's level, in which each trace counts once."
)
_SHOULDER = (
    "The histogram does not rise towards a peak marked as a shoulder. It improves the fit, but so "
    "would the skew of its neighbour: check it in the 2D histogram."
)


def level_under(peak: Peak, verdict: Verdict | None) -> Level | None:
    """The nearest, if their widths overlap."""
    levels = distinct_levels(verdict) if verdict else []
    apart = ((abs(level.log_g0 - peak.center_log_g0), level) for level in levels)
    near = [(gap, level) for gap, level in apart if gap < peak.width_decades + level.spread_decades]
    return min(near, key=lambda pair: pair[0])[1] if near else None


def peak_rows(peaks: list[Peak], verdict: Verdict | None) -> list[dict[str, Any]]:
    rows = []
    for peak in peaks:
        row: dict[str, Any] = {
            "kind": peak.kind,
            "center_log_g0": round(peak.center_log_g0, 5),
            "center_stderr_decades": _rounded(peak.center_stderr_decades),
            "conductance_g0": _rounded(10**peak.center_log_g0),
            "width_decades": round(peak.width_decades, 4),
            "effective_traces": round(peak.effective_traces),
        }
        if peak.kind == "molecular":
            level = level_under(peak, verdict)
            row |= {"level_log_g0": level and round(level.log_g0, 3), "supported": peak.supported}
        rows.append(row | ({"shoulder": True} if peak.shoulder else {}))
    return rows


def peak_notes(
    molecular: list[Peak], asked: PeakChoice | None, verdict: Verdict | None
) -> Iterator[str]:
    supported = sum(peak.supported for peak in molecular)
    if asked and supported < (count := asked.count or len(molecular)):
        yield (
            f"Asked for {counted(count, 'peak')}, but the traces support {supported or 'none'}. "
            "A Gaussian marked as unsupported fits the background, noise or a neighbour's skew: "
            "do not quote it as a conductance."
        )
    yield _ON_BACKGROUND if supported else _NO_PEAK
    for peak in molecular:
        if verdict and peak.supported and not level_under(peak, verdict):
            yield (
                f"No level goes with the peak at {peak.center_log_g0:.2f}. A few long plateaus can "
                "make such a peak, and so can a molecule too near the amplifier's saturation to be "
                "told from the contact. Look at the traces, or at the notes of `sort`."
            ).replace("-", "−")
        if peak.cut_off and peak.supported:
            yield (
                f"The range or window cuts off a flank of the peak at {peak.center_log_g0:.2f}. "
                "Its centre then depends on the background, and is less sure than its ± says."
            ).replace("-", "−")
    if any(peak.shoulder for peak in molecular):
        yield _SHOULDER


def headline(traces: int, peaks: list[Peak], verdict: Verdict | None) -> str:
    places = [
        f"{peak.center_log_g0:.2f} ± {max(peak.center_stderr_decades, 0.01):.2f}"
        + " (a shoulder)" * peak.shoulder
        + " (unsupported)" * (not peak.supported)
        for peak in peaks
        if peak.kind == "molecular"
    ]
    found = "no clear molecular peak"
    if places:
        found = f"histogram {'peak' if len(places) == 1 else 'peaks'} at {', '.join(places)}"
    if verdict:
        found = f"{verdict_phrase(verdict)}; {found}"
    for peak in peaks:
        if peak.kind == "gold":
            gold_g0 = 10**peak.center_log_g0
            error_g0 = gold_g0 * (10**peak.center_stderr_decades - 1)
            found += f"; gold at {gold_g0:.2f} ± {max(error_g0, 0.01):.2f} G0"
    return f"{counted(traces, 'trace')}: {found.replace('-', '−')}."


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
