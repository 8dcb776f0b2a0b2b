"""The classes among placed vectors: two arms, or DBSCAN's clusters."""

from collections.abc import Callable
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.shared.plateau_measures import LENGTH_COLUMN, measure_rows
from junctura.analyses.shared.trace_artefacts import RecordingArtefacts
from junctura.analyses.vector_classification.artefacts import component_suspicions, vector_artefacts
from junctura.analyses.vector_classification.space import VectorSpace
from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.core.errors import InputError
from junctura.core.threads import one_thread
from junctura.learning.clustering.mixtures import MixtureClassifier
from junctura.learning.pca import fit_projection
from junctura.learning.preprocessing import subsample
from junctura.learning.separation.screening import (
    Confounder,
    ConfounderScreen,
    Confounding,
    Valley,
    find_sound_valleys,
)
from junctura.learning.separation.splits import Measures
from junctura.learning.separation.stability import (
    MIN_STABILITY,
    SAME_SPLIT_AGREEMENT,
    SplitHalves,
    split_agreement,
)

# Classes are found among at most this many random traces, and then given to all.
SAMPLE_SIZE = 4000
FEWEST_TRACES = 30
NOISE = "noise"
# Fitting every trace takes several times as long as all else. So the others are classified by their
# vectors and histograms, if that gives this share of the sample its side of the valley.
RULE_AGREEMENT = 0.98

_RULE_COMPONENTS = 6
_ROWS_AT_A_TIME = 8192


@dataclass(frozen=True)
class Classes:
    # The selected traces in each, by name.
    members: dict[str, BoolArray]
    # What parts A from B, if anything does.
    along: str | None = None
    two_groups: bool = False
    stability: float | None = None
    # Why the split is not to be relied on, or was not made.
    doubt: str | None = None
    # Each trace's distance from the boundary between the arms, positive in B; NaN if it has none.
    scores: FloatArray | None = None
    # True if only the sample has `scores`, and a rule learnt from it classified the others.
    by_rule: bool = False
    dbscan_radius: float | None = None
    # What the first component follows, if a later one was cut for that reason.
    passed_over: Confounding | None = None


@dataclass(frozen=True)
class _Sample:
    """The traces among which classes are found."""

    # Rows of the selection.
    rows: IntArray
    heights: FloatArray
    measures: Measures
    artefacts: list[Confounder]
    # Their histograms, well away from the instrument's limits.
    clear_counts: FloatArray
    halves: SplitHalves


def classify(space: VectorSpace) -> Classes:
    complete, parameters = space.vectors.complete, space.parameters
    rows = np.flatnonzero(complete)
    if len(rows) < FEWEST_TRACES:
        return Classes({"A": complete}, doubt=f"a split takes at least {FEWEST_TRACES} traces")
    if not space.components:
        return Classes({"A": complete}, doubt="the traces are all alike within the window")
    chosen = subsample(rows, SAMPLE_SIZE, np.random.default_rng(parameters.seed))
    recording, heights = (
        RecordingArtefacts(space.scan, chosen),
        space.vectors.heights_decades[chosen],
    )
    sample = _Sample(
        chosen,
        heights,
        measure_rows(space.scan, chosen, parameters.noise_floor_g0),
        vector_artefacts(recording, heights, space.vectors.distances_nm),
        space.scan.counts[chosen][:, recording.clear_bins],
        SplitHalves(heights, len(space.components), parameters.seed),
    )
    with one_thread():
        if parameters.method == "dbscan":
            return _clusters(space, sample)
        valleys = find_sound_valleys(
            sample.measures, ConfounderScreen(sample.artefacts), sample.clear_counts
        )
    return _at_valley(space, sample, valleys[0]) if valleys else _at_median(space, sample)


def _at_valley(space: VectorSpace, sample: _Sample, valley: Valley) -> Classes:
    complete, split = space.vectors.complete, valley.split
    rows, measures = sample.rows, sample.measures
    scores, sides = np.full(len(complete), np.nan), np.zeros(len(complete), bool)
    if len(others := np.setdiff1d(np.flatnonzero(complete), rows, assume_unique=True)):
        side_of = _side_rule(space, sample, valley.sides)
        if np.mean(side_of(rows) == valley.sides) >= RULE_AGREEMENT:
            parts = np.array_split(others, 1 + len(others) // _ROWS_AT_A_TIME)
            sides[others] = np.concatenate([side_of(part) for part in parts])
        else:
            rows = np.flatnonzero(complete)
            measures = measure_rows(space.scan, rows, space.parameters.noise_floor_g0)
    scores[rows], sides[rows] = split.scores(measures), split.sides(measures)
    members, scores = _higher_as_b(space, sample, sides, scores)
    along = _what_parts(valley, sample.measures)
    by_rule = len(rows) < int(complete.sum())
    return Classes(
        members, along, split.is_significant, split.stability, scores=scores, by_rule=by_rule
    )


def _side_rule(
    space: VectorSpace, sample: _Sample, sides: BoolArray
) -> Callable[[IntArray], BoolArray]:
    """A few Gaussians for each side, in the leading components of vectors and histograms."""
    counts, heights = space.scan.counts, space.vectors.heights_decades
    of_counts = fit_projection(np.sqrt(counts[sample.rows]), _RULE_COMPONENTS)
    of_heights = fit_projection(sample.heights, _RULE_COMPONENTS)

    def coordinates(rows: IntArray) -> FloatArray:
        return np.hstack([of_counts(np.sqrt(counts[rows])), of_heights(heights[rows])])

    known = coordinates(sample.rows)
    rule = MixtureClassifier.fit(known, sides.astype(np.intp), 1e-4 * float(known.var()))
    return lambda rows: rule.probabilities(coordinates(rows))[:, 1] > 0.5


def _what_parts(valley: Valley, measures: Measures) -> str:
    if valley.split.by_detection:
        return "having a plateau"
    lengths, sides = (
        measures.values[measures.detected, LENGTH_COLUMN],
        valley.sides[measures.detected],
    )
    by_length = max(
        split_agreement(sides, lengths > np.quantile(lengths, share))
        for share in (sides.mean(), 1 - sides.mean())
    )
    return "plateau length" if by_length >= SAME_SPLIT_AGREEMENT else "plateau level and shape"


def _at_median(space: VectorSpace, sample: _Sample) -> Classes:
    """Along the first component that is stable and follows no artefact."""
    complete, vectors = space.vectors.complete, space.components.vectors
    suspicions = component_suspicions(sample.artefacts, sample.heights, vectors)
    refusals = []
    for place in sorted(range(len(vectors)), key=lambda place: suspicions[place].is_strong):
        stability = sample.halves.median_cut_stability(sample.heights @ vectors[place])
        if doubt := _doubt(suspicions[place], stability):
            refusals.append(Classes({"A": complete}, stability=stability, doubt=doubt))
            continue
        scores = space.vectors.heights_decades @ vectors[place].astype(np.float32)
        scores -= np.median(scores[sample.rows])
        members, scores = _higher_as_b(space, sample, scores > 0, scores)
        passed = suspicions[0] if suspicions[0].is_strong else None
        along = f"component {place + 1}"
        return Classes(members, along, stability=stability, scores=scores, passed_over=passed)
    return refusals[0]


def _higher_as_b(
    space: VectorSpace, sample: _Sample, second: BoolArray, scores: FloatArray
) -> tuple[dict[str, BoolArray], FloatArray]:
    own, complete = second[sample.rows], space.vectors.complete
    if (own - own.mean()) @ sample.heights.mean(axis=1) < 0:
        second, scores = ~second, -scores
    return {"A": complete & ~second, "B": complete & second}, np.where(complete, scores, np.nan)


def _clusters(space: VectorSpace, sample: _Sample) -> Classes:
    from junctura.learning.clustering import methods as density

    complete, neighbours = space.vectors.complete, space.parameters.dbscan_neighbours
    # One scale for both axes of the polar plot, so that it keeps its shape.
    places = space.cylinder.cartesian(sample.rows)
    variances = places.var(axis=0)
    variances[:2] = variances[:2].mean()
    scales = np.sqrt(np.where(variances > 0, variances, 1))
    points = places / scales
    found = density.fit_dbscan(points, neighbours, space.parameters.dbscan_radius)
    labels = np.full(len(complete), density.NOISE_LABEL)
    labels[complete] = found.labels(space.cylinder.cartesian(np.flatnonzero(complete)) / scales)
    count = int(labels.max()) + 1
    if count > len(ascii_uppercase):
        raise InputError(
            f"DBSCAN finds {count} clusters, too many to be classes. Raise `dbscan_radius` "
            f"(now {found.radius:.2g}) or `dbscan_neighbours`."
        )
    members = {name: labels == number for number, name in enumerate(ascii_uppercase[:count])}
    if (noise := complete & (labels == density.NOISE_LABEL)).any():
        members[NOISE] = noise
    if count < 2:
        return Classes(members, dbscan_radius=found.radius)
    first, second = members["A"][sample.rows], members["B"][sample.rows]

    def found_again(half: IntArray) -> BoolArray:
        again = density.fit_dbscan(points[half], max(neighbours // 2, 2), found.radius)
        return _most_like(second, again.labels(points))

    split = sample.measures.test_split(np.flatnonzero(first), np.flatnonzero(second))
    artefact = Valley.of(
        split, second, ConfounderScreen(sample.artefacts), sample.clear_counts
    ).confounding
    stability = sample.halves.rule_stability(found_again)
    return Classes(
        members,
        "density",
        split.is_significant,
        stability,
        _doubt(artefact, stability),
        dbscan_radius=found.radius,
    )


def _most_like(wanted: BoolArray, labels: NDArray[np.intp]) -> BoolArray:
    clusters = (labels == label for label in range(max(labels.max(), 0) + 1))
    return max(clusters, key=lambda cluster: split_agreement(cluster, wanted))


def _doubt(artefact: Confounding, stability: float) -> str | None:
    if artefact.is_strong:
        return f"the split follows {artefact.name} (r = {artefact.correlation:.2f})"
    if stability < MIN_STABILITY:
        return (
            f"resampling does not reproduce the split (stability {stability:.2f}, under "
            f"{MIN_STABILITY})"
        )
    return None
