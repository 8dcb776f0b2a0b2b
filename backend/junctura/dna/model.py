"""The ladder model of a DNA junction, and the conditions that it is solved under.

Site 2i is base i of the strand as written, and site 2i + 1 is its partner. The leads touch the
two 3' ends: site 1 and the last but one.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np

from junctura.core.arrays import ComplexArray, Float64Array, UInt8Array
from junctura.core.errors import InputError

BOLTZMANN_EV_PER_K = 8.617333262e-5
# 1/G0 = h/2e².
QUANTUM_RESISTANCE_OHM = 12_906.403_73
RISE_NM_PER_BASE_PAIR = 0.34
MAX_GAMMA_MEV = 1e6
MAX_TEMPERATURE_K = 1e4
MAX_ENERGY_EV = 100.0
# Several times any coupling between bases, and below most of them when written in meV.
MAX_COUPLING_EV = 5.0
_DEFAULTS = json.loads(files("junctura.dna").joinpath("senthilkumar2005.json").read_text("utf-8"))
CITATION: list[str] = _DEFAULTS["citation"]
_TABLE_NAMES = ("site", "pair", "intra", "inter_55", "inter_33")


@dataclass(frozen=True)
class Condition:
    """The contacts and environment under which a junction is solved.

    Parameters
    ----------
    gamma_lr_mev : float, default 50
        Coupling of each 3′ end to its lead, in meV. Above 0.
    gamma_d_mev : float, default 10
        Coupling of every site to its Büttiker probe, in meV. At 0, transport is coherent.
    temperature_k : float, default 300
        Of the electrons in the leads.
    fermi_energy_ev : float, optional
        On the scale of the site energies. By default the model's own: guanine's site energy.

    Raises
    ------
    InputError
        If a value is out of range.

    Examples
    --------
    >>> Condition(gamma_d_mev=0).temperature_k
    300.0
    """

    gamma_lr_mev: float = 50.0
    gamma_d_mev: float = 10.0
    temperature_k: float = 300.0
    fermi_energy_ev: float | None = None

    def __post_init__(self) -> None:
        if self.gamma_lr_mev == 0:
            raise InputError("`gamma_lr_mev` must be above 0: at 0 the leads touch nothing.")
        _check_range("`gamma_lr_mev`", self.gamma_lr_mev, 0, MAX_GAMMA_MEV)
        _check_range("`gamma_d_mev`", self.gamma_d_mev, 0, MAX_GAMMA_MEV)
        _check_range("`temperature_k`", self.temperature_k, 0, MAX_TEMPERATURE_K)
        _check_range("`fermi_energy_ev`", self.fermi_energy_ev or 0, -MAX_ENERGY_EV, MAX_ENERGY_EV)


@dataclass(frozen=True)
class LadderModel:
    """A tight-binding ladder. Energies are in eV, each table in the order of its sorted keys."""

    fermi_energy: float
    site: tuple[float, ...]
    pair: tuple[float, ...]
    intra: tuple[float, ...]
    inter_55: tuple[float, ...]
    inter_33: tuple[float, ...]

    @classmethod
    def from_tables(cls, changes: Mapping[str, Any]) -> "LadderModel":
        """The published model with these entries replaced.

        The Fermi energy is guanine's site energy, unless `fermi_energy` is given.
        """
        if unknown := set(changes) - set(_DEFAULTS):
            known = ", ".join([*_TABLE_NAMES, "fermi_energy"])
            raise InputError(f"There is no table {min(unknown)!r}. Choose from: {known}.")
        if str(changes.get("unit", "eV")).lower() != "ev":
            raise InputError(f"The tables must be in eV, not {changes['unit']}.")
        tables = {name: _merge_table(name, changes.get(name, {})) for name in _TABLE_NAMES}
        fermi = changes.get("fermi_energy", tables["site"]["G"])
        return cls(
            _check_range("`fermi_energy`", fermi, -MAX_ENERGY_EV, MAX_ENERGY_EV),
            **{name: tuple(table.values()) for name, table in tables.items()},
        )

    def tables(self) -> dict[str, Any]:
        """The model's energies, in the form that the `tables` parameter takes.

        Returns
        -------
        dict
            `fermi_energy`, and five tables in eV: `site` by base, and by pair of bases `pair`
            (across a base pair), `intra` (along a strand), and `inter_55` and `inter_33` (the
            two diagonals). It is a copy, which may be edited.

        Examples
        --------
        >>> PUBLISHED.tables()["site"]["G"]
        8.178
        """
        return {"fermi_energy": self.fermi_energy} | {
            name: dict(zip(_DEFAULTS[name], getattr(self, name), strict=True))
            for name in _TABLE_NAMES
        }

    def fermi_energy_ev(self, condition: Condition) -> float:
        return self.fermi_energy if condition.fermi_energy_ev is None else condition.fermi_energy_ev

    def hamiltonians(self, codes: UInt8Array) -> Float64Array:
        """For codes (strands, n): matrices (strands, 2n, 2n), in eV from `fermi_energy`."""
        intra, inter_55, inter_33 = (
            np.reshape(table, (4, 4)) for table in (self.intra, self.inter_55, self.inter_33)
        )
        site = np.array(self.site) - self.fermi_energy
        strand, partner = codes, 3 - codes
        even = 2 * np.arange(codes.shape[1])
        step = even[:-1]
        h = np.zeros((len(codes), 2 * len(even), 2 * len(even)))
        for first, second, energy in (
            (even, even, site[strand]),
            (even + 1, even + 1, site[partner]),
            (even, even + 1, np.array(self.pair)[strand]),
            (step, step + 2, intra[strand[:, :-1], strand[:, 1:]]),
            (step + 1, step + 3, intra[partner[:, 1:], partner[:, :-1]]),
            (step, step + 3, inter_55[strand[:, :-1], partner[:, 1:]]),
            (step + 1, step + 2, inter_33[partner[:, :-1], strand[:, 1:]]),
        ):
            h[:, first, second] = h[:, second, first] = energy
        return h


def with_leads(hamiltonian: Float64Array, gamma_lr_ev: float) -> ComplexArray:
    """Adds the leads' self-energy, −iγ/2 at each contact, to one Hamiltonian or a stack of them."""
    effective = hamiltonian.astype(complex, order="C")
    effective[..., [1, -2], [1, -2]] -= 0.5j * gamma_lr_ev
    return effective


def describe_condition(condition: Condition) -> str:
    return (
        f"γ_LR = {condition.gamma_lr_mev:g} meV, γ_d = {condition.gamma_d_mev:g} meV, "
        f"{condition.temperature_k:g} K"
    )


def _merge_table(name: str, changes: Any) -> dict[str, float]:
    table = dict(_DEFAULTS[name])
    if not isinstance(changes, Mapping):
        raise InputError(f"Table `{name}` must give an energy for keys such as {min(table)!r}.")
    given = {str(key).upper(): value for key, value in changes.items()}
    limit = MAX_ENERGY_EV if name == "site" else MAX_COUPLING_EV
    for key, value in given.items():
        if key not in table:
            raise InputError(f"Table `{name}` has no entry {key!r}. Use: {', '.join(table)}.")
        table[key] = _check_range(f"{key} in table `{name}`, in eV,", value, -limit, limit)
    if name in ("site", "intra"):
        return table
    # These join opposite strands, so XY read from one end of the duplex is YX from the other.
    for key in given:
        if table[key] != given.get(key[::-1], table[key]):
            raise InputError(
                f"In table `{name}`, {key} and {key[::-1]} are one coupling seen from the two "
                "strands, but differ. Make them equal, or give only one."
            )
        table[key[::-1]] = table[key]
    return table


def _check_range(what: str, value: Any, lowest: float, highest: float) -> float:
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    if not (is_number and lowest <= value <= highest):
        raise InputError(f"{what} must be a number from {lowest:g} to {highest:g}, not {value!r}.")
    return float(value)


# The parameters of Senthilkumar et al. (2005).
PUBLISHED = LadderModel.from_tables({})
