"""What is kept of a `vector-classification` run: its table, arrays and summary."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.analyses.base import Result
from junctura.analyses.vector_classification.classes import (
    NOISE,
    RULE_AGREEMENT,
    SAMPLE_SIZE,
    Classes,
)
from junctura.analyses.vector_classification.space import VectorSpace
from junctura.core.wording import counted
from junctura.plotting.style import PALETTE
from junctura.traces.histograms.quality import OK

_ENDS_EARLY = "ends above the floor within the window"
_MANY = 0.02


def result_of(space: VectorSpace, classes: Classes) -> Result:
    table = _table(space, classes)
    return Result(_summary(space, classes, table), table, _arrays(space, classes))


def _table(space: VectorSpace, classes: Classes) -> pl.DataFrame:
    numbers = np.full(len(space.vectors.complete), len(classes.members))
    for number, members in enumerate(classes.members.values()):
        numbers[members] = number
    coordinates = pl.DataFrame(vars(space.cylinder), nan_to_null=True)
    quality = space.scan.table["quality"]
    reason = _reasons(space)
    return space.scan.selection.ids.with_columns(
        pl.Series("class", [*classes.members, None], pl.String).gather(numbers),
        *coordinates.select(pl.all().round(6)),
        quality=pl.when(quality == OK)
        .then(reason.fill_null(OK))
        .otherwise(pl.concat_str(quality, reason, separator="; ", ignore_nulls=True)),
    )


def _reasons(space: VectorSpace) -> pl.Series:
    """Why each trace has no vector. One without samples already has its reason."""
    scan, heights = space.scan, space.vectors.heights_decades
    cases = {
        None: space.vectors.complete | scan.flags["no samples"],
        f"no fall through {scan.levels.align_g0:.3g} G0": scan.found.marks["zero"] < 0,
        _ENDS_EARLY: np.isnan(heights[:, -1]),
        "starts within the window": np.isnan(heights[:, 0]),
    }
    return pl.Series(list(cases), dtype=pl.String).gather(np.argmax(list(cases.values()), axis=0))


def _arrays(space: VectorSpace, classes: Classes) -> dict[str, NDArray[Any]]:
    vectors, scan = space.vectors, space.scan
    arrays: dict[str, NDArray[Any]] = {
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
    drawn = [name for name in classes.members if name != NOISE][: len(PALETTE)]
    for name in drawn:
        members = classes.members[name]
        arrays |= scan.histograms_of(members).to_arrays(f"{name}_")
        arrays[f"{name}_mean_log_g0"] = vectors.mean_of(members) + vectors.floor_log_g0
    return arrays


def _summary(space: VectorSpace, classes: Classes, table: pl.DataFrame) -> dict[str, Any]:
    parameters, scanned = space.parameters, space.scan.summary()
    rows = _class_rows(space, classes, table)
    structure = "two groups" if classes.two_groups else "continuum"
    known = classes.doubt is None and classes.along is not None
    summary = {
        "headline": _headline(classes, rows) + _left_out_words(space),
        "reference": parameters.reference,
        "reliable": known and classes.two_groups,
        "structure": structure if known else "unknown",
        "stability": classes.stability,
        "parted_by": classes.along,
        "traces_classified": int(space.vectors.complete.sum()),
        "classes": rows,
        "vectors": {
            "from_nm": parameters.window_start_nm,
            "to_nm": parameters.window_stop_nm,
            "points": parameters.points,
            "floor_log_g0": space.vectors.floor_log_g0,
        },
    }
    optional = {"reference_bias_v": space.bias_v, "dbscan_radius": classes.dbscan_radius}
    summary |= {key: value for key, value in optional.items() if value is not None}
    return summary | scanned | {"notes": [*_notes(space, classes, table), *space.scan.notes()]}


def _class_rows(space: VectorSpace, classes: Classes, table: pl.DataFrame) -> list[dict[str, Any]]:
    """With each class's medians."""
    values = table.select("distance", "angle_deg", "share_above").with_columns(
        # A trace that never reaches the floor counts as longer than any that does.
        rupture_to_floor_nm=space.scan.table["length_nm"].fill_null(np.inf)
    )
    rows = []
    for name, members in classes.members.items():
        medians = values.filter(members).median().row(0, named=True)
        share = members.sum() / space.vectors.complete.sum()
        rows.append(
            {"class": name, "traces": int(members.sum()), "share_percent": round(100 * share, 1)}
            | {f"median_{key}": _rounded(value) for key, value in medians.items()}
        )
    return rows


def _rounded(value: float | None) -> float | None:
    return round(value, 3) if value is not None and np.isfinite(value) else None


def _headline(classes: Classes, rows: list[dict[str, Any]]) -> str:
    shares = [f"{row['class']} ({row['share_percent']:.0f}% of traces)" for row in rows]
    if classes.doubt:
        return f"No reliable classes: {classes.doubt}."
    if classes.dbscan_radius is not None:
        count = len(classes.members) - (NOISE in classes.members)
        verdict = "two groups" if classes.two_groups else "parts of one continuum"
        return (
            f"DBSCAN finds {counted(count, 'cluster')}: {', '.join(shares)}"
            f"{f'. A and B are {verdict}' if count > 1 else ''}."
        )
    if classes.two_groups:
        start = f"Two groups, parted by {classes.along}"
    else:
        start = f"One continuum, cut in two by {classes.along}"
    return f"{start}: {shares[0]}, and {shares[1]}, which lies higher within the window."


def _left_out_words(space: VectorSpace) -> str:
    """Those left out are no fair sample, so many of them change what the shares mean."""
    share = 1 - space.vectors.complete.mean()
    return f" Shares leave out the {share:.0%} that have no vector." if share >= _MANY else ""


def _notes(space: VectorSpace, classes: Classes, table: pl.DataFrame) -> Iterator[str]:
    complete, parameters = space.vectors.complete, space.parameters
    if parameters.method == "dbscan" and (classes.doubt or not classes.two_groups):
        yield "DBSCAN cannot part arms that touch, and may break up a thin one. Try `method=arms`."
    elif classes.doubt:
        yield "Every trace that has a vector is left in class A. Its coordinates hold all the same."
    elif not classes.two_groups:
        yield (
            "Nothing shows separate groups here. One population also forms two arms, of the "
            "traces above the reference and those below it, so the classes' shares are no yield."
        )
    if "B" in classes.members:
        yield from space.scan.source_notes(classes.members["A"], classes.members["B"])  # type: ignore[misc]
    if first := classes.passed_over:
        yield (
            f"Component 1 follows {first.name} (r = {first.correlation:.2f}), so the classes are "
            "not the two arms of the polar plot. Select on `angle_deg` to part those."
        )
    if left_out := int((~complete).sum()):
        yield f"No vector, and so no class, for {counted(left_out, 'trace')}: `quality` says why."
    if early := int(table["quality"].str.ends_with(_ENDS_EARLY).sum()):
        yield (
            f"Among them, {early:,} ended above the floor before {parameters.window_stop_nm:g} nm. "
            "Such traces tend to be long plateaus; a lower `window_stop_nm` takes them in."
        )
    if (above := np.mean(space.vectors.heights_decades[complete, -1] > 1)) > 0.5:
        yield (
            f"At {parameters.window_stop_nm:g} nm, {above:.0%} of the vectors are still a decade "
            "or more above the floor. A higher `window_stop_nm` would show how they end."
        )
    if len(space.biases_v) > 1:
        yield (
            f"Biases range from {space.biases_v[0]:g} to {space.biases_v[-1]:g} V. All traces "
            f"share one reference, that of the median, {space.bias_v:g} V."
        )
    if parameters.reference == "tunnelling" and not space.reference.any():
        yield "The reference lies wholly at the floor. Raise `start_current_na` to lift it."
    if complete.sum() > SAMPLE_SIZE:
        how = (
            f", by a rule that agrees with {RULE_AGREEMENT:.0%} or more of those" * classes.by_rule
        )
        yield (
            f"The classes were found and judged among {SAMPLE_SIZE:,} random traces, and then "
            f"given to all{how}. The reference and components are those of all the traces."
        )
