"""docker-compose.yml, with no container engine: its own commands run against real servers."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from harness.reference_data import unavailable
from harness.service.servers import eventually, free_port

ROOT = Path(__file__).parents[2]
# The tools of .venv first, and then PostgreSQL's.
PATH = os.pathsep.join(
    [
        str(Path(sys.executable).parent),
        *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1:]),
        os.environ["PATH"],
    ]
)


@pytest.fixture(scope="module")
def services():
    compose = shutil.which("docker-compose", path=PATH)
    if compose is None:
        unavailable("needs docker-compose 2 or later, such as conda-forge's")
    command = [compose, "--profile", "*", "config", "--format", "json"]
    found = subprocess.run(command, cwd=ROOT, env={}, capture_output=True, check=True)
    return json.loads(found.stdout)["services"]


def test_only_loopback_ports_are_published_and_every_server_is_checked(services):
    published = {name: each["ports"] for name, each in services.items() if "ports" in each}
    assert [(name, port["host_ip"]) for name in published for port in published[name]] == [
        ("api", "127.0.0.1"),
        ("flower", "127.0.0.1"),
    ]
    assert {name for name, each in services.items() if "healthcheck" not in each} == {"secrets"}
    assert [name for name, each in services.items() if "profiles" in each] == [
        "flower",
        "gpu-worker",
    ]
    assert re.findall(r"^USER (\w+)", (ROOT / "deploy/Dockerfile").read_text(), re.M) == ["10001"]


def test_its_commands_make_a_server_that_works_behind_passwords(services):
    if not (shutil.which("postgres", path=PATH) and shutil.which("redis-server")):
        unavailable("needs PostgreSQL and Redis: apt install postgresql redis-server")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ports = {port: str(free_port()) for port in ("5432", "6379", "8000", "5555")}
        places = {"/secrets": f"{folder}/secrets", "$$": "$", "0.0.0.0": "127.0.0.1", **ports}
        places |= {"postgres:": "127.0.0.1:", "redis:": "127.0.0.1:"}

        def here(words):
            pattern = "|".join(map(re.escape, places))
            return [re.sub(pattern, lambda found: places[found[0]], word) for word in words]

        given = services["api"]["environment"]
        environment = dict(zip(given, here(given.values()), strict=True)) | {
            "PATH": PATH,
            "JUNCTURA_DATA_DIR": f"{folder}/data",
            "JUNCTURA_WARM_UP": "false",
        }

        def run(*command, **settings):
            settings = {"env": environment, "cwd": ROOT, "capture_output": True} | settings
            return subprocess.run(command, text=True, **settings)

        def is_healthy(name):
            kind, *check = here(services[name]["healthcheck"]["test"])
            return run(*check, shell=kind == "CMD-SHELL").returncode == 0

        def start(name, command, **settings):
            assert not is_healthy(name)
            process = subprocess.Popen(command, env=environment, cwd=folder, **settings)
            stack.callback(process.wait, 30)
            stack.callback(process.terminate)
            eventually(lambda: process.poll() is not None or is_healthy(name))
            assert process.poll() is None

        (folder / "secrets").mkdir()
        run(*here(services["secrets"]["command"]), check=True)
        password = (folder / "secrets/postgres_password").read_text()
        run(*here(services["secrets"]["command"]), check=True)
        assert (folder / "secrets/postgres_password").read_text() == password

        # What the postgres image does with its two variables. PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        name, file = here(
            services["postgres"]["environment"][f"POSTGRES_{key}"]
            for key in ("USER", "PASSWORD_FILE")
        )
        initdb = ["initdb", "-D", "pg", "-U", name, "--pwfile", file, "-A", "scram-sha-256", "-N"]
        run(*initdb, "-E", "UTF8", cwd=folder, user=user, check=True)
        listen = ["-h", "127.0.0.1", "-p", ports["5432"]]
        start("postgres", ["postgres", "-D", "pg", "-k", folder, *listen], user=user)
        assert run("createdb", *listen, "-w", "-U", name).returncode != 0
        run(
            "createdb",
            *listen,
            "-U",
            name,
            name,
            env=environment | {"PGPASSWORD": password},
            check=True,
        )

        start("redis", [*here(services["redis"]["command"]), "--bind", "127.0.0.1"])
        assert "NOAUTH" in run("redis-cli", "-p", ports["6379"], "ping").stdout
        start("api", here(services["api"]["command"]))
        for name in ("flower", "worker"):
            start(name, here(services[name]["command"]))

        token = run("junctura", "token", "create", "tests", check=True).stdout.strip()
        with httpx.Client(
            base_url=f"http://127.0.0.1:{ports['8000']}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=200,
            trust_env=False,
        ) as http:
            request = {"analysis": "dna-conductance", "parameters": {"sequences": "GGCC"}}
            started = http.post("/runs", json=request).raise_for_status().json()
            assert http.get(f"/runs/{started['id']}?wait_s=150").json()["state"] == "succeeded"
        tasks = f"http://127.0.0.1:{ports['5555']}/tasks/datatable"
        query = {"draw": 1, "start": 0, "length": 9, "search[value]": "", "order[0][column]": 0}
        query |= {"columns[0][data]": "name", "order[0][dir]": "asc"}
        eventually(
            lambda: (
                "junctura.run.dna-conductance"
                in httpx.get(tasks, params=query, trust_env=False).text
            ),
            timeout_s=20,
        )
        assert not list((folder / "data").glob("*.sqlite"))
