"""Settles each file's unit: from the options, from the file, or from what the data proves."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import MissingOptionError
from junctura.traces.importing.plateau import Plateau, gold_unit
from junctura.traces.importing.spool import excerpt, spread
from junctura.traces.importing.units import Conversion
from junctura.traces.readers.base import InputFile, Part
from junctura.traces.readers.names import UNCLEAR, folder_options

# A file with this many traces must show its unit by itself; smaller ones pool their evidence.
_OWN_EVIDENCE = 10
_SAMPLED_TRACES = 96

_Proof = tuple[str | None, Plateau]


@dataclass(frozen=True)
class Resolved:
    conversion: Conversion
    # For the report.
    unit_origin: str
    # False if other files were needed to tell.
    alone: bool = True
    settings: dict[str, str] = field(default_factory=dict)


def sampled(part: Part, most: int = _SAMPLED_TRACES) -> Sequence[NDArray[Any]]:
    return list(part.traces[spread(len(part.traces), most)])


class UnitResolver:
    """Remembers what each folder's files have proven, for those that are too small to."""

    def __init__(self) -> None:
        self._proven: dict[str, _Proof] = {}

    def resolve(self, pool: Sequence[tuple[InputFile, Part]]) -> list[Resolved]:
        """`pool` holds neighbouring parts of one folder."""
        folder = pool[0][0].folder
        unknown = [part for file, part in pool if not _named_unit(file, part)]
        large = [p for p in unknown if len(p.traces) >= _OWN_EVIDENCE or len(unknown) == 1]
        own = {id(part): gold_unit(sampled(part)) for part in large}
        if folder not in self._proven:
            small = [trace for part in unknown if id(part) not in own for trace in part.traces]
            pooled = gold_unit(small[spread(len(small), 2 * _SAMPLED_TRACES)])
            if pooled[1] < Plateau.FAINT and all(part.uncut for part in unknown) and len(small) > 1:
                # The files of a stream may each hold a mere piece of a trace.
                pooled = gold_unit([np.concatenate([excerpt(trace, 2**16) for trace in small])])
            proofs = [pooled] if len(small) >= _OWN_EVIDENCE else [pooled, *own.values()]
            if (best := max(proofs, key=lambda proof: proof[1]))[1] >= Plateau.FAINT:
                self._proven[folder] = best
        shared = self._proven.get(folder)
        return [_resolved(f, p, *_unit(f, p, own.get(id(p)), shared)) for f, p in pool]


def _named_unit(file: InputFile, part: Part) -> tuple[str, str] | None:
    given = file.options
    if given.unit:
        differs = part.unit not in (None, UNCLEAR, given.unit)
        return given.unit, "from `unit`" + (
            f", though the file says {part.unit}" if differs else ""
        )
    if part.unit == UNCLEAR:
        raise MissingOptionError(
            f"{file.name}: it holds a voltage, a current or a scaled conductance, but names no "
            "known unit. Set `unit`.",
            ["unit"],
        )
    if part.unit:
        return part.unit, "from the file"
    return None


def _unit(
    file: InputFile, part: Part, own: _Proof | None, shared: _Proof | None
) -> tuple[str, str, bool]:
    """The unit, where it came from, and whether this file alone would have shown it."""
    if named := _named_unit(file, part):
        return *named, True
    alone = True
    if own is None or own[1] < Plateau.FAINT:
        # Several traces with no hint of that plateau are in some other unit.
        hint = (own or gold_unit(sampled(part))) if len(part.traces) >= 3 else None
        if shared and (hint[0] == shared[0] if hint else _agrees(part, shared[0])):
            own, alone = shared, False
        else:
            own = own or gold_unit(sampled(part))
    unit, plateau = own
    # With a gain given, a plateau near 1 may as well be one at 1 V.
    if (
        not unit
        or plateau < Plateau.FAINT
        or file.options.gain_a_per_v
        or file.options.log_amplifier
    ):
        raise MissingOptionError(
            f"{file.name}: the file names no unit, and no plateau at 1 G0 settles it. Set `unit`: "
            "g0, log10_g0, siemens or ohm; ampere (or nanoampere, …) with `bias_v`; or volt with "
            "`bias_v` and `gain_a_per_v`.",
            ["unit"],
        )
    if plateau == Plateau.FAINT:
        file.notes.append(
            f"The samples were taken as {unit}: they fall from a gold-like contact over five "
            "decades, but show only a faint plateau at 1 G0. If they are volts, set `unit`."
        )
        return unit, "from the range of the samples and a faint plateau at 1 G0", alone
    return unit, "from the plateau at 1 G0", alone


def _resolved(file: InputFile, part: Part, unit: str, origin: str, alone: bool) -> Resolved:
    given = file.options
    from_folder = folder_options(file.folder) if Conversion(unit, given).needs_bias else {}
    stated = {k: v for k, v in (from_folder | part.stated).items() if getattr(given, k) is None}
    conversion = Conversion(unit, given.model_copy(update=stated) if stated else given)
    if missing := [name for name in conversion.missing() if name != "bias_v" or not part.bias]:
        raise MissingOptionError(
            f"{file.name}: samples in {unit} need `{'` and `'.join(missing)}` to "
            "give a conductance.",
            missing,
        )
    settings = {}
    if conversion.needs_bias:
        for name in ("bias_v", "gain_a_per_v"):
            source = "the file" if name in part.stated else "the folder's name"
            if value := getattr(conversion.options, name):
                settings[name] = f"{value:g}, from {source if name in stated else 'the options'}"
            own = (from_folder | part.stated).get(name)
            is_used = value and not (name == "bias_v" and part.bias)
            if is_used and own and not np.isclose(abs(own), abs(value), rtol=0.02, atol=0):
                file.notes.append(
                    f"`{name}` is set to {value:g}, though {source} says {own:g}. If {source} is "
                    "right, the conductances are wrong: leave the option out."
                )
        if part.bias:
            steady = f"; {given.bias_v:g} where that is steady" if given.bias_v else ""
            settings["bias_v"] = f"from the file's bias channel{steady}"
        elif _is_upside_down(part, conversion):
            conversion = replace(conversion, sign=-1.0)
            settings["polarity"] = "reversed, since the current opposes the bias"
    return Resolved(conversion, f"{unit}, {origin}", alone, settings)


def _agrees(part: Part, unit: str | None) -> bool:
    """Whether a part too small to prove anything may be in its neighbours' unit."""
    values = excerpt(part.traces[0], 2**15)
    if not len(values):
        return True
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if unit == "log10_g0":
        return (
            not (high > 1 and abs(low) < 0.02) and not high > 5 and not abs(low) + abs(high) < 0.01
        )
    if unit == "g0":
        return not (high > 1e4 or (low < -0.5 and np.mean(values < -0.5) > 0.1))
    return not (high > 0.1 if unit == "siemens" else high < 100)


def _is_upside_down(part: Part, conversion: Conversion) -> bool:
    """No junction conducts negatively, but amplifiers invert and biases are noted unsigned."""
    if conversion.options.log_amplifier:
        return False
    values = np.concatenate([excerpt(trace) for trace in sampled(part, 16)])
    g = conversion(values[np.isfinite(values)])
    if not len(g):
        return False
    low, high = np.quantile(g, [0.002, 0.998])
    return bool(-low > max(10 * high, 1e-3))
