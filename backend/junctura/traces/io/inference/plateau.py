"""What a gold contact proves about the unit of a file that names none."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.spool import excerpt
from junctura.traces.traceset import G0_SIEMENS


class Plateau(IntEnum):
    NONE = 0
    # Not enough to go on, but what other files of the folder show may hold here too.
    POSSIBLE = 1
    # A low peak at 1 G0, in data that is like gold in every other way: fast pulls in solvent.
    FAINT = 2
    CLEAR = 3


# Windows in G0. Gold dwells in `_ONE` just before it breaks. Common amplifiers put that plateau at
# 0.39, 0.775, 1.55 or 7.75 V, each in another window.
_EDGES_G0 = np.array([0.02, 0.2, 0.33, 0.52, 0.66, 0.81, 1.12, 1.5, 2.2, 3.5, 6, 10])
_TUNNELLING, _BELOW, _ONE, _VALLEY = 0, slice(1, 5), 5, 6
_DECADES = np.diff(np.log10(_EDGES_G0))
_FROM_G0: dict[str, Callable[[Any], Any]] = {
    "g0": lambda g: g,
    "log10_g0": np.log10,
    "siemens": lambda g: g * G0_SIEMENS,
    "ohm": lambda g: 1 / (g * G0_SIEMENS),
}
# Where converters of ±5 and ±10 V clip.
_RAILS_V = ((4.9, 5.4), (9.7, 11))


def gold_unit(traces: Sequence[NDArray[Any]]) -> tuple[str | None, Plateau]:
    """The one unit, if any, in which these traces dwell at 1 G0 and then break."""
    samples = [excerpt(trace) for trace in traces]
    ordered = [np.sort(trace[np.isfinite(trace)]) for trace in samples]
    ordered = [trace for trace in ordered if trace.any()]
    if not ordered:
        return None, Plateau.NONE
    lowest, highest = np.median([(trace[0], trace[-1]) for trace in ordered], axis=0)
    allowed = {
        "g0": lowest > -0.5 and highest > 0.5,
        # Negative volts also rest at 0 and reach −5; but they rise, and never pass 0 by much.
        "log10_g0": -20 < lowest < -1 and highest < 4 and (highest > 0.13 or _fall(samples)),
        # One molecule may happen to rest at 7.7e-5 G0; many do not, so sharply.
        "siemens": len(ordered) >= 10 and lowest > -0.5 * G0_SIEMENS and highest < 0.1,
        "ohm": highest > 1e5 and len(ordered) >= 10,
    }
    found = {unit: _plateau(ordered, unit) for unit in allowed if allowed[unit]}
    is_doubtful = found.get("g0", Plateau.CLEAR) < Plateau.FAINT
    if is_doubtful and (_break_like_gold(samples) or _saturate_above_gold(ordered)):
        found["g0"] = Plateau.FAINT
    best = max(found.values(), default=Plateau.NONE)
    units = [unit for unit in found if found[unit] == best]
    return (units[0], best) if best and len(units) == 1 else (None, Plateau.NONE)


def _fall(traces: Sequence[NDArray[Any]]) -> bool:
    finite = (trace[np.isfinite(trace)] for trace in traces)
    return sum(len(t) > 1 and t[0] > max(t[-1] + 1, -0.3) for t in finite) > len(traces) / 2


def _break_like_gold(traces: Sequence[NDArray[Any]]) -> bool:
    """Brief plateaus make no peak among few traces. They still break from one or two G0, seldom
    from less, and fall further than any linear amplifier resolves."""
    levels = np.full(len(traces), np.nan)
    for index, trace in enumerate(traces):
        contact, rest = trace[trace > 0.3], np.abs(trace[trace < 0.02])
        if len(contact) >= 4 and len(rest) and 0 < np.quantile(rest, 0.2) < 1e-6:
            levels[index] = np.median(contact[-10:])
    one, two = np.mean((levels > 0.8) & (levels < 1.15)), np.mean((levels > 1.6) & (levels < 2.1))
    return bool(one >= 0.3 and one + two >= 0.6 and np.mean(levels < 0.75) < 0.15)


def _saturate_above_gold(ordered: list[NDArray[Any]]) -> bool:
    """Fast pulls in solvent cross the atomic steps without a peak anywhere. Such instruments clip
    at a few G0, where no converter's rail lies."""
    top = np.median([trace[-1] for trace in ordered])
    clipped = np.mean([np.mean(trace > 0.9 * top) for trace in ordered])
    below = sum(trace.searchsorted(_EDGES_G0[:9].astype(np.float32)) for trace in ordered)
    density = np.diff(below) / _DECADES[:8]
    steps, tunnelling = density[1:], density[_TUNNELLING]
    # A file or two of a recording hold few pulls, whose counts scatter.
    excess = 2.5 if len(ordered) <= 2 else 1.25
    level = tunnelling < excess * steps.mean() and steps.max() < min(
        12 * tunnelling, 4 * steps.mean()
    )
    return bool(2.5 < top < 4.9 and clipped > 0.2 and level and _unlike_volts(ordered, top))


def _plateau(ordered: list[NDArray[Any]], unit: str) -> Plateau:
    edges = _FROM_G0[unit](_EDGES_G0).astype(np.result_type(ordered[0], np.float32))
    below = np.array([trace.searchsorted(edges) for trace in ordered])
    if unit == "ohm":
        below = np.array([len(trace) for trace in ordered])[:, None] - below
    counts = np.diff(below[below[:, 0] > 0])
    if counts[:, _ONE].sum() < 2 or (counts[:, _ONE] > 0).sum() < len(ordered) / 8:
        return Plateau.NONE
    # Each trace has about one vote, so that one long stay decides nothing.
    votes = counts / (counts[:, 1 : _VALLEY + 1].sum(1, keepdims=True) + 5)
    density = votes.sum(0) / _DECADES
    one, lower, valley = density[_ONE], density[_BELOW], density[_VALLEY]
    if one > 4 * lower[:-1].max() and one > 1.4 * max(lower[-1], valley):
        return Plateau.CLEAR
    if one < 0.3 * max(lower.max(), valley):
        return Plateau.NONE
    # A peak lower down, with a gap below it, is the last atom's plateau in some other unit.
    if lower.max() > max(15 * density[_TUNNELLING], 0.2 * one):
        return Plateau.POSSIBLE
    top = np.median([trace[-1] for trace in ordered])
    if unit == "log10_g0":
        top, wide = 10**top, np.median([trace[0] for trace in ordered]) < top - 4
    else:
        wide = unit == "g0" and _unlike_volts(ordered, top)
    unclipped = density[_VALLEY + 1 :][_EDGES_G0[_VALLEY + 2 :] < 0.9 * top]
    leads = one > 1.3 * density[_TUNNELLING] and one > 0.2 * unclipped.max(initial=0)
    peaks = top < 12 or one > max(lower.max(), valley)
    return Plateau.FAINT if wide and top > 2.5 and leads and peaks else Plateau.POSSIBLE


def _unlike_volts(ordered: list[NDArray[Any]], top: float) -> bool:
    """True if the samples span five decades, which few converters do, and clip at no rail."""
    rests = [np.abs(trace[: trace.searchsorted(0.02)]) for trace in ordered]
    floor = np.median([np.quantile(rest, 0.4) for rest in rests if len(rest)] or [0])
    return bool(0 < floor < 1e-5 * top and not any(low < top < high for low, high in _RAILS_V))
