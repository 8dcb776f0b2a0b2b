"""Each trace's molecule, and its label from a column or a blank: 1 molecular, 0 tunnelling."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from junctura.analyses.base import Selection
from junctura.analyses.shared.labels import column_of
from junctura.core.arrays import BoolArray, IntArray
from junctura.core.errors import InputError
from junctura.core.wording import listed

UNLABELLED = -1
FEWEST_IN_CLASS = 10
_MOST_MOLECULES = 24
_SPELLINGS = {
    1: r"mol(ecular|ecule)?([- _]\d+)?|1(\.0)?",
    0: r"tun(nel(l?ing)?)?|blank|0(\.0)?",
    UNLABELLED: r"|[-−]1(\.0)?|-|\?|nan|n/?a|skip|un(clear|sure|certain|labell?ed|assigned)",
}


@dataclass(frozen=True)
class Molecules:
    names: list[str]
    # Each trace's place in `names`.
    numbers: IntArray


def molecules_of(selection: Selection, name: str | None) -> Molecules:
    column = _usual_column(selection) if name is None else column_of(selection, name)
    text = column.cast(pl.String).str.strip_chars().fill_null("").replace("", "(none)")
    names = text.unique().sort().to_list()
    if len(names) > _MOST_MOLECULES:
        raise InputError(
            f"{column.name!r} names {len(names):,} molecules, and at most {_MOST_MOLECULES} can be "
            "told apart. Set `molecule_column` to a column with fewer values."
        )
    return Molecules(names, text.rank("dense").to_numpy().astype(np.intp) - 1)


def _usual_column(selection: Selection) -> pl.Series:
    for name in ("molecule", "dataset", "folder"):
        if name != "dataset" or name in selection.ids:
            try:
                column = column_of(selection, name)
            except InputError:
                continue
            if name == "molecule" or column.n_unique() <= _MOST_MOLECULES:
                return column
    return pl.repeat("all", len(selection), eager=True)


def blank_rows(molecules: Molecules, blanks: str) -> BoolArray:
    known = [name.casefold() for name in molecules.names]
    chosen = {name.strip().casefold() for name in blanks.split(";")} - {""}
    if unknown := chosen - {*known, "all"}:
        raise InputError(
            f"`blanks` names {min(unknown)!r}, which is not among: {listed(molecules.names)}. "
            "Choose from those, or set `molecule_column` to the column that has it."
        )
    return np.array([name in chosen or "all" in chosen for name in known])[molecules.numbers]


def column_labels(selection: Selection, name: str) -> IntArray:
    text = column_of(selection, name).cast(pl.String).str.strip_chars().str.to_lowercase()
    numbers = {}
    for value in text.fill_null("").unique(maintain_order=True):
        fitting = [n for n, pattern in _SPELLINGS.items() if re.fullmatch(pattern, value)]
        if not fitting:
            raise InputError(
                f"{name!r} holds {value[:40]!r}. A label must be `molecular` or `tunnelling` (or 1 "
                "or 0), or else empty or `unclear`. Rename the classes, or choose another column."
            )
        numbers[value] = fitting[0]
    return text.fill_null("").replace_strict(numbers).to_numpy().astype(np.intp)
