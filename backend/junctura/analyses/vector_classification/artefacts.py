"""Which artefacts of a recording can mislead a split of vectors."""

import numpy as np

from junctura.analyses.shared.trace_artefacts import RecordingArtefacts
from junctura.core.arrays import FloatArray
from junctura.learning.preprocessing import standardise
from junctura.learning.separation.screening import Confounder, ConfounderScreen, Confounding

# A rest counts as seen if it lasts this share of the way from rupture to floor, and these samples.
_SEEN_REST_SHARE, _SEEN_REST_SAMPLES = 0.3, 20
# A trace undershoots if it nears the floor this soon after the rupture, and then recovers.
_UNDERSHOOT_NM = 0.06
_RECOVERY_DECADES = 1.0
_NEAR_FLOOR_DECADES = 0.6
_UNCHANGED = 0.97


def vector_artefacts(
    recording: RecordingArtefacts, heights: FloatArray, distances_nm: FloatArray
) -> list[Confounder]:
    scan, rows = recording.scan, recording.rows
    # Within a set window, this is only what the trace's length leaves over.
    harmless = {"time at the noise floor"}
    # Past its rest, a record adds nothing to the vector. So its length can mislead only where
    # records stop at the fall, and the rest is assumed rather than seen.
    ends, zeros = (scan.found.marks[name][rows] for name in ("end", "zero"))
    needed = max(_SEEN_REST_SHARE * float(np.median(ends - zeros)), _SEEN_REST_SAMPLES)
    if np.median(scan.traces.lengths[rows] - ends) > needed:
        harmless.add("record length")
    kept = [each for each in recording.artefacts if each.name not in harmless]
    return [*kept, _undershoot(heights, distances_nm)]


def component_suspicions(
    artefacts: list[Confounder], heights: FloatArray, components: FloatArray
) -> list[Confounding]:
    """What each component follows.

    Slow tunnelling has more counts near the floor, as it has everywhere. They are not the cause
    of a projection that stays the same when the floor is raised above them.
    """
    projections = heights @ components.T
    raised = np.maximum(heights, _NEAR_FLOOR_DECADES) @ components.T
    likenesses = np.mean(standardise(projections) * standardise(raised), axis=0)
    whole = ConfounderScreen(artefacts)
    clear = ConfounderScreen(
        [each for each in artefacts if each.name != "counts near the noise floor"]
    )
    return [
        (clear if likeness >= _UNCHANGED else whole).strongest(projection)
        for projection, likeness in zip(projections.T, likenesses, strict=True)
    ]


def _undershoot(heights: FloatArray, distances_nm: FloatArray) -> Confounder:
    early = heights[:, distances_nm <= _UNDERSHOOT_NM]
    later = np.maximum.accumulate(early[:, ::-1], axis=1)[:, ::-1]
    dips = ((early < _NEAR_FLOOR_DECADES) & (later - early > _RECOVERY_DECADES)).any(axis=1)
    return Confounder("undershoot at the rupture", np.where(dips, 1.0, 0.0), may_be_effect=False)
