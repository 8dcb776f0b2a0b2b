"""Says what each stretch of a recording with a bias channel is: a trace, a sweep or a hold."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.core.spool import CHUNK_VALUES, even_slice, excerpt
from junctura.traces.io.formats.base import InputFile, Part
from junctura.traces.io.formats.shapes import is_steady

# G/G0 of a span, at its bias.
Conductance = Callable[[slice, Any], NDArray[np.float32]]

_SETTLING_SAMPLES = 10
_CONTACT_G0 = 0.3


@dataclass
class Stretch:
    kind: str
    start: int
    stop: int
    # Of a trace or hold. Unless that is flat within its noise, each sample takes its own bias.
    level_v: float | None = None
    is_flat: bool = False
    direction: str | None = None
    is_full: bool | None = None
    problem: str | None = None
    # Sweeps and holds that follow one another share a number.
    episode: int = 0
    # Among the constant-bias samples of the whole reading.
    position: int = 0


class SetSweeps:
    """A bias that was set, not measured, repeats exactly from line to line. So do its sweeps."""

    def __init__(self, bias_v: NDArray[np.float32]) -> None:
        self._bias_v = bias_v
        # The last few lines, since directions may alternate.
        self._lines: deque[tuple[int, int, list[Stretch]]] = deque(maxlen=2)

    def note(self, edges: NDArray[np.int64], found: list[Stretch]) -> None:
        if all(stretch.kind == "sweep" for stretch in found):
            self._lines.append((int(edges[0]), int(edges[-1]), found))

    def again(self, edges: NDArray[np.int64]) -> list[Stretch]:
        """Empty unless this line's bias is a noted one's."""
        for start, stop, found in self._lines:
            if np.array_equal(self._bias_v[start:stop], self._bias_v[edges[0] : edges[-1]]):
                shift = int(edges[0]) - start
                return [replace(s, start=s.start + shift, stop=s.stop + shift) for s in found]
        return []


def stretches_of(
    bias_v: NDArray[np.float32],
    conductance: Conductance,
    edges: NDArray[np.int64],
    part: Part,
    file: InputFile,
) -> list[Stretch]:
    """In order. `edges` parts the files of one recording; a trace's stretch stays within one."""
    from junctura.traces.sweeps.ramps import bias_noise_v, find_ramps, find_rests

    origin, whole = int(edges[0]), slice(edges[0], edges[-1])
    applied = _applied_bias(bias_v, conductance, whole)
    probe = excerpt(applied, 2**16)
    noise_v, reach_v = bias_noise_v(probe), float(np.fmax.reduce(np.abs(probe), initial=0))
    apart = file.options.layout != "stream" and _start_alike(applied, edges - origin, reach_v)
    breaks = edges if apart else edges[[0, -1]]
    ramps = np.concatenate(
        [a + find_ramps(applied[a:b], noise_v, reach_v) for a, b in pairwise(breaks - origin)]
    )
    spans, levels = find_rests(applied, ramps, noise_v)
    rests = [
        _rest(bias_v, origin + int(start), origin + int(stop), level, noise_v, edges)
        for (start, stop), level in zip(spans, levels, strict=True)
    ]
    if (
        rests
        and not part.holds
        and (part.uncut or not len(ramps) or _any_closes(rests, conductance))
    ):
        _mark_traces(rests, conductance, file.options.closed_g0 or _CONTACT_G0)
    sweeps = [Stretch("sweep", origin + start, origin + stop) for start, stop in ramps.tolist()]
    found = sorted([*rests, *sweeps], key=lambda stretch: stretch.start)
    if not found:
        problem = "the bias neither rests nor sweeps" if len(applied) else "no samples"
        return [Stretch("sweep", origin, int(edges[-1]), is_full=False, problem=problem)]
    _describe(found, applied[ramps - [0, 1]], breaks)
    return [piece for stretch in found for piece in _within_files(stretch, edges)]


def _applied_bias(bias_v: NDArray[np.float32], conductance: Conductance, whole: slice) -> Any:
    """A junction's own voltage sags by I·R as the contact closes, at one applied bias."""
    probe = slice(whole.start, whole.stop, even_slice(whole.stop - whole.start, 2**14).step)
    v = bias_v[probe].astype(np.float64)
    g = conductance(probe, v)
    closed = (g > 0.05) & (v * np.sign(v[g > 0.05].sum()) > 0)
    if closed.sum() < 16 or is_steady(v[closed]):
        return bias_v[whole]
    drawn = np.abs(g * v)[closed]
    if not np.corrcoef(drawn, np.abs(v[closed]))[0, 1] < -0.98:
        return bias_v[whole]
    sag = -np.polyfit(drawn, np.abs(v[closed]), 1)[0]
    applied = bias_v[whole] * (1 + sag * np.nan_to_num(conductance(whole, bias_v[whole])))
    return applied.astype(np.float32)


def _start_alike(bias_v: NDArray[np.float32], edges: NDArray[np.int64], reach_v: float) -> bool:
    """Whether each file is a measurement of its own, so that no sweep runs on into the next."""
    if len(edges) < 3 or not np.diff(edges).all():
        return False
    return bool(np.ptp(bias_v[edges[:-1]]) < 0.01 * reach_v) and not any(
        is_steady(bias_v[a:b]) for a, b in pairwise(edges)
    )


def _rest(
    bias_v: NDArray[np.float32], start: int, stop: int, level_v: float, noise_v: float, edges: Any
) -> Stretch:
    if edges[np.searchsorted(edges, start)] != start:
        start += min(_SETTLING_SAMPLES, (stop - start) // 4)
    values = excerpt(bias_v[start:stop]).astype(np.float64)
    # Dividing by a noisy reading of a constant would add that noise to the conductance.
    is_flat = bool(np.nanstd(values) <= 3 * noise_v + 1e-3 * abs(level_v))
    level_v = float(np.nanmean(values)) if is_flat else level_v
    return Stretch("hold", start, stop, float(f"{level_v:.6g}"), is_flat)


def _closes(rest: Stretch, conductance: Conductance, closed_g0: float) -> bool:
    starts = range(rest.start, rest.stop, CHUNK_VALUES)
    spans = (slice(start, min(start + CHUNK_VALUES, rest.stop)) for start in starts)
    return any((conductance(span, rest.level_v) > closed_g0).sum() > 3 for span in spans)


def _any_closes(rests: list[Stretch], conductance: Conductance) -> bool:
    return any(_closes(rest, conductance, _CONTACT_G0) for rest in rests)


def _mark_traces(rests: list[Stretch], conductance: Conductance, closed_g0: float) -> None:
    """Traces are taken at the biases at which the contact closes, or else at the commonest."""
    ordered = sorted(rests, key=lambda rest: rest.level_v or 0)
    levels = np.array([rest.level_v for rest in ordered])
    cuts = np.flatnonzero(np.diff(levels) > 0.05 * np.abs(levels[1:])) + 1
    groups = [ordered[a:b] for a, b in pairwise([0, *cuts, len(ordered)])]
    pulled = [g for g in groups if any(_closes(rest, conductance, closed_g0) for rest in g)]
    for group in pulled or [max(groups, key=lambda g: sum(r.stop - r.start for r in g))]:
        for rest in group:
            rest.kind = "trace"


def _describe(found: list[Stretch], ends_v: NDArray[Any], breaks: NDArray[np.int64]) -> None:
    from junctura.traces.sweeps.ramps import is_full_sweep

    files = np.searchsorted(breaks, [stretch.start for stretch in found], "right")
    episodes = files + np.cumsum([stretch.kind == "trace" for stretch in found])
    for stretch, episode in zip(found, episodes.tolist(), strict=True):
        stretch.episode = episode
    sweeps = [stretch for stretch in found if stretch.kind == "sweep"]
    numbers = np.array([sweep.episode for sweep in sweeps], np.int64)
    full = is_full_sweep(ends_v, numbers, is_alone=len(found) == len(sweeps) == len(breaks) - 1)
    for sweep, (first, last), is_full in zip(sweeps, ends_v, full.tolist(), strict=True):
        sweep.direction, sweep.is_full = "rising" if last > first else "falling", is_full


def _within_files(stretch: Stretch, edges: NDArray[np.int64]) -> list[Stretch]:
    if stretch.kind != "trace":
        return [stretch]
    inner = edges[
        np.searchsorted(edges, stretch.start, "right") : np.searchsorted(edges, stretch.stop)
    ]
    bounds = [stretch.start, *np.unique(inner).tolist(), stretch.stop]
    return [Stretch("trace", a, b, stretch.level_v, stretch.is_flat) for a, b in pairwise(bounds)]
