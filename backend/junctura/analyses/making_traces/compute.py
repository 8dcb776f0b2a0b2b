"""Pairs the traces of a `making-traces` run, and measures their correlation and snap-back."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from junctura.analyses.base import Context, Result, Selection
from junctura.analyses.making_traces.schema import (
    CorrelationPeak,
    MakingParameters,
    MakingSummary,
    SnapBackMedians,
)
from junctura.analyses.shared.scan import TraceScan, scan_selection
from junctura.analyses.shared.uncertainty import median_stderr
from junctura.core.arrays import BoolArray, IntArray, NamedArrays
from junctura.core.errors import InputError
from junctura.core.notes import Note
from junctura.core.progress import subprogress
from junctura.core.spool import even_slice
from junctura.core.threads import one_thread
from junctura.core.wording import counted
from junctura.traces.cycles.pairing import find_partners, open_travel, snap_back_from_tunnelling
from junctura.traces.histograms.quality import OK
from junctura.traces.histograms.records import bin_centers, correlation_map

# Pairs kept for the figure: four pages of three.
_EXAMPLE_PAIRS = 12
_EXAMPLE_POINTS = 500
# With fewer, the correlation map is mostly noise.
_MIN_PAIRS = 100
# Neighbouring cycles are alike, so errors treat the pairs as this many consecutive batches.
_STDERR_BATCHES = 32


def compute_pairs(
    selection: Selection, parameters: MakingParameters, context: Context
) -> Result[MakingSummary]:
    whole, progress = selection.whole or selection, context.progress
    making = whole.columns["direction"].eq_missing("making").to_numpy()
    partners, selected_rows = (
        find_partners(whole.ids.hstack(whole.columns)),
        _row_indices(whole, selection),
    )
    paired = partners.rows[selected_rows] >= 0
    pulls, pair_index = np.unique(
        np.where(making[selected_rows], partners.rows[selected_rows], selected_rows)[paired],
        return_inverse=True,
    )
    if not len(pulls):
        raise InputError(_explain_no_pairs(making))
    rows = np.r_[pulls, partners.rows[pulls]]
    columns = whole.columns.select(pl.col("^(file|problem)$"))[rows]
    both = Selection(whole.ids[rows], columns, whole.traces.take(rows))
    scan = scan_selection(both, parameters, subprogress(progress, 0, 0.6))

    at_turning_point = partners.meet[pulls]
    if parameters.snap_back_from != "auto":
        at_turning_point = np.full(len(pulls), parameters.snap_back_from == "turning-point")
    pairs = _pair_table(scan, at_turning_point)
    usable = (pairs["pair_quality"] == OK).to_numpy()
    if not usable.any():
        causes = ", ".join(pairs["pair_quality"].unique().sort())
        raise InputError(f"No pair both breaks and closes again ({causes}). Check the unit.")
    progress(0.6, "Correlating")
    arrays = _correlation_arrays(scan, usable) | _example_arrays(scan, pairs, usable)
    arrays["pair_rows"] = np.flatnonzero(paired)[np.unique(pair_index, return_index=True)[1]]
    for name, first in (("breaking_", 0), ("making_", len(pulls))):
        arrays |= scan.histograms_of(first + np.flatnonzero(usable)).to_arrays(name)

    missing = pl.Series(np.where(making[selected_rows], "no breaking trace", "no making trace"))
    partner = whole.ids["trace"].gather(_scatter(paired, partners.rows[selected_rows][paired]))
    pair_columns = pairs[_scatter(paired, pair_index)]
    table = selection.ids.with_columns(partner_trace=partner).hstack(pair_columns)
    table = table.with_columns(pl.col("pair_quality").fill_null(missing))
    summary = _summarise(table, pairs, at_turning_point, arrays, scan)
    notes = list(_notes(summary, scan.histograms.distance_unit))
    return Result(summary, table, arrays, notes=notes)


def _row_indices(whole: Selection, selection: Selection) -> IntArray:
    numbered = whole.ids.with_row_index("in_whole")
    joined = selection.ids.join(numbered, whole.ids.columns, "left", maintain_order="left")
    return joined["in_whole"].to_numpy().astype(np.int64)


def _scatter(chosen: BoolArray, values: IntArray) -> pl.Series:
    """`values` in the chosen places, and null in the others."""
    nulls = pl.repeat(None, len(chosen), dtype=pl.Int64, eager=True)
    return nulls.scatter(np.flatnonzero(chosen), values)


def _explain_no_pairs(making: BoolArray) -> str:
    if not making.any():
        return (
            "These files hold no making traces. Give a continuous recording, whole cycles, or the "
            "files of closing traces too."
        )
    return (
        "No selected trace has a partner that is known to be of the same cycle. Files of pulls and "
        "of pushes pair up if they hold as many traces, and their names differ only in a word "
        "such as `pull` and `push`."
    )


def _pair_table(scan: TraceScan, at_turning_point: BoolArray) -> pl.DataFrame:
    """The scan holds the pulls, and then their pushes."""
    unit, step = scan.histograms.distance_unit, scan.histograms.step
    pull, push = np.split(scan.found.marks, 2)
    problems = {
        "breaking trace does not break": (pull["rupture"] < 0) | ~pull["opens"] | pull["making"],
        "making trace does not close": (push["rupture"] < 0) | ~push["making"],
        "closes before the push": pull["closes_again"],
    }
    quality = np.select(list(problems.values()), list(problems), OK)
    usable = quality == OK
    pull_travel, push_travel = np.split(open_travel(scan.traces, scan.found.marks, unit == "nm"), 2)
    snap_back, lower_bound = (
        np.where(usable & at_turning_point, push_travel - pull_travel, np.nan),
        np.full(len(at_turning_point), np.nan),
    )
    if (matched := usable & ~at_turning_point).any():
        pulls, pushes = (counts[matched] for counts in np.split(scan.counts, 2))
        found = snap_back_from_tunnelling(pulls, pushes, scan.log_g_edges, scan.levels.contact_g0)
        snap_back[matched], lower_bound[matched] = step * np.array(found)
    values = {
        "snap_back": snap_back,
        "snap_back_at_least": lower_bound,
        "making_length": np.where(usable, push["length"], np.nan).astype(np.float64),
    }
    columns = {f"{name}_{unit}": column.round(6) for name, column in values.items()}
    return pl.DataFrame({"pair_quality": quality, **columns}, nan_to_null=True)


def _correlation_arrays(scan: TraceScan, usable: BoolArray) -> NamedArrays:
    """Making bins by breaking bins: within pairs, and with the next pair's push as a control."""
    pulls, pushes = (counts[usable] for counts in np.split(scan.counts, 2))
    bins, all_pairs = pulls.shape[1], np.ones(len(pulls), bool)
    with one_thread():
        shifted = (np.hstack([np.roll(pushes, -shift, axis=0), pulls]) for shift in (0, 1))
        same, control = (correlation_map(counts, all_pairs)[:bins, bins:] for counts in shifted)
    # In a bin that few traces visit, one chance meeting makes a large correlation.
    common = ((counts > 0).sum(axis=0) >= min(20, len(pulls) / 4) for counts in (pushes, pulls))
    kept = np.outer(*common)
    return {
        "correlation": same * kept,
        "control_correlation": control * kept,
        "log_g_edges": scan.log_g_edges,
    }


def _example_arrays(scan: TraceScan, pairs: pl.DataFrame, usable: BoolArray) -> NamedArrays:
    """Distance from the pull's rupture and log G, for the pull and the push of a few pairs."""
    in_nm, marks = scan.histograms.distance_unit == "nm", scan.found.marks
    shifts = pairs.select(pl.coalesce("^snap_back.*$")).to_series().to_numpy()
    chosen = np.flatnonzero(usable & np.isfinite(shifts))
    chosen = chosen[even_slice(len(chosen), _EXAMPLE_PAIRS)]
    near, far = scan.histograms.distance_edges[[0, -1]]
    curves = np.full((len(chosen), 2, 2, _EXAMPLE_POINTS), np.nan, np.float32)
    for index, pair in enumerate(chosen.tolist()):
        for side, row in enumerate((pair, pair + len(pairs))):
            trace, order = scan.traces[row], slice(None, None, 1 - 2 * side)
            g = trace.conductance_g0[order]
            x = trace.distance_nm if in_nm and trace.distance_nm is not None else np.arange(len(g))
            x = (1 - 2 * side) * (x[order] - x[order][marks["rupture"][row]])
            shown = np.flatnonzero((x > near) & (x < far))
            shown = shown[even_slice(len(shown), _EXAMPLE_POINTS)]
            log_g = np.log10(np.maximum(g[shown], 10 ** (scan.log_g_edges[0] - 0.3)))
            curves[index, side, :, : len(shown)] = x[shown] - side * shifts[pair], log_g
    numbers = scan.selection.ids["trace"].to_numpy()
    return {
        "example_curves": curves,
        "example_traces": np.c_[numbers[chosen], numbers[chosen + len(pairs)]],
    }


def _summarise(
    table: pl.DataFrame,
    pairs: pl.DataFrame,
    at_turning_point: BoolArray,
    arrays: NamedArrays,
    scan: TraceScan,
) -> MakingSummary:
    unit, usable = scan.histograms.distance_unit, int((pairs["pair_quality"] == OK).sum())
    snap_back = pairs[f"snap_back_{unit}"].drop_nulls().to_numpy()
    # If most are only bounds, the few that are known are the small ones.
    is_known = 2 * len(snap_back) > usable
    lower_bound = pairs.select(pl.coalesce("^snap_back.*$").median()).item()
    # Leaving out the pairs with a high bound would lower it.
    median = max(float(np.median(snap_back)), lower_bound) if is_known else None
    stated = f"{median:.3g}" if is_known else lower_bound and f"at least {lower_bound:.3g}"
    batches = np.arange(len(snap_back)) * _STDERR_BATCHES // max(len(snap_back), 1)
    methods = {"turning point": at_turning_point.any(), "tunnelling": not at_turning_point.all()}
    stderr = median_stderr(snap_back, batches) if is_known else None
    bound = lower_bound if len(snap_back) < usable else None
    medians = (
        SnapBackMedians(
            snap_back_nm=median, snap_back_stderr_nm=stderr, snap_back_at_least_nm=bound
        )
        if unit == "nm"
        else SnapBackMedians(
            snap_back_samples=median,
            snap_back_stderr_samples=stderr,
            snap_back_at_least_samples=bound,
        )
    )
    return {
        "headline": counted(usable, "pair")
        + " of a breaking and a making trace"
        + (f"; median snap-back {stated} {unit}." if stated else "."),
        "pairs": usable,
        "traces": len(table),
        **medians,
        "snap_back_pairs": len(snap_back),
        "snap_back_from": " and ".join(name for name, is_used in methods.items() if is_used),
        "strongest_correlation": _correlation_peak(arrays, np.log10(scan.levels.contact_g0)),
        "pair_quality": dict(sorted(table["pair_quality"].value_counts().iter_rows())),
    }


def _correlation_peak(arrays: NamedArrays, contact_log_g: float) -> CorrelationPeak:
    """Below the contact, whose bins follow the depth of the push."""
    log_g = bin_centers(arrays["log_g_edges"])
    below = max(int((log_g < contact_log_g).sum()), 1)
    same, control = (arrays[n][:below, :below] for n in ("correlation", "control_correlation"))
    making, breaking = np.unravel_index(np.abs(same).argmax(), same.shape)
    return {
        "correlation": float(same[making, breaking]),
        "breaking_log_g0": float(log_g[breaking]),
        "making_log_g0": float(log_g[making]),
        "largest_in_control": float(np.abs(control).max()),
    }


def _notes(summary: MakingSummary, unit: str) -> Iterator[Note]:
    pairs, strongest = summary["pairs"], summary["strongest_correlation"]
    yield Note.method(
        "partners_from_whole_dataset",
        "Each selected trace's partner was taken from the whole dataset.",
    )
    if others := [f"{n:,} {why}" for why, n in summary["pair_quality"].items() if why != OK]:
        yield Note(
            "pairs_left_out", f"Left out, and marked in `pair_quality`: {'; '.join(others)}."
        )
    if pairs < _MIN_PAIRS:
        text = f"With only {counted(pairs, 'pair')}, the correlation map is mostly chance."
        yield Note("few_pairs", text)
    elif abs(strongest["correlation"]) < 1.5 * strongest["largest_in_control"]:
        yield Note(
            "no_junction_memory",
            "A breaking trace correlates hardly more with its own making trace than with the "
            "next cycle's. The map shows chance or drift, and no memory of the junction.",
        )
    if missing := pairs - summary["snap_back_pairs"]:
        yield Note(
            "snap_back_bounds",
            f"{missing:,} of {pairs:,} pairs share no stretch of tunnelling, so they have only a "
            f"lower bound, `snap_back_at_least_{unit}`. Large snap-backs, which open the gap "
            "beyond the noise floor, are among them.",
        )
    if unit == "samples":
        yield Note(
            "no_distance_axis",
            "There is no distance axis, so the snap-back is in samples. It holds only if the "
            "electrodes move as fast either way.",
        )
