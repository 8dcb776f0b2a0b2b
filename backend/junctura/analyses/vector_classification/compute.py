"""`vector-classification`, from a selection to its result."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from junctura.analyses.base import Context, Result, Selection
from junctura.analyses.shared.summaries import Structure
from junctura.analyses.vector_classification.classes import (
    MIN_RULE_AGREEMENT,
    NOISE_CLASS,
    SAMPLE_SIZE,
    VectorClasses,
    find_classes,
)
from junctura.analyses.vector_classification.schema import (
    VectorClassRow,
    VectorParameters,
    VectorSummary,
)
from junctura.analyses.vector_classification.space import VectorSpace, build_vector_space
from junctura.core.arrays import NamedArrays
from junctura.core.notes import Note
from junctura.core.progress import subprogress
from junctura.core.wording import counted
from junctura.plotting.style import PALETTE
from junctura.traces.histograms.quality import OK

_ENDS_EARLY = "ends above the floor within the window"
# From this share of traces without a vector, the headline mentions them.
_NOTABLE_SHARE = 0.02


def classify_vectors(
    selection: Selection, parameters: VectorParameters, context: Context
) -> Result[VectorSummary]:
    space = build_vector_space(selection, parameters, subprogress(context.progress, 0, 0.6))
    context.progress(0.6, "Finding the classes")
    classes = find_classes(space)
    context.progress(0.7, "Making each class's histograms")
    reasons = _missing_vector_reasons(space)
    table = _table(space, classes, reasons)
    notes = [*_notes(space, classes, reasons), *space.scan.notes()]
    return Result(_summary(space, classes, table), table, _arrays(space, classes), notes=notes)


def _table(space: VectorSpace, classes: VectorClasses, reason: pl.Series) -> pl.DataFrame:
    numbers = np.full(len(space.vectors.complete), len(classes.members))
    for number, members in enumerate(classes.members.values()):
        numbers[members] = number
    columns = pl.DataFrame(vars(space.coordinates), nan_to_null=True)
    quality = space.scan.table["quality"]
    return space.scan.selection.ids.with_columns(
        pl.Series("class", [*classes.members, None], pl.String).gather(numbers),
        *columns.select(pl.all().round(6)),
        quality=pl.when(quality == OK)
        .then(reason.fill_null(OK))
        .otherwise(pl.concat_str(quality, reason, separator="; ", ignore_nulls=True)),
    )


def _missing_vector_reasons(space: VectorSpace) -> pl.Series:
    """Why each trace has no vector. One without samples already has its reason."""
    scan, heights = space.scan, space.vectors.heights_decades
    cases = {
        None: space.vectors.complete | scan.flags["no samples"],
        f"no fall through {scan.levels.align_g0:.3g} G0": scan.marks["zero"] < 0,
        _ENDS_EARLY: np.isnan(heights[:, -1]),
        "starts within the window": np.isnan(heights[:, 0]),
    }
    return pl.Series(list(cases), dtype=pl.String).gather(np.argmax(list(cases.values()), axis=0))


def _arrays(space: VectorSpace, classes: VectorClasses) -> NamedArrays:
    vectors, scan = space.vectors, space.scan
    arrays: NamedArrays = {
        "distances_nm": vectors.distances_nm,
        "reference_log_g0": space.reference + vectors.floor_log_g0,
        "correlation": space.correlation.astype(np.float32),
        "components": space.components.vectors,
        "variance_shares": space.components.variance_shares,
        **scan.histograms.to_arrays(),
    }
    if classes.scores is not None:
        rows = arrays["separation_rows"] = np.flatnonzero(np.isfinite(classes.scores))
        arrays["separation"] = classes.scores[rows].astype(np.float32)
        arrays["separation_is_sample"] = np.array(classes.by_rule)
    drawn = [name for name in classes.members if name != NOISE_CLASS][: len(PALETTE)]
    for name in drawn:
        members = classes.members[name]
        arrays |= scan.histograms_of(members).to_arrays(f"{name}_")
        arrays[f"{name}_mean_log_g0"] = vectors.mean_of(members) + vectors.floor_log_g0
    return arrays


def _summary(space: VectorSpace, classes: VectorClasses, table: pl.DataFrame) -> VectorSummary:
    parameters = space.parameters
    rows = _class_rows(space, classes, table)
    structure: Structure = "two groups" if classes.has_two_groups else "continuum"
    known = classes.doubt is None and classes.parted_by is not None
    summary: VectorSummary = {
        "headline": _headline(classes, rows) + _left_out_sentence(space),
        "reference": parameters.reference,
        "reliable": known and classes.has_two_groups,
        "structure": structure if known else "unknown",
        "stability": classes.stability,
        "parted_by": classes.parted_by,
        "traces_classified": int(space.vectors.complete.sum()),
        "classes": rows,
        "vectors": {
            "from_nm": parameters.window_start_nm,
            "to_nm": parameters.window_stop_nm,
            "points": parameters.points,
            "floor_log_g0": space.vectors.floor_log_g0,
        },
        **space.scan.summary(),
    }
    if space.bias_v is not None:
        summary["reference_bias_v"] = space.bias_v
    if classes.dbscan_radius is not None:
        summary["dbscan_radius"] = classes.dbscan_radius
    return summary


def _class_rows(
    space: VectorSpace, classes: VectorClasses, table: pl.DataFrame
) -> list[VectorClassRow]:
    """With each class's medians."""
    values = table.select("distance", "angle_deg", "share_above").with_columns(
        # A trace that never reaches the floor counts as longer than any that does.
        rupture_to_floor_nm=space.scan.table["length_nm"].fill_null(np.inf)
    )
    rows: list[VectorClassRow] = []
    for name, members in classes.members.items():
        distance, angle, above, length = map(_rounded, values.filter(members).median().row(0))
        rows.append(
            {
                "class": name,
                "traces": int(members.sum()),
                "share_percent": round(100 * (members.sum() / space.vectors.complete.sum()), 1),
                "median_distance": distance,
                "median_angle_deg": angle,
                "median_share_above": above,
                "median_rupture_to_floor_nm": length,
            }
        )
    return rows


def _rounded(value: float | None) -> float | None:
    return round(value, 3) if value is not None and np.isfinite(value) else None


def _headline(classes: VectorClasses, rows: list[VectorClassRow]) -> str:
    shares = [f"{row['class']} ({row['share_percent']:.0f}% of traces)" for row in rows]
    if classes.doubt:
        return f"No reliable classes: {classes.doubt}."
    if classes.dbscan_radius is not None:
        count = len(classes.members) - (NOISE_CLASS in classes.members)
        verdict = "two groups" if classes.has_two_groups else "parts of one continuum"
        return (
            f"DBSCAN finds {counted(count, 'cluster')}: {', '.join(shares)}"
            f"{f'. A and B are {verdict}' if count > 1 else ''}."
        )
    if classes.has_two_groups:
        start = f"Two groups, parted by {classes.parted_by}"
    else:
        start = f"One continuum, cut in two by {classes.parted_by}"
    return f"{start}: {shares[0]}, and {shares[1]}, which lies higher within the window."


def _left_out_sentence(space: VectorSpace) -> str:
    """Those left out are no fair sample, so many of them change what the shares mean."""
    share = 1 - space.vectors.complete.mean()
    return (
        f" Shares leave out the {share:.0%} that have no vector." if share >= _NOTABLE_SHARE else ""
    )


def _notes(space: VectorSpace, classes: VectorClasses, reasons: pl.Series) -> Iterator[Note]:
    complete, parameters = space.vectors.complete, space.parameters
    if parameters.method == "dbscan" and (classes.doubt or not classes.has_two_groups):
        yield Note(
            "dbscan_unsuited",
            "DBSCAN cannot part arms that touch, and may break up a thin one. Try `method=arms`.",
        )
    elif classes.doubt:
        yield Note(
            "unreliable_split",
            "Every trace that has a vector is left in class A. Its coordinates hold all the same.",
        )
    elif not classes.has_two_groups:
        yield Note(
            "continuum",
            "Nothing shows separate groups here. One population also forms two arms, of the "
            "traces above the reference and those below it, so the classes' shares are no yield.",
        )
    if "B" in classes.members:
        yield from space.scan.source_notes(classes.members["A"], classes.members["B"])
    if first := classes.first_confounding:
        yield Note(
            "follows_artefact",
            f"Component 1 follows {first.name} (r = {first.correlation:.2f}), so the classes are "
            "not the two arms of the polar plot. Select on `angle_deg` to part those.",
        )
    if left_out := int((~complete).sum()):
        yield Note(
            "no_vector",
            f"No vector, and so no class, for {counted(left_out, 'trace')}: `quality` says why.",
        )
    if early := int((reasons == _ENDS_EARLY).sum()):
        yield Note(
            "ends_within_window",
            f"Among them, {early:,} ended above the floor before {parameters.window_stop_nm:g} nm. "
            "Such traces tend to be long plateaus; a lower `window_stop_nm` takes them in.",
        )
    if (above := np.mean(space.vectors.heights_decades[complete, -1] > 1)) > 0.5:
        yield Note(
            "window_too_short",
            f"At {parameters.window_stop_nm:g} nm, {above:.0%} of the vectors are still a decade "
            "or more above the floor. A higher `window_stop_nm` would show how they end.",
        )
    if len(space.biases_v) > 1:
        yield Note(
            "mixed_biases",
            f"Biases range from {space.biases_v[0]:g} to {space.biases_v[-1]:g} V. All traces "
            f"share one reference, that of the median, {space.bias_v:g} V.",
        )
    if parameters.reference == "tunnelling" and not space.reference.any():
        yield Note(
            "reference_at_floor",
            "The reference lies wholly at the floor. Raise `start_current_na` to lift it.",
        )
    if complete.sum() > SAMPLE_SIZE:
        how = (
            f", by a rule that agrees with {MIN_RULE_AGREEMENT:.0%} or more of those"
            * classes.by_rule
        )
        yield Note.method(
            "classified_from_sample",
            f"The classes were found and judged among {SAMPLE_SIZE:,} random traces, and then "
            f"given to all{how}. The reference and components are those of all the traces.",
        )
