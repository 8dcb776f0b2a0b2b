"""How long work reports where it is."""

from collections.abc import Callable

# Takes the fraction done, from 0 to 1, and a few words on the current stage. Cheap to call.
Progress = Callable[[float, str], None]


def no_progress(fraction: float, stage: str) -> None:
    """The default, for callers that show none."""


def subprogress(progress: Progress, start: float, stop: float) -> Progress:
    """Progress for a step that takes the whole from `start` to `stop`."""
    return lambda fraction, stage: progress(start + (stop - start) * fraction, stage)
