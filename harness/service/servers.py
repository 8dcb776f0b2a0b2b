"""Real servers for the tests: Junctura, PostgreSQL and Redis, on loopback in scratch folders."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from harness.reference_data import unavailable
from junctura.services.accounts.credentials import (
    TokenRequest,
    create_api_token,
    first_administrator,
)
from junctura.services.site import Settings, Site

JUNCTURA = [sys.executable, "-m", "junctura"]
# One wait may span the first compilation of several analyses' kernels, on a busy machine.
TIMEOUT_S = 200


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(poll, timeout_s=TIMEOUT_S):
    """Polls until `poll` returns something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    while not (found := poll()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill_process_tree(process):
    """As when a container is killed."""
    with suppress(psutil.NoSuchProcess):
        process.suspend()
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class Postgres:
    """A new cluster in an empty folder. `url` lacks a database's name."""

    def __init__(self, folder):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
        if found[-1] is None:
            unavailable("needs PostgreSQL: apt install postgresql")
        self.programs, self.folder, self.port = Path(found[-1]).parent, folder, free_port()
        self.url = f"postgresql://junctura@127.0.0.1:{self.port}"
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        assert self._run("initdb", "-U junctura -A trust -E UTF8 --no-locale --no-sync").wait() == 0

    def _run(self, program, options):
        command = [self.programs / program, "-D", "data", *options.split()]
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return psutil.Popen(command, user=self.user, cwd=self.folder, **silent)

    def launch(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -F"
        self.process = self._run("postgres", options)
        return self.process

    def start(self):
        self.launch()
        command = [self.programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        eventually(lambda: subprocess.run(command).returncode == 0)

    def stop(self):
        with suppress(psutil.NoSuchProcess):
            self.process.send_signal(signal.SIGQUIT)
        self.process.wait()


@contextmanager
def postgres():
    """Yields the address of a new cluster, without a database's name."""
    with tempfile.TemporaryDirectory() as folder:
        cluster = Postgres(folder)
        cluster.start()
        try:
            yield cluster.url
        finally:
            cluster.stop()


class Redis:
    def __init__(self):
        if not shutil.which("redis-server"):
            unavailable("needs Redis: apt install redis-server")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def launch(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        return self.process

    def start(self):
        self.launch()
        eventually(lambda: is_listening(self.port))

    def stop(self):
        kill_process_tree(self.process)


class Server:
    """`junctura serve`, and a client that has a token for it."""

    def __init__(self, folder, settings=None, command=JUNCTURA, redis=None, log=None):
        self.data_dir = folder / "data"
        self.command = command
        self.redis = redis
        self.log = log
        self.cwd = folder
        self.environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith("JUNCTURA_")},
            # Empty is off. Otherwise every process compiles Junctura's source anew.
            "PYTHONDONTWRITEBYTECODE": "",
            "JUNCTURA_CACHE_DIR": str(folder / "cache"),
            "JUNCTURA_DATA_DIR": str(self.data_dir),
            "JUNCTURA_WARM_UP": "false",
            # A job may have to compile its kernels first.
            "JUNCTURA_QUICK_S": str(TIMEOUT_S),
            "JUNCTURA_JOB_NICENESS": "0",
            **(settings or {}),
        }
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = self._create_token()
        self.http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=TIMEOUT_S + 10,
            trust_env=False,
            # Loopback has no TLS, and loading the certificates is slow.
            verify=False,
        )

    def _create_token(self):
        """In this process, which is quicker, unless the server runs other code."""
        if self.command != JUNCTURA or self.environment.get("PYTHONPATH"):
            return self.cli("token", "create", "tests").stdout.strip()
        with site_of(self) as site:
            site.prepare()
            owner, request = first_administrator(site), TokenRequest(name="tests")
            return create_api_token(site, owner, request).secret

    def cli(self, *arguments, check=True):
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.environment,
            cwd=self.cwd,
            capture_output=True,
            text=True,
            check=check,
        )

    def spawn(self, *arguments, **settings):
        return psutil.Popen(
            [*self.command, *arguments],
            env=self.environment | settings,
            cwd=self.cwd,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
        )

    @contextmanager
    def worker(self, *options, **settings):
        """A further worker, once it has reported."""

        def known():
            return {worker["id"] for worker in self.json("GET", "/status")["workers"]}

        before, process = known(), self.spawn("worker", *options, **settings)
        try:
            eventually(lambda: known() - before)
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
            process.communicate(timeout=30)

    def start(self, *options):
        self.process = self.spawn("serve", "--port", str(self.port), *options)
        self.link = next(line for line in self.process.stdout if "://" in line).split()[-1]
        self.http.get(f"{self.url}/health").raise_for_status()

    def stop(self):
        with suppress(psutil.NoSuchProcess):
            self.process.terminate()
        self.process.communicate(timeout=30)

    @contextmanager
    def running(self, *options):
        self.start(*options)
        try:
            yield self
        finally:
            self.stop()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        self.http.close()

    def job_processes(self):
        return [job for worker in self.process.children() for job in worker.children()]

    def json(self, method, path, **arguments):
        response = self.http.request(method, path, **arguments)
        assert response.is_success, response.text
        return response.json()

    def dataset(self, files, kind="traces", name="test", read=None):
        created = self.json(
            "POST", "/datasets", json={"name": name, "kind": kind, "read": read or {}}
        )
        self.upload(created["id"], files)
        return created["id"]

    def upload(self, dataset, files):
        for path, content in files.items():
            self.json("PUT", f"/datasets/{dataset}/files/{path}", content=content)

    def submit(self, analysis, *datasets, where=None, **parameters):
        body = {
            "analysis": analysis,
            "datasets": datasets,
            "parameters": parameters,
            "where": where,
        }
        return self.json("POST", "/runs", json=body)["id"]

    def wait(self, run):
        return self.json("GET", f"/runs/{run}", params={"wait_s": TIMEOUT_S})

    def run(self, *arguments, **keywords):
        finished = self.wait(self.submit(*arguments, **keywords))
        assert finished["state"] == "succeeded", finished["error"]
        return finished

    def table(self, run):
        import polars as pl

        return pl.read_csv(self.http.get(f"/runs/{run['id']}/table.csv").content)

    def reading(self, dataset, **request):
        started = self.json("POST", f"/datasets/{dataset}/readings", json=request)
        return self.json("GET", f"/readings/{started['id']}", params={"wait_s": TIMEOUT_S})


@contextmanager
def site_of(server):
    """Its database and data folder."""
    urls = {
        key: server.environment.get(f"JUNCTURA_{key.upper()}")
        for key in ("database_url", "broker_url")
    }
    site = Site(Settings(data_dir=server.data_dir, **urls))
    try:
        yield site
    finally:
        site.database.engine.dispose()
