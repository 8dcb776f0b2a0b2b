"""The summary of `steps`, whose parameters are the shared `TraceParameters`."""

from junctura.analyses.shared.summaries import ClassKey, LevelRow, TraceSummary


class TransitionRow(ClassKey):
    """How often one of a class's levels is followed by another."""

    from_log_g0: float
    to_log_g0: float
    times: int


class StepsSummary(TraceSummary):
    plateaus: int
    traces_with_plateau: int
    traces_fitted: int
    molecular_classes: int
    levels: list[LevelRow]
    transitions: list[TransitionRow]
