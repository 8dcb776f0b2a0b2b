"""What the instrument, rather than the junction, does to each trace."""

from typing import TYPE_CHECKING

import numpy as np

from junctura.learning.artefacts import Artefact
from junctura.learning.components import Mask, Rows

if TYPE_CHECKING:
    from junctura.analyses.trace_scan import TraceScan

# Ripple, digitiser steps and the amplifier's tail reach about this far above the noise.
_NEAR_FLOOR_DECADES = 0.6
_NEAR_SATURATION_DECADES = 0.15


def artefacts_of(scan: "TraceScan", rows: Rows) -> list[Artefact]:
    marks, counts = scan.found.marks[rows], scan.counts[rows]
    near_floor, near_saturation = _edge_bins(scan)
    at_floor = marks["after_end"] + marks["zeros"] + marks["negative"]
    # Outside a range that the user narrowed lie real plateaus, not the floor or saturation.
    if near_floor.any():
        at_floor += marks["below_range"]
    saturated = counts[:, near_saturation].sum(axis=1) + marks["above_range"]
    artefacts = [
        Artefact("record length", scan.traces.lengths[rows].astype(np.float64)),
        Artefact("time at the noise floor", at_floor.astype(np.float64)),
        Artefact("the noise floor's level", np.where(marks["rested"], marks["floor_g0"], np.nan)),
        Artefact("counts near the noise floor", counts[:, near_floor].sum(axis=1)),
        Artefact("closing again", marks["closes_again"].astype(np.float64), may_be_effect=False),
    ]
    if near_saturation.any():
        artefacts.append(Artefact("time in saturation", saturated))
    return artefacts


def clear_bins(scan: "TraceScan") -> Mask:
    """The bins well away from the noise floor and from saturation."""
    near_floor, near_saturation = _edge_bins(scan)
    return ~(near_floor | near_saturation)


def _edge_bins(scan: "TraceScan") -> tuple[Mask, Mask]:
    instrument, log_g = scan.instrument, scan.log_g_centers
    floor_g0 = max(instrument.resolved_g0 or 0, 2 * (instrument.digitiser_step_g0 or 0))
    return (
        10 ** (log_g - _NEAR_FLOOR_DECADES) < floor_g0,
        10 ** (log_g + _NEAR_SATURATION_DECADES) > (instrument.saturation_g0 or np.inf),
    )
