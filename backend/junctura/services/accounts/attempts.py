"""Limits wrong passwords, in bounded memory, without letting a guesser lock the member out."""

import math
import threading
import time
from collections.abc import Callable

from junctura.core.errors import InputError
from junctura.core.wording import counted

FAILURE_WINDOW_S = 15 * 60
MAX_FAILURES_PER_SOURCE = 10
MAX_FAILURES_PER_TARGET = 100
MAX_UNKNOWN_NAMES = 1000


class TooManyAttemptsError(InputError):
    def __init__(self, wait_s: float) -> None:
        self.wait_s = math.ceil(wait_s)
        wait = counted(math.ceil(wait_s / 60), "minute")
        super().__init__(f"Too many wrong passwords. Wait {wait}, or ask for a reset link.")


class AttemptLimiter:
    """The recent failures on each target: when, and from which source."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        # Made-up names are limited like real ones, so that the limit does not tell them apart.
        # They are kept apart, so that a flood of them cannot push a real one's count out.
        self._real: dict[str, list[tuple[float, str]]] = {}
        self._made_up: dict[str, list[tuple[float, str]]] = {}

    def begin(self, target: str, source: str, is_real: bool) -> None:
        """Counts it as a failure at once, so that guesses sent together gain nothing."""
        targets = self._real if is_real else self._made_up
        with self._lock:
            now = self._clock()
            recent = [(at, by) for at, by in targets.get(target, []) if now - at < FAILURE_WINDOW_S]
            own = [(at, by) for at, by in recent if by == source]
            for failures, most in (own, MAX_FAILURES_PER_SOURCE), (recent, MAX_FAILURES_PER_TARGET):
                if len(failures) >= most:
                    raise TooManyAttemptsError(failures[0][0] + FAILURE_WINDOW_S - now)
            targets[target] = [*recent, (now, source)]
            if len(self._made_up) > MAX_UNKNOWN_NAMES:
                del self._made_up[next(iter(self._made_up))]

    def succeed(self, target: str, source: str) -> None:
        with self._lock:
            self._real[target] = [(at, by) for at, by in self._real[target] if by != source]
