"""Artefacts of the recording: per-trace confounders that come from the instrument."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from junctura.analyses.shared.scan import TraceScan
from junctura.core.arrays import BoolArray, FloatArray, IntArray
from junctura.learning.separation.screening import Confounder
from junctura.traces.histograms.records import samples_at

# Ripple, digitiser steps and the amplifier's tail reach about this far above the noise.
_NEAR_FLOOR_DECADES = 0.6
_NEAR_SATURATION_DECADES = 0.15
# A record's end is this many samples, spread over its last twentieth.
_END_SAMPLES = 24
# A steady end within this factor of the noise is an offset. A higher one is an unbroken plateau.
_MAX_OFFSET_TO_NOISE = 15
# The stretch from rupture to end is averaged over this many segments, of this many samples each.
_SEGMENTS = 16
_SEGMENT_SAMPLES = 3
# Tunnelling takes less than this to fall by a decade.
_SLOW_DECADE_NM = 0.5


class Artefact(StrEnum):
    """Each value completes "follows …"."""

    RECORD_LENGTH = "record length"
    TIME_AT_FLOOR = "time at the noise floor"
    FLOOR_LEVEL = "the noise floor's level"
    COUNTS_NEAR_FLOOR = "counts near the noise floor"
    CLOSES_AGAIN = "closing again"
    AMPLIFIER_TAIL = "the amplifier's tail"
    TIME_IN_SATURATION = "time in saturation"
    HIGHEST_CONDUCTANCE = "the highest conductance recorded"
    UNDERSHOOT = "undershoot at the rupture"


@dataclass(frozen=True)
class RecordingArtefacts:
    """Measures the artefacts in some rows of a scan."""

    scan: TraceScan
    rows: IntArray

    @property
    def confounders(self) -> list[Confounder]:
        marks, counts = self.scan.marks[self.rows], self.scan.counts[self.rows]
        at_floor = marks["after_end"] + marks["zeros"] + marks["negative"]
        # Outside a range that the user narrowed lie real plateaus, not the floor or saturation.
        if self._near_floor.any():
            at_floor += marks["below_range"]
        confounders = [
            Confounder(
                Artefact.RECORD_LENGTH, self.scan.traces.lengths[self.rows].astype(np.float64)
            ),
            Confounder(Artefact.TIME_AT_FLOOR, at_floor.astype(np.float64)),
            Confounder(Artefact.FLOOR_LEVEL, self._floors_g0),
            Confounder(Artefact.COUNTS_NEAR_FLOOR, counts[:, self._near_floor].sum(axis=1)),
            Confounder(Artefact.CLOSES_AGAIN, marks["closes_again"] * 1.0, may_be_effect=False),
            Confounder(
                Artefact.AMPLIFIER_TAIL, self._has_amplifier_tail * 1.0, may_be_effect=False
            ),
        ]
        if self._near_saturation.any():
            saturated = counts[:, self._near_saturation].sum(axis=1) + marks["above_range"]
            confounders.append(Confounder(Artefact.TIME_IN_SATURATION, saturated))
        # Above 1 G0, a trace's top is set by saturation or by how hard the tip was pushed.
        tops = self.scan.log_g_centers[::-1][np.argmax(counts[:, ::-1] > 0, axis=1)]
        if np.median(tops) > 0:
            confounders.append(Confounder(Artefact.HIGHEST_CONDUCTANCE, tops))
        return confounders

    @property
    def clear_bins(self) -> BoolArray:
        """The bins well away from the noise floor and from saturation."""
        return ~(self._near_floor | self._near_saturation)

    @property
    def has_noisier_traces(self) -> bool:
        return self.highest_floor_g0 > (self.scan.instrument.resolved_g0 or 0)

    @cached_property
    def highest_floor_g0(self) -> float:
        """The top of the noise in the noisier traces: it can change in the course of a day."""
        usual = self.scan.instrument.resolved_g0 or 0.0
        floors = np.sort(self._floors_g0[self._floors_g0 > usual])
        # A floor is common to many traces, while plateaus that last to the end each have a level.
        similar_floors = np.searchsorted(floors, 1.5 * floors) - np.searchsorted(
            floors, floors / 1.5
        )
        return max(2 * float(floors[similar_floors >= 0.15 * len(self.rows)].max(initial=0)), usual)

    @cached_property
    def _floors_g0(self) -> FloatArray:
        """The top of the noise at each trace's end; NaN if the trace does not end in noise."""
        ends = self._end_samples()
        magnitudes = np.sort(np.abs(ends), axis=1)
        middle, top = magnitudes[:, _END_SAMPLES // 2], magnitudes[:, -4]
        noisy = np.sort(ends, axis=1)[:, 2] <= 0.3 * middle
        low = top < _MAX_OFFSET_TO_NOISE * (self.scan.instrument.resolved_g0 or 0)
        # A record that stops soon after the fall to the floor still holds that fall.
        later, earlier = (half.sum(axis=1) for half in np.split(np.abs(ends), 2, axis=1))
        steady = earlier <= 1.5 * later
        closes = self.scan.marks["closes_again"][self.rows]
        return np.where((noisy | low) & steady & ~closes & np.isfinite(top), top, np.nan)

    @property
    def _has_amplifier_tail(self) -> BoolArray:
        """Traces that end in a slow, steady decline, as when an amplifier recovers.

        A molecule ends in a drop, or stays level. Tunnelling is quicker: here, the last decade
        alone takes about as long as the shorter traces do in all.
        """
        marks = self.scan.marks[self.rows]
        starts = marks["rupture"].clip(0)
        lengths = np.where(marks["rupture"] < 0, 0, marks["end"] - starts)
        fractions = np.linspace(0, 1, _SEGMENTS * _SEGMENT_SAMPLES, endpoint=False)
        samples = self._samples((starts[:, None] + lengths[:, None] * fractions).astype(np.int64))
        means = np.nan_to_num(samples, posinf=0, neginf=0).reshape(len(marks), _SEGMENTS, -1)
        floor_g0 = self.scan.instrument.resolved_g0 or 1e-15
        log_g = np.log10(means.mean(axis=2).clip(floor_g0))
        # The first segment is never counted, so every counted one has a fall into it.
        in_last_decade = np.logical_and.accumulate(log_g[:, :0:-1] < log_g[:, -1:] + 1, axis=1)
        segments, falls = in_last_decade.sum(axis=1), np.diff(log_g[:, ::-1])
        inner = in_last_decade[:, 1:]
        steady = np.sum(inner & (falls[:, :-1] > 0), axis=1) >= 0.8 * (segments - 1)
        end, middle, start = (
            log_g[np.arange(len(marks)), -1 - (segments - 1).clip(0) // 2 * half]
            for half in range(3)
        )
        # Short of the floor, only its flattening tells a tail from a sloping plateau.
        at_floor = marks["rested"] & (end < np.log10(floor_g0) + _NEAR_FLOOR_DECADES)
        steady &= (start - end >= 0.4) & (at_floor | (start - middle > 1.15 * (middle - end)))
        steady &= falls[:, :2].max(axis=1) < 0.25
        in_nm = self.scan.in_nm
        lengths = lengths * self.scan.traces.step_nm[self.rows] if in_nm else lengths
        min_tail_length = max(0.8 * float(np.quantile(lengths, 0.25)), _SLOW_DECADE_NM * in_nm)
        has_tail: BoolArray = (
            steady & (segments > 4) & (lengths * segments / _SEGMENTS > min_tail_length)
        )
        return has_tail

    def _end_samples(self) -> FloatArray:
        """Samples from the open end of each trace."""
        last = self.scan.traces.lengths[self.rows, None] - 1
        inwards = np.arange(_END_SAMPLES) * (1 + last // (20 * _END_SAMPLES))
        return self._samples(last - inwards)

    def _samples(self, indices: IntArray) -> FloatArray:
        making = self.scan.marks["making"][self.rows]
        return samples_at(self.scan.traces.take(self.rows), indices, making)

    @cached_property
    def _near_floor(self) -> BoolArray:
        floor_g0 = max(self.highest_floor_g0, 2 * (self.scan.instrument.digitiser_step_g0 or 0))
        return 10 ** (self.scan.log_g_centers - _NEAR_FLOOR_DECADES) < floor_g0

    @cached_property
    def _near_saturation(self) -> BoolArray:
        saturation_g0 = self.scan.instrument.saturation_g0 or np.inf
        return 10 ** (self.scan.log_g_centers + _NEAR_SATURATION_DECADES) > saturation_g0
