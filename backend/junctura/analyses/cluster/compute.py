"""`cluster`, from a selection of traces or sweeps to its result."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from junctura.analyses.base import Context, Result, Selection
from junctura.analyses.cluster.evidence import evidence_notes, gap_arrays, number_rows
from junctura.analyses.cluster.features import (
    comparable,
    plateau_class_rows,
    plateau_points,
    points_of,
)
from junctura.analyses.shared.classes import (
    Classes,
    class_measure_notes,
    class_rows,
    class_table,
    describe_class,
    explain_unclassified,
    measure_classes,
    merge_classes,
    name_column,
    unclassified_notes,
)
from junctura.analyses.shared.detection import Detection, detect_in_rows, noise_only_notes
from junctura.analyses.shared.levels import PlateauLengths, fitted_plateau_lengths, plateau_table
from junctura.analyses.shared.parameters import rename_classes
from junctura.analyses.shared.plateau_measures import plateau_measures, sample_spacings
from junctura.analyses.shared.scan import TraceScan, scan_selection
from junctura.analyses.shared.summaries import UNASSIGNED_CLASS
from junctura.core.arrays import FloatArray, IntArray
from junctura.core.errors import InputError
from junctura.core.progress import Progress, subprogress
from junctura.core.wording import counted, listed
from junctura.learning.clustering.methods import NOISE_LABEL
from junctura.learning.clustering.pipeline import Clustering, ClusterSettings, Points, find_clusters
from junctura.traces.classification.verdict import Verdict
from junctura.traces.histograms.quality import OK

if TYPE_CHECKING:
    from junctura.analyses.cluster import ClusterParameters

_FEWEST = 3


@dataclass(frozen=True)
class _Clustered:
    parameters: "ClusterParameters"
    # "trace", "plateau" or "sweep", and those of them that are points.
    noun: str
    rows: IntArray
    groups: Clustering
    # Of each group, once renamed.
    names: list[str]
    classes: Classes

    @property
    def columns(self) -> dict[str, pl.Series]:
        places = np.full((2, len(self.classes.numbers)), np.nan)
        places[:, self.rows] = self.groups.embedding.T
        return {
            f"embedding_{n + 1}": pl.Series(places[n].round(4), nan_to_null=True) for n in (0, 1)
        }

    @property
    def arrays(self) -> dict[str, Any]:
        return gap_arrays(self.groups, self.names) | {
            "class_names": np.array(self.classes.names),
            "reduction": np.array(self.parameters.reduction),
        }

    def summary(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        found = [row for row in rows if row["class"] != UNASSIGNED_CLASS]
        lead = f"{len(found)} classes" if len(found) != 1 else "One class"
        words = listed([describe_class(row, self.noun) for row in found], 6)  # type: ignore[arg-type]
        return {
            "headline": f"{lead}{'' if self.groups.by_count else ', as asked'}: {words}.",
            "classes": rows,
            **({"number_of_classes": tried} if (tried := number_rows(self.groups)) else {}),
            "clusters": self.groups.chosen.count,
            "reliable": self.groups.chosen.count > 1 and self.groups.chosen.is_separated,
            f"{self.noun}s_fitted": len(self.groups.sample),
            "notes": list(self._notes()),
        }

    def _notes(self) -> Iterator[str]:
        yield from evidence_notes(self.groups, self.names, self.noun)
        asked, count = self.parameters.clusters, self.groups.chosen.count
        if asked != "auto" and count < asked:
            yield f"Asked for {asked} classes, but `{self.parameters.method}` finds only {count}."
        if strays := int(np.sum(self.groups.labels == NOISE_LABEL)):
            yield f"HDBSCAN leaves {counted(strays, self.noun)} outside every dense region."
        yield from unclassified_notes(self.classes, self.noun)  # type: ignore[misc]


def of_traces(selection: Selection, parameters: "ClusterParameters", context: Context) -> Result:
    progress = context.progress
    scan = scan_selection(selection, parameters, subprogress(progress, 0, 0.2))
    rows = np.flatnonzero(comparable(scan, parameters.features))
    _check_size(len(rows), len(selection), "trace", parameters)
    judged = _judge_all(scan, parameters, context)
    measures, verdict = plateau_measures(scan.traces, judged).take(rows), judged.verdict
    points = points_of(scan, measures, rows, parameters.features)
    # Traces without a plateau come last.
    levels = np.nan_to_num(verdict.level_log_g0, nan=scan.log_g_edges[0])
    found = _cluster(points, rows, levels, "trace", parameters, subprogress(progress, 0.5, 0.85))

    progress(0.85, "Fitting each class")
    classes, unit = found.classes, scan.histograms.distance_unit
    lengths = fitted_plateau_lengths(judged.steps, verdict)
    molecular = _class_levels(classes, verdict, lengths, unit)
    measured = measure_classes(scan, classes, verdict.level_log_g0, molecular)
    listing = [row | molecular.get(row["class"], {}) for row in measured.rows]
    summary, scanned = found.summary(listing), scan.summary()
    notes = [*summary["notes"], *class_measure_notes(scan, classes, listing), *lengths.notes()]  # type: ignore[arg-type]
    notes += noise_only_notes(selection, judged.noise_rows)
    columns = {
        **lengths.columns(unit),
    }
    table = class_table(scan, classes, **columns, **found.columns)
    return Result(
        summary | scanned | {"notes": notes + scan.notes()},
        explain_unclassified(table, scan, "no fall through the alignment level"),
        measured.arrays | found.arrays,
    )


def of_plateaus(selection: Selection, parameters: "ClusterParameters", context: Context) -> Result:
    scan = scan_selection(selection, parameters, subprogress(context.progress, 0, 0.2))
    judged = _judge_all(scan, parameters, context)
    plateaus, unit = judged.plateaus, scan.histograms.distance_unit
    if len(plateaus) < (needed := _fewest(parameters)):
        raise InputError(
            f"Clustering plateaus needs at least {needed} of them, and these traces have "
            f"{len(plateaus)}. Select more traces, or cluster whole traces with other `features`."
        )
    points = plateau_points(plateaus, sample_spacings(scan.traces, judged.steps)[plateaus["row"]])
    rows, levels = np.arange(len(plateaus)), plateaus["level_log_g0"]
    found = _cluster(
        points, rows, levels, "plateau", parameters, subprogress(context.progress, 0.5, 1)
    )
    classes, scanned = found.classes, scan.summary()
    table = plateau_table(selection.ids, plateaus, unit).with_columns(
        name_column(classes.names, classes.numbers).alias("class"),
        probability=classes.probability.round(6),
        **found.columns,
    )
    summary = found.summary(plateau_class_rows(classes, plateaus, unit))
    summary["notes"] += noise_only_notes(selection, judged.noise_rows)
    return Result(
        summary | scanned | {"notes": summary["notes"] + scan.notes()}, table, found.arrays
    )


def of_sweeps(selection: Selection, parameters: "ClusterParameters", context: Context) -> Result:
    from junctura.analyses.shared.sweeps import class_curves, sweep_features

    sweeps = sweep_features(selection, subprogress(context.progress, 0, 0.4))
    rows, heights = np.flatnonzero(sweeps.usable), np.zeros(len(selection))
    _check_size(len(rows), len(selection), "sweep", parameters)
    heights[rows] = sweeps.matrix.mean(axis=1)
    points = Points(len(rows), sweeps.matrix.__getitem__)
    found = _cluster(
        points, rows, heights, "sweep", parameters, subprogress(context.progress, 0.4, 1)
    )
    classes = found.classes
    table = selection.ids.with_columns(
        name_column(classes.names, classes.numbers).alias("class"),
        probability=pl.Series(classes.probability, nan_to_null=True).round(6),
        **found.columns,
        quality=sweeps.problem.fill_null(OK),
    )
    summary = found.summary(class_rows(classes, "sweeps"))  # type: ignore[arg-type]
    summary["sweeps"] = len(selection)
    summary["notes"].append(
        "These are I-V sweeps, so they were compared by their curves, whatever `features` says. To "
        "cluster the traces beside them, select `measurement=trace`."
    )
    curves = class_curves(sweeps, classes.numbers[rows], list(classes.names))
    return Result(summary, table, curves | found.arrays)


def _judge_all(scan: TraceScan, parameters: "ClusterParameters", context: Context) -> Detection:
    rows, progress = np.arange(len(scan.traces)), subprogress(context.progress, 0.2, 0.5)
    return detect_in_rows(scan, rows, parameters.noise_floor_g0, progress, context.share)


def _class_levels(
    classes: Classes, verdict: Verdict, lengths: PlateauLengths, unit: str
) -> dict[str, dict[str, Any]]:
    """Of the classes whose traces mostly have a plateau at a molecule's level."""
    found = {}
    for number, name in enumerate(classes.names):
        members = classes.numbers == number
        own = members & (verdict.labels >= 0)
        if 2 * own.sum() > members.sum():
            found[name] = {
                "level_log_g0": round(float(verdict.level_log_g0[own].mean()), 3),
                **lengths.medians(own, unit),
            }
    return found


def _fewest(parameters: "ClusterParameters") -> int:
    return max(_FEWEST, 0 if parameters.clusters == "auto" else parameters.clusters)


def _check_size(usable: int, selected: int, noun: str, parameters: "ClusterParameters") -> None:
    if usable < (needed := _fewest(parameters)):
        raise InputError(
            f"Clustering needs at least {needed} {noun}s here, and {usable} of the {selected:,} "
            f"selected can be analysed. Select more{', or lower `clusters`' * (needed > _FEWEST)}."
        )


def _cluster(
    points: Points,
    rows: IntArray,
    heights: FloatArray,
    noun: str,
    parameters: "ClusterParameters",
    progress: Progress,
) -> _Clustered:
    """Classes are numbered from the highest of `heights`, which every selected row has."""
    count = None if parameters.clusters == "auto" else parameters.clusters
    recipe = ClusterSettings(
        parameters.reduction, parameters.method, count, parameters.components, parameters.seed
    )
    groups = find_clusters(points, recipe, progress)
    own = [f"cluster-{place + 1}" for place in groups.ranks_by(heights[rows])]
    order = sorted(own, key=lambda name: (len(name), name))
    order += [UNASSIGNED_CLASS] * bool(np.any(groups.labels == NOISE_LABEL))
    new = dict(zip(order, rename_classes(order, parameters.names), strict=True))
    numbers, probability = np.full(len(heights), -1), np.full(len(heights), np.nan)
    numbers[rows] = np.array([*map(order.index, own), len(own)])[groups.labels]
    probability[rows] = groups.probability
    classes = merge_classes(Classes(tuple(new.values()), numbers, probability))
    return _Clustered(parameters, noun, rows, groups, [new[name] for name in own], classes)
