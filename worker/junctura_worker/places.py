"""Which task a worker starts next. Nobody knows beforehand how long a job will take.

A worker has `slots` places for any job. When they are taken, each further person still gets one,
and any other job may try a spare place, which it gives up unless it proves quick.
"""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from junctura.services.scheduling.workers import Waiting

# Beyond the slots. The last is never given to a job for good.
SPARE_PLACES = 3


@dataclass
class Place:
    person: str
    is_preview: bool
    on_trial: bool
    taken_at: float = field(default_factory=time.monotonic, compare=False)

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.taken_at

    def is_overdue(self, quick_s: float) -> bool:
        return self.on_trial and not self.is_preview and self.age_s > quick_s


def in_turn(
    waiting: Sequence[Waiting], last_served: Mapping[str, float], has_gpu: bool
) -> list[Waiting]:
    """Previews, then what only this worker's GPU should do, then whoever has had least."""
    return sorted(
        waiting,
        key=lambda task: (
            not task.is_preview,
            not (has_gpu and task.wants_gpu),
            task.running,
            last_served.get(task.person, 0),
        ),
    )


def place_for(task: Waiting, taken: Collection[Place], slots: int) -> Place | None:
    if len(taken) >= slots + SPARE_PLACES:
        return None
    if may_stay(task.person, taken, slots):
        return Place(task.person, task.is_preview, on_trial=False)
    trial = Place(task.person, task.is_preview, on_trial=True)
    return None if task.is_long or trial in taken else trial


def may_stay(person: str, taken: Collection[Place], slots: int) -> bool:
    """Whether one more job of this person may run for as long as it takes."""
    staying = [place.person for place in taken if not place.on_trial]
    return len(staying) < (slots if person in staying else slots + SPARE_PLACES - 1)
