"""The database's own guarantees, without a web server."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from junctura.core.errors import InputError
from junctura.services import accounts, datasets, runs, tasks
from junctura.services.access import NotFoundError
from junctura.services.settings import Settings
from junctura.services.site import Site
from junctura.store.tables import Base, Task, User


@pytest.fixture(scope="module")
def site(deploy):
    with deploy() as server:
        urls = {
            key: server.environment.get(f"JUNCTURA_{key.upper()}")
            for key in ("database_url", "broker_url")
        }
        site = Site(Settings(data_dir=server.data_dir, **urls))
        yield site
        site.database.engine.dispose()


def submit(site):
    request = runs.RunRequest(analysis="dna-conductance", parameters={"length": 2})
    return runs.submit(site, accounts.owner(site), request).id


def test_the_migrations_make_the_tables_that_the_code_expects(site):
    with site.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_each_task_is_claimed_once(site):
    submitted = [submit(site) for _ in range(12)]
    with ThreadPoolExecutor(6) as pool:
        claims = [claim for claim in pool.map(tasks.claim, [site] * 24) if claim]
    assert sorted(claim.task_id for claim in claims) == sorted(submitted)
    for claim in claims:
        tasks.finish(site, claim, tasks.Failure("only a test"))


def test_a_worker_given_up_for_dead_can_no_longer_write(site):
    run = submit(site)
    stale = tasks.claim(site)
    with site.database.writing() as db:
        db.get_one(Task, run).lease_until = 0
    tasks.release_expired(site, still_held=[])
    current = tasks.claim(site)

    assert not tasks.renew(site, stale, 0.5, "")
    tasks.finish(site, stale, tasks.Success({"summary": {"from": "stale"}}))
    tasks.finish(site, current, tasks.Success({"summary": {"from": "current"}}))
    assert runs.get(site, accounts.owner(site), run).summary == {"from": "current"}


def test_another_user_sees_nothing(site):
    dataset = datasets.create(site, accounts.owner(site), datasets.DatasetRequest(name="mine"))
    with site.database.writing() as db:
        db.add(other := User(name="other"))
    assert datasets.list_all(site, other, 0, 10) == []
    with pytest.raises(NotFoundError):
        runs.submit(site, other, runs.RunRequest(analysis="histograms", datasets=[dataset.id]))


def test_a_later_releases_database_is_refused(site):
    with site.database.writing() as db:
        db.execute(sql.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="9999"):
        site.prepare()
