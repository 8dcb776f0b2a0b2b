"""A watcher whose clock is the test's, so that a night takes moments."""

import os
import random
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from junctura.client import Client, UnavailableError, Watcher

OLDEST_PYTHON = next(Path.home().glob(".pyenv/versions/3.8*/bin/python"), sys.executable)


class FlakyClient(Client):
    """Counts what is sent, and loses requests or their answers when `fails` says so."""

    sent_bytes = 0

    def fails(self):
        return False

    def request(self, method, path, body=None, *arguments, **query):
        if self.fails():
            raise UnavailableError("The request was lost.")
        self.sent_bytes += len(body) if isinstance(body, bytes) else 0
        answer = super().request(method, path, body, *arguments, **query)
        if self.fails():
            raise UnavailableError("The answer was lost.")
        return answer


class Rig:
    """An instrument PC with a token that can only upload."""

    watcher_class = Watcher

    def __init__(self, server, home, token=None, name=None):
        self.server, self.now, self.name = server, 0.0, name or f"rig {random.random()}"
        self.folder, self.state = home / "data", home / "state"
        self.folder.mkdir()
        self.network = FlakyClient(server.url, token or upload_token(server))
        self.restart()

    def restart(self):
        options = {"state_folder": self.state, "clock": lambda: self.now}
        self.watcher = self.watcher_class(self.network, self.folder, self.name, **options)

    def write(self, name, content, mode="wb"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.folder / name).open(mode) as file:
            file.write(content)
        self.touch(name)

    def touch(self, name):
        self.now += 0.001
        os.utime(self.folder / name, (1e9 + self.now,) * 2)

    def wait(self, *pauses_s):
        for pause_s in pauses_s or (0, 6):
            self.now += pause_s
            with suppress(UnavailableError):
                self.watcher.step()

    def stored(self):
        [self.dataset] = [
            d["id"] for d in self.server.json("GET", "/datasets", params={"search": self.name})
        ]
        address = f"/datasets/{self.dataset}/files"
        paths = [file["path"] for file in self.server.json("GET", address)]
        return {path: self.server.http.get(f"{address}/{path}").content for path in paths}

    def versions(self, path):
        """Oldest first."""
        present, address = self.stored()[path], f"/datasets/{self.dataset}/files"
        replaced = self.server.json("GET", address, params={"replaced": True})
        earlier = [{"sha256": file["sha256"]} for file in replaced if file["path"] == path]
        return [
            *(self.server.http.get(f"{address}/{path}", params=p).content for p in earlier),
            present,
        ]

    def local(self):
        files = (file for file in self.folder.rglob("*") if file.is_file())
        return {file.relative_to(self.folder).as_posix(): file.read_bytes() for file in files}


def upload_token(server):
    project = server.json("GET", "/projects")[0]["id"]
    return server.json("POST", "/tokens", json={"name": "rig", "upload_to": project})["secret"]


def lines(count, seed=0):
    return b"".join(b"%.6e\n" % x for x in np.random.default_rng(seed).random(count))
