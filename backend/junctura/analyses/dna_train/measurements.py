"""A user's own conductances, from a column beside their sequences."""

import re
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from junctura.analyses.dna_train.schema import Unit
from junctura.core.arrays import Float64Array
from junctura.core.errors import InputError
from junctura.dna.model import QUANTUM_RESISTANCE_OHM, Condition
from junctura.tables.cells import parse_numbers

_READER_COLUMNS = {"file", "position", "name", "sequence", "problem"}
_PREFERRED_COLUMNS = ("log10_g", "conductance_g0")
# G/G0 = factor × value^power.
_CONVERSIONS = {
    "g0": (1, 1),
    "siemens": (QUANTUM_RESISTANCE_OHM, 1),
    "microsiemens": (QUANTUM_RESISTANCE_OHM * 1e-6, 1),
    "nanosiemens": (QUANTUM_RESISTANCE_OHM * 1e-9, 1),
    "ohm": (QUANTUM_RESISTANCE_OHM, -1),
    "megaohm": (QUANTUM_RESISTANCE_OHM * 1e-6, -1),
}
_UNIT_WORDS = {
    **{unit: unit for unit in _CONVERSIONS},
    **{"s": "siemens", "us": "microsiemens", "μs": "microsiemens", "ns": "nanosiemens"},
    **{"ohms": "ohm", "ω": "ohm", "mω": "megaohm", "mohm": "megaohm", "g₀": "g0"},
}
# A heading with any of these is not plain G/G0, and is none of the units above either.
_UNSUPPORTED_UNITS = re.compile(r"[fpm]s|[kg](ω|ohms?)|ln|current|[pnuμm]?a|.g0|1e[0-9]*|[xe]?10")


@dataclass(frozen=True)
class Measurements:
    column: str
    unit: str
    # NaN where a cell holds no usable number.
    log10_g: Float64Array


def read_measurements(
    columns: pl.DataFrame, column: str | None, unit: Unit, condition: Condition
) -> Measurements:
    _check_condition(columns, condition)
    column = _find_column(columns.drop(_READER_COLUMNS, strict=False), column)
    values = _as_numbers(columns[column]).to_numpy()
    found = _unit_from_heading(column) if unit == "auto" else unit
    if found == "log10_g0":
        log10_g = values.astype(np.float64)
    else:
        factor, power = _CONVERSIONS[found]
        log10_g = np.log10(factor) + power * np.log10(np.where(values > 0, values, np.nan))
    log10_g[~np.isfinite(log10_g)] = np.nan
    is_negative = found != "log10_g0" and (values < 0).sum() > (values > 0).sum()
    if is_negative or (unit == "auto" and (log10_g > 0).sum() > (log10_g <= 0).sum()):
        raise InputError(
            f"Read as {found}, most of column {column!r} is negative or above 1 G0, which no DNA "
            f"junction is. Set `unit` to one of: log10_g0, {', '.join(_CONVERSIONS)}."
        )
    return Measurements(column, found, log10_g)


def _as_numbers(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Float64) if cells.dtype.is_numeric() else parse_numbers(cells)


def _find_column(columns: pl.DataFrame, wanted: str | None) -> str:
    by_key = {name.strip().casefold(): name for name in columns.columns}
    numeric = [c.name for c in columns if 2 * _as_numbers(c).count() > max(c.count(), 1)]
    if wanted:
        found = [name for key, name in by_key.items() if key == wanted.strip().casefold()]
    else:
        found = [by_key[key] for key in _PREFERRED_COLUMNS if key in by_key][:1]
        found = found or [name for name in numeric if "conduct" in name.casefold()] or numeric
    if len(found) == 1:
        return found[0]
    if not numeric:
        raise InputError(
            "The dataset has no column of conductances beside its sequences. Add one, or give no "
            "dataset to train on exact values."
        )
    raise InputError(f"Set `column` to the one with the conductances: {', '.join(numeric[:30])}.")


def _unit_from_heading(heading: str) -> str:
    words = re.findall(
        r"[^\W_]+", re.sub(r"log[_ ]?10", "log ", heading.casefold()).replace("g_0", "g0")
    )
    named = {_UNIT_WORDS[word] for word in words if word in _UNIT_WORDS} or {"g0"}
    is_logarithmic = any(re.match("log(g|$)|lg$", word) for word in words)
    unknown = any(_UNSUPPORTED_UNITS.fullmatch(word) for word in words)
    is_unitless_resistance = {"r", "resistance"} & set(words) and not named <= {"ohm", "megaohm"}
    if len(named) > 1 or unknown or is_unitless_resistance or (is_logarithmic and named != {"g0"}):
        raise InputError(
            f"The unit of column {heading!r} is unclear. Set `unit` to one of: log10_g0, "
            f"{', '.join(_CONVERSIONS)}."
        )
    return "log10_g0" if is_logarithmic else named.pop()


def _check_condition(columns: pl.DataFrame, condition: Condition) -> None:
    """A table from `dna-conductance` states its conditions, which the model must carry."""
    for key, value in asdict(condition).items():
        if key in columns.columns:
            stated = _as_numbers(columns[key]).drop_nulls().unique().sort().to_list()
            if stated not in ([], [value]):
                listed = ", ".join(f"{number:g}" for number in stated[:10])
                raise InputError(
                    f"The table has rows with `{key}` = {listed}, but the model is to be for "
                    f"{value:g}. Set `{key}`, and select the rows of that one value."
                )
