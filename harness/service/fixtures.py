"""A pytest plugin with the fixtures that start servers.

Every test run loads it, so each fixture imports what it needs only when it is used.
"""

import secrets
from contextlib import ExitStack, contextmanager
from functools import cache, partial

import pytest


@pytest.fixture(scope="session")
def cluster_of():
    """Gives the address of a deployment's PostgreSQL, started on first use; None for SQLite."""
    from harness.service.servers import postgres

    with ExitStack() as stack:
        yield cache(lambda name: None if name == "sqlite" else stack.enter_context(postgres()))


@pytest.fixture(scope="session", params=["sqlite", "postgres-redis"])
def deploy(request, cluster_of, tmp_path_factory):
    """Makes servers, not yet started, each with a database and a queue of its own."""
    make = partial(_new_server, cluster_of(request.param), tmp_path_factory)
    make.name = request.param
    return make


@pytest.fixture(scope="session")
def shared_server(cluster_of, tmp_path_factory):
    """Gives a deployment's running server.

    pytest tears a parametrised fixture down whenever its parameter changes, which is twice for each
    file. A new server takes seconds to load its kernels and torch, so this keeps them running.
    """
    settings = {"JUNCTURA_MAX_UPLOAD_BYTES": str(20 * 2**20)}
    with ExitStack() as stack:

        @cache
        def started(deployment):
            made = _new_server(cluster_of(deployment), tmp_path_factory, **settings)
            return stack.enter_context(stack.enter_context(made))

        yield started


@pytest.fixture(scope="session")
def server(deploy, shared_server):
    """Running, and shared with other tests: assume nothing of what it already holds."""
    return shared_server(deploy.name)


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


@contextmanager
def _new_server(cluster, tmp_path_factory, **settings):
    import psycopg

    from harness.service.servers import Redis, Server

    with ExitStack() as stack:
        redis = None
        if cluster:
            name = f"test_{secrets.token_hex(4)}"
            with psycopg.connect(f"{cluster}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            redis = Redis()
            redis.start()
            stack.callback(redis.stop)
            settings["JUNCTURA_DATABASE_URL"] = f"{cluster}/{name}"
            settings["JUNCTURA_BROKER_URL"] = redis.url
        # Characters that mean something in a URL or a glob.
        yield Server(tmp_path_factory.mktemp("site [1] #é%"), settings, redis=redis)
