"""Settles each file's unit: from the options, from the file, or from gold's plateau at 1 G0."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, TypeGuard

import numpy as np

from junctura.core.arrays import AnyArray
from junctura.core.errors import MissingOptionError
from junctura.core.spool import even_slice, excerpt
from junctura.traces.io.formats.base import InputFile, Part
from junctura.traces.io.formats.names import AMBIGUOUS_UNIT, folder_options
from junctura.traces.io.units import Conversion
from junctura.traces.traceset import G0_SIEMENS

# Edges of windows in G0, and their indices. Gold dwells near 1 G0 just before it breaks. Common
# amplifiers put that plateau at 0.39, 0.775, 1.55 or 7.75 V, each in another window.
_EDGES_G0 = np.array([0.02, 0.2, 0.33, 0.52, 0.66, 0.81, 1.12, 1.5, 2.2, 3.5, 6, 10])
_TUNNELLING_WINDOW = 0
_LOWER_WINDOWS = slice(1, 5)
_GOLD_WINDOW = 5
_VALLEY_WINDOW = 6
_WINDOW_DECADES = np.diff(np.log10(_EDGES_G0))
_FROM_G0: dict[str, Callable[[Any], Any]] = {
    "g0": lambda g: g,
    "log10_g0": np.log10,
    "siemens": lambda g: g * G0_SIEMENS,
    "ohm": lambda g: 1 / (g * G0_SIEMENS),
}
# Where converters of ±5 and ±10 V clip.
_RAILS_V = ((4.9, 5.4), (9.7, 11))
# A file with this many traces must show its unit by itself; smaller ones pool their evidence.
_MIN_TRACES_ALONE = 10
_SAMPLED_TRACES = 96
# Samples this many times larger or smaller than their neighbours' are in another unit.
_OTHER_UNIT_RATIO = 100


class Plateau(IntEnum):
    """How clearly some traces show gold's plateau at 1 G0, in a given unit."""

    NONE = 0
    # Not enough to go on, but what other files of the folder show may hold here too.
    POSSIBLE = 1
    # A low peak at 1 G0, in data that is like gold in every other way: fast pulls in solvent.
    FAINT = 2
    CLEAR = 3


@dataclass(frozen=True)
class ResolvedUnit:
    conversion: Conversion
    # For the report.
    unit_origin: str
    # False if other files were needed to tell.
    is_independent: bool = True
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class UnitEvidence:
    """A unit that some traces have shown, and the range of their samples."""

    unit: str
    plateau: Plateau
    lowest: float
    highest: float

    @classmethod
    def of(cls, traces: Sequence[AnyArray]) -> "UnitEvidence | None":
        unit, plateau = _unit_from_gold(traces)
        return cls(unit, plateau, *_magnitudes(traces)) if unit else None


class UnitResolver:
    """Remembers what each folder's files have proven, for those that are too small to.

    A folder may prove several units, so that a stray file decides nothing for the others.
    """

    def __init__(self, evidence: Mapping[str, dict[str, UnitEvidence]] | None = None) -> None:
        # By folder and unit.
        self.evidence = defaultdict(dict, deepcopy(dict(evidence or {})))
        self._own: dict[int, UnitEvidence | None] = {}

    def gather_evidence(self, pool: Sequence[tuple[InputFile, Part]]) -> None:
        """Takes neighbouring parts of one folder, before they are resolved."""
        proven = self.evidence[pool[0][0].folder]
        unknown = [part for file, part in pool if not file.options.unit and not part.unit]
        large = [p for p in unknown if len(p.traces) >= _MIN_TRACES_ALONE or len(unknown) == 1]
        self._own = {id(part): UnitEvidence.of(_sample_traces(part)) for part in large}
        small = [part for part in unknown if id(part) not in self._own]
        unexplained = [p for p in small if not any(_is_compatible(p, e) for e in proven.values())]
        found = [_pooled_evidence(unexplained), *self._own.values()]
        for evidence in filter(_is_conclusive, found):
            proven.setdefault(evidence.unit, evidence)

    def resolve(self, file: InputFile, part: Part) -> ResolvedUnit:
        """Raises MissingOptionError, which does not name the file."""
        if named := _named_unit(file, part):
            return _resolve_settings(file, part, *named, is_independent=True)
        evidence = self._own.get(id(part))
        shared = None if _is_conclusive(evidence) else self._folder_evidence(file, part)
        evidence = shared or evidence or UnitEvidence.of(_sample_traces(part))
        unit, origin = _unit_from_evidence(file, evidence)
        return _resolve_settings(file, part, unit, origin, is_independent=not shared)

    def _folder_evidence(self, file: InputFile, part: Part) -> UnitEvidence | None:
        fitting = [e for e in self.evidence[file.folder].values() if _is_compatible(part, e)]
        if fitting and len(part.traces) >= 3:
            # Several traces with no hint of that plateau are in some other unit.
            hint = self._own.get(id(part)) or UnitEvidence.of(_sample_traces(part))
            fitting = [evidence for evidence in fitting if hint and hint.unit == evidence.unit]
        return next(iter(fitting), None)


def _unit_from_gold(traces: Sequence[AnyArray]) -> tuple[str | None, Plateau]:
    """The one unit, if any, in which these traces dwell at 1 G0 and then break."""
    samples = [excerpt(trace) for trace in traces]
    sorted_traces = [np.sort(trace[np.isfinite(trace)]) for trace in samples]
    sorted_traces = [trace for trace in sorted_traces if trace.any()]
    if not sorted_traces:
        return None, Plateau.NONE
    lowest, highest = np.median([(trace[0], trace[-1]) for trace in sorted_traces], axis=0)
    allowed = {
        "g0": lowest > -0.5 and highest > 0.5,
        # Negative volts also rest at 0 and reach −5; but they rise, and never pass 0 by much.
        "log10_g0": -20 < lowest < -1 and highest < 4 and (highest > 0.13 or _are_falling(samples)),
        # One molecule may happen to rest at 7.7e-5 G0; many do not, so sharply.
        "siemens": len(sorted_traces) >= 10 and lowest > -0.5 * G0_SIEMENS and highest < 0.1,
        "ohm": highest > 1e5 and len(sorted_traces) >= 10,
    }
    found = {unit: _plateau_strength(sorted_traces, unit) for unit in allowed if allowed[unit]}
    is_doubtful = found.get("g0", Plateau.CLEAR) < Plateau.FAINT
    if is_doubtful and (_have_gold_ruptures(samples) or _are_saturated_above_gold(sorted_traces)):
        found["g0"] = Plateau.FAINT
    best = max(found.values(), default=Plateau.NONE)
    units = [unit for unit in found if found[unit] == best]
    return (units[0], best) if best and len(units) == 1 else (None, Plateau.NONE)


def _are_falling(traces: Sequence[AnyArray]) -> bool:
    finite = (trace[np.isfinite(trace)] for trace in traces)
    return sum(len(t) > 1 and t[0] > max(t[-1] + 1, -0.3) for t in finite) > len(traces) / 2


def _have_gold_ruptures(traces: Sequence[AnyArray]) -> bool:
    """Whether most traces break from about 1 or 2 G0, and fall below 1e-6 G0.

    Brief plateaus make no peak among few traces, and no linear amplifier resolves that range.
    """
    levels = np.full(len(traces), np.nan)
    for index, trace in enumerate(traces):
        contact, rest = trace[trace > 0.3], np.abs(trace[trace < 0.02])
        if len(contact) >= 4 and len(rest) and 0 < np.quantile(rest, 0.2) < 1e-6:
            levels[index] = np.median(contact[-10:])
    one, two = np.mean((levels > 0.8) & (levels < 1.15)), np.mean((levels > 1.6) & (levels < 2.1))
    return bool(one >= 0.3 and one + two >= 0.6 and np.mean(levels < 0.75) < 0.15)


def _are_saturated_above_gold(sorted_traces: list[AnyArray]) -> bool:
    """Whether traces clip at 2.5 to 4.9 G0, below any converter's rail, with a flat histogram.

    Fast pulls in solvent cross the atomic steps without a peak anywhere.
    """
    top = np.median([trace[-1] for trace in sorted_traces])
    clipped = np.mean([np.mean(trace > 0.9 * top) for trace in sorted_traces])
    below = sum(trace.searchsorted(_EDGES_G0[:9].astype(np.float32)) for trace in sorted_traces)
    density = np.diff(below) / _WINDOW_DECADES[:8]
    steps, tunnelling = density[1:], density[_TUNNELLING_WINDOW]
    # A file or two of a recording hold few pulls, whose counts scatter.
    excess = 2.5 if len(sorted_traces) <= 2 else 1.25
    is_flat = steps.max() < min(12 * tunnelling, 4 * steps.mean())
    is_flat &= tunnelling < excess * steps.mean()
    is_saturated = 2.5 < top < 4.9 and clipped > 0.2
    return bool(is_saturated and is_flat and _exceeds_converter_range(sorted_traces, top))


def _plateau_strength(sorted_traces: list[AnyArray], unit: str) -> Plateau:
    """Compares the samples per decade at 1 G0 with those in the windows around it."""
    edges = _FROM_G0[unit](_EDGES_G0).astype(np.result_type(sorted_traces[0], np.float32))
    below = np.array([trace.searchsorted(edges) for trace in sorted_traces])
    if unit == "ohm":
        below = np.array([len(trace) for trace in sorted_traces])[:, None] - below
    counts = np.diff(below[below[:, 0] > 0])
    gold_counts = counts[:, _GOLD_WINDOW]
    if gold_counts.sum() < 2 or (gold_counts > 0).sum() < len(sorted_traces) / 8:
        return Plateau.NONE
    # Each trace has about one vote, so that one long dwell decides nothing.
    votes = counts / (counts[:, 1 : _VALLEY_WINDOW + 1].sum(1, keepdims=True) + 5)
    density = votes.sum(0) / _WINDOW_DECADES
    at_gold, lower, valley = density[_GOLD_WINDOW], density[_LOWER_WINDOWS], density[_VALLEY_WINDOW]
    if at_gold > 4 * lower[:-1].max() and at_gold > 1.4 * max(lower[-1], valley):
        return Plateau.CLEAR
    if at_gold < 0.3 * max(lower.max(), valley):
        return Plateau.NONE
    # A peak lower down, with a gap below it, is the last atom's plateau in some other unit.
    if lower.max() > max(15 * density[_TUNNELLING_WINDOW], 0.2 * at_gold):
        return Plateau.POSSIBLE
    top = np.median([trace[-1] for trace in sorted_traces])
    if unit == "log10_g0":
        top, has_wide_range = 10**top, np.median([trace[0] for trace in sorted_traces]) < top - 4
    else:
        has_wide_range = unit == "g0" and _exceeds_converter_range(sorted_traces, top)
    unclipped = density[_VALLEY_WINDOW + 1 :][_EDGES_G0[_VALLEY_WINDOW + 2 :] < 0.9 * top]
    stands_out = at_gold > max(1.3 * density[_TUNNELLING_WINDOW], 0.2 * unclipped.max(initial=0))
    is_peak = top < 12 or at_gold > max(lower.max(), valley)
    is_faint = has_wide_range and top > 2.5 and stands_out and is_peak
    return Plateau.FAINT if is_faint else Plateau.POSSIBLE


def _exceeds_converter_range(sorted_traces: list[AnyArray], top: float) -> bool:
    """True if the samples span five decades, which few converters do, and clip at no rail."""
    rests = [np.abs(trace[: trace.searchsorted(0.02)]) for trace in sorted_traces]
    floor = np.median([np.quantile(rest, 0.4) for rest in rests if len(rest)] or [0])
    return bool(0 < floor < 1e-5 * top and not any(low < top < high for low, high in _RAILS_V))


def _sample_traces(part: Part, max_traces: int = _SAMPLED_TRACES) -> Sequence[AnyArray]:
    return list(part.traces[even_slice(len(part.traces), max_traces)])


def _is_conclusive(evidence: UnitEvidence | None) -> TypeGuard[UnitEvidence]:
    return evidence is not None and evidence.plateau >= Plateau.FAINT


def _pooled_evidence(parts: Sequence[Part]) -> UnitEvidence | None:
    traces = [trace for part in parts for trace in part.traces]
    evidence = UnitEvidence.of(traces[even_slice(len(traces), 2 * _SAMPLED_TRACES)])
    if not _is_conclusive(evidence) and all(part.is_uncut for part in parts) and len(traces) > 1:
        # The files of a stream may each hold a mere piece of a trace.
        return UnitEvidence.of([np.concatenate([excerpt(trace, 2**16) for trace in traces])])
    return evidence


def _named_unit(file: InputFile, part: Part) -> tuple[str, str] | None:
    given = file.options
    if given.unit:
        differs = part.unit not in (None, AMBIGUOUS_UNIT, given.unit)
        conflict = f", though the file says {part.unit}" if differs else ""
        return given.unit, f"from `unit`{conflict}"
    if part.unit == AMBIGUOUS_UNIT:
        raise MissingOptionError(
            "it holds a voltage, a current or a scaled conductance, but names no known unit. "
            "Set `unit`.",
            ["unit"],
        )
    return (part.unit, "from the file") if part.unit else None


def _unit_from_evidence(file: InputFile, evidence: UnitEvidence | None) -> tuple[str, str]:
    """The unit, and where it came from."""
    # With a gain given, a plateau near 1 may as well be one at 1 V.
    if not _is_conclusive(evidence) or file.options.gain_a_per_v or file.options.log_amplifier:
        raise MissingOptionError(
            "the file names no unit, and no plateau at 1 G0 settles it. Set `unit`: g0, log10_g0, "
            "siemens or ohm; ampere (or nanoampere, …) with `bias_v`; or volt with `bias_v` and "
            "`gain_a_per_v`.",
            ["unit"],
        )
    if evidence.plateau == Plateau.FAINT:
        file.note(
            "faint_plateau",
            f"The samples were taken as {evidence.unit}: they fall from a gold-like contact over "
            "five decades, but show only a faint plateau at 1 G0. If they are volts, set `unit`.",
        )
        return evidence.unit, "from the range of the samples and a faint plateau at 1 G0"
    return evidence.unit, "from the plateau at 1 G0"


def _resolve_settings(
    file: InputFile, part: Part, unit: str, origin: str, is_independent: bool
) -> ResolvedUnit:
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
                file.note(
                    "overruled_setting",
                    f"`{name}` is set to {value:g}, though {source} says {own:g}. If {source} is "
                    "right, the conductances are wrong: leave the option out.",
                )
        if part.bias:
            steady = f"; {given.bias_v:g} where that is steady" if given.bias_v else ""
            settings["bias_v"] = f"from the file's bias channel{steady}"
        elif _is_inverted(part, conversion):
            conversion = replace(conversion, sign=-1.0)
            settings["polarity"] = "reversed, since the current opposes the bias"
    return ResolvedUnit(conversion, f"{unit}, {origin}", is_independent, settings)


def _is_compatible(part: Part, evidence: UnitEvidence) -> bool:
    """Whether a part too small to prove anything may be in its neighbours' unit."""
    values = excerpt(part.traces[0], 2**15)
    values = values[np.isfinite(values)]
    if not values.any():
        return True
    low, high = values.min(), values.max()
    if evidence.unit == "log10_g0":
        # A linear signal comes to rest at zero, where its logarithm is on the gold plateau.
        rests_at_zero = abs(low) < 0.02 and np.mean(np.abs(values) < 0.005) > 0.05
        return not (rests_at_zero or high > 5 or abs(low) + abs(high) < 0.01)
    # Another scale moves both ends of the range. A pull that fails to close or open moves one.
    lowest, highest = _magnitudes([values])
    ratio = _OTHER_UNIT_RATIO
    is_larger = highest > ratio * evidence.highest and lowest > 3 * evidence.lowest
    is_smaller = highest * ratio < evidence.highest and lowest * ratio < evidence.lowest
    if is_larger or is_smaller:
        return False
    if evidence.unit == "g0":
        return not (high > 1e4 or (low < -0.5 and np.mean(values < -0.5) > 0.1))
    return not (high > 0.1 if evidence.unit == "siemens" else high < 100)


def _magnitudes(traces: Sequence[AnyArray]) -> tuple[float, float]:
    """The typical trace's low and high |sample|, zeros aside."""
    sizes = (np.abs(excerpt(trace, 2**15)) for trace in traces[even_slice(len(traces), 32)])
    ordered = (np.sort(size[(size > 0) & (size < np.inf)]) for size in sizes)
    ends = [(size[len(size) // 10], size[-1]) for size in ordered if len(size)] or [(0, 0)]
    low, high = np.median(ends, axis=0) if len(ends) > 1 else ends[0]
    return float(low), float(high)


def _is_inverted(part: Part, conversion: Conversion) -> bool:
    """Whether G comes out negative, as with an inverting amplifier or a bias noted unsigned."""
    if conversion.options.log_amplifier:
        return False
    values = np.concatenate([excerpt(trace) for trace in _sample_traces(part, 16)])
    g = conversion(values[np.isfinite(values)])
    if not len(g):
        return False
    low, high = np.quantile(g, [0.002, 0.998])
    return bool(-low > max(10 * high, 1e-3))
