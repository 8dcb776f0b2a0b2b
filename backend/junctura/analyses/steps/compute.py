"""The table of every fitted plateau, the transitions between levels, and typical traces."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from junctura.analyses.base import Context, Result, Selection
from junctura.analyses.shared.curves import heights_at
from junctura.analyses.shared.detection import Detection, detect_in_rows, noise_only_notes
from junctura.analyses.shared.levels import (
    float32_column,
    level_rows,
    plateau_table,
    unassigned_notes,
    verdict_phrase,
)
from junctura.analyses.shared.parameters import TraceParameters
from junctura.analyses.shared.scan import TraceScan, scan_selection
from junctura.analyses.shared.summaries import (
    TUNNELLING_CLASS,
    UNASSIGNED_CLASS,
    molecular_class_names,
)
from junctura.analyses.steps.schema import StepsSummary, TransitionRow
from junctura.core.arrays import AnyArray, IntArray, NamedArrays
from junctura.core.notes import Note
from junctura.core.progress import subprogress
from junctura.core.wording import counted
from junctura.learning.preprocessing import subsample
from junctura.tables.cells import escape_formulas
from junctura.traces.classification.verdict import TUNNELLING, UNASSIGNED, MolecularClass, Verdict
from junctura.traces.steps.fitting import Steps

TRACES_FILE = "traces.csv"
_QUARTILE_POINTS = 160
_MAX_QUARTILE_TRACES = 2000
# A class's curve ends where fewer than this share of its records still go on.
_MIN_RECORDED_SHARE = 0.5


def list_plateaus(
    selection: Selection, parameters: TraceParameters, context: Context
) -> Result[StepsSummary]:
    scan = scan_selection(
        selection, parameters, subprogress(context.progress, 0, 0.2), share=context.share
    )
    rows, fitting = np.arange(len(selection)), subprogress(context.progress, 0.2, 0.9)
    detection = detect_in_rows(scan, rows, parameters.noise_floor_g0, fitting, context.share)
    steps, verdict, plateaus = detection.steps, detection.verdict, detection.plateaus
    unit = scan.histograms.distance_unit
    molecular = molecular_class_names(len(verdict.classes))
    labels = dict(enumerate(molecular))
    labels |= {UNASSIGNED: UNASSIGNED_CLASS, TUNNELLING: TUNNELLING_CLASS}
    members = {name: np.flatnonzero(verdict.labels == label) for label, name in labels.items()}
    classes = pl.Series(verdict.labels).replace_strict(labels, default=None, return_dtype=pl.String)
    table = plateau_table(selection.ids, plateaus, unit)
    table = table.with_columns(classes.gather(plateaus["row"].copy()).alias("class"))

    with_plateau = len(np.unique(plateaus["row"]))
    by_class = zip(molecular, verdict.classes, strict=True)
    summary: StepsSummary = {
        "headline": _headline(verdict, len(plateaus), with_plateau, classes.count()),
        "plateaus": len(plateaus),
        "traces_with_plateau": with_plateau,
        "traces_fitted": int(steps.pulls["fitted"].sum()),
        "molecular_classes": len(molecular),
        "levels": level_rows(verdict),
        "transitions": [row for each in by_class for row in _transitions(*each, plateaus)],
        **scan.summary(),
    }
    notes = [*_fit_notes(selection, detection, with_plateau), *scan.notes()]
    traces = escape_formulas(_trace_table(scan, steps, classes, plateaus))
    arrays = {"class_names": np.array(list(members))} | _quartile_arrays(scan, members)
    return Result(summary, table, arrays, files={TRACES_FILE: traces.write_csv}, notes=notes)


def _headline(verdict: Verdict, plateaus: int, with_plateau: int, judged: int) -> str:
    if not plateaus:
        return f"No plateau in {counted(judged, 'trace')}, and so no molecule."
    found = f"{counted(plateaus, 'plateau')} in {with_plateau:,} of {counted(judged, 'trace')}"
    return f"{found}: {verdict_phrase(verdict)}."


def _transitions(
    name: str, molecule: MolecularClass, plateaus: AnyArray
) -> Iterator[TransitionRow]:
    """Each plateau counts for the nearest of the class's levels."""
    own = plateaus[np.isin(plateaus["row"], molecule.rows)]
    levels = np.array([each.log_g0 for each in molecule.levels])
    nearest = np.abs(own["level_log_g0"][:, None] - levels).argmin(axis=1)
    counts = np.zeros((len(levels), len(levels)), int)
    np.add.at(counts, (nearest[:-1], nearest[1:]), own["step"][1:] > 1)
    for before, after in np.argwhere(counts * ~np.eye(len(levels), dtype=bool)):
        yield {
            "class": name,
            "from_log_g0": round(float(levels[before]), 3),
            "to_log_g0": round(float(levels[after]), 3),
            "times": int(counts[before, after]),
        }


def _trace_table(
    scan: TraceScan, steps: Steps, classes: pl.Series, plateaus: AnyArray
) -> pl.DataFrame:
    pulls, per = steps.pulls, scan.histograms.distance_unit.removesuffix("s")
    fields = ("tunnelling_log_g0", "tunnelling_decay", "offset_g0", "noise_g0", "scatter_decades")
    return scan.selection.ids.with_columns(
        classes.alias("class"),
        fitted=pulls["fitted"].copy(),
        plateaus=np.bincount(plateaus["row"], minlength=len(pulls)),
        **{field: float32_column(pulls[field]) for field in fields},
        quality=scan.table["quality"],
    ).rename({"tunnelling_decay": f"tunnelling_decades_per_{per}"})


def _fit_notes(selection: Selection, detection: Detection, with_plateau: int) -> Iterator[Note]:
    yield from noise_only_notes(selection, detection.noise_rows)
    yield from unassigned_notes(detection.verdict)
    if unfitted := int(np.sum(~detection.steps.pulls["fitted"])):
        yield Note(
            "not_fitted",
            f"Not fitted: {counted(unfitted, 'trace')}, with no fall out of contact or too few "
            f"samples after it. `{TRACES_FILE}` has a row for every trace.",
        )
    if unlisted := int(detection.has_plateau.sum()) - with_plateau:
        yield Note(
            "plateau_by_network_only",
            f"The filter network is sure of a plateau in {counted(unlisted, 'more trace')}, where "
            f"the fit finds none. They have a row in `{TRACES_FILE}` only.",
        )
    if any(molecule.share_is_lower_bound for molecule in detection.verdict.classes):
        yield Note(
            "hidden_plateaus",
            "Some plateaus end under the tunnelling current or the noise, and are not listed. The "
            "levels' intervals allow for them.",
        )


def _quartile_arrays(scan: TraceScan, members: dict[str, IntArray]) -> NamedArrays:
    """Each class's typical trace: the quartiles of log G at each distance."""
    far, (low, high) = scan.histograms.distance_edges[-1], scan.log_g_edges[[0, -1]].tolist()
    distances, random = np.linspace(-0.1 * far, far, _QUARTILE_POINTS), np.random.default_rng(0)
    quartiles = {}
    for name, rows in members.items():
        if len(rows := rows[scan.marks["zero"][rows] > 0]):
            rows = subsample(rows, _MAX_QUARTILE_TRACES, random)
            heights = heights_at(scan, rows, distances, (low, high))
            recorded = np.isfinite(heights).sum(axis=0)
            # Sorting puts NaN last.
            ranks = np.rint(np.outer([0.25, 0.5, 0.75], (recorded - 1).clip(0))).astype(np.intp)
            values = np.take_along_axis(np.sort(heights, axis=0), ranks, axis=0) + low
            quartiles[name] = np.where(recorded >= _MIN_RECORDED_SHARE * len(rows), values, np.nan)
    if not quartiles:
        return {}
    return {
        "typical_names": np.array(list(quartiles)),
        "typical_distances": distances,
        "typical_quartiles_log_g0": np.array(list(quartiles.values()), np.float32),
    }
