"""The classes among the vectors: two arms, or DBSCAN's clusters, screened for artefacts."""

from collections.abc import Callable
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from junctura.analyses.shared.plateau_measures import LENGTH_COLUMN, measure_rows
from junctura.analyses.shared.trace_artefacts import Artefact, RecordingArtefacts
from junctura.analyses.vector_classification.schema import PartedBy
from junctura.analyses.vector_classification.space import VectorSpace
from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.core.errors import InputError
from junctura.core.threads import one_thread
from junctura.learning.clustering.methods import NOISE_LABEL, fit_dbscan
from junctura.learning.clustering.mixtures import MixtureClassifier
from junctura.learning.pca import fit_projection
from junctura.learning.preprocessing import batches, standardise, subsample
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
_MIN_TRACES = 30
NOISE_CLASS = "noise"
# Fitting every trace is slow. So those outside the sample are classified from their vectors and
# histograms, if that puts this share of the sample on its own side of the valley.
MIN_RULE_AGREEMENT = 0.98

_RULE_COMPONENTS = 6
_BATCH_ROWS = 8192
# A rest at the floor counts as seen if it lasts this share of the way from rupture to floor.
_SEEN_REST_SHARE = 0.3
_SEEN_REST_SAMPLES = 20
# A trace undershoots if it nears the floor this soon after the rupture, and then recovers.
_UNDERSHOOT_NM = 0.06
_RECOVERY_DECADES = 1.0
_NEAR_FLOOR_DECADES = 0.6
# The correlation from which a projection counts as unchanged by raising the floor.
_UNCHANGED_CORRELATION = 0.97


@dataclass(frozen=True)
class VectorClasses:
    # The selected traces in each, by name.
    members: dict[str, BoolArray]
    # What parts A from B, if anything does.
    parted_by: str | None = None
    has_two_groups: bool = False
    stability: float | None = None
    # Why the split is not to be relied on, or was not made.
    doubt: str | None = None
    dbscan_radius: float | None = None
    # Each trace's distance from the boundary between the arms, positive in B; NaN if it has none.
    scores: FloatArray | None = None
    # True if only the sample has `scores`, and a rule learnt from it classified the others.
    by_rule: bool = False
    # The confounder of the first component, if a later one was cut for that reason.
    first_confounding: Confounding | None = None


@dataclass(frozen=True)
class _Sample:
    """The traces among which classes are found."""

    # Rows of the selection.
    rows: IntArray
    heights: FloatArray
    measures: Measures
    confounders: list[Confounder]
    # Their histograms, well away from the instrument's limits.
    clear_counts: FloatArray
    halves: SplitHalves


def find_classes(space: VectorSpace) -> VectorClasses:
    complete, parameters = space.vectors.complete, space.parameters
    rows = np.flatnonzero(complete)
    if len(rows) < _MIN_TRACES:
        return VectorClasses({"A": complete}, doubt=f"a split takes at least {_MIN_TRACES} traces")
    if not space.components:
        return VectorClasses({"A": complete}, doubt="the traces are all alike within the window")
    chosen = subsample(rows, SAMPLE_SIZE, np.random.default_rng(parameters.seed))
    artefacts = RecordingArtefacts(space.scan, chosen)
    heights = space.vectors.heights_decades[chosen]
    sample = _Sample(
        chosen,
        heights,
        measure_rows(space.scan, chosen, parameters.noise_floor_g0),
        _vector_confounders(artefacts, heights, space.vectors.distances_nm),
        space.scan.counts[chosen][:, artefacts.clear_bins],
        SplitHalves(heights, len(space.components), parameters.seed),
    )
    with one_thread():
        if parameters.method == "dbscan":
            return _dbscan_classes(space, sample)
        screen = ConfounderScreen(sample.confounders)
        valleys = find_sound_valleys(sample.measures, screen, sample.clear_counts)
    return _cut_at_valley(space, sample, valleys[0]) if valleys else _cut_at_median(space, sample)


def _cut_at_valley(space: VectorSpace, sample: _Sample, valley: Valley) -> VectorClasses:
    complete, split = space.vectors.complete, valley.split
    rows, measures = sample.rows, sample.measures
    scores, sides = np.full(len(complete), np.nan), np.zeros(len(complete), bool)
    if len(others := np.setdiff1d(np.flatnonzero(complete), rows, assume_unique=True)):
        side_of = _fit_side_rule(space, sample, valley.sides)
        if np.mean(side_of(rows) == valley.sides) >= MIN_RULE_AGREEMENT:
            sides[others] = np.concatenate([side_of(part) for part in batches(others, _BATCH_ROWS)])
        else:
            rows = np.flatnonzero(complete)
            measures = measure_rows(space.scan, rows, space.parameters.noise_floor_g0)
    scores[rows], sides[rows] = split.scores(measures), split.sides(measures)
    members, scores = _name_higher_class_b(space, sample, sides, scores)
    parted_by = _separating_measure(valley, sample.measures)
    by_rule = len(rows) < int(complete.sum())
    return VectorClasses(
        members, parted_by, split.is_significant, split.stability, scores=scores, by_rule=by_rule
    )


def _fit_side_rule(
    space: VectorSpace, sample: _Sample, sides: BoolArray
) -> Callable[[IntArray], BoolArray]:
    """A few Gaussians for each side, in the leading components of vectors and histograms."""
    counts, heights = space.scan.counts, space.vectors.heights_decades
    project_counts = fit_projection(np.sqrt(counts[sample.rows]), _RULE_COMPONENTS)
    project_heights = fit_projection(sample.heights, _RULE_COMPONENTS)

    def coordinates(rows: IntArray) -> FloatArray:
        return np.hstack([project_counts(np.sqrt(counts[rows])), project_heights(heights[rows])])

    known = coordinates(sample.rows)
    rule = MixtureClassifier.fit(known, sides.astype(np.intp), 1e-4 * float(known.var()))
    return lambda rows: rule.probabilities(coordinates(rows))[:, 1] > 0.5


def _separating_measure(valley: Valley, measures: Measures) -> str:
    if valley.split.by_detection:
        return PartedBy.DETECTION
    lengths = measures.values[measures.detected, LENGTH_COLUMN]
    sides = valley.sides[measures.detected]
    by_length = max(
        split_agreement(sides, lengths > np.quantile(lengths, share))
        for share in (sides.mean(), 1 - sides.mean())
    )
    return PartedBy.LENGTH if by_length >= SAME_SPLIT_AGREEMENT else PartedBy.SHAPE


def _cut_at_median(space: VectorSpace, sample: _Sample) -> VectorClasses:
    """Along the first component that is stable and follows no artefact."""
    complete, vectors = space.vectors.complete, space.components.vectors
    confounding = _component_confounding(sample.confounders, sample.heights, vectors)
    rejected = []
    for index in sorted(range(len(vectors)), key=lambda index: confounding[index].is_strong):
        stability = sample.halves.median_cut_stability(sample.heights @ vectors[index])
        if doubt := _doubt(confounding[index], stability):
            rejected.append(VectorClasses({"A": complete}, stability=stability, doubt=doubt))
            continue
        scores = space.vectors.heights_decades @ vectors[index].astype(np.float32)
        scores -= np.median(scores[sample.rows])
        members, scores = _name_higher_class_b(space, sample, scores > 0, scores)
        passed = confounding[0] if confounding[0].is_strong else None
        parted_by = f"component {index + 1}"
        return VectorClasses(
            members, parted_by, stability=stability, scores=scores, first_confounding=passed
        )
    return rejected[0]


def _name_higher_class_b(
    space: VectorSpace, sample: _Sample, second: BoolArray, scores: FloatArray
) -> tuple[dict[str, BoolArray], FloatArray]:
    own, complete = second[sample.rows], space.vectors.complete
    if (own - own.mean()) @ sample.heights.mean(axis=1) < 0:
        second, scores = ~second, -scores
    return {"A": complete & ~second, "B": complete & second}, np.where(complete, scores, np.nan)


def _dbscan_classes(space: VectorSpace, sample: _Sample) -> VectorClasses:
    complete, neighbours = space.vectors.complete, space.parameters.dbscan_neighbours
    # One scale for both axes of the polar plot, so that it keeps its shape.
    positions = space.coordinates.cartesian(sample.rows)
    variances = positions.var(axis=0)
    variances[:2] = variances[:2].mean()
    scales = np.sqrt(np.where(variances > 0, variances, 1))
    points = positions / scales
    found = fit_dbscan(points, neighbours, space.parameters.dbscan_radius)
    labels = np.full(len(complete), NOISE_LABEL)
    labels[complete] = found.labels(space.coordinates.cartesian(np.flatnonzero(complete)) / scales)
    count = int(labels.max()) + 1
    if count > len(ascii_uppercase):
        raise InputError(
            f"DBSCAN finds {count} clusters, too many to be classes. Raise `dbscan_radius` "
            f"(now {found.radius:.2g}) or `dbscan_neighbours`."
        )
    members = {name: labels == number for number, name in enumerate(ascii_uppercase[:count])}
    if (noise := complete & (labels == NOISE_LABEL)).any():
        members[NOISE_CLASS] = noise
    if count < 2:
        return VectorClasses(members, dbscan_radius=found.radius)
    first, second = members["A"][sample.rows], members["B"][sample.rows]

    def refit(half: IntArray) -> BoolArray:
        """The cluster of a half that best matches B."""
        again = fit_dbscan(points[half], max(neighbours // 2, 2), found.radius).labels(points)
        clusters = (again == label for label in range(max(again.max(), 0) + 1))
        return max(clusters, key=lambda cluster: split_agreement(cluster, second))

    split = sample.measures.test_split(np.flatnonzero(first), np.flatnonzero(second))
    screen = ConfounderScreen(sample.confounders)
    confounding = Valley.of(split, second, screen, sample.clear_counts).confounding
    stability = sample.halves.rule_stability(refit)
    doubt = _doubt(confounding, stability)
    return VectorClasses(
        members, PartedBy.DENSITY, split.is_significant, stability, doubt, found.radius
    )


def _doubt(confounding: Confounding, stability: float) -> str | None:
    if confounding.is_strong:
        return f"the split follows {confounding.name} (r = {confounding.correlation:.2f})"
    if stability < MIN_STABILITY:
        return (
            f"resampling does not reproduce the split (stability {stability:.2f}, under "
            f"{MIN_STABILITY})"
        )
    return None


def _vector_confounders(
    artefacts: RecordingArtefacts, heights: FloatArray, distances_nm: FloatArray
) -> list[Confounder]:
    scan, rows = artefacts.scan, artefacts.rows
    # Within a set window, this is only what the trace's length leaves over.
    irrelevant = {Artefact.TIME_AT_FLOOR}
    # Past its rest, a record adds nothing to the vector. So its length can mislead only where
    # records stop at the fall, and the rest is assumed rather than seen.
    ends, zeros = (scan.marks[name][rows] for name in ("end", "zero"))
    needed = max(_SEEN_REST_SHARE * float(np.median(ends - zeros)), _SEEN_REST_SAMPLES)
    if np.median(scan.traces.lengths[rows] - ends) > needed:
        irrelevant.add(Artefact.RECORD_LENGTH)
    kept = [each for each in artefacts.confounders if each.name not in irrelevant]
    return [*kept, _undershoot(heights, distances_nm)]


def _component_confounding(
    confounders: list[Confounder], heights: FloatArray, components: FloatArray
) -> list[Confounding]:
    """The strongest confounder of each component.

    Slow tunnelling has more counts near the floor, as it has everywhere. They are not the cause
    of a projection that stays the same when the floor is raised above them.
    """
    projections = heights @ components.T
    raised = np.maximum(heights, _NEAR_FLOOR_DECADES) @ components.T
    correlations = np.mean(standardise(projections) * standardise(raised), axis=0)
    others = [each for each in confounders if each.name != Artefact.COUNTS_NEAR_FLOOR]
    whole, clear = ConfounderScreen(confounders), ConfounderScreen(others)
    return [
        (clear if correlation >= _UNCHANGED_CORRELATION else whole).strongest(projection)
        for projection, correlation in zip(projections.T, correlations, strict=True)
    ]


def _undershoot(heights: FloatArray, distances_nm: FloatArray) -> Confounder:
    early = heights[:, distances_nm <= _UNDERSHOOT_NM]
    later = np.maximum.accumulate(early[:, ::-1], axis=1)[:, ::-1]
    dips = ((early < _NEAR_FLOOR_DECADES) & (later - early > _RECOVERY_DECADES)).any(axis=1)
    return Confounder(Artefact.UNDERSHOOT, np.where(dips, 1.0, 0.0), may_be_effect=False)
