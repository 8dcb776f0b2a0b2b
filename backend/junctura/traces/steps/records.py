"""What the step model is given, and what it finds.

Distances are in nm, or in samples if the set has no distance axis, and count from the rupture.
Slopes are in decades lost per unit of distance, so a falling plateau has a positive one.
"""

from typing import NamedTuple

import numpy as np

from junctura.core.arrays import AnyArray

PULL = np.dtype(
    [
        # False for a trace that is empty, never opens, or has too few samples to fit.
        ("fitted", "?"),
        ("making", "?"),
        ("has_gap", "?"),  # A long run of missing samples was bridged.
        # Numbered as recorded: the first sample out of contact, and the first at rest or, if the
        # trace never rests, its last.
        ("rupture_sample", "i8"),
        ("end_sample", "i8"),
        ("length", "f4"),  # From the rupture to there.
        ("gold_length", "f4"),  # The length of the last 1 G0 step; NaN without one.
        # As in `floor.FLOOR`.
        ("offset_g0", "f4"),
        ("noise_g0", "f4"),
        ("resolved_g0", "f4"),
        # No plateau lies above this: 0.5 G0, or just under where the amplifier saturates.
        ("ceiling_g0", "f4"),
        # log G = start − decay · z + bend · (z − (ℓ/2) ln(1 + 2z/ℓ)), with ℓ the `bend_length`.
        ("tunnelling_log_g0", "f4"),
        ("tunnelling_decay", "f4"),
        ("tunnelling_bend", "f4"),
        ("bend_length", "f4"),
        # How far tunnelling falls while it is most of the current, above the noise.
        ("tunnelling_seen_decades", "f4"),
        # The residuals: their deviation, and the distance over which they are correlated.
        ("scatter_decades", "f4"),
        ("correlation_length", "f4"),
        ("plateaus", "i4"),
        # The log-likelihood gain of its strongest plateau, even a faint one; else 0.
        ("evidence", "f4"),
    ],
    align=True,
)

PLATEAU = np.dtype(
    [
        # The trace's row in the set, and the plateau's place in that trace, from 1.
        ("row", "i8"),
        ("step", "i4"),
        # Of the plateau alone, without tunnelling and offset, halfway along it.
        ("level_log_g0", "f4"),
        ("level_stderr_decades", "f4"),
        ("slope", "f4"),
        ("slope_stderr", "f4"),
        # One that emerges from the tunnelling current without a jump starts at the rupture.
        ("start", "f4"),
        ("length", "f4"),
        # The part of it that carries more than tunnelling does; and its samples, as recorded.
        ("clear_length", "f4"),
        ("first_sample", "i8"),
        ("stop_sample", "i8"),
        # From its end to what follows; negative for a jump up, and 0 where the record ends.
        ("drop_decades", "f4"),
        ("slide", "f4"),  # The slope at which it then slides off; infinite if it ends in a jump.
        ("evidence", "f4"),  # The log-likelihood that the fit loses without it.
    ],
    align=True,
)


class Prior(NamedTuple):
    """What the pulls of one instrument have in common, as centres and standard deviations.

    Logarithms are natural, and slopes are per `scale`.
    """

    scale: float  # The typical distance from rupture to floor.
    ceiling_g0: float  # A junction under this is out of contact.
    # A logarithmic amplifier's response: G_true = G + lag · d(ln G)/dz. In G0 × distance.
    lag: float
    # Tunnelling: ln G at the rupture, and its initial decay rate.
    start: float
    start_sigma: float
    decay: float
    decay_sigma: float
    # The share of its first decay that tunnelling loses in the end.
    bend: float
    bend_sigma: float
    # Of plateaus.
    slope: float
    slope_sigma: float
    # Of the noise in ln G: its change from one cell to the next, and its correlation length.
    roughness: float
    correlation: float


def unfitted_pulls(count: int) -> AnyArray:
    """`PULL` records with NaN for every measure."""
    pulls = np.zeros(count, PULL)
    for name in PULL.names or ():
        if PULL[name].kind == "f" and name != "evidence":
            pulls[name] = np.nan
    return pulls
