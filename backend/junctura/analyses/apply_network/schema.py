"""The parameters and summary of `apply-network`."""

from typing import TypedDict

from junctura.analyses.base import Parameters, parameter
from junctura.analyses.shared.parameters import Device, NoiseFloor, TraceParameters
from junctura.analyses.shared.summaries import ClassRow, TraceSummary

_TRACE_FIELDS = TraceParameters.model_fields


class ApplyParameters(Parameters):
    model: str = parameter(..., "Model", min_length=1)
    """From a `pca-nn` or `supervised-nn` run."""
    # The model sets the bins, the range and where traces end.
    align_g0: float | None = _TRACE_FIELDS["align_g0"]  # type: ignore[assignment]
    noise_floor_g0: NoiseFloor = None
    distance_min: float | None = _TRACE_FIELDS["distance_min"]  # type: ignore[assignment]
    distance_max: float | None = _TRACE_FIELDS["distance_max"]  # type: ignore[assignment]
    device: Device = "auto"


class NetworkSettings(TypedDict):
    inputs: int
    inputs_not_resolved: int
    trained_at_step_nm: float | None
    counts_scaled_by: float


class ApplySummary(TraceSummary):
    traces_classified: int
    unfamiliar_percent: float
    classes: list[ClassRow]
    network: NetworkSettings
