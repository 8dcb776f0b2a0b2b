"""Settles each file's unit: from the options, from the file, or from what the data proves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from junctura.core.errors import MissingOptionError
from junctura.core.spool import excerpt, spread
from junctura.traces.io.formats.base import InputFile, Part
from junctura.traces.io.formats.names import UNCLEAR, folder_options
from junctura.traces.io.inference.plateau import Plateau, gold_unit
from junctura.traces.io.units import Conversion

# A file with this many traces must show its unit by itself; smaller ones pool their evidence.
_OWN_EVIDENCE = 10
_SAMPLED_TRACES = 96
_OTHER_SCALE = 100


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


@dataclass(frozen=True)
class UnitProof:
    """A unit that some traces have shown, and the range of their samples."""

    unit: str
    plateau: Plateau
    lowest: float
    highest: float

    @classmethod
    def of(cls, traces: Sequence[NDArray[Any]]) -> "UnitProof | None":
        unit, plateau = gold_unit(traces)
        return cls(unit, plateau, *_magnitudes(traces)) if unit else None


class UnitResolver:
    """Remembers what each folder's files have proven, for those that are too small to.

    A folder may prove several units, so that a stray file decides nothing for the others.
    """

    def __init__(self, proofs: Mapping[str, dict[str, UnitProof]] | None = None) -> None:
        # By folder and unit.
        self.proofs = defaultdict(dict, {name: dict(each) for name, each in (proofs or {}).items()})
        self._own: dict[int, UnitProof | None] = {}

    def weigh(self, pool: Sequence[tuple[InputFile, Part]]) -> None:
        """Gathers the evidence of neighbouring parts of one folder, before they are resolved."""
        proven = self.proofs[pool[0][0].folder]
        unknown = [part for file, part in pool if not file.options.unit and not part.unit]
        large = [p for p in unknown if len(p.traces) >= _OWN_EVIDENCE or len(unknown) == 1]
        self._own = {id(part): UnitProof.of(sampled(part)) for part in large}
        small = [part for part in unknown if id(part) not in self._own]
        unexplained = [p for p in small if not any(_fits(p, proof) for proof in proven.values())]
        for proof in filter(_is_enough, [_pooled(unexplained), *self._own.values()]):
            proven.setdefault(proof.unit, proof)

    def resolve(self, file: InputFile, part: Part) -> Resolved:
        """Raises MissingOptionError, which does not name the file."""
        if named := _named_unit(file, part):
            return _resolved(file, part, *named, alone=True)
        proof = self._own.get(id(part))
        shared = None if _is_enough(proof) else self._shared(file, part)
        proof = shared or proof or UnitProof.of(sampled(part))
        return _resolved(file, part, *_proven_unit(file, proof), alone=not shared)

    def _shared(self, file: InputFile, part: Part) -> UnitProof | None:
        fitting = [proof for proof in self.proofs[file.folder].values() if _fits(part, proof)]
        if fitting and len(part.traces) >= 3:
            # Several traces with no hint of that plateau are in some other unit.
            hint = self._own.get(id(part)) or UnitProof.of(sampled(part))
            fitting = [proof for proof in fitting if hint and hint.unit == proof.unit]
        return next(iter(fitting), None)


def _is_enough(proof: UnitProof | None) -> TypeGuard[UnitProof]:
    return proof is not None and proof.plateau >= Plateau.FAINT


def _pooled(parts: Sequence[Part]) -> UnitProof | None:
    traces = [trace for part in parts for trace in part.traces]
    proof = UnitProof.of(traces[spread(len(traces), 2 * _SAMPLED_TRACES)])
    if not _is_enough(proof) and all(part.uncut for part in parts) and len(traces) > 1:
        # The files of a stream may each hold a mere piece of a trace.
        return UnitProof.of([np.concatenate([excerpt(trace, 2**16) for trace in traces])])
    return proof


def _named_unit(file: InputFile, part: Part) -> tuple[str, str] | None:
    given = file.options
    if given.unit:
        differs = part.unit not in (None, UNCLEAR, given.unit)
        return given.unit, "from `unit`" + (
            f", though the file says {part.unit}" if differs else ""
        )
    if part.unit == UNCLEAR:
        raise MissingOptionError(
            "it holds a voltage, a current or a scaled conductance, but names no known unit. "
            "Set `unit`.",
            ["unit"],
        )
    if part.unit:
        return part.unit, "from the file"
    return None


def _proven_unit(file: InputFile, proof: UnitProof | None) -> tuple[str, str]:
    """The unit, and where it came from."""
    # With a gain given, a plateau near 1 may as well be one at 1 V.
    if not _is_enough(proof) or file.options.gain_a_per_v or file.options.log_amplifier:
        raise MissingOptionError(
            "the file names no unit, and no plateau at 1 G0 settles it. Set `unit`: g0, log10_g0, "
            "siemens or ohm; ampere (or nanoampere, …) with `bias_v`; or volt with `bias_v` and "
            "`gain_a_per_v`.",
            ["unit"],
        )
    if proof.plateau == Plateau.FAINT:
        file.notes.append(
            f"The samples were taken as {proof.unit}: they fall from a gold-like contact over five "
            "decades, but show only a faint plateau at 1 G0. If they are volts, set `unit`."
        )
        return proof.unit, "from the range of the samples and a faint plateau at 1 G0"
    return proof.unit, "from the plateau at 1 G0"


def _resolved(file: InputFile, part: Part, unit: str, origin: str, alone: bool) -> Resolved:
    given = file.options
    from_folder = folder_options(file.folder) if Conversion(unit, given).needs_bias else {}
    stated = {k: v for k, v in (from_folder | part.stated).items() if getattr(given, k) is None}
    conversion = Conversion(unit, given.model_copy(update=stated) if stated else given)
    if missing := [name for name in conversion.missing() if name != "bias_v" or not part.bias]:
        raise MissingOptionError(
            f"samples in {unit} need `{'` and `'.join(missing)}` to give a conductance.", missing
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


def _fits(part: Part, proof: UnitProof) -> bool:
    """Whether a part too small to prove anything may be in its neighbours' unit."""
    values = excerpt(part.traces[0], 2**15)
    values = values[np.isfinite(values)]
    if not values.any():
        return True
    low, high = values.min(), values.max()
    if proof.unit == "log10_g0":
        # A linear signal comes to rest at zero, where its logarithm is on the gold plateau.
        rests_at_zero = abs(low) < 0.02 and np.mean(np.abs(values) < 0.005) > 0.05
        return not (rests_at_zero or high > 5 or abs(low) + abs(high) < 0.01)
    # Another scale moves both ends of the range. A pull that fails to close or open moves one.
    lowest, highest = _magnitudes([values])
    if (highest > _OTHER_SCALE * proof.highest and lowest > 3 * proof.lowest) or (
        highest * _OTHER_SCALE < proof.highest and lowest * _OTHER_SCALE < proof.lowest
    ):
        return False
    if proof.unit == "g0":
        return not (high > 1e4 or (low < -0.5 and np.mean(values < -0.5) > 0.1))
    return not (high > 0.1 if proof.unit == "siemens" else high < 100)


def _magnitudes(traces: Sequence[NDArray[Any]]) -> tuple[float, float]:
    """The typical trace's low and high |sample|, zeros aside."""
    sizes = (np.abs(excerpt(trace, 2**15)) for trace in traces[spread(len(traces), 32)])
    ordered = (np.sort(size[(size > 0) & (size < np.inf)]) for size in sizes)
    ends = [(size[len(size) // 10], size[-1]) for size in ordered if len(size)] or [(0, 0)]
    low, high = np.median(ends, axis=0) if len(ends) > 1 else ends[0]
    return float(low), float(high)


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
