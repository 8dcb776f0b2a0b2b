"""The database's own guarantees, without a web server."""

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from junctura.core.errors import InputError
from junctura.services.access import NotFoundError
from junctura.services.accounts import credentials as accounts
from junctura.services.datasets import catalog as datasets
from junctura.services.runs import submission as runs
from junctura.store.tables import Base, User


def test_the_migrations_make_the_tables_that_the_code_expects(site):
    with site.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_another_user_sees_nothing(site):
    dataset = datasets.create(
        site, accounts.first_administrator(site), datasets.DatasetRequest(name="mine")
    )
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
