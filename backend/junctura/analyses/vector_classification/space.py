"""Traces as vectors, their reference trace, and each one's coordinates about it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from junctura.analyses.base import Selection
from junctura.analyses.shared.scan import TraceScan, scan_selection
from junctura.analyses.vector_classification.schema import VectorParameters
from junctura.core.arrays import FloatArray, IntArray
from junctura.core.errors import InputError, MissingOptionError
from junctura.core.progress import Progress, subprogress
from junctura.core.threads import one_thread
from junctura.learning.pca import Components, principal_components
from junctura.traces.histograms.features import Vectors, interpolate
from junctura.traces.histograms.records import correlation_map
from junctura.traces.io.units import G0_SIEMENS
from junctura.traces.traceset import has_distance

_COMPONENTS = 3
_MIN_SPREAD_DECADES = 1e-3
# Traces × points: 2 GiB in single precision.
_MAX_VALUES = 1 << 29
_BATCH_ROWS = 1024


@dataclass(frozen=True)
class CylindricalCoordinates:
    """Albrecht's coordinates of each vector X, with Y = X − R. NaN if X has a missing value."""

    # ‖Y‖.
    distance: FloatArray
    # Between Y and −R; NaN where Y is zero.
    angle_deg: FloatArray
    # The share of points where X > R.
    share_above: FloatArray

    def cartesian(self, rows: IntArray) -> FloatArray:
        """(rows, 3): along −R, across it, and the share above."""
        distance, angle = self.distance[rows], np.radians(np.nan_to_num(self.angle_deg[rows]))
        return np.column_stack(
            [distance * np.cos(angle), distance * np.sin(angle), self.share_above[rows]]
        )


@dataclass(frozen=True)
class VectorSpace:
    scan: TraceScan
    parameters: VectorParameters
    vectors: Vectors
    correlation: FloatArray
    components: Components
    # Like the vectors, in decades above the floor.
    reference: FloatArray
    # For a tunnelling reference: the distinct |bias| of the traces, and the one that it uses.
    biases_v: list[float]
    bias_v: float | None
    coordinates: CylindricalCoordinates


def build_vector_space(
    selection: Selection, parameters: VectorParameters, progress: Progress
) -> VectorSpace:
    _check_selection(selection, parameters)
    biases_v = _biases(selection, parameters)
    scan = scan_selection(selection, parameters, subprogress(progress, 0, 0.6))
    vectors = interpolate(
        scan.traces,
        scan.marks,
        np.linspace(parameters.window_start_nm, parameters.window_stop_nm, parameters.points),
        (scan.grid.log_g_min, scan.grid.log_g_max),
        parameters.end_at_floor,
        subprogress(progress, 0.6, 0.9),
    )
    _check_complete(scan, vectors)
    heights, bias_v = vectors.heights_decades, biases_v.median()
    with one_thread():
        correlation = _correlation(vectors)
        components = _orient_first_component(principal_components(correlation, _COMPONENTS))
        if isinstance(bias_v, float):
            reference = _tunnelling_reference(vectors, parameters, bias_v)
        else:
            reference, bias_v = _pc1_reference(vectors, components), None
        reference = reference.clip(0)
        coordinates = cylindrical_coordinates(heights, reference, vectors.floor_log_g0)
    sizes_v = biases_v.unique().sort().to_list()
    return VectorSpace(
        scan, parameters, vectors, correlation, components, reference, sizes_v, bias_v, coordinates
    )


def cylindrical_coordinates(
    vectors: FloatArray, reference: FloatArray, origin: float = 0.0
) -> CylindricalCoordinates:
    """X is `origin` plus a row of `vectors`, and R is `origin` plus `reference`."""
    axis = -(reference + origin) / np.linalg.norm(reference + origin)
    squares, along, above = np.empty((3, len(vectors)))
    for start in range(0, len(vectors), _BATCH_ROWS):
        rows = slice(start, start + _BATCH_ROWS)
        differences = np.subtract(vectors[rows], reference, dtype=np.float64)
        squares[rows] = np.einsum("ij,ij->i", differences, differences)
        along[rows] = differences @ axis
        above[rows] = np.count_nonzero(differences > 0, axis=1)
    distance = np.sqrt(squares)
    cosine = along / np.where(distance > 0, distance, np.nan)
    return CylindricalCoordinates(
        distance,
        angle_deg=np.degrees(np.arccos(cosine.clip(-1, 1))),
        share_above=np.where(np.isnan(distance), np.nan, above / len(reference)),
    )


def _check_selection(selection: Selection, parameters: VectorParameters) -> None:
    traces = selection.traces
    if (traces.lengths > 1).any() and not has_distance(traces):
        some = "Some of these" if np.isfinite(traces.step_nm[traces.lengths > 1]).any() else "These"
        raise MissingOptionError(
            f"{some} traces have no distance axis, and vectors are taken at set distances. Give "
            "the read option `step_nm`, the distance between samples.",
            ["step_nm"],
        )
    if len(selection) * parameters.points > _MAX_VALUES:
        raise InputError(
            f"{len(selection):,} traces with {parameters.points} points each are too many to "
            "hold. Select fewer traces, or lower `points`."
        )


def _biases(selection: Selection, parameters: VectorParameters) -> pl.Series:
    """The sizes of the biases that a tunnelling reference may use; none for another reference."""
    biases = pl.Series(dtype=pl.Float64)
    if parameters.reference != "tunnelling":
        return biases
    if parameters.bias_v:
        return pl.Series([abs(parameters.bias_v)])
    biases = selection.columns.get_column("bias_v", default=biases).cast(pl.Float64, strict=False)
    biases = biases.abs().filter(biases.is_finite() & (biases != 0))
    if biases.is_empty():
        raise MissingOptionError(
            "The tunnelling reference is a current, so it needs the bias. Give the read option "
            "`bias_v` or the parameter of that name, or set `reference=pc1`.",
            ["bias_v"],
        )
    return biases


def _check_complete(scan: TraceScan, vectors: Vectors) -> None:
    if vectors.complete.any():
        return
    if (scan.marks["zero"] < 0).all():
        raise InputError(
            f"No trace falls through {scan.levels.align_g0:.3g} G0, where they are aligned. Set "
            "`align_g0` to a level that they cross."
        )
    raise InputError(
        f"No trace covers {vectors.distances_nm[0]:g} to {vectors.distances_nm[-1]:g} nm or ends "
        "at the floor. Narrow the window with `window_start_nm` and `window_stop_nm`, set "
        "`noise_floor_g0`, or check the read option `step_nm`."
    )


def _correlation(vectors: Vectors) -> FloatArray:
    """0 for a point at which all traces agree, where rounding alone would decide."""
    heights, complete = vectors.heights_decades, vectors.complete
    highest = heights.max(axis=0, where=complete[:, None], initial=0)
    varies = highest - vectors.mean_of(complete) > _MIN_SPREAD_DECADES
    return correlation_map(heights, complete) * np.outer(varies, varies)


def _orient_first_component(components: Components) -> Components:
    """With the first signed so that adding it raises a trace on the whole."""
    vectors = components.vectors.copy()
    if vectors[:1].sum() < 0:
        vectors[0] *= -1
    return Components(vectors, components.variance_shares)


def _tunnelling_reference(
    vectors: Vectors, parameters: VectorParameters, bias_v: float
) -> FloatArray:
    start_g0 = parameters.start_current_na * 1e-9 / bias_v / G0_SIEMENS
    decades_per_nm = 10 * parameters.decay_per_angstrom / np.log(10)
    return np.log10(start_g0) - decades_per_nm * vectors.distances_nm - vectors.floor_log_g0


def _pc1_reference(vectors: Vectors, components: Components) -> FloatArray:
    if not components:
        raise InputError(
            "There is no principal component, which takes two or more traces that differ within "
            "the window. Check the selection and the window, or set `reference=tunnelling`."
        )
    return vectors.mean_of(vectors.complete) + components.vectors[0]
