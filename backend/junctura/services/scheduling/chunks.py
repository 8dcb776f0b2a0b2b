"""Fans a large run out as Celery tasks, one for each chunk. The run's own task merges them.

It pickles the work into the data folder, and each chunk's task leaves its arrays beside that. It
takes chunks itself, and computes any that do not turn up, so it can starve no pool, and a chunk's
task needs no lease.
"""

import hashlib
import secrets
import shutil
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
from junctura.core.spool import pickle_by_reference, unpickle_by_reference
from junctura.core.threads import cpu_count
from junctura.services.scheduling.tasks import Claim, update_held
from junctura.services.scheduling.workers import live_workers
from junctura.services.site import Site
from junctura.store.tables import UNFINISHED, Run, Task


class TooLongError(Exception):
    """The chunks show that a run does not belong on the quick queue."""


def fan_out(site: Site, claim: Claim, chunks: Chunks, progress: Progress) -> Iterator[NamedArrays]:
    """The `ChunkRunner` of a run on a server."""
    # A chunk takes a CPU second or more.
    if claim.queue == "quick" and len(chunks.spans) > max(1, site.settings.quick_s * cpu_count()):
        raise TooLongError
    if claim.queue in (None, "quick") or len(chunks.spans) < 2:
        return compute_locally(chunks, progress)
    work = pickle_by_reference((__version__, chunks), site.settings.data_dir)
    folder = _folder(site) / claim.task_id / hashlib.sha256(work).hexdigest()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "work").write_bytes(work)
    # Without the database or the broker, it does all the work itself.
    with suppress(OperationalError, ConnectionError):
        with site.database.writing() as db:
            update_held(db, claim, chunks_key=folder.name, chunks=len(chunks.spans), chunks_taken=0)
            analysis = db.get_one(Run, claim.task_id).analysis
            places = [each.concurrency for each in live_workers(db) if each.queue == claim.queue]
        # One for each other place, so that every worker gets some. Each sends its successor.
        for _ in range(sum(places) - 1 if len(places) > 1 else 0):
            site.broker.send("chunk", claim.task_id, str(claim.queue), analysis)
    return _merge(site, folder, chunks, progress)


def open_chunks(site: Site, run_id: str) -> Run | None:
    """The run, if some of its chunks are still to be taken."""
    has_more = Run.chunks_key.is_not(None) & (Run.chunks_taken < Run.chunks)
    with site.database.reading() as db:
        return db.scalar(sql.select(Run).where(Run.id == run_id, has_more))


def compute_next_chunk(site: Site, run_id: str) -> None:
    if run := open_chunks(site, run_id):
        folder = _folder(site) / run_id / str(run.chunks_key)
        work = (folder / "work").read_bytes()
        # Unpickling runs code, so only what the database vouches for is loaded.
        if hashlib.sha256(work).hexdigest() != run.chunks_key:
            raise OSError(f"{folder / 'work'} is damaged")
        version, chunks = unpickle_by_reference(work, site.settings.data_dir)
        if version != __version__:
            raise OSError(f"The run's worker has version {version}")
        if (number := _take(site, folder)) is not None:
            _compute(folder, chunks, number, no_progress)


def discard_finished(site: Site) -> None:
    if folders := list(_folder(site).glob("*")):
        with site.database.reading() as db:
            unfinished = set(db.scalars(sql.select(Task.id).where(Task.state.in_(UNFINISHED))))
        for folder in (folder for folder in folders if folder.name not in unfinished):
            shutil.rmtree(folder, ignore_errors=True)


def _merge(site: Site, folder: Path, chunks: Chunks, progress: Progress) -> Iterator[NamedArrays]:
    # Another worker's chunk is awaited for twice as long as the last one took here.
    patience_s, last_at = 1.0, time.monotonic()
    for number in range(len(chunks.spans)):
        while (arrays := _load(folder, number)) is None:
            if (taken := _take(site, folder)) is None and time.monotonic() < last_at + patience_s:
                time.sleep(0.01)
                continue
            started = time.monotonic()
            arrays = _compute(folder, chunks, number if taken is None else taken, progress)
            last_at = time.monotonic()
            patience_s = max(1, 2 * (last_at - started))
            if taken in (None, number):
                break
        assert arrays is not None
        yield arrays


def _take(site: Site, folder: Path) -> int | None:
    """The next chunk that nobody has taken, and that no earlier attempt has stored."""
    untaken = sql.update(Task).where(Task.chunks_taken < Task.chunks)
    taking = untaken.filter_by(id=folder.parent.name, chunks_key=folder.name)
    taking = taking.values(chunks_taken=Task.chunks_taken + 1).returning(Task.chunks_taken - 1)
    with suppress(OperationalError):
        while True:
            with site.database.writing() as db:
                number = db.scalar(taking)
            if number is None or not (folder / f"{number}.npz").exists():
                return number
    return None


def _compute(folder: Path, chunks: Chunks, number: int, progress: Progress) -> NamedArrays:
    arrays = chunks.compute(
        chunks.spans[number], chunks.progress_in(chunks.spans[number], progress)
    )
    draft = folder / f"draft-{secrets.token_hex(6)}.npz"
    np.savez(draft, allow_pickle=False, **arrays)
    draft.replace(folder / f"{number}.npz")
    return arrays


def _load(folder: Path, number: int) -> NamedArrays | None:
    """None if it is missing, or fails its checksum, as it may after a power cut."""
    damaged = OSError, EOFError, ValueError, zipfile.BadZipFile
    with suppress(*damaged), np.load(folder / f"{number}.npz", allow_pickle=False) as stored:
        return dict(stored)
    return None


def _folder(site: Site) -> Path:
    return site.settings.data_dir / "cache" / "chunks"
