"""Budapest's HDF5 blocks: cycles of a pull and a push, and the holds taken on them."""

import re
from collections.abc import Mapping

import numpy as np

from junctura.core.errors import InputError
from junctura.traces.io.formats.base import Bias, InputFile, Part
from junctura.traces.io.formats.variables import Variable

_PATH = re.compile(r"(pull|push)/trace_([0-9]{1,15})/(conductance|hold_current)")
# What that lab's software assumes of a hold.
_HOLD_DEFAULTS = {"series_resistance_ohm": 1e5, "sample_rate_hz": 5e4}


def budapest_parts(variables: Mapping[str, Variable], file: InputFile) -> list[Part]:
    """No parts if the file has another layout."""
    found = (match for match in map(_PATH.fullmatch, variables) if match)
    matches = sorted(found, key=lambda match: (int(match[2]), match[1]))
    for match in matches:
        if variables[match[0]].kind not in "fiu" or len(variables[match[0]].shape) != 1:
            raise InputError(f"a trace's `{match[3]}` is not a vector of numbers.")
    parts = []
    for name, read in (("conductance", _cycles), ("hold_current", _holds)):
        if own := [match for match in matches if match[3] == name]:
            parts.append(read(own, variables, file))
            folder = f"{file.folder}/" if file.folder else ""
            parts[-1].columns |= {
                "direction": ["breaking" if match[1] == "pull" else "making" for match in own],
                "cycle": [int(match[2]) for match in own],
                "junction": [f"{folder}{match[1]} {int(match[2])}" for match in own],
            }
    return parts


def _number(variables: Mapping[str, Variable], path: str, name: str) -> float:
    value = variables[path].attributes.get(name) if path in variables else None
    return float(value) if isinstance(value, np.number) and value else np.nan


def _cycles(
    matches: list[re.Match[str]], variables: Mapping[str, Variable], file: InputFile
) -> Part:
    """Linear G/G0, with the step in piezo volts on each dataset and the settings on the pull."""
    pulls = [f"pull/trace_{match[2]}/conductance" for match in matches]
    part = Part(
        [variables[match[0]].load(None) for match in matches],
        "Budapest's pulls and pushes",
        "g0",
        axis_step=np.array([_number(variables, match[0], "dz") for match in matches]),
        axis_unit="volt",
    )
    part.columns["bias_v"] = [_number(variables, path, "bias_mv") / 1000 for path in pulls]
    rates_hz = np.array([_number(variables, path, "sample_rate") for path in pulls])
    if np.isfinite(rates_hz).any():
        part.columns["sample_rate_hz"] = rates_hz
    resistances = {_number(variables, path, "R_serial") for path in pulls[:: len(pulls) - 1 or 1]}
    if len(resistances) == 1 and (series_ohm := resistances.pop()) > 0:
        file.left_for_folder["series_resistance_ohm"] = series_ohm
    return part


def _holds(
    matches: list[re.Match[str]], variables: Mapping[str, Variable], file: InputFile
) -> Part:
    """Volts and amperes, through the series resistor. The first sample of each is stale."""
    biases = [match[0].replace("hold_current", "hold_bias") for match in matches]
    for match, path in zip(matches, biases, strict=True):
        if path not in variables or variables[path].shape != variables[match[0]].shape:
            raise InputError(f"`{match[0]}` has no `hold_bias` of the same length beside it.")
    stated = _HOLD_DEFAULTS | file.left_for_folder
    for name, value in _HOLD_DEFAULTS.items():
        if getattr(file.options, name) is None and name not in file.left_for_folder:
            file.notes.append(f"Holds do not state `{name}`, so the usual {value:g} was taken.")
    return Part(
        [variables[match[0]].load(None)[1:] for match in matches],
        "Budapest's holds",
        "ampere",
        stated=stated,
        bias=Bias([variables[path].load(None)[1:] for path in biases]),
        holds=True,
    )
