"""From a selection of sweeps to the result of `iv-curves`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.base import Result, Selection
from junctura.analyses.iv_curves.summary import summarise
from junctura.analyses.shared.junction_numbers import junction_numbers
from junctura.core.progress import Progress
from junctura.core.spool import spread
from junctura.core.threads import map_in_threads
from junctura.traces.sweeps.ensemble import differential_g0, log_histograms, statistics
from junctura.traces.sweeps.measuring import Measured, Settings, measure_sweeps

if TYPE_CHECKING:
    from junctura.analyses.iv_curves import IvParameters

_EXAMPLES = 24


def full_sweeps(selection: Selection) -> NDArray[np.bool_]:
    if "full_sweep" not in selection.columns:
        return np.ones(len(selection), bool)
    return selection.columns["full_sweep"].fill_null(False).to_numpy()


def result_of(selection: Selection, parameters: "IvParameters", progress: Progress) -> Result:
    settings = Settings(
        temperature_k=parameters.temperature_k,
        jump_factor=parameters.jump_factor,
        saturation_a=parameters.saturation_a,
        rectification_bias_v=parameters.rectification_bias_v,
        keep_flagged=parameters.flagged == "keep",
    )
    full = full_sweeps(selection)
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


def _ensemble(found: Measured) -> dict[str, NDArray[Any]]:
    current_a, rises = found.current_a[found.used], found.rises[found.used]
    arrays: dict[str, NDArray[Any]] = {"bias_v": found.grid_v}
    for name, values, sizes in [
        ("current", current_a, np.abs(current_a)),
        ("differential", slopes := differential_g0(current_a, found.grid_v), slopes),
    ]:
        arrays[f"{name}_edges"], arrays[f"{name}_images"] = log_histograms(sizes, [rises, ~rises])
        groups = (values, values[rises], values[~rises])
        arrays[f"{name}_curves"] = np.array(map_in_threads(statistics, groups))
    return arrays


def _examples(found: Measured, full: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
    """Sweeps from across the selection, with their fits; and some that were flagged."""
    drawn = np.isfinite(found.current_a).any(axis=1)
    used = found.used & drawn
    good = np.flatnonzero(used & full if (used & full).any() else used)
    flagged = np.flatnonzero(~found.used & drawn)
    rows = np.r_[good[spread(len(good), _EXAMPLES)], flagged[spread(len(flagged), 6)]]
    return {
        "example_rows": rows,
        "example_used": found.used[rows],
        "example_current_a": found.current_a[rows],
        "example_fit_a": found.fitted_a(rows),
    }
