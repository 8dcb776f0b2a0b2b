"""`cluster`, from a selection of traces or sweeps to its result."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from junctura.analyses.base import Context, Result, Selection
from junctura.analyses.cluster.evidence import class_count_rows, evidence_notes, gap_arrays
from junctura.analyses.cluster.features import (
    has_features,
    plateau_class_rows,
    plateau_points,
    trace_points,
)
from junctura.analyses.cluster.schema import (
    ClusterParameters,
    ClusterRow,
    ClusterSummary,
    TraceClusterSummary,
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
from junctura.analyses.shared.levels import fitted_plateau_lengths, plateau_table
from junctura.analyses.shared.parameters import rename_classes
from junctura.analyses.shared.plateau_measures import plateau_measures, sample_spacings
from junctura.analyses.shared.scan import TraceScan, scan_selection
from junctura.analyses.shared.summaries import UNASSIGNED_CLASS
from junctura.core.arrays import FloatArray, IntArray, NamedArrays
from junctura.core.errors import InputError
from junctura.core.notes import Note
from junctura.core.progress import Progress, subprogress
from junctura.core.wording import counted, listed
from junctura.learning.clustering.methods import NOISE_LABEL
from junctura.learning.clustering.pipeline import Clustering, ClusterSettings, Points, find_clusters
from junctura.traces.histograms.quality import OK

_MIN_POINTS = 3
_SWEEPS_NOTE = Note(
    "clustered_sweeps",
    "These are I-V sweeps, so they were compared by their curves, whatever `features` says. To "
    "cluster the traces beside them, select `measurement=trace`.",
)


@dataclass(frozen=True)
class _NamedClusters:
    parameters: ClusterParameters
    # "trace", "plateau" or "sweep".
    noun: str
    # Those that were clustered.
    rows: IntArray
    clustering: Clustering
    # Of each cluster, once renamed.
    names: list[str]
    classes: Classes

    @property
    def columns(self) -> dict[str, pl.Series]:
        positions = np.full((2, len(self.classes.numbers)), np.nan)
        positions[:, self.rows] = self.clustering.embedding.T
        return {
            f"embedding_{n + 1}": pl.Series(positions[n].round(4), nan_to_null=True) for n in (0, 1)
        }

    @property
    def arrays(self) -> NamedArrays:
        return gap_arrays(self.clustering, self.names) | {
            "class_names": np.array(self.classes.names),
            "reduction": np.array(self.parameters.reduction),
        }

    def summary(self, rows: list[ClusterRow]) -> ClusterSummary:
        assigned, chosen = (
            [row for row in rows if row["class"] != UNASSIGNED_CLASS],
            self.clustering.chosen,
        )
        lead = f"{len(assigned)} classes" if len(assigned) != 1 else "One class"
        words = listed([describe_class(row, self.noun) for row in assigned], 6)
        summary: ClusterSummary = {
            "headline": f"{lead}{'' if self.clustering.by_count else ', as asked'}: {words}.",
            "classes": rows,
            "number_of_classes": class_count_rows(self.clustering),
            "clusters": chosen.count,
            "reliable": chosen.count > 1 and chosen.is_separated,
        }
        if not summary["number_of_classes"]:
            del summary["number_of_classes"]
        return summary

    def notes(self) -> Iterator[Note]:
        yield from evidence_notes(self.clustering, self.names, self.noun)
        asked, count = self.parameters.clusters, self.clustering.chosen.count
        if asked != "auto" and count < asked:
            yield Note(
                "fewer_classes_than_asked",
                f"Asked for {asked} classes, but `{self.parameters.method}` finds only {count}.",
            )
        if outside := int(np.sum(self.clustering.labels == NOISE_LABEL)):
            yield Note(
                "unassigned",
                f"HDBSCAN leaves {counted(outside, self.noun)} outside every dense region.",
            )
        yield from unclassified_notes(self.classes, self.noun)


def cluster_selection(
    selection: Selection, parameters: ClusterParameters, context: Context
) -> Result[ClusterSummary]:
    if "sweep" in selection.columns.get_column("measurement", default=[]):
        return _cluster_sweeps(selection, parameters, context)
    scan = scan_selection(selection, parameters, subprogress(context.progress, 0, 0.2))
    cluster = _cluster_plateaus if parameters.features == "steps" else _cluster_traces
    return cluster(scan, parameters, context)


def _cluster_traces(
    scan: TraceScan, parameters: ClusterParameters, context: Context
) -> Result[TraceClusterSummary]:
    selection, progress = scan.selection, context.progress
    rows = np.flatnonzero(has_features(scan, parameters.features))
    _check_size(len(rows), len(selection), "trace", parameters)
    detection = _detect_plateaus(scan, parameters, context)
    measures, verdict = plateau_measures(scan.traces, detection).take(rows), detection.verdict
    points = trace_points(scan, measures, rows, parameters.features)
    # Traces without a plateau come last.
    levels = np.nan_to_num(verdict.level_log_g0, nan=scan.log_g_edges[0])
    clustered = _cluster(
        points, rows, levels, "trace", parameters, subprogress(progress, 0.5, 0.85)
    )

    progress(0.85, "Fitting each class")
    classes, unit = clustered.classes, scan.histograms.distance_unit
    lengths = fitted_plateau_lengths(detection.steps, verdict)
    # Of each class whose traces mostly have a plateau at a molecule's level: those traces.
    molecular = {
        name: own
        for number, name in enumerate(classes.names)
        if 2 * (own := (classes.numbers == number) & (verdict.labels >= 0)).sum()
        > np.sum(classes.numbers == number)
    }
    measured = measure_classes(scan, classes, verdict.level_log_g0, molecular)
    listing: list[ClusterRow] = [{**row} for row in measured.rows]
    for row in listing:
        if (members := molecular.get(row["class"])) is not None:
            row["level_log_g0"] = round(float(verdict.level_log_g0[members].mean()), 3)
            row.update({**lengths.medians(members, unit)})
    notes = [*clustered.notes(), *class_measure_notes(scan, classes, listing), *lengths.notes()]
    notes += [*noise_only_notes(selection, detection.noise_rows), *scan.notes()]
    table = class_table(scan, classes, **lengths.columns(unit), **clustered.columns)
    return Result(
        {
            **clustered.summary(listing),
            "traces_fitted": len(clustered.clustering.sample),
            **scan.summary(),
        },
        explain_unclassified(table, scan, "no fall through the alignment level"),
        measured.arrays | clustered.arrays,
        notes=notes,
    )


def _cluster_plateaus(
    scan: TraceScan, parameters: ClusterParameters, context: Context
) -> Result[TraceClusterSummary]:
    detection = _detect_plateaus(scan, parameters, context)
    plateaus, unit = detection.plateaus, scan.histograms.distance_unit
    if len(plateaus) < (needed := _min_points(parameters)):
        raise InputError(
            f"Clustering plateaus needs at least {needed} of them, and these traces have "
            f"{len(plateaus)}. Select more traces, or cluster whole traces with other `features`."
        )
    points = plateau_points(
        plateaus, sample_spacings(scan.traces, detection.steps)[plateaus["row"]]
    )
    rows, levels = np.arange(len(plateaus)), plateaus["level_log_g0"]
    clustered = _cluster(
        points, rows, levels, "plateau", parameters, subprogress(context.progress, 0.5, 1)
    )
    classes, selection = clustered.classes, scan.selection
    table = plateau_table(selection.ids, plateaus, unit).with_columns(
        name_column(classes.names, classes.numbers).alias("class"),
        probability=classes.probability.round(6),
        **clustered.columns,
    )
    summary = clustered.summary(plateau_class_rows(classes, plateaus, scan.in_nm))
    summary["plateaus_fitted"] = len(clustered.clustering.sample)
    notes = [*clustered.notes(), *noise_only_notes(selection, detection.noise_rows), *scan.notes()]
    return Result({**summary, **scan.summary()}, table, clustered.arrays, notes=notes)


def _cluster_sweeps(
    selection: Selection, parameters: ClusterParameters, context: Context
) -> Result[ClusterSummary]:
    from junctura.analyses.shared.sweeps import class_curves, sweep_features

    sweeps = sweep_features(selection, subprogress(context.progress, 0, 0.4))
    rows, levels = np.flatnonzero(sweeps.usable), np.zeros(len(selection))
    _check_size(len(rows), len(selection), "sweep", parameters)
    levels[rows] = sweeps.matrix.mean(axis=1)
    points = Points(len(rows), sweeps.matrix.__getitem__)
    clustered = _cluster(
        points, rows, levels, "sweep", parameters, subprogress(context.progress, 0.4, 1)
    )
    classes = clustered.classes
    table = selection.ids.with_columns(
        name_column(classes.names, classes.numbers).alias("class"),
        probability=pl.Series(classes.probability, nan_to_null=True).round(6),
        **clustered.columns,
        quality=sweeps.problem.fill_null(OK),
    )
    summary = clustered.summary([{**row} for row in class_rows(classes, "sweeps")])
    summary["sweeps_fitted"], summary["sweeps"] = len(clustered.clustering.sample), len(selection)
    curves = class_curves(sweeps, classes.numbers[rows], list(classes.names))
    return Result(
        summary, table, curves | clustered.arrays, notes=[*clustered.notes(), _SWEEPS_NOTE]
    )


def _detect_plateaus(scan: TraceScan, parameters: ClusterParameters, context: Context) -> Detection:
    rows, progress = np.arange(len(scan.traces)), subprogress(context.progress, 0.2, 0.5)
    return detect_in_rows(scan, rows, parameters.noise_floor_g0, progress, context.share)


def _min_points(parameters: ClusterParameters) -> int:
    return max(_MIN_POINTS, 0 if parameters.clusters == "auto" else parameters.clusters)


def _check_size(usable: int, selected: int, noun: str, parameters: ClusterParameters) -> None:
    if usable < (needed := _min_points(parameters)):
        remedy = ", or lower `clusters`" if needed > _MIN_POINTS else ""
        raise InputError(
            f"Clustering needs at least {needed} {noun}s here, and {usable} of the {selected:,} "
            f"selected can be analysed. Select more{remedy}."
        )


def _cluster(
    points: Points,
    rows: IntArray,
    levels: FloatArray,
    noun: str,
    parameters: ClusterParameters,
    progress: Progress,
) -> _NamedClusters:
    """Classes are numbered from the highest of `levels`, which every selected row has."""
    count = None if parameters.clusters == "auto" else parameters.clusters
    settings = ClusterSettings(
        parameters.reduction, parameters.method, count, parameters.components, parameters.seed
    )
    clustering = find_clusters(points, settings, progress)
    own = [f"cluster-{rank + 1}" for rank in clustering.ranks_by(levels[rows])]
    order = sorted(own, key=lambda name: (len(name), name))
    order += [UNASSIGNED_CLASS] * bool(np.any(clustering.labels == NOISE_LABEL))
    new = dict(zip(order, rename_classes(order, parameters.names), strict=True))
    numbers, probability = np.full(len(levels), -1), np.full(len(levels), np.nan)
    numbers[rows] = np.array([*map(order.index, own), len(own)])[clustering.labels]
    probability[rows] = clustering.probability
    classes = merge_classes(Classes(tuple(new.values()), numbers, probability))
    return _NamedClusters(parameters, noun, rows, clustering, [new[name] for name in own], classes)
