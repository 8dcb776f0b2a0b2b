"""What identifying a request and checking its access cost: python -m benchmarks.accounts"""

import tempfile
import time
from pathlib import Path

from junctura.services.access import fetch, select_visible
from junctura.services.accounts import credentials
from junctura.services.site import Settings, Site
from junctura.store.tables import Dataset, Project, Reading, Run, RunInput, add_member

MEMBERS = 30
DATASETS_EACH = 100
RUNS_EACH = 5


def fill(db):
    """Every member has a project, and every second one is shared with the group."""
    for number in range(MEMBERS):
        member = add_member(db, f"member {number}", administrator=False)
        db.add(project := Project(owner=member, name="work", group_role=[None, "view"][number % 2]))
        db.flush()
        for _ in range(DATASETS_EACH):
            own = {"project_id": project.id, "user_id": member.id}
            dataset = Dataset(project_id=project.id, name="data", kind="traces", read={})
            reading = Reading(dataset=dataset, revision=1, options={}, is_preview=False, **own)
            for _ in range(RUNS_EACH):
                inputs = [RunInput(position=0, label="data", reading=reading)]
                run = Run(analysis="sort", parameters={}, conditions=[], inputs=inputs, **own)
                db.add(run)
    db.flush()
    return dataset.id, run.id


def cpu_ms(work, repeats=200):
    work()
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats * 1000


def main(folder):
    site = Site(Settings(data_dir=folder, database_url=None))
    site.prepare()
    with site.database.writing() as db:
        dataset_id, run_id = fill(db)
    user = credentials.first_administrator(site)
    secret = credentials.create_api_token(site, user, credentials.TokenRequest(name="timed")).secret

    def reading(query):
        with site.database.reading() as db:
            return query(db)

    def latest_runs(db):
        return db.scalars(
            select_visible(user, Run).order_by(Run.created_at.desc()).limit(100)
        ).all()

    steps = {
        "Identifying a request": lambda: credentials.authenticate(site, "api", secret),
        "Opening a dataset": lambda: reading(lambda db: fetch(db, user, Dataset, dataset_id)),
        "Opening a run": lambda: reading(lambda db: fetch(db, user, Run, run_id)),
        "Finding the latest 100 runs": lambda: reading(latest_runs),
    }
    for name, step in steps.items():
        print(f"{name}: {cpu_ms(step):.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
