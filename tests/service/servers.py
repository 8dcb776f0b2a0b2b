"""Real servers for the tests: Junctura, PostgreSQL and Redis, on loopback in scratch folders."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support import unavailable

JUNCTURA = [sys.executable, "-m", "junctura"]
# A first run may have to compile.
PATIENCE_S = 150


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(look, timeout_s=PATIENCE_S):
    deadline = time.monotonic() + timeout_s
    while not (found := look()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def postgres():
    """Yields the address of a new cluster, without a database's name."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")) or [shutil.which("pg_ctl")]
    if found[-1] is None:
        unavailable("needs PostgreSQL: apt install postgresql")
    # PostgreSQL refuses to run as root.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def pg_ctl(*arguments):
            command = [found[-1], "-s", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        port = free_port()
        pg_ctl("initdb", "-o", "-U junctura -A trust -E UTF8 --no-locale --no-sync")
        pg_ctl("start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"postgresql://junctura@127.0.0.1:{port}"
        finally:
            pg_ctl("stop", "-m", "immediate")


class Redis:
    def __init__(self):
        if not shutil.which("redis-server"):
            unavailable("needs Redis: apt install redis-server")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(lambda: listens(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()


class Server:
    """`junctura serve`, and a client that has a token for it."""

    def __init__(self, folder, settings=None, command=JUNCTURA, redis=None):
        self.data_dir = folder / "data"
        self.command = command
        self.redis = redis
        self.cwd = folder
        self.environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith("JUNCTURA_")},
            "JUNCTURA_CACHE_DIR": str(folder / "cache"),
            "JUNCTURA_DATA_DIR": str(self.data_dir),
            "JUNCTURA_WARM_UP": "false",
            "JUNCTURA_JOB_NICENESS": "0",
            **(settings or {}),
        }
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = self.cli("token", "create", "tests").stdout.strip()
        self.http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=PATIENCE_S + 10,
            trust_env=False,
        )

    def cli(self, *arguments, check=True):
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.environment,
            cwd=self.cwd,
            capture_output=True,
            text=True,
            check=check,
        )

    def spawn(self, *arguments):
        command = [*self.command, *arguments]
        return psutil.Popen(
            command, env=self.environment, cwd=self.cwd, stdout=subprocess.PIPE, text=True
        )

    def start(self, *options):
        self.process = self.spawn("serve", "--port", str(self.port), *options)
        self.link = next(line for line in self.process.stdout if "http://" in line).split()[-1]
        self.http.get(f"{self.url}/health").raise_for_status()

    def stop(self):
        with suppress(psutil.NoSuchProcess):
            self.process.terminate()
        self.process.communicate(timeout=30)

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
        return self.json("GET", f"/runs/{run}", params={"wait_s": PATIENCE_S})

    def run(self, *arguments, **keywords):
        finished = self.wait(self.submit(*arguments, **keywords))
        assert finished["state"] == "succeeded", finished["error"]
        return finished

    def table(self, run):
        import polars as pl

        return pl.read_csv(self.http.get(f"/runs/{run['id']}/table.csv").content)

    def reading(self, dataset, **request):
        started = self.json("POST", f"/datasets/{dataset}/readings", json=request)
        return self.json("GET", f"/readings/{started['id']}", params={"wait_s": PATIENCE_S})
