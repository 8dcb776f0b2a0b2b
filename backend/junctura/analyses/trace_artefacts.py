"""What the instrument, rather than the junction, does to each trace."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from junctura.learning.artefacts import Artefact
from junctura.learning.components import Floats, Mask, Rows

if TYPE_CHECKING:
    from junctura.analyses.trace_scan import TraceScan

# Ripple, digitiser steps and the amplifier's tail reach about this far above the noise.
_NEAR_FLOOR_DECADES = 0.6
_NEAR_SATURATION_DECADES = 0.15
# A record's end is this many samples, spread over its last twentieth.
_END_SAMPLES = 24
# A steady end within this factor of the noise is an offset. A higher one is an unbroken plateau.
_LARGEST_OFFSET = 15


@dataclass(frozen=True)
class Recording:
    """How some traces of a scan were recorded."""

    scan: "TraceScan"
    rows: Rows

    @property
    def artefacts(self) -> list[Artefact]:
        marks, counts = self.scan.found.marks[self.rows], self.scan.counts[self.rows]
        at_floor = marks["after_end"] + marks["zeros"] + marks["negative"]
        # Outside a range that the user narrowed lie real plateaus, not the floor or saturation.
        if self._near_floor.any():
            at_floor += marks["below_range"]
        artefacts = [
            Artefact("record length", self.scan.traces.lengths[self.rows].astype(np.float64)),
            Artefact("time at the noise floor", at_floor.astype(np.float64)),
            Artefact("the noise floor's level", self._floors_g0),
            Artefact("counts near the noise floor", counts[:, self._near_floor].sum(axis=1)),
            Artefact("closing again", marks["closes_again"] * 1.0, may_be_effect=False),
        ]
        if self._near_saturation.any():
            saturated = counts[:, self._near_saturation].sum(axis=1) + marks["above_range"]
            artefacts.append(Artefact("time in saturation", saturated))
        # Above 1 G0, a trace's top is set by saturation or by how hard the tip was pushed.
        tops = self.scan.log_g_centers[::-1][np.argmax(counts[:, ::-1] > 0, axis=1)]
        if np.median(tops) > 0:
            artefacts.append(Artefact("the highest conductance recorded", tops))
        return artefacts

    @property
    def clear_bins(self) -> Mask:
        """The bins well away from the noise floor and from saturation."""
        return ~(self._near_floor | self._near_saturation)

    @property
    def resolved_bins(self) -> Mask:
        """The bins above the noise of nearly every trace; all, if hardly any are."""
        above = 10**self.scan.log_g_centers > self.loud_floor_g0
        return above if above.sum() > 1 + len(above) // 5 else np.ones_like(above)

    @property
    def has_loud_traces(self) -> bool:
        return self.loud_floor_g0 > (self.scan.instrument.resolved_g0 or 0)

    @cached_property
    def loud_floor_g0(self) -> float:
        """The top of the noise in the noisier traces: it can change in the course of a day."""
        usual = self.scan.instrument.resolved_g0 or 0.0
        floors = np.sort(self._floors_g0[self._floors_g0 > usual])
        # A floor is common to many traces, while plateaus that last to the end each have a level.
        alike = np.searchsorted(floors, 1.5 * floors) - np.searchsorted(floors, floors / 1.5)
        return max(2 * float(floors[alike >= 0.15 * len(self.rows)].max(initial=0)), usual)

    @cached_property
    def _floors_g0(self) -> Floats:
        """How high each trace's end reaches, where that is its floor; NaN where it is not."""
        ends = self._ends()
        sizes = np.sort(np.abs(ends), axis=1)
        middle, top = sizes[:, _END_SAMPLES // 2], sizes[:, -4]
        noisy = np.sort(ends, axis=1)[:, 2] <= 0.3 * middle
        low = top < _LARGEST_OFFSET * (self.scan.instrument.resolved_g0 or 0)
        # A record that stops soon after the fall to the floor still holds that fall.
        later, earlier = (half.sum(axis=1) for half in np.split(np.abs(ends), 2, axis=1))
        steady = earlier <= 1.5 * later
        closes = self.scan.found.marks["closes_again"][self.rows]
        return np.where((noisy | low) & steady & ~closes & np.isfinite(top), top, np.nan)

    def _ends(self) -> Floats:
        """Samples from the open end of each trace."""
        making, ends = self.scan.found.marks["making"][self.rows], []
        for block in self.scan.traces.take(self.rows).blocks:
            last = (block.stops - block.starts - 1)[:, None]
            inwards = np.minimum(np.arange(_END_SAMPLES) * (1 + last // (20 * _END_SAMPLES)), last)
            backwards, making = making[: len(block), None], making[len(block) :]
            places = block.starts[:, None] + np.where(backwards, inwards, last - inwards)
            ends.append(block.conductance_g0[places])
        return np.concatenate(ends).astype(np.float64)

    @cached_property
    def _near_floor(self) -> Mask:
        floor_g0 = max(self.loud_floor_g0, 2 * (self.scan.instrument.digitiser_step_g0 or 0))
        return 10 ** (self.scan.log_g_centers - _NEAR_FLOOR_DECADES) < floor_g0

    @cached_property
    def _near_saturation(self) -> Mask:
        saturation_g0 = self.scan.instrument.saturation_g0 or np.inf
        return 10 ** (self.scan.log_g_centers + _NEAR_SATURATION_DECADES) > saturation_g0
