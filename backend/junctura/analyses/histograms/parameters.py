"""The parameters of `histograms`."""

from typing import Self

from pydantic import Field, model_validator

from junctura.analyses.base import ADVANCED
from junctura.analyses.shared.parameters import PeakParameters, log_g_field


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
    initial_length: float | None = Field(
        None,
        gt=0,
        le=1e6,
        title="Initial configuration (nm or samples)",
        description="How far after the rupture it reaches. Empty: 0.1 nm.",
        json_schema_extra=ADVANCED,
    )

    @model_validator(mode="after")
    def _windows_are_in_order(self) -> Self:
        self._check_order("plateau")
        self._check_order("condition")
        if self.window("condition").count(None) == 1:
            raise ValueError("set both `condition_log_g_min` and `condition_log_g_max`, or neither")
        return self
