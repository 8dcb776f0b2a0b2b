"""Small clocks."""

import time
from collections.abc import Hashable

_LEAST_EVIDENCE_S = 1.5


class TimeLeft:
    """Extrapolates from the first progress seen, so that starting up does not count."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def __call__(self, progress: float) -> float | None:
        if not 0 < progress < 1:
            return None
        if self._first is None or progress < self._first[1]:
            self._first = time.monotonic(), progress
        spent_s, done = time.monotonic() - self._first[0], progress - self._first[1]
        if done <= 0 or spent_s < _LEAST_EVIDENCE_S:
            return None
        return round(spent_s * (1 - progress) / done, 1)


class Cooldown:
    """Remembers things for some seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._until: dict[Hashable, float] = {}

    def start(self, thing: Hashable) -> None:
        now = time.monotonic()
        recent = {other: until for other, until in self._until.items() if until > now}
        self._until = recent | {thing: now + self._seconds}

    def holds(self, thing: Hashable) -> bool:
        return self._until.get(thing, 0) > time.monotonic()
