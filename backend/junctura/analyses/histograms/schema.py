"""The parameters and summary of `histograms`."""

from typing import NotRequired, Self, TypedDict

from pydantic import model_validator

from junctura.analyses.base import Summary, advanced
from junctura.analyses.shared.parameters import PeakParameters, log_g_field
from junctura.analyses.shared.summaries import LevelRow, ScanSummary


class HistogramParameters(PeakParameters):
    plateau_log_g_min: float | None = log_g_field(
        "Plateau from", "Lengths run to the last fall through this level. Empty: to the fitted end."
    )
    plateau_log_g_max: float | None = log_g_field(
        "Plateau to", "For `plateau_dwell`. Empty: up to the contact."
    )
    condition_log_g_min: float | None = log_g_field(
        "Condition from",
        "The conditional histogram takes the traces that linger in this window. Empty: one width "
        "below the largest peak.",
    )
    condition_log_g_max: float | None = log_g_field(
        "Condition to", "Empty: one width above the largest peak."
    )
    initial_length: float | None = advanced(
        None, "Initial configuration (nm or samples)", gt=0, le=1e6
    )
    """How far after the rupture it reaches. Empty: 0.1 nm."""

    @model_validator(mode="after")
    def _check_windows(self) -> Self:
        self._check_order("plateau")
        self._check_order("condition")
        if self.window("condition").count(None) == 1:
            raise ValueError("set both `condition_log_g_min` and `condition_log_g_max`, or neither")
        return self


class PeakRow(TypedDict):
    # "gold" or "molecular".
    kind: str
    center_log_g0: float
    center_stderr_decades: float
    conductance_g0: float
    width_decades: float
    effective_traces: int
    level_log_g0: NotRequired[float | None]
    supported: NotRequired[bool]
    shoulder: NotRequired[bool]


class Median(TypedDict, total=False):
    median_nm: float | None
    median_samples: float | None


class LengthRow(Median):
    column: str
    traces: int
    definition: str


class ConditionSummary(TypedDict):
    """A trace meets the condition with more than `mean_samples` in this window."""

    log_g_min: float
    log_g_max: float
    mean_samples: float
    traces: int
    other_traces: int


class HistogramFindings(Summary):
    molecular_classes: NotRequired[int]
    levels: NotRequired[list[LevelRow]]
    traces_fitted: NotRequired[int]
    peaks: list[PeakRow]
    lengths: list[LengthRow]
    condition: NotRequired[ConditionSummary]


class HistogramSummary(HistogramFindings, ScanSummary):
    pass
