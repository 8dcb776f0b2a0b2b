"""The life of a task: queued, claimed under a lease, and finished once."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sql
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session, aliased

from junctura.services.site import Site
from junctura.store.tables import UNFINISHED, Column, RunInput, State, Task

MOST_DEATHS = 3


class TaskView(BaseModel):
    id: str
    state: State
    progress: float = Field(description="From 0 to 1.")
    stage: str
    seconds_left: float | None = Field(description="A rough estimate, once there is one.")
    error: str | None
    missing_options: list[str] = Field(description="Read options that would cure the error.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


def task_fields(task: Task) -> dict[str, Any]:
    return {name: getattr(task, name) for name in TaskView.model_fields}


@dataclass(frozen=True)
class Claim:
    task_id: str
    attempt: int

    @property
    def folder(self) -> str:
        """Each attempt writes to its own, so that one given up for dead can harm no other."""
        return f"{self.task_id}-{self.attempt}"


@dataclass(frozen=True)
class Success:
    # New values for the task's row, and for new rows of `Column`.
    values: dict[str, Any]
    columns: Sequence[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Failure:
    error: str
    missing_options: Sequence[str] = ()


def has_ready_task(site: Site) -> bool:
    with site.database.reading() as db:
        return db.scalar(_oldest_ready()) is not None


def claim(site: Site) -> Claim | None:
    with site.database.writing() as db:
        oldest = _oldest_ready().with_for_update(skip_locked=True, key_share=True).scalar_subquery()
        claimed = db.execute(
            sql.update(Task)
            .where(Task.id == oldest, Task.state == "queued")
            .values(state="running", attempt=Task.attempt + 1, lease_until=_lease_end(site))
            .returning(Task.id, Task.attempt)
        ).first()
        return Claim(*claimed) if claimed else None


def renew(site: Site, claim: Claim, progress: float, stage: str) -> bool:
    """False if the task was cancelled or given to another."""
    with site.database.writing() as db:
        values = {
            "lease_until": _lease_end(site),
            "progress": progress,
            "stage": storable_text(stage),
        }
        return _update_held(db, claim, **values)


def finish(site: Site, claim: Claim, outcome: Success | Failure) -> None:
    ended = {"finished_at": time.time(), "stage": ""}
    with site.database.writing() as db:
        if isinstance(outcome, Failure):
            error, missing = storable_text(outcome.error), list(outcome.missing_options)
            _update_held(db, claim, state="failed", error=error, missing_options=missing, **ended)
        elif _update_held(db, claim, state="succeeded", progress=1, folder=claim.folder, **ended):
            task = db.get_one(Task, claim.task_id)
            for name, value in outcome.values.items():
                setattr(task, name, value)
            db.add_all(Column(**column) for column in outcome.columns)
            return
    site.files.discard_output(claim.folder)


def release(site: Site, claim: Claim, died: bool) -> None:
    """Gives up an attempt. The task is queued again, unless it was cancelled or keeps dying."""
    with site.database.writing() as db:
        task = db.get_one(Task, claim.task_id, with_for_update={"key_share": True})
        if task.folder == claim.folder:
            return
        if task.state == "running" and task.attempt == claim.attempt:
            task.deaths += died
            task.state, task.progress, task.stage = "queued", 0, "Interrupted; starting again"
            if task.deaths >= MOST_DEATHS:
                task.state, task.stage, task.finished_at = "failed", "", time.time()
                task.error = (
                    f"The job's process died {MOST_DEATHS} times, most likely for lack of memory. "
                    "Select fewer rows, or use a machine with more memory."
                )
    site.files.discard_output(claim.folder)


def release_expired(site: Site, still_held: Collection[Claim]) -> None:
    """`still_held` spares a worker's own live jobs, as after a laptop's sleep."""
    expired = sql.select(Task.id, Task.attempt).where(
        Task.state == "running", Task.lease_until < time.time()
    )
    with site.database.reading() as db:
        claims = {Claim(*row) for row in db.execute(expired)}
    for abandoned in claims.difference(still_held):
        release(site, abandoned, died=True)


def cancel(db: Session, task_id: str) -> None:
    unfinished = sql.update(Task).where(Task.id == task_id, Task.state.in_(UNFINISHED))
    db.execute(unfinished.values(state="cancelled", stage="", finished_at=time.time()))


def _oldest_ready() -> sql.Select[str]:
    """A run waits for its readings."""
    task, reading = aliased(Task), aliased(Task)
    waits = sql.exists().where(
        RunInput.run_id == task.id, RunInput.reading_id == reading.id, reading.state.in_(UNFINISHED)
    )
    ready = sql.select(task.id).where(task.state == "queued", ~waits)
    return ready.order_by(task.created_at).limit(1)


def _update_held(db: Session, claim: Claim, **values: Any) -> bool:
    held = sql.update(Task).filter_by(id=claim.task_id, attempt=claim.attempt, state="running")
    return db.scalar(held.values(**values).returning(Task.id)) is not None


def _lease_end(site: Site) -> float:
    return time.time() + site.settings.lease_s


def storable_text(text: str) -> str:
    """Messages quote users' files, and PostgreSQL stores no NUL."""
    return text.replace("\0", " ").encode(errors="replace").decode()
