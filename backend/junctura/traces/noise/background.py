"""The instrument's own noise, which adds to every junction's."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from junctura.traces.noise.floor import fit_floor
from junctura.traces.noise.kernels import Floats
from junctura.traces.noise.spectra import Frequencies, Spectra

FEWEST_OPEN_ENDS = 10
_FOLDS = 10
_QUIET_SHARE = 0.2
# How many standard errors the floor must stand above the white part, to be taken instead.
_FLOOR_ERRORS = 2
# Independent values in a segment's power, per hertz and second, if its spectrum falls as 1/f.
_VALUES_PER_HZ_S = 0.55


@dataclass(frozen=True)
class Background:
    band_power_g0sq: float
    stderr_g0sq: float
    source: Literal["open junctions", "white part of the spectra", "floor", "given", "unknown"]
    density_g0sq_per_hz: Floats | None = None


def from_open_ends(ends: Spectra) -> Background:
    # A junction that closes for a moment would outweigh hundreds of quiet ends.
    ends = ends.take(ends.band_power_g0sq <= 4 * np.median(ends.band_power_g0sq))
    powers = ends.band_power_g0sq
    stderr = powers.std(ddof=1) / np.sqrt(len(powers))
    return Background(float(powers.mean()), float(stderr), "open junctions", ends.mean_density())


def from_junctions(spectra: Spectra, durations_s: Floats, frequencies: Frequencies) -> Background:
    """The white part of the spectra, unless the noise clearly levels off above that."""
    powers = spectra.band_power_g0sq
    if np.count_nonzero(powers) < 2 * _FOLDS:
        return Background(0, 0, "unknown")
    white, heard = _white_part(spectra, frequencies), powers > 0
    values = _VALUES_PER_HZ_S * np.ptp(frequencies.band_hz) * durations_s[heard]
    floor, stderr = fit_floor(spectra.conductance_g0[heard], powers[heard], 1 / values)
    excess = max(floor - white.band_power_g0sq, 0)
    if excess > _FLOOR_ERRORS * np.hypot(stderr, white.stderr_g0sq):
        return Background(floor, stderr, "floor")
    # An excess too small to prove may still be real.
    return replace(white, stderr_g0sq=float(np.hypot(white.stderr_g0sq, excess)))


def _white_part(spectra: Spectra, frequencies: Frequencies) -> Background:
    """What the least conducting junctions hold beyond their flicker noise."""
    count = len(spectra.conductance_g0)
    quiet = spectra.take(
        np.argsort(spectra.conductance_g0)[: max(int(_QUIET_SHARE * count), _FOLDS)]
    )
    loud = spectra.take(spectra.band_power_g0sq >= np.median(spectra.band_power_g0sq))
    loud_density, loud_power = loud.mean_density(), loud.band_power_g0sq.mean()

    def beyond_flicker(some: Spectra) -> tuple[float, Floats]:
        density, power = some.mean_density(), some.band_power_g0sq.mean()
        # The instrument is in both, so the difference has the shape of flicker noise alone.
        shape = loud_density - density
        share = _flicker_share(density, shape, frequencies)
        return power - share * (loud_power - power), density - share * shape

    power, density = beyond_flicker(quiet)
    # A jackknife.
    folds = np.arange(len(quiet.conductance_g0)) % _FOLDS
    others = [beyond_flicker(quiet.take(folds != fold))[0] for fold in range(_FOLDS)]
    stderr = float(np.std(others) * np.sqrt(_FOLDS - 1))
    return Background(max(float(power), 0), stderr, "white part of the spectra", density)


def _flicker_share(density: Floats, shape: Floats, frequencies: Frequencies) -> float:
    """c in density ≈ c · shape + white, within the band, passing under any mains lines."""
    low_hz, high_hz = frequencies.band_hz
    used = (frequencies.centers_hz >= 0.7 * low_hz) & (frequencies.centers_hz <= high_hz)
    used &= density > 0
    if used.sum() < 4:
        return 0
    terms = np.column_stack([shape[used], np.ones(used.sum())]) / density[used, None]
    sizes = np.linalg.norm(terms, axis=0) + 1e-300
    kept = np.ones(len(terms), bool)
    while True:
        solution = np.linalg.lstsq(terms[kept] / sizes, np.ones(kept.sum()))[0] / sizes
        excess = np.where(kept, 1 - terms @ solution, -np.inf)
        if kept.sum() <= 0.6 * len(kept) or excess.max() < 3 * np.median(np.abs(excess[kept])):
            return float(solution[0])
        kept[np.argmax(excess)] = False
