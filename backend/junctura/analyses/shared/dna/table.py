"""The table of a DNA analysis: a row for each sequence under each condition."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from junctura.core.errors import InputError
from junctura.dna.model import PUBLISHED, QUANTUM_RESISTANCE_OHM, Condition, LadderModel

MAX_TABLE_ROWS = 10_000_000
# float64 holds neither a smaller conductance nor its resistance.
_LEAST_LOG10_G = -300


def check_table_size(sequences: int, conditions: int) -> None:
    if (count := sequences * conditions) > MAX_TABLE_ROWS:
        raise InputError(
            f"The table would have {count:,} rows, one for each sequence and condition; the limit "
            f"is {MAX_TABLE_ROWS:,}. Run fewer at a time."
        )


def describe_conditions(
    conditions: Sequence[Condition], ladder: LadderModel = PUBLISHED
) -> list[dict[str, float]]:
    return [asdict(c) | {"fermi_energy_ev": ladder.fermi_energy_ev(c)} for c in conditions]


def per_condition(
    frame: pl.DataFrame, conditions: Sequence[Condition], ladder: LadderModel = PUBLISHED
) -> pl.DataFrame:
    """Each row once for each condition, in the order of a raveled (rows, conditions) array."""
    described = pl.DataFrame(describe_conditions(conditions, ladder)).cast(pl.Float64)
    if len(conditions) == 1:
        return frame.with_columns(**described.row(0, named=True))
    return frame.join(described, how="cross", maintain_order="left_right")


def conductance_columns(log10_g: NDArray[np.float64]) -> list[pl.Series]:
    """`conductance_g0`, `log10_g` and `resistance_ohm`: null where there is no such number."""
    conductance = 10 ** np.where(log10_g >= _LEAST_LOG10_G, log10_g, np.nan)
    return [
        pl.Series("conductance_g0", conductance, nan_to_null=True),
        pl.Series("log10_g", log10_g, nan_to_null=True),
        pl.Series("resistance_ohm", QUANTUM_RESISTANCE_OHM / conductance, nan_to_null=True),
    ]


def table_notes(table: pl.DataFrame, ladder: LadderModel) -> list[str]:
    notes, lowest, highest = [], min(ladder.site), max(ladder.site)
    if not table["fermi_energy_ev"].is_between(lowest - 3, highest + 3).all():
        notes.append(
            f"The Fermi energy is far from every base. It is no offset: it is on the scale of the "
            f"site energies, which run from {lowest:g} to {highest:g} eV."
        )
    if count := table["problem"].count():
        first = table["problem"].drop_nulls()[0]
        notes.append(f"Rows without a value: {count:,}; `problem` says why. The first: {first}")
    if count := table["log10_g"].count() - table["conductance_g0"].count():
        notes.append(f"Rows below 1e-300 G0, given only as `log10_g`: {count:,}.")
    return notes
