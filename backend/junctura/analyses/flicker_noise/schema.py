"""The parameters and summary of `flicker-noise`."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from junctura.analyses.base import Parameters, Summary, advanced, parameter
from junctura.analyses.shared.parameters import NumberList


def _range_as_list(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return re.sub(r"(?i)(?<=\d)\s*(\.\.|[-–:]|to)\s*(?=\d)", " ", value)


class NoiseParameters(Parameters):
    band_hz: Annotated[NumberList, BeforeValidator(_range_as_list)] = parameter(
        [100.0, 1000.0], "Band (Hz)"
    )
    """The two frequencies between which the spectrum is integrated."""
    log_g_min: float | None = parameter(None, "Lowest log(G/G₀)", ge=-15, le=3)
    """Plateaus are looked for above this. Empty: just above the open junction."""
    log_g_max: float = parameter(-0.5, "Highest log(G/G₀)", ge=-15, le=3)
    """Plateaus are looked for below this. The default leaves out gold contacts."""
    instrument_noise_g0: float | None = advanced(None, "Instrument noise (G₀)", ge=0, le=1)
    """Its root mean square within the band. Empty: measured from the traces."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        band = self.band_hz
        if len(band) != 2 or not 0.01 <= band[0] < band[1] <= 1e9:
            raise ValueError("`band_hz` is a lower and a higher frequency, such as `100, 1000`")
        if self.log_g_min is not None and self.log_g_min >= self.log_g_max:
            raise ValueError("`log_g_min` must be below `log_g_max`")
        return self


class NoiseSummary(Summary):
    # Of the fit log noise = intercept + exponent × log G. None with too few junctions.
    exponent: float | None
    exponent_stderr: float | None
    exponent_95_percent_interval: list[float] | None
    scatter_decades: float | None
    intercept_decades: float | None
    traces: int
    segments: int
    median_segment_s: float
    band_hz: list[float]
    resolution_hz: float
    instrument_noise_g0: float
    instrument_noise_from: str
