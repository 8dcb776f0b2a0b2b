"""What `making-traces` says of a whole selection."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.shared.trace_scan import TraceScan
from junctura.core.wording import counted
from junctura.traces.histograms.counts import centers
from junctura.traces.histograms.quality import OK
from junctura.traces.uncertainty import median_stderr

_FEW_PAIRS = 100
# Neighbouring cycles are alike, so errors treat the pairs as this many consecutive batches.
_BATCHES = 32


def summarise(
    table: pl.DataFrame,
    pairs: pl.DataFrame,
    meet: NDArray[np.bool_],
    arrays: Mapping[str, NDArray[Any]],
    scan: TraceScan,
) -> dict[str, Any]:
    unit, usable = scan.histograms.distance_unit, int((pairs["pair_quality"] == OK).sum())
    snap_back = pairs[f"snap_back_{unit}"].drop_nulls().to_numpy()
    # If most are only bounds, the few that are known are the small ones.
    is_known = 2 * len(snap_back) > usable
    least: Any = pairs.select(pl.coalesce("^snap_back.*$").median()).item()
    # Leaving out the pairs with a high bound would lower it.
    median = max(float(np.median(snap_back)), least) if is_known else None
    stated = f"{median:.3g}" if is_known else least and f"at least {least:.3g}"
    batches = np.arange(len(snap_back)) * _BATCHES // max(len(snap_back), 1)
    methods = ["turning point"] * bool(meet.any()) + ["tunnelling"] * bool((~meet).any())
    summary = {
        "headline": counted(usable, "pair")
        + " of a breaking and a making trace"
        + (f"; median snap-back {stated} {unit}." if stated else "."),
        "pairs": usable,
        "traces": len(table),
        f"snap_back_{unit}": median,
        f"snap_back_stderr_{unit}": median_stderr(snap_back, batches) if is_known else None,
        f"snap_back_at_least_{unit}": least if len(snap_back) < usable else None,
        "snap_back_pairs": len(snap_back),
        "snap_back_from": " and ".join(methods),
        "strongest_correlation": _strongest(arrays, np.log10(scan.levels.contact_g0)),
        "pair_quality": dict(sorted(table["pair_quality"].value_counts().iter_rows())),
    }
    return summary | {"notes": list(_notes(summary, unit))}


def _strongest(arrays: Mapping[str, NDArray[Any]], contact_log_g: float) -> dict[str, float]:
    """Below the contact, whose bins follow the depth of the push."""
    log_g = centers(arrays["log_g_edges"])
    below = max(int((log_g < contact_log_g).sum()), 1)
    same, control = (arrays[n][:below, :below] for n in ("correlation", "control_correlation"))
    making, breaking = np.unravel_index(np.abs(same).argmax(), same.shape)
    return {
        "correlation": float(same[making, breaking]),
        "breaking_log_g0": float(log_g[breaking]),
        "making_log_g0": float(log_g[making]),
        "largest_in_control": float(np.abs(control).max()),
    }


def _notes(summary: dict[str, Any], unit: str) -> Iterator[str]:
    pairs, strongest = summary["pairs"], summary["strongest_correlation"]
    yield "Each selected trace's partner was taken from the whole dataset."
    if others := [f"{n:,} {why}" for why, n in summary["pair_quality"].items() if why != OK]:
        yield f"Left out, and marked in `pair_quality`: {'; '.join(others)}."
    if pairs < _FEW_PAIRS:
        yield f"With only {counted(pairs, 'pair')}, the correlation map is mostly chance."
    elif abs(strongest["correlation"]) < 1.5 * strongest["largest_in_control"]:
        yield (
            "A breaking trace correlates hardly more with its own making trace than with the "
            "next cycle's. The map shows chance or drift, and no memory of the junction."
        )
    if lacking := pairs - summary["snap_back_pairs"]:
        yield (
            f"{lacking:,} of {pairs:,} pairs share no stretch of tunnelling, so they have only a "
            f"lower bound, `snap_back_at_least_{unit}`. Large snap-backs, which open the gap "
            "beyond the noise floor, are among them."
        )
    if unit == "samples":
        yield (
            "There is no distance axis, so the snap-back is in samples. It holds only if the "
            "electrodes move as fast either way."
        )
