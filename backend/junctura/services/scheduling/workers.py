"""What a worker needs to know to choose its next job: who else is alive, and what waits."""

import socket
from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy.orm import Session, aliased

from junctura._version import __version__
from junctura.core.errors import InputError
from junctura.core.threads import cpu_count
from junctura.services.site import Site
from junctura.store.database import NOW_S
from junctura.store.tables import UNFINISHED, Base, RunInput, Task, Worker

IS_ALIVE = Worker.alive_until > NOW_S
# So long does the status page show a worker that fell silent.
_REMEMBERED_S = 3600
# A reading that nobody asked for by name, such as an instrument's, takes its project's turns.
_PERSON = sql.func.coalesce(Task.user_id, Task.project_id)


@dataclass(frozen=True)
class Waiting:
    task_id: str
    person: str
    is_preview: bool
    is_long: bool
    wants_gpu: bool
    # How many jobs of this person are running, on any worker.
    running: int


@dataclass(frozen=True)
class Colleague:
    has_gpu: bool
    running: int


@dataclass(frozen=True)
class Offer:
    """A running task with chunks that nobody has taken."""

    task_id: str
    key: str


@dataclass(frozen=True)
class Outlook:
    # Oldest first: each person's next task of each sort.
    waiting: list[Waiting]
    offers: list[Offer]
    colleagues: list[Colleague]


def check_data_folder(site: Site) -> None:
    """A worker with a folder of its own would store results where nobody finds them."""
    latest = (
        sql.select(Task.folder).where(Task.folder.is_not(None)).order_by(Task.created_at.desc())
    )
    with site.database.reading() as db:
        outputs = [site.files.output(folder or "") for folder in db.scalars(latest.limit(20))]
    if outputs and not any(output.exists() for output in outputs):
        raise InputError(
            f"{site.settings.data_dir} does not hold this database's results. Mount the server's "
            "data folder, and name it with --data-dir."
        )


def report_alive(site: Site, worker_id: str, has_gpu: bool, jobs: int) -> None:
    with site.database.writing() as db:
        worker = db.get(Worker, worker_id)
        if worker is None:
            db.execute(sql.delete(Worker).where(Worker.alive_until < NOW_S - _REMEMBERED_S))
            worker = Worker(
                id=worker_id,
                host=socket.gethostname(),
                version=__version__,
                cores=cpu_count(),
                slots=site.settings.worker_slots,
                has_gpu=has_gpu,
                started_at=NOW_S,
            )
        worker.jobs, worker.alive_until = jobs, NOW_S + site.settings.lease_s
        db.add(worker)


def sign_off(site: Site, worker_id: str) -> None:
    with site.database.writing() as db:
        db.execute(sql.delete(Worker).filter_by(id=worker_id))


def alive_on_this_host(site: Site) -> bool:
    here = sql.select(Worker.id).where(IS_ALIVE, Worker.host == socket.gethostname())
    with site.database.reading() as db:
        return db.scalar(here.limit(1)) is not None


def outlook(site: Site, worker_id: str, has_gpu: bool) -> Outlook:
    """Leaves out networks if this worker has no GPU and a live one has."""
    with site.database.reading() as db:
        if db.scalar(_ANY_WORK) is None:
            return Outlook([], [], [])
        others = db.execute(_COLLEAGUES.where(Worker.id != worker_id))
        colleagues = [Colleague(*row) for row in others]
        takes_networks = has_gpu or not any(other.has_gpu for other in colleagues)
        offers = db.execute(_OFFERS)
        return Outlook(
            [task for task in _waiting(db) if takes_networks or not task.wants_gpu],
            [Offer(i, key or "") for i, key, gpu in offers if takes_networks or not gpu],
            colleagues,
        )


def _waiting(db: Session) -> list[Waiting]:
    running = {row[0]: row[1] for row in db.execute(_RUNNING_BY_PERSON)}
    return [
        Waiting(task_id, person, bool(is_preview), is_long, wants_gpu, running.get(person, 0))
        for task_id, person, is_preview, is_long, wants_gpu, *_ in db.execute(_NEXT_OF_EACH_SORT)
    ]


def _next_of_each_sort() -> sql.Select:
    readings, reading = Base.metadata.tables["readings"], aliased(Task)
    awaits_a_reading = sql.exists().where(
        RunInput.run_id == Task.id, RunInput.reading_id == reading.id, reading.state.in_(UNFINISHED)
    )
    sort = (_PERSON, readings.c.is_preview, Task.is_long, Task.wants_gpu)
    place = sql.func.row_number().over(partition_by=sort, order_by=Task.created_at)
    ready = (
        sql.select(Task.id, *sort, Task.created_at, place.label("place"))
        .outerjoin(readings, readings.c.id == Task.id)
        .where(Task.state == "queued", ~awaits_a_reading)
        .subquery()
    )
    return sql.select(ready).where(ready.c.place == 1).order_by(ready.c.created_at)


_IS_RUNNING = Task.state == "running"
_IS_ON_OFFER = _IS_RUNNING & Task.chunks_key.is_not(None) & (Task.chunks_taken < Task.chunks)
_ANY_WORK = sql.select(Task.id).where((Task.state == "queued") | _IS_ON_OFFER).limit(1)
_NEXT_OF_EACH_SORT = _next_of_each_sort()
_RUNNING_BY_PERSON = sql.select(_PERSON, sql.func.count()).where(_IS_RUNNING).group_by(_PERSON)
_OFFERS = (
    sql.select(Task.id, Task.chunks_key, Task.wants_gpu)
    .where(_IS_ON_OFFER)
    .order_by(Task.created_at)
)
_COLLEAGUES = sql.select(
    Worker.has_gpu,
    sql.select(sql.func.count()).where(_IS_RUNNING, Task.worker_id == Worker.id).scalar_subquery(),
).where(IS_ALIVE)
