"""Workers, queue and disk, as any member may see them."""

import shutil
from datetime import datetime

import sqlalchemy as sql
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session, defer, selectinload

import junctura
from junctura.services.access import visible
from junctura.services.outages import has_room
from junctura.services.site import Site
from junctura.services.tasks import TaskView, task_fields
from junctura.services.workers import IS_ALIVE
from junctura.store.tables import UNFINISHED, Reading, Run, Task, User
from junctura.store.tables.tasks import Worker

_MOST_LISTED = 50
_LITTLE_ROOM_SHARE = 0.05


class WorkerView(BaseModel):
    id: str
    host: str
    version: str
    cores: int
    slots: int
    has_gpu: bool
    jobs: int
    started_at: datetime
    alive: bool


class JobView(TaskView):
    analysis: str | None = Field(description="None while files are being read.")
    datasets: list[str]
    user: str | None
    worker: str | None


class QueueView(BaseModel):
    running: int
    queued: int
    jobs: list[JobView] = Field(description="The oldest of those that you may view.")


class DiskView(BaseModel):
    total_bytes: int
    free_bytes: int


class Status(BaseModel):
    version: str
    problems: list[str]
    workers: list[WorkerView]
    queue: QueueView
    disk: DiskView


def get(site: Site, user: User) -> Status:
    with site.database.reading() as db:
        known = db.execute(sql.select(Worker, IS_ALIVE).order_by(~IS_ALIVE, Worker.started_at))
        workers = [WorkerView(**vars(worker), alive=alive) for worker, alive in known]
        queue = _queue(db, user)
    usage = shutil.disk_usage(site.settings.data_dir)
    disk = DiskView(total_bytes=usage.total, free_bytes=usage.free)
    problems = _problems(site, [worker for worker in workers if worker.alive], disk)
    return Status(
        version=junctura.__version__, problems=problems, workers=workers, queue=queue, disk=disk
    )


def _queue(db: Session, user: User) -> QueueView:
    """Jobs in projects that the user may not view are only counted."""
    states = list(db.scalars(sql.select(Task.state).where(Task.state.in_(UNFINISHED))))
    runs = visible(user, Run).options(selectinload(Run.inputs), defer(Run.parameters))
    readings = visible(user, Reading).options(selectinload(Reading.dataset))
    jobs = []
    for query, table in ((runs, Run), (readings, Reading)):
        unfinished = query.where(table.state.in_(UNFINISHED))
        first = unfinished.order_by(table.state.desc(), table.created_at).limit(_MOST_LISTED)
        jobs += [_job(task) for task in db.scalars(first)]
    jobs.sort(key=lambda job: (job.state != "running", job.created_at))
    return QueueView(
        running=states.count("running"), queued=states.count("queued"), jobs=jobs[:_MOST_LISTED]
    )


def _job(task: Run | Reading) -> JobView:
    return JobView(
        **task_fields(task),
        analysis=task.analysis if isinstance(task, Run) else None,
        datasets=[i.label for i in task.inputs] if isinstance(task, Run) else [task.dataset.name],
        user=task.user.name if task.user else None,
        worker=task.worker_id if task.state == "running" else None,
    )


def _problems(site: Site, alive: list[WorkerView], disk: DiskView) -> list[str]:
    # Celery is slow to import, and the server should start at once.
    from junctura.services.queue import broker_answers

    problems = []
    if not alive:
        problems.append("No worker is alive, so jobs wait. Start one with `junctura worker`.")
    if others := sorted({worker.version for worker in alive} - {junctura.__version__}):
        problems.append(f"Some workers have another version: {', '.join(others)}. Restart them.")
    if not has_room(site):
        problems.append("The disk is full, so uploads are refused and jobs wait. Empty the trash.")
    elif disk.free_bytes < _LITTLE_ROOM_SHARE * disk.total_bytes:
        problems.append("The disk is nearly full. Empty the trash.")
    if not broker_answers(site.celery):
        problems.append("The broker cannot be reached, so jobs start half a second late.")
    return problems
