"""What a trace analysis says of its input: every trace and sample, and what was left out."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from junctura.core.wording import counted
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0, Instrument

if TYPE_CHECKING:
    from junctura.analyses.shared.trace_scan import TraceScan

# A logarithmic amplifier never reads zero either, but its floor lies under this.
_HIGH_FLOOR_G0 = 3e-5
_FEW_TRACES = 0.15


def summarise(scan: "TraceScan") -> dict[str, Any]:
    marks, histograms, levels = scan.found.marks, scan.histograms, scan.levels
    samples = int(scan.selection.traces.lengths.sum())
    flagged = np.any(list(scan.flags.values()), axis=0)
    summary = {
        "traces": len(marks),
        "samples": samples,
        "traces_used": histograms.traces,
        "traces_aligned": histograms.aligned_traces,
        # Each sample is in exactly one of these.
        "sample_counts": {
            "in_range": int(marks["in_range"].sum()),
            "below_range": int(marks["below_range"].sum()),
            "above_range": int(marks["above_range"].sum()),
            "after_end": int(marks["after_end"].sum()),
            "zero": int(marks["zeros"].sum()),
            "negative": int(marks["negative"].sum()),
            "missing": int(marks["missing"].sum()),
            "in_unreadable_traces": samples - int(scan.traces.lengths.sum()),
        },
        "quality": {"ok": int((~flagged).sum())}
        | {reason: int(rows.sum()) for reason, rows in scan.flags.items() if rows.any()},
        "instrument": _estimates(scan.instrument),
        "settings": {
            "align_g0": _rounded(levels.align_g0),
            "log_g_min": scan.grid.log_g_min,
            "log_g_max": scan.grid.log_g_max,
            "distance_unit": histograms.distance_unit,
            f"rest_{histograms.distance_unit}": _rounded(levels.rest),
        },
        "notes": [*_left_out(scan), *_distance_notes(scan), *_instrument_notes(scan)],
    }
    if len(scan.instruments) > 1:
        summary["instruments"] = [
            {"source": name} | _estimates(each) for name, each in scan.instruments.items()
        ]
    return summary


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.3g}")


def _estimates(instrument: Instrument) -> dict[str, float | None]:
    hidden = ("highest_g0", "contact_g0")
    return {name: _rounded(value) for name, value in vars(instrument).items() if name not in hidden}


def _left_out(scan: "TraceScan") -> Iterator[str]:
    marks, histograms = scan.found.marks, scan.histograms
    if after_end := int(marks["after_end"].sum()):
        resolved = marks["after_end_resolved"]
        yield (
            "Traces end once they rest at the noise floor or close for good. That left out "
            f"{counted(after_end, 'positive sample')}, of which {int(resolved.sum()):,} lay "
            "between the noise and contact. Set `end_at_floor=false` to keep them."
        )
    if unused := len(marks) - histograms.traces:
        yield f"The histograms lack {counted(unused, 'trace')} with no usable sample in range."
    if unaligned := histograms.traces - histograms.aligned_traces:
        yield (
            f"The 2D histogram lacks {counted(unaligned, 'trace')} with no fall through "
            f"{scan.levels.align_g0:.3g} G0."
        )
    if gaps := int(marks["has_gaps"].sum()):
        yield (
            f"Over 5% of the samples above the floor are missing from {counted(gaps, 'trace')}. "
            "Their histograms lack those counts, which can change a class. `quality` marks them."
        )
    if making := int(marks["making"].sum()):
        yield (
            f"Read backwards, from contact outwards: {counted(making, 'trace')} recorded from "
            "open to closed."
        )


def _distance_notes(scan: "TraceScan") -> Iterator[str]:
    if scan.histograms.distance_unit == "samples":
        partly = np.isfinite(scan.traces.step_nm[scan.traces.lengths > 1]).any()
        lack = "Only some traces have a distance axis" if partly else "There is no distance axis"
        yield f"{lack}, so all distances are in samples. The read option `step_nm` gives nm."
    if scan.rescaled:
        yield (
            "Steps differ among the traces. Each trace's own histogram is scaled to the median "
            "step; the 1D and 2D histograms count samples, so finer steps weigh more there."
        )


def _floor_may_be_plateau(scan: "TraceScan") -> bool:
    marks, resolved_g0 = scan.found.marks, scan.instrument.resolved_g0 or 0
    estimated = any(each.resolved_g0 == resolved_g0 for each in scan.instruments.values())
    reach_zero = np.mean(marks["negative"] + marks["zeros"] > 0)
    return bool(estimated and resolved_g0 > _HIGH_FLOOR_G0 and reach_zero < _FEW_TRACES)


def _instrument_notes(scan: "TraceScan") -> Iterator[str]:
    instrument, several = scan.instrument, len(scan.instruments) > 1
    if instrument.contact_g0 != GOLD_CONTACT_G0:
        yield (
            f"{'Some' if several else 'The'} traces never reach a gold plateau, so a junction "
            f"counts as closed above {instrument.contact_g0:.3g} G0, a level that they do cross."
        )
    if instrument.resolved_g0 is None:
        yield "The traces never settle at a noise floor, so none was estimated."
    if _floor_may_be_plateau(scan):
        yield (
            f"The level at which traces end was taken for the noise floor, so all under "
            f"{instrument.resolved_g0:.2g} G0 is left out. It is high, and hardly ever reads zero "
            "or less: if the records end on a plateau, set a lower `noise_floor_g0`."
        )
    floors = [each.resolved_g0 for each in scan.instruments.values() if each.resolved_g0]
    if floors and max(floors) > 1.5 * min(floors):
        yield (
            f"The noise reaches {min(floors):.2g} G0 in one part of the selection and "
            f"{max(floors):.2g} G0 in another. The default range is what all parts resolve."
        )
    # Noise that was rectified lies above zero without any offset.
    telling = 0.5 if scan.found.marks["negative"].any() else 3
    for name, each in scan.instruments.items():
        if each.offset_g0 and each.noise_g0 and abs(each.offset_g0) > telling * each.noise_g0:
            yield (
                f"Open junctions{f' in {name}' if several else ''} read {each.offset_g0:.2g} G0, "
                "not zero. If that is the amplifier's offset, subtract it with the read option "
                f"`offset_g0={each.offset_g0:.2g}` (added to any offset already given)."
            )
    step_g0 = instrument.digitiser_step_g0
    if step_g0 and step_g0 > 0.01 * 10**scan.grid.log_g_min:
        yield (
            f"The digitiser's steps are {step_g0:.2g} G0. Samples are spread over their step "
            "before binning, so that the steps leave no comb in the histograms."
        )
