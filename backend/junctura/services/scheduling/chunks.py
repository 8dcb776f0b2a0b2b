"""A run's chunks, shared among workers.

The worker that holds the run leads: it puts the chunks on offer and works through them. Idle
workers take chunks too, and leave their arrays in the data folder. They hold no lease: whatever
does not turn up, the leader computes itself, so a helper may die at any moment.
"""

import hashlib
import secrets
import shutil
import statistics
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import sqlalchemy as sql
from sqlalchemy.exc import OperationalError

from junctura._version import __version__
from junctura.core.arrays import NamedArrays
from junctura.core.chunks import Chunks, compute_locally
from junctura.core.progress import Progress, no_progress
from junctura.services.scheduling.tasks import Claim, update_held
from junctura.services.site import Site
from junctura.store.tables import UNFINISHED, Task

# The leader stores its slower chunks too, for a later attempt or a helper that comes late.
_WORTH_KEEPING_S = 0.5
_LEAST_PATIENCE_S = 1.0


class HelpEnded(BaseException):
    """Leaves a helper's `compute`, of which only the chunks are wanted."""


class Leader:
    """The `Share` of the worker that holds the run."""

    def __init__(self, site: Site, claim: Claim) -> None:
        self._site, self._claim, self._calls = site, claim, 0

    def __call__(self, chunks: Chunks, progress: Progress) -> Iterator[NamedArrays]:
        self._calls += 1
        if len(chunks.spans) < 2:
            return compute_locally(chunks, progress)
        pool = _Pool(self._site, self._claim.task_id, self._calls, chunks)
        with suppress(OperationalError), self._site.database.writing() as db:
            offer = {"chunks_key": pool.key, "chunks": len(chunks.spans), "chunks_taken": 0}
            update_held(db, self._claim, **offer)
        return _lead(pool, progress)


class Helper:
    """The `Share` of a worker that helps. Earlier chunks, which lead up to those on offer, it
    loads or else computes."""

    def __init__(self, site: Site, task_id: str) -> None:
        self._site, self._task_id, self._calls = site, task_id, 0

    def __call__(self, chunks: Chunks, progress: Progress) -> Iterator[NamedArrays]:
        self._calls += 1
        pool = _Pool(self._site, self._task_id, self._calls, chunks)
        for number in range(len(chunks.spans)):
            with self._site.database.reading() as db:
                on_offer = db.scalar(sql.select(Task.chunks_key).filter_by(id=self._task_id))
            if on_offer in (None, pool.key):
                while (taken := pool.take()) is not None:
                    pool.store(taken, pool.compute(taken, no_progress))
                raise HelpEnded
            yield pool.load(number) or pool.compute(number, no_progress)


def discard_finished(site: Site) -> None:
    """Removes the stored chunks of runs that have ended."""
    if folders := list(_folder(site).glob("*")):
        with site.database.reading() as db:
            unfinished = set(db.scalars(sql.select(Task.id).where(Task.state.in_(UNFINISHED))))
        for folder in folders:
            if folder.name not in unfinished:
                shutil.rmtree(folder, ignore_errors=True)


class _Pool:
    """The chunks of one call: their counter in the database, and their files."""

    def __init__(self, site: Site, task_id: str, call: int, chunks: Chunks) -> None:
        self._site, self._task_id, self._chunks = site, task_id, chunks
        self.count = len(chunks.spans)
        digest = hashlib.sha256()
        for part in (__version__, call, list(chunks.spans), *chunks.basis):
            digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
        self.key = digest.hexdigest()[:24]

    def take(self) -> int | None:
        """The next chunk that nobody has taken or stored."""
        untaken = sql.update(Task).where(Task.chunks_taken < Task.chunks)
        taking = (
            untaken.filter_by(id=self._task_id, chunks_key=self.key)
            .values(chunks_taken=Task.chunks_taken + 1)
            .returning(Task.chunks_taken)
        )
        with suppress(OperationalError):
            while True:
                with self._site.database.writing() as db:
                    taken = db.scalar(taking)
                if taken is None or not self.has(taken - 1):
                    return taken and taken - 1
        return None

    def compute(self, number: int, progress: Progress) -> NamedArrays:
        span = self._chunks.spans[number]
        return self._chunks.compute(span, self._chunks.progress_in(span, progress))

    def has(self, number: int) -> bool:
        return self._path(number).exists()

    def store(self, number: int, arrays: NamedArrays) -> None:
        draft = self._path(number).with_name(f"draft-{secrets.token_hex(6)}.npz")
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            np.savez(draft, allow_pickle=False, **arrays)
            draft.replace(self._path(number))
        finally:
            draft.unlink(missing_ok=True)

    def load(self, number: int) -> NamedArrays | None:
        """None if it is missing, or fails its checksum, as it may after a power cut."""
        damaged = (OSError, EOFError, ValueError, zipfile.BadZipFile)
        with suppress(*damaged), np.load(self._path(number), allow_pickle=False) as stored:
            return dict(stored)
        return None

    def _path(self, number: int) -> Path:
        return _folder(self._site) / self._task_id / f"{self.key}-{number}.npz"


def _lead(pool: _Pool, progress: Progress) -> Iterator[NamedArrays]:
    own: dict[int, NamedArrays] = {}
    seconds: list[float] = []
    deadline = None

    def compute(number: int) -> NamedArrays:
        started = time.monotonic()
        arrays = pool.compute(number, progress)
        seconds.append(time.monotonic() - started)
        if seconds[-1] > _WORTH_KEEPING_S:
            with suppress(OSError):
                pool.store(number, arrays)
        return arrays

    for number in range(pool.count):
        while number not in own and not pool.has(number):
            if deadline is None and (taken := pool.take()) is not None:
                own[taken] = compute(taken)
            elif deadline is None:
                usual_s = statistics.fmean(seconds or [0])
                deadline = time.monotonic() + max(2 * usual_s, _LEAST_PATIENCE_S)
            elif time.monotonic() < deadline:
                time.sleep(0.01)
            else:
                break
        yield own.pop(number) if number in own else pool.load(number) or compute(number)


def _folder(site: Site) -> Path:
    return site.settings.data_dir / "cache" / "chunks"
