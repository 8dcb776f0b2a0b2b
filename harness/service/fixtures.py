"""A pytest plugin with the fixtures that start servers.

Every test run loads it, so each fixture imports what it needs only when it is used.
"""

import secrets
from contextlib import ExitStack, contextmanager

import pytest


@pytest.fixture(scope="session")
def cluster():
    from harness.service.servers import postgres

    with postgres() as address:
        yield address


@pytest.fixture(scope="session", params=["sqlite", "postgres-redis"])
def deploy(request, tmp_path_factory):
    """Makes servers, not yet started, each with a database and a queue of its own."""
    import psycopg

    from harness.service.servers import Redis, Server

    address = request.getfixturevalue("cluster") if request.param != "sqlite" else None

    @contextmanager
    def deployed(**settings):
        with ExitStack() as stack:
            redis = None
            if address:
                name = f"test_{secrets.token_hex(4)}"
                with psycopg.connect(f"{address}/postgres", autocommit=True) as connection:
                    connection.execute(f"CREATE DATABASE {name}")
                redis = Redis()
                redis.start()
                stack.callback(redis.stop)
                settings["JUNCTURA_DATABASE_URL"] = f"{address}/{name}"
                settings["JUNCTURA_BROKER_URL"] = redis.url
            # Characters that mean something in a URL or a glob.
            yield Server(tmp_path_factory.mktemp("site [1] #é%"), settings, redis=redis)

    return deployed


@pytest.fixture(scope="session")
def server(deploy):
    with deploy(JUNCTURA_MAX_UPLOAD_BYTES=str(20 * 2**20)) as deployed, deployed as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    from harness.service.browser import chromium

    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def site(deploy):
    """A database and a data folder, with neither a web server nor a worker."""
    from harness.service.servers import site_of

    with deploy() as server, site_of(server) as site:
        yield site
