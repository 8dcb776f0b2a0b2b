"""What a fitted Gaussian measures, with its standard error, and whether it is a plateau."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from junctura.core.arrays import Float64Array
from junctura.traces.histograms.instrument import Instrument
from junctura.traces.histograms.records import bin_centers
from junctura.traces.histograms.scan import BATCHES, Scan
from junctura.traces.peaks.fit import BatchedHistogram, GaussianFit

PeakKind = Literal["molecular", "gold"]
BIN_DECADES = 0.035
_MOLECULAR_LOG_G = (-np.inf, -0.25)  # The range in which molecular peaks are sought.
MIN_PEAK_TRACES = {"molecular": 10, "gold": 3}  # Of a peak's `effective_traces`.
_MIN_OWN_SHARE = {"molecular": 0.1, "gold": 0.3}
_ABOVE_NOISE_DECADES = 0.3  # A peak lies at least so far above the top of the noise.
_MAX_WIDTH_DECADES = 0.8  # Anything wider is the whole span of tunnelling.
_TRACES_PER_BATCH = 100  # Smaller batches are merged in pairs, so that they outlast a drift.
_SETTLED_SAMPLES = 25  # Traces with fewer at the floor do not show the amplifier's offset.


@dataclass(frozen=True)
class Peak:
    kind: PeakKind
    center_log_g0: float
    center_stderr_decades: float  # The centre ± 1.96 of these is its 95% interval.
    width_decades: float  # The Gaussian's standard deviation.
    # How many equal contributions would be as evenly shared as the real ones.
    effective_traces: float
    samples_per_trace: float  # Its area: the mean length of the plateau, over all traces.
    # How much of the histogram at the centre is the peak's own, and not background or neighbours.
    own_share: float
    cut_off: bool  # The fit ends within two widths of the centre.
    # The histogram does not rise towards it: it was fitted only because it was asked for.
    shoulder: bool = False
    # False for a Gaussian that is there only because the user asked for so many.
    supported: bool = True


def trusted_range(
    scan: Scan, instrument: Instrument, within: tuple[float, float] = _MOLECULAR_LOG_G
) -> tuple[float, float]:
    """Whatever range was asked for, neither the floor nor saturation is searched."""
    edges = scan.histograms.log_g_edges
    noise = np.log10(instrument.resolved_g0 or 1e-30)
    saturation = np.log10(0.93 * (instrument.saturation_g0 or 1e30))
    return max(edges[0], noise, within[0]), min(edges[-1], saturation, within[1])


def batched_histogram(
    scan: Scan, bin_decades: float = BIN_DECADES, batches: int = 0
) -> BatchedHistogram:
    edges, batches = scan.histograms.log_g_edges, batches or len(scan.batches)
    merged = int(np.clip(round(bin_decades / (edges[1] - edges[0])), 1, len(edges) // 2))
    edges = edges[::merged]
    counts = scan.batches[:, : (len(edges) - 1) * merged]
    counts = counts.reshape(batches, -1, counts.shape[1]).sum(axis=1)
    counts = counts.reshape(batches, -1, merged) @ np.ones(merged)
    traces = scan.batch_traces.reshape(batches, -1).sum(axis=1, dtype=np.float64)
    log_g, per_decade = bin_centers(edges), counts / np.diff(edges)
    density = per_decade.sum(axis=0) / traces.sum()
    # What leaving each batch out would do: the jackknife.
    without = (per_decade.sum(axis=0) - per_decade) / (traces.sum() - traces).clip(1)[:, None]
    share = np.interp(log_g, bin_centers(scan.log_g_edges), scan.tunnelling_share)
    return BatchedHistogram(log_g, density, (without - density) * np.sqrt(1 - 1 / batches), share)


def correct_for_offset(
    histogram: BatchedHistogram, scan: Scan, instrument: Instrument
) -> BatchedHistogram:
    """A negative offset hurries a decay through the lowest decades, which looks like a rise."""
    offset_g0 = -min(instrument.offset_g0 or 0, 0)
    marks = scan.marks[:: 1 + len(scan.marks) // 500]
    at_floor = marks["after_end"] + marks["negative"] + marks["zeros"] + marks["below_range"]
    # Records that are cut as they pass zero may be on their way to a lower level.
    if np.median(at_floor) < _SETTLED_SAMPLES:
        offset_g0 += 2 * (instrument.resolved_g0 or 0)
    stretch = 1 + offset_g0 / 10**histogram.log_g
    return replace(
        histogram, density=histogram.density * stretch, deviations=histogram.deviations * stretch
    )


def measure_peaks(
    scan: Scan, fit: GaussianFit, kind: PeakKind, bin_decades: float = BIN_DECADES
) -> list[Peak]:
    peaks, errors = [], _center_stderrs(scan, fit, bin_decades)
    gaussians = np.column_stack([fit.heights, fit.centers, fit.widths, errors])
    for height, center, width, error in gaussians.tolist():
        shares = _trace_contributions(scan, fit, center, width)
        effective = shares.sum() ** 2 / (shares @ shares) if shares.any() else 0
        area = height * width * np.sqrt(2 * np.pi)
        own = height / max(np.interp(center, fit.log_g, fit.total), height, 1e-30)
        cut_off = not fit.log_g[0] + 2 * width < center < fit.log_g[-1] - 2 * width
        peaks.append(
            Peak(kind, center, error, width, float(effective), float(area), float(own), cut_off)
        )
    return peaks


def is_plateau(
    scan: Scan,
    fit: GaussianFit,
    peak: Peak,
    limits: tuple[float, float],
    instrument: Instrument,
    is_at_concavity: bool = False,
) -> bool:
    """False for a peak that the floor, the amplifier or the end of the records could make."""
    center, width = peak.center_log_g0, peak.width_decades
    # Fitted plateaus vouch for a peak at a concavity, so less of its low flank need show.
    lowest = limits[0] + (1 if is_at_concavity else 1.7) * width
    lowest = max(lowest, np.log10(instrument.resolved_g0 or 1e-30) + _ABOVE_NOISE_DECADES)
    if (
        not (lowest < center < limits[1] - width and is_prominent(peak))
        or width > _MAX_WIDTH_DECADES
    ):
        return False
    # A sample or two from each trace is the amplifier settling.
    if peak.samples_per_trace * scan.histograms.traces < 1.5 * peak.effective_traces:
        return False
    # A plateau is left for a lower level. Traces that stop there show a floor, or were cut.
    edges = scan.log_g_edges
    stopped = np.flatnonzero(~scan.marks["rested"])
    below = max(int(np.searchsorted(edges, center - 2.5 * width)), 1)
    stopped = stopped[~scan.counts[stopped, :below].any(axis=1)]
    shares = _trace_contributions(scan, fit, center, width)
    return bool(shares[stopped].sum() < 0.5 * shares.sum())


def is_prominent(peak: Peak) -> bool:
    enough = peak.effective_traces >= MIN_PEAK_TRACES[peak.kind]
    return enough and peak.own_share > _MIN_OWN_SHARE[peak.kind]


def is_part_of_another(peak: Peak, peaks: list[Peak], widths: float = 1.0) -> bool:
    """True within `widths` times the sum of its own and a larger peak's width.

    A small or poorly located peak is the larger one's noise or skew, up to 3 times that sum.
    """
    is_poorly_located = peak.center_stderr_decades > 0.4 * peak.width_decades
    for other in peaks:
        is_minor = is_poorly_located or other.samples_per_trace > 15 * peak.samples_per_trace
        reach = (3 if is_minor else widths) * (other.width_decades + peak.width_decades)
        is_near = abs(other.center_log_g0 - peak.center_log_g0) < reach
        if is_near and other.samples_per_trace > peak.samples_per_trace:
            return True
    return False


def _center_stderrs(scan: Scan, fit: GaussianFit, bin_decades: float) -> Float64Array:
    batches = len(scan.batches)
    if batches == BATCHES and scan.histograms.traces < _TRACES_PER_BATCH * batches:
        batches //= 2
    histogram = batched_histogram(scan, bin_decades, batches).between(fit.log_g[0], fit.log_g[-1])
    # Student's 97.5% point over the normal one, since the error is itself an estimate.
    widening = 1 + 1.21 / (batches - 1) + 1.5 / (batches - 1) ** 2
    errors = widening * histogram.stderr(fit.center_sensitivities)
    # Nothing places a peak within the one bin that holds it.
    bin_width = fit.log_g[1] - fit.log_g[0]
    return np.where(fit.widths < 0.6 * bin_width, np.hypot(errors, bin_width / 2), errors)


def _trace_contributions(scan: Scan, fit: GaussianFit, center: float, width: float) -> Float64Array:
    """Each trace's samples near the centre, beyond its share of the background."""
    edges = scan.log_g_edges
    overlap = np.diff(edges.clip(center - 2 * width, center + 2 * width))
    near = np.flatnonzero(overlap)
    bins = slice(near[0], near[-1] + 1)
    weights = overlap[bins] / overlap.max()
    background = weights @ np.interp(bin_centers(edges)[bins], fit.log_g, fit.background)
    samples = scan.counts[:, bins] @ weights.astype(np.float32)
    return (samples - max(background, 0) * (edges[1] - edges[0])).clip(0).astype(np.float64)
