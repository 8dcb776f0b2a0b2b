"""What is amiss with each trace. Flagged traces are kept."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.traces.histograms.defaults import choose_levels, has_distance
from junctura.traces.histograms.instrument import GOLD_CONTACT_G0, Instrument, estimate_instrument
from junctura.traces.histograms.scan import scan
from junctura.traces.traceset import TraceSet

OK = "ok"
# Less than either near 1 G0 is a fall through it, not a plateau.
_GOLD_SAMPLES = 3
_GOLD_NM = 0.01
# Among fewer making traces than this, they are pulls gone wrong rather than what was selected.
_MAKING_SHARE = 0.2


def quality_flags(traces: TraceSet) -> pl.Series:
    """For each trace, "ok" or the reasons why not."""
    instrument = estimate_instrument(traces)
    marks = scan(traces, choose_levels(traces, instrument), in_nm=has_distance(traces)).marks
    return describe_flags(find_flags(traces, marks, instrument))


def find_flags(
    traces: TraceSet, marks: NDArray[Any], instrument: Instrument
) -> dict[str, NDArray[np.bool_]]:
    """The traces that each reason applies to."""
    filled = marks["missing"] < traces.lengths
    short_step = marks["gold_samples"] < _GOLD_SAMPLES
    if has_distance(traces):
        short_step |= marks["gold_length"] < _GOLD_NM
    # An amplifier that cannot reach 1 G0 says nothing of the contact.
    shows_gold = instrument.contact_g0 == GOLD_CONTACT_G0
    return {
        "no samples": ~filled,
        "never closes": filled & ~marks["closes"],
        "never opens": filled & ~marks["opens"],
        "closes again": marks["closes_again"],
        "closes instead of opening": marks["making"]
        & (marks["making"].sum() < _MAKING_SHARE * filled.sum()),
        "no gold plateau": (marks["rupture"] >= 0) & marks["opens"] & short_step & shows_gold,
        "missing samples": marks["has_gaps"],
    }


def describe_flags(flags: dict[str, NDArray[np.bool_]]) -> pl.Series:
    codes = sum(applies.astype(np.uint32) << bit for bit, applies in enumerate(flags.values()))
    texts = [
        "; ".join(reason for bit, reason in enumerate(flags) if code >> bit & 1) or OK
        for code in range(1 << len(flags))
    ]
    return pl.Series("quality", texts).gather(np.asarray(codes))
