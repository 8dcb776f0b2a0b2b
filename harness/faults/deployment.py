"""A server in parts, each restarted when it ends, as a container engine would."""

import os
import random
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import psutil

from harness.service.servers import Postgres, Redis, Server, eventually, kill_process_tree

_DISK_BYTES = 2 * 2**30
_WORKERS = 2


class SmallDisk:
    def __init__(self, folder):
        self._filler = folder / "filler"
        self.full_until = 0

    def fill(self, for_s):
        self.full_until = time.monotonic() + for_s
        self.maintain()

    def maintain(self):
        """Takes every free byte, again and again, until the time is up."""
        if time.monotonic() > self.full_until:
            return self._filler.unlink(missing_ok=True)
        with self._filler.open("ab") as file, suppress(OSError):
            free = shutil.disk_usage(self._filler.parent).free
            os.posix_fallocate(file.fileno(), file.tell(), free)


@contextmanager
def small_disk(folder):
    """A tmpfs on `folder`; or None, if this user may not mount one."""
    command = ["mount", "-t", "tmpfs", "-o", f"size={_DISK_BYTES}", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        yield None
        return
    try:
        yield SmallDisk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class SupervisedProcess:
    def __init__(self, kind, launch, process=None):
        self.kind, self.launch = kind, launch
        self.process = process or launch()
        self.down_until = 0

    def maintain(self):
        if self.process.poll() is not None and time.monotonic() > self.down_until:
            self.process = self.launch()


class Supervisor:
    def __init__(self, server, parts, disk, log_path, seed):
        self.server, self.disk, self.log_path = server, disk, log_path
        self.kinds = sorted({part.kind for part in parts} | {"job process"})
        self._parts, self._rng, self._lock = parts, random.Random(seed), threading.Lock()

    def maintain(self):
        with self._lock:
            for kept in (*self._parts, *filter(None, [self.disk])):
                kept.maintain()

    def job_processes(self):
        jobs = []
        for part in self._parts:
            with suppress(psutil.Error):
                nodes = part.process.children() if part.kind == "worker" else []
                children = [child for node in nodes for child in node.children()]
                jobs += [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
        return jobs

    def kill(self, kind):
        """With SIGKILL. A part stays away for up to a second, and now and then beyond a lease."""
        eventually(lambda: self._kill_job() if kind == "job process" else self._kill_part(kind))

    def _kill_job(self):
        with suppress(psutil.Error):
            jobs = self.job_processes()
            if busy := [job for job in jobs if job.cpu_percent(0.03) > 0] or jobs:
                self._rng.choice(busy).kill()
                return True
        return False

    def _kill_part(self, kind):
        with self._lock:
            alive = [p for p in self._parts if p.kind == kind and p.process.poll() is None]
            if not alive:
                return False
            part = self._rng.choice(alive)
            away_s = 5 if self._rng.random() < 0.1 else self._rng.random()
            part.down_until = time.monotonic() + away_s
            if kind == "worker" and self._rng.random() < 0.5:
                # Its jobs must notice by themselves.
                for process in (*part.process.children(), part.process):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                part.process.wait()
            else:
                kill_process_tree(part.process)
        return True

    def wait_until_healthy(self):
        def is_healthy():
            with suppress(httpx.HTTPError):
                status = self.server.http.get("/status").raise_for_status().json()
                alive = sum(worker["alive"] for worker in status["workers"])
                running = all(part.process.poll() is None for part in self._parts)
                return running and alive >= 2 * _WORKERS and not status["problems"]
            return False

        eventually(is_healthy)

    def stop(self):
        for part in reversed(self._parts):
            with suppress(psutil.NoSuchProcess):
                part.process.send_signal(signal.SIGINT)
            with suppress(psutil.TimeoutExpired):
                part.process.wait(10)
            kill_process_tree(part.process)


@contextmanager
def deployment(name, seed):
    """The data folder and the database share one disk."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        (folder / "disk").mkdir()
        disk = stack.enter_context(small_disk(folder / "disk"))
        log = stack.enter_context((folder / "log").open("a"))
        settings, parts = {"JUNCTURA_LEASE_S": "3", "JUNCTURA_QUICK_S": "5"}, []
        if name != "sqlite":
            (folder / "disk/postgres").mkdir()
            database, broker = Postgres(folder / "disk/postgres"), Redis()
            for kind, service in (("PostgreSQL", database), ("Redis", broker)):
                service.start()
                stack.callback(service.stop)
                parts.append(SupervisedProcess(kind, service.launch, service.process))
            settings["JUNCTURA_DATABASE_URL"] = f"{database.url}/postgres"
            settings["JUNCTURA_BROKER_URL"] = broker.url
        server = Server(folder / "disk", settings, log=log)
        serve = partial(server.spawn, "serve", "--port", str(server.port), "--no-worker")
        parts.append(SupervisedProcess("API", serve))
        parts += [
            SupervisedProcess("worker", partial(server.spawn, "worker")) for _ in range(_WORKERS)
        ]
        supervisor = Supervisor(server, parts, disk, folder / "log", seed)
        stack.callback(supervisor.stop)
        stack.enter_context(repeating(supervisor.maintain, every_s=0.1))
        supervisor.wait_until_healthy()
        yield supervisor


@contextmanager
def repeating(action, every_s):
    stop = threading.Event()

    def repeat():
        while not stop.wait(every_s):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
