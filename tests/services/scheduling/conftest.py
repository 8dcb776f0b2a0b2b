import pytest
import sqlalchemy as sql

from junctura.services.accounts import credentials
from junctura.services.runs import submission
from junctura.store.tables import Task, Worker


@pytest.fixture
def sent(site, monkeypatch):
    """The messages that a site with no jobs and no workers sends, as (kind, id, queue)."""
    with site.database.writing() as db:
        db.execute(sql.update(Task).values(state="cancelled", lease_until=None))
        db.execute(sql.delete(Worker))
    messages = []
    monkeypatch.setattr(site.broker, "send", lambda *message: messages.append(message[:3]))
    return messages


@pytest.fixture
def submit(site):
    def submit(analysis="dna-conductance", user=None, **parameters):
        request = submission.RunRequest(analysis=analysis, parameters=parameters)
        return submission.submit(site, user or credentials.first_administrator(site), request).id

    return submit
