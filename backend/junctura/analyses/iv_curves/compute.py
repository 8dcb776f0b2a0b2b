"""From a selection of sweeps to the result of `iv-curves`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.base import Result, Selection
from junctura.analyses.shared.sweeps import full_sweep_mask
from junctura.analyses.shared.uncertainty import MIN_GROUPS, junction_numbers, median_stderr
from junctura.core.progress import Progress
from junctura.core.spool import even_slice
from junctura.core.threads import map_in_threads
from junctura.core.wording import counted
from junctura.traces.sweeps.ensemble import differential_g0, log_histograms, mean_and_quartiles
from junctura.traces.sweeps.measuring import OK, SweepMeasurements, SweepSettings, measure_sweeps

if TYPE_CHECKING:
    from junctura.analyses.iv_curves.schema import IvParameters


_EXAMPLES = 24


def result_of(selection: Selection, parameters: "IvParameters", progress: Progress) -> Result:
    settings = SweepSettings(
        temperature_k=parameters.temperature_k,
        jump_factor=parameters.jump_factor,
        saturation_a=parameters.saturation_a,
        rectification_bias_v=parameters.rectification_bias_v,
        keep_flagged=parameters.flagged == "keep",
    )
    full = full_sweep_mask(selection)
    found = measure_sweeps(selection.traces, full, settings, progress)
    table = selection.ids.with_columns(
        sweep_direction=pl.Series(["falling", "rising"]).gather(found.rises.astype(np.uint8)),
        full_sweep=full,
    ).hstack(found.table)
    if "problem" in selection.columns:
        problems = selection.columns["problem"].cast(pl.String)
        table = table.with_columns(sweep_quality=problems.fill_null(table["sweep_quality"]))
    summary = summarise(table, found, junction_numbers(selection))
    return Result(summary, table, _ensemble(found) | _examples(found, full))


def _ensemble(found: SweepMeasurements) -> dict[str, NDArray[Any]]:
    current_a, rises = found.current_a[found.used], found.rises[found.used]
    arrays: dict[str, NDArray[Any]] = {"bias_v": found.grid_v}
    for name, values, sizes in [
        ("current", current_a, np.abs(current_a)),
        ("differential", slopes := differential_g0(current_a, found.grid_v), slopes),
    ]:
        arrays[f"{name}_edges"], arrays[f"{name}_images"] = log_histograms(sizes, [rises, ~rises])
        groups = (values, values[rises], values[~rises])
        arrays[f"{name}_curves"] = np.array(map_in_threads(mean_and_quartiles, groups))
    return arrays


def _examples(found: SweepMeasurements, full: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
    """Sweeps from across the selection, with their fits; and some that were flagged."""
    drawn = np.isfinite(found.current_a).any(axis=1)
    used = found.used & drawn
    good = np.flatnonzero(used & full if (used & full).any() else used)
    flagged = np.flatnonzero(~found.used & drawn)
    rows = np.r_[good[even_slice(len(good), _EXAMPLES)], flagged[even_slice(len(flagged), 6)]]
    return {
        "example_rows": rows,
        "example_used": found.used[rows],
        "example_current_a": found.current_a[rows],
        "example_fit_a": found.fitted_a(rows),
    }


_MEDIANS = (
    "low_bias_conductance_g0",
    "rectification_ratio",
    "transition_voltage_v",
    "transition_positive_v",
    "transition_negative_v",
    "level_offset_ev",
    "coupling_ev",
    "coupling_left_ev",
    "coupling_right_ev",
)
_FIT_NOTES = {
    "poor fit": "do not follow the single-level model, so they have no level offset or couplings",
    "level undetermined": "bend too little for their noise: a higher level with stronger couplings "
    "fits them as well, so neither is given. Sweep to a higher bias",
    "couplings undetermined": "do not tell the two couplings apart",
}


def summarise(
    table: pl.DataFrame, found: SweepMeasurements, junctions: NDArray[np.int64]
) -> dict[str, Any]:
    full = table["full_sweep"].to_numpy()
    # Partial sweeps would count a junction's way out and back once more.
    counting = found.used & full if full.any() else found.used
    medians = {
        name: _median_row(name, table[name].to_numpy()[counting], junctions[counting])
        for name in _MEDIANS
    }
    summary = {
        "headline": _headline(int(full.sum()), int((found.used & full).sum()), medians),
        "sweeps": int(full.sum()),
        "partial_sweeps": int((~full).sum()),
        "sweeps_measured": int(counting.sum()),
        "junctions": len(np.unique(junctions)),
        "rectification_bias_v": found.rectification_bias_v or None,
        "medians": list(medians.values()),
        "directions": _direction_rows(table.filter(counting)),
        "sweep_quality": _counts(table["sweep_quality"].filter(full if full.any() else ~full)),
        "fit_quality": _counts(table["fit_quality"].filter(full & found.used)),
    }
    return summary | {"notes": list(_notes(summary, medians, len(np.unique(junctions[counting]))))}


def _median_row(name: str, values: NDArray[Any], junctions: NDArray[np.int64]) -> dict[str, Any]:
    known = np.isfinite(values)
    return {
        "column": name,
        "median": float(np.median(values[known])) if known.any() else None,
        "stderr": median_stderr(values[known], junctions[known]),
        "sweeps": int(known.sum()),
    }


def _direction_rows(table: pl.DataFrame) -> list[dict[str, Any]]:
    medians = (pl.col(name).median() for name in (*_MEDIANS[:3], "level_offset_ev"))
    by_direction = table.group_by("sweep_direction").agg(pl.len().alias("sweeps"), *medians)
    return by_direction.sort("sweep_direction", descending=True).to_dicts()


def _counts(values: pl.Series) -> dict[str, int]:
    return dict(sorted(values.value_counts().iter_rows(), key=lambda item: (-item[1], item[0])))


def _headline(full: int, used: int, medians: dict[str, dict[str, Any]]) -> str:
    found = [
        f"{words} {row['median']:.3g} {unit}".strip()
        for name, words, unit in [
            ("transition_voltage_v", "transition voltage", "V"),
            ("level_offset_ev", "level offset", "eV"),
            ("rectification_ratio", "rectification ratio", ""),
        ]
        if (row := medians[name])["sweeps"]
    ]
    sweeps = counted(full, "full sweep") + (f", {full - used:,} flagged" if used < full else "")
    return sweeps + (f"; median {', '.join(found)}." if found else ".")


def _notes(
    summary: dict[str, Any], medians: dict[str, dict[str, Any]], junctions: int
) -> Iterator[str]:
    measured = summary["sweeps_measured"]
    if not measured:
        yield (
            "Warning: every sweep is flagged, so nothing was measured. See `sweep_quality`; "
            "`flagged=keep` measures those that broke, jumped or saturated."
        )
        return
    if (saturated := summary["sweep_quality"].get("saturated", 0)) > 0.1 * measured:
        yield (
            f"Warning: {counted(saturated, 'sweep')} saturated. Those carry the most current, so "
            "the medians lean towards poor conductors and high levels. Lower the gain."
        )
    if not summary["sweeps"]:
        yield (
            "No sweep runs from one limit of the bias to the other, so none was fitted. If each "
            "file is one whole sweep, set the read option `layout` to one_per_file."
        )
    for quality, count in summary["fit_quality"].items():
        if quality != OK:
            yield f"{count:,} of {measured:,} sweeps {_FIT_NOTES[quality]}."
    if 0 < medians["level_offset_ev"]["sweeps"] < 0.8 * measured:
        yield (
            "Warning: the median level offset is that of the sweeps that determine one. Those "
            "bend the most, so it is probably too low for the whole set."
        )
    if (lacking := measured - medians["transition_voltage_v"]["sweeps"]) > 0:
        yield (
            f"{lacking:,} of {measured:,} sweeps have no clear minimum in ln(|I|/V²). Their "
            "transition voltage lies beyond the sweep or in the noise, and is not in the median."
        )
    if junctions < MIN_GROUPS:
        yield (
            f"The sweeps come from {counted(junctions, 'junction')}, too few to give the medians "
            "a standard error."
        )
