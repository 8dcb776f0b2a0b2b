"""What a few traces tell of the instrument that recorded them. See docs/histograms.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from junctura.core.arrays import (
    Float32Array,
    IntArray,
)
from junctura.traces.traceset import TraceSet

SAMPLED_TRACES = 96
GOLD_CONTACT_G0 = 0.5

_WINDOWS = 16
# Far above any contact. Arithmetic on larger samples could overflow single precision.
MAX_VALID_G0 = 1e15
_LONGEST_TRACE = 1 << 16
_MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True)
class Instrument:
    """Each value is None where the traces do not show it."""

    # The typical size of a sample from an open junction: offset and noise together.
    noise_floor_g0: float | None = None
    # The top of that noise. Only conductances above it are told from an open junction.
    resolved_g0: float | None = None
    offset_g0: float | None = None
    noise_g0: float | None = None
    # The amplitude and period of the strongest steady oscillation at rest.
    ripple_g0: float | None = None
    ripple_period_samples: float | None = None
    digitiser_step_g0: float | None = None
    saturation_g0: float | None = None
    highest_g0: float | None = None
    # A level that closed junctions stay above: 0.5 G0, unless the traces never reach gold.
    contact_g0: float = GOLD_CONTACT_G0


def sample_rows(traces: TraceSet, count: int = SAMPLED_TRACES) -> IntArray:
    """Traces that hold samples, spread over the set but with no period to beat against it."""
    rows = np.flatnonzero(traces.lengths)
    if len(rows) <= count:
        return rows
    within_share = np.arange(count) * (np.sqrt(5) - 1) / 2 % 1
    return np.unique(rows[((np.arange(count) + within_share) * len(rows) / count).astype(np.intp)])


def estimate_instrument(traces: TraceSet) -> Instrument:
    """From at most `SAMPLED_TRACES` traces, always the same ones."""
    sampled = (
        block.conductance_g0[start:stop]
        for block in traces.take(sample_rows(traces)).blocks
        for start, stop in zip(block.starts.tolist(), block.stops.tolist(), strict=True)
    )
    pulls = [pull for pull in map(_pull, sampled) if len(pull)]
    tops = np.array([pull.max() for pull in pulls])
    if not (tops > 0).any():
        return Instrument()
    low_top, high_top = np.quantile(tops[tops > 0], [0.25, 0.9], method="higher").tolist()
    contact_g0 = GOLD_CONTACT_G0 if high_top > 0.7 else low_top / 2
    # A slow ripple has lulls longer than a window; the second round looks past them.
    windowed = [_windows(pull) for pull in pulls]
    rough = _floor(_rests(windowed, contact_g0 / 50), pulls).get("resolved_g0", 0)
    rests = _rests(windowed, contact_g0 / 50, quiet_g0=1.5 * rough)
    floor = _floor(rests, pulls)
    return Instrument(
        **floor,
        **(_ripple(pulls, floor["resolved_g0"]) if floor else {}),
        digitiser_step_g0=_digitiser_step(rests, pulls),
        saturation_g0=_saturation(pulls, tops, high_top),
        highest_g0=float(tops.max()),
        contact_g0=contact_g0,
    )


def worst_instrument(instruments: Sequence[Instrument]) -> Instrument:
    """The worst of several: its range is what all of them resolve."""
    noisiest = max(instruments, key=lambda instrument: instrument.resolved_g0 or 0)
    limits: dict[str, Any] = {
        name: choose(filter(None, (getattr(each, name) for each in instruments)), default=None)
        for name, choose in [
            ("digitiser_step_g0", max),
            ("saturation_g0", min),
            ("highest_g0", min),
            ("contact_g0", min),
        ]
    }
    return replace(noisiest, **limits)


def _pull(samples: Float32Array) -> Float32Array:
    """The credible samples, from the closed end to the open one."""
    samples = np.asarray(samples)[:: 1 + len(samples) // _LONGEST_TRACE]
    credible = np.abs(samples) < MAX_VALID_G0
    samples = samples if credible.all() else samples[credible]
    return samples[::-1] if len(samples) and samples[-1] > 10 * abs(samples[0]) else samples


def _windows(pull: Float32Array) -> tuple[Float32Array, list[float]]:
    """Equal stretches of a trace, a row each, and the mean size of the samples in each."""
    width = min(max(len(pull) // _WINDOWS, 4), len(pull))
    windows = pull[len(pull) % width :].reshape(-1, width)
    return windows, (np.abs(windows).sum(axis=1, dtype=np.float64) / width).tolist()


def _rests(
    windowed: list[tuple[Float32Array, list[float]]], below_g0: float, quiet_g0: float = 0
) -> list[Float32Array]:
    """The quiet stretch of each trace that ends up open. Under `quiet_g0`, any stretch is quiet."""
    rests, levels = [], []
    for windows, sizes in windowed:
        # The last quiet window, not the quietest: that would favour lulls in the noise.
        quiet = max(4 * min(sizes), quiet_g0)
        first = last = max(i for i, size in enumerate(sizes) if size <= quiet)
        while first and sizes[first - 1] <= 1.5 * sizes[last]:
            first -= 1
        # The first of several still holds the end of the decay.
        rests.append(windows[min(first + 1, last) : last + 1].reshape(-1))
        levels.append(sizes[last])
    # Traces that end on a plateau, or never open, are louder than the rest.
    usual = 8 * np.quantile(levels, 0.15, method="higher")
    # But a plateau is never negative for long. That is a louder floor, which then sets the range.
    louder = [
        rest
        for rest, level in zip(rests, levels, strict=True)
        if usual < level <= below_g0 and np.sum(rest < 0) > max(0.2 * len(rest), 4)
    ]
    if len(louder) >= max(0.08 * len(rests), 3):
        return louder
    limit = min(max(usual, quiet_g0), below_g0)
    return [rest for rest, level in zip(rests, levels, strict=True) if level <= limit]


def _pooled(rests: list[Float32Array]) -> Float32Array:
    # About as many from each, so that a few long records do not speak for the set.
    count = max(int(np.median([len(rest) for rest in rests])), 8)
    return np.concatenate([rest[-count:][:: 1 + count // 128] for rest in rests])


def _floor(rests: list[Float32Array], pulls: list[Float32Array]) -> dict[str, float]:
    if not rests:
        return {}
    samples = _pooled(rests)
    offset = float(np.median(samples))
    noise = float(np.median(np.abs(samples - offset))) * _MAD_TO_DEVIATION
    # Under a clamp or a coarse digitiser, most samples are equal.
    noise = noise or float(np.quantile(samples, 0.9) - offset)
    floor = float(np.hypot(offset, noise))
    if floor == 0:
        floor = min(float(pull[pull > 0].min(initial=np.inf)) for pull in pulls)
    top = max(abs(offset) + 3.5 * noise, 2 * floor)
    if samples.min() > 0:
        # A logarithmic amplifier's noise is even in log G, and so reaches further up.
        top = max(top, offset * (float(np.quantile(samples, 0.75)) / offset) ** 3.7)
    return {
        "noise_floor_g0": floor,
        "resolved_g0": top,
        "offset_g0": offset,
        "noise_g0": noise,
    }


def _ripple(pulls: list[Float32Array], resolved_g0: float) -> dict[str, float]:
    quiet = [int(np.argmax(pull[::-1] > np.float64(5 * resolved_g0))) for pull in pulls]
    longest = np.argsort(quiet, kind="stable")[-min(12, 1 + len(pulls) // 4) :]
    length = min(quiet[longest[0]] * 3 // 4, 8192) // 32 * 32
    if not length:
        return {}
    stretches = np.array([pulls[row][-length:] for row in longest], dtype=np.float64)
    window = np.hanning(length)
    stretches -= np.average(stretches, axis=1, weights=window)[:, None]
    spectra = np.abs(np.fft.rfft(stretches * window, 2 * length)) * 2 / window.sum()
    amplitudes = np.median(spectra, axis=0)
    # A ripple is a line of three periods or more that stands clear of both its sides.
    lines = np.arange(6, length - 4)
    sides = np.maximum(amplitudes[lines - 4], amplitudes[lines + 4])
    sides = np.maximum(sides, np.median(amplitudes))
    lines = lines[amplitudes[lines] > (2.2 + 6 / len(longest)) * sides]
    if not len(lines):
        return {}
    line = int(lines[np.argmax(amplitudes[lines])])
    return {"ripple_g0": float(amplitudes[line]), "ripple_period_samples": 2 * length / line}


def _digitiser_step(rests: list[Float32Array], pulls: list[Float32Array]) -> float | None:
    """The spacing of the levels nearest the floor, if they are evenly spaced."""
    resting = _pooled(rests) if rests else np.empty(0, np.float32)
    if len(np.unique(resting)) >= 0.7 * len(resting):
        return None
    # Noise may span only a level or two; the decays towards it show more.
    values = np.unique(np.concatenate([pull[:: 1 + len(pull) // 1024] for pull in pulls]))
    middle = int(np.searchsorted(values, np.median(resting)))
    values = values[max(middle - 24, 0) : middle + 40].astype(np.float64)
    if len(values) < 8:
        return None
    gaps = np.diff(values)
    # Rounding in a text file splits one level into several that nearly coincide.
    gaps = gaps[gaps > 0.05 * np.quantile(gaps, 0.75)]
    step = np.quantile(gaps, 0.25, method="lower")
    # Numbers stored with few digits are also spaced evenly, but ever more finely towards zero.
    resting_gaps = np.diff(np.unique(resting)) / step
    if np.sum((resting_gaps > 0.1) & (resting_gaps < 0.7)) > 0.02 * len(resting_gaps):
        return None
    small = gaps[gaps < 4.5 * step] / step
    on_lattice = np.abs(small - np.round(small).clip(1)) < 0.1
    return float(step) if on_lattice.mean() > 0.9 and len(small) > len(gaps) / 2 else None


def _saturation(pulls: list[Float32Array], tops: Float32Array, top: float) -> float | None:
    """The level that samples pile up against, unless that is the 1 G0 plateau itself."""
    # A noise-free plateau at exactly 1 G0 ties too.
    if np.mean(tops == top) > 0.3 and len(tops) > 1 and top != 1:
        return top
    # One trace may overshoot.
    top = float(np.median(tops[tops >= 0.9 * top]))
    at_top = np.abs(tops / top - 1) < 0.03
    if 0.8 < top < 1.15 or at_top.sum() < max(2, 0.15 * len(tops)) or tops.max() > 1.1 * top:
        return None
    near = np.concatenate([pull[pull > 0.7 * top] for pull in pulls])
    piled = near[near > 0.95 * top]
    # Evenly spread in log G, a seventh of them would be there.
    return float(np.median(piled)) if len(piled) > 0.5 * len(near) else None
