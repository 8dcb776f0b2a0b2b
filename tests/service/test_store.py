"""The database's own guarantees, without a web server."""

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from junctura.core.errors import InputError
from junctura.services.access import NotFoundError
from junctura.services.accounts import credentials
from junctura.services.datasets import catalog
from junctura.services.runs import submission
from junctura.store.tables import Base, User


def test_the_migrations_make_the_tables_that_the_code_expects(site):
    with site.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_another_user_sees_nothing(site):
    dataset = catalog.create(
        site, credentials.first_administrator(site), catalog.DatasetRequest(name="mine")
    )
    with site.database.writing() as db:
        db.add(other := User(name="other"))
    assert catalog.list_all(site, other, 0, 10) == []
    with pytest.raises(NotFoundError):
        submission.submit(
            site, other, submission.RunRequest(analysis="histograms", datasets=[dataset.id])
        )


def test_a_later_releases_database_is_refused(site):
    with site.database.writing() as db:
        db.execute(sql.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="9999"):
        site.prepare()
