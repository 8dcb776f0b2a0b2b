"""The classes among placed vectors: two arms, or DBSCAN's clusters."""

from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.shared.trace_artefacts import Recording
from junctura.analyses.vector_classification.artefacts import component_suspicions, vector_artefacts
from junctura.analyses.vector_classification.space import VectorSpace
from junctura.core.errors import InputError
from junctura.core.threads import one_thread
from junctura.learning.arms import Arms, Points
from junctura.learning.artefacts import Suspicion
from junctura.learning.candidates import STABLE
from junctura.learning.components import Floats, Mask, Rows, at_most
from junctura.learning.stability import agreement

# Classes are found among at most this many random traces, and then given to all.
SAMPLE_SIZE = 4000
FEWEST_TRACES = 30
NOISE = "noise"

_ROWS_AT_A_TIME = 8192


@dataclass(frozen=True)
class Classes:
    # The selected traces in each, by name.
    members: dict[str, Mask]
    # What parts A from B, if anything does.
    along: str | None = None
    two_groups: bool = False
    stability: float | None = None
    # Why the split is not to be relied on, or was not made.
    doubt: str | None = None
    # Each trace's distance from the boundary between the arms, positive in B.
    scores: Floats | None = None
    dbscan_radius: float | None = None
    # What the first component follows, if a later one was cut for that reason.
    passed_over: Suspicion | None = None


def classify(space: VectorSpace) -> Classes:
    complete = space.vectors.complete
    rows = np.flatnonzero(complete)
    if len(rows) < FEWEST_TRACES:
        return Classes({"A": complete}, doubt=f"a split takes at least {FEWEST_TRACES} traces")
    if not space.components:
        return Classes({"A": complete}, doubt="the traces are all alike within the window")
    sample = at_most(rows, SAMPLE_SIZE, np.random.default_rng(space.parameters.seed))
    with one_thread():
        find = _clusters if space.parameters.method == "dbscan" else _two_arms
        return find(space, _arms(space, sample), sample)


def _two_arms(space: VectorSpace, arms: Arms, sample: Rows) -> Classes:
    complete, cut = space.vectors.complete, arms.cut()
    if doubt := _doubt(cut.artefact, cut.stability):
        return Classes({"A": complete}, stability=cut.stability, doubt=doubt)
    scores, rows = np.full(len(complete), np.nan), np.flatnonzero(complete)
    for part in np.array_split(rows, 1 + len(rows) // _ROWS_AT_A_TIME):
        scores[part] = cut.scores(_points(space, part))
    sides, heights = scores[sample] > 0, arms.vectors.mean(axis=1)
    if (sides - sides.mean()) @ heights < 0:
        scores = -scores
    members = {"A": scores <= 0, "B": scores > 0}
    first = arms.component_suspicions[0]
    passed = first if first.holds and cut.along.startswith("component") else None
    return Classes(
        members, cut.along, cut.two_groups, cut.stability, scores=scores, passed_over=passed
    )


def _clusters(space: VectorSpace, arms: Arms, sample: Rows) -> Classes:
    from junctura.learning import density

    complete, neighbours = space.vectors.complete, space.parameters.dbscan_neighbours
    # One scale for both axes of the polar plot, so that it keeps its shape.
    variances = arms.points.places.var(axis=0)
    variances[:2] = variances[:2].mean()
    scales = np.sqrt(np.where(variances > 0, variances, 1))
    points = arms.points.places / scales
    found = density.dense_clusters(points, neighbours, space.parameters.dbscan_radius)
    labels = np.full(len(complete), density.NOISE)
    labels[complete] = found.labels(space.cylinder.cartesian(np.flatnonzero(complete)) / scales)
    count = int(labels.max()) + 1
    if count > len(ascii_uppercase):
        raise InputError(
            f"DBSCAN finds {count} clusters, too many to be classes. Raise `dbscan_radius` "
            f"(now {found.radius:.2g}) or `dbscan_neighbours`."
        )
    members = {name: labels == number for number, name in enumerate(ascii_uppercase[:count])}
    if (noise := complete & (labels == density.NOISE)).any():
        members[NOISE] = noise
    if count < 2:
        return Classes(members, dbscan_radius=found.radius)
    first, second = members["A"][sample], members["B"][sample]

    def found_again(half: Rows) -> Mask:
        again = density.dense_clusters(points[half], max(neighbours // 2, 2), found.radius)
        return _most_like(second, again.labels(points))

    two_groups, stability = arms.are_groups(first, second), arms.halves.of_rule(found_again)
    doubt = _doubt(arms.suspicion(second, two_groups), stability)
    return Classes(members, "density", two_groups, stability, doubt, dbscan_radius=found.radius)


def _most_like(wanted: Mask, labels: NDArray[np.intp]) -> Mask:
    clusters = (labels == label for label in range(max(labels.max(), 0) + 1))
    return max(clusters, key=lambda cluster: agreement(cluster, wanted))


def _doubt(artefact: Suspicion, stability: float) -> str | None:
    if artefact.holds:
        return f"the split follows {artefact.name} (r = {artefact.correlation:.2f})"
    if stability < STABLE:
        return (
            f"resampling does not reproduce the split (stability {stability:.2f}, under {STABLE})"
        )
    return None


def _points(space: VectorSpace, rows: Rows) -> Points:
    projections = space.vectors.heights_decades[rows] @ space.components.vectors.T
    return Points(space.cylinder.cartesian(rows), projections, space.scan.counts[rows])


def _arms(space: VectorSpace, rows: Rows) -> Arms:
    scan, heights = space.scan, space.vectors.heights_decades[rows]
    recording = Recording(scan, rows)
    artefacts = vector_artefacts(recording, heights, space.vectors.distances_nm)
    return Arms(
        _points(space, rows),
        heights,
        scan.log_g_centers,
        bins=recording.resolved_bins & (10**scan.log_g_centers < scan.levels.align_g0),
        clear_bins=recording.clear_bins,
        artefacts=artefacts,
        component_suspicions=component_suspicions(artefacts, heights, space.components.vectors),
        unfinished=~scan.found.marks["rested"][rows],
        seed=space.parameters.seed,
    )
