"""What workers see to whenever a task has ended, and every few seconds."""

from collections.abc import Callable

from junctura.services.datasets import cleanup as freeing
from junctura.services.scheduling import chunks as sharing
from junctura.services.site import Site

# Each is cheap when there is nothing to do, and safe to repeat, on several workers at once.
CHORES: tuple[Callable[[Site], object], ...] = (
    sharing.discard_finished,
    freeing.free_unused_readings,
)
