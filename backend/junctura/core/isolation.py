"""Runs a format's native library in a child process, since a damaged file can hang or crash it.

The child limits its own CPU time between signs of progress. So a slow disk or a busy machine fails
no file, and a child that hangs ends even if its parent was killed. It is a plain subprocess, since
`multiprocessing` would run the user's script again.
"""

import atexit
import errno
import faulthandler
import io
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from junctura.core.errors import InputError

# Any library call may take this much CPU time; one on a sound file takes about a millisecond.
BASE_CPU_S = 1.0
# A child is kept this long for the next file, since starting one takes about 0.15 s.
IDLE_S = 10.0
# On Windows, the wall time after which a call that holds the GIL is taken to hang.
BLOCKED_WALL_S = 15.0

_COMMAND = "from junctura.core.isolation import serve; serve()"
_READY = b"junctura: ready\n"
_BLOCK_BYTES = 2**20
_UNLIMITED_S = 1e6
_COPY_IN_MEMORY_BYTES = 8 * 2**20
# faulthandler ends a process with 1, and the CPU timer with its signal.
_HANG_STATUSES = (1, -getattr(signal, "SIGPROF", 0) or 1)

# Takes a generator method's name and arguments, and gives what it yields.
Remote = Callable[..., Iterator[Any]]


@contextmanager
def isolated(
    reader: Callable[[IO[bytes]], Any], stream: IO[bytes], kind: str, scratch: Path | None = None
) -> Iterator[Remote]:
    """Makes `reader(stream)` in a child process, and gives a way to call its generator methods.

    Each value that they yield is a sign of progress, and so is `expect_progress`. Exhaust one
    generator before starting the next. A failure is an InputError about the `kind` of file.
    The reader's `close` is called at the end.
    """
    child = _idle_pool.take() or _ChildProcess()
    try:
        path = getattr(stream, "name", None) if isinstance(stream, io.BufferedReader) else None
        if isinstance(path, str):
            list(child.request(kind, (reader, Path(path).absolute(), scratch)))
        else:
            blocks = iter(partial(stream.read, _BLOCK_BYTES), b"")
            list(child.request(kind, (reader, None, scratch), blocks))
        yield lambda method, *arguments: child.request(kind, (method, *arguments))
    finally:
        child.close_file()


class _ChildProcess:
    def __init__(self) -> None:
        threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _COMMAND],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | threads | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._is_busy = False
        output = b""
        while not output.endswith(_READY):
            output += (line := self._replies.readline())
            if not line:
                self.kill()
                raise RuntimeError(f"{sys.executable} failed: {output.decode(errors='replace')}")

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def request(
        self, kind: str, message: object, blocks: Iterator[bytes] | None = None
    ) -> Iterator[Any]:
        if self._is_busy:
            raise RuntimeError("The replies to the last request have not all been taken.")
        self._is_busy = True
        # A child that has died is found out when its reply is read.
        with suppress(_DisconnectedError):
            self._send(message)
            if blocks is not None:
                for block in blocks:
                    self._send(block)
                self._send(b"")
        while True:
            try:
                is_last, value = pickle.load(self._replies)
            except (EOFError, pickle.UnpicklingError):
                raise self._exit_error(kind) from None
            if is_last:
                break
            yield value
        self._is_busy = False
        if isinstance(value, str):
            raise InputError(f"the {kind} is truncated or damaged ({value}).")
        if value is not None:
            raise value

    def close_file(self) -> None:
        """Waits until it is closed, since Windows cannot delete an open file."""
        try:
            if not self._is_busy:
                with suppress(InputError):
                    list(self.request("file", ()))
        finally:
            self.kill() if self._is_busy else _idle_pool.keep(self)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()

    def _send(self, message: object) -> None:
        try:
            pickle.dump(message, self._requests, pickle.HIGHEST_PROTOCOL)
            self._requests.flush()
        except OSError:
            raise _DisconnectedError from None

    def _exit_error(self, kind: str) -> InputError:
        if self._process.wait() in _HANG_STATUSES:
            cause = f"reading it makes no progress, so the {kind} is damaged"
        else:
            cause = f"reading it crashed: the {kind} is damaged, or memory ran out"
        return InputError(f"{cause}. Save or copy it again.")


class _DisconnectedError(Exception):
    pass


class _IdlePool:
    def __init__(self) -> None:
        self._timers: dict[_ChildProcess, threading.Timer] = {}

    def take(self) -> _ChildProcess | None:
        # `popitem` and `pop` are atomic, so a child goes to one thread alone.
        with suppress(KeyError):
            while True:
                child, timer = self._timers.popitem()
                timer.cancel()
                if child.is_alive:
                    return child
                child.kill()
        return None

    def keep(self, child: _ChildProcess) -> None:
        def expire() -> None:
            if self._timers.pop(child, None):
                child.kill()

        timer = threading.Timer(IDLE_S, expire)
        timer.daemon = True
        self._timers[child] = timer
        timer.start()

    def kill_all(self) -> None:
        while child := self.take():
            child.kill()

    def disown(self) -> None:
        self._timers = {}


_idle_pool = _IdlePool()
atexit.register(_idle_pool.kill_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_pool.disown)


# The rest runs in the child.


def expect_progress(extra_cpu_s: float = 0) -> None:
    """Ends this process unless the next sign of progress comes within the base time plus this."""
    _watchdog.allow(BASE_CPU_S + extra_cpu_s)


class _Watchdog:
    """Needs no GIL to end the process, since a library may hold that for ever."""

    def __init__(self) -> None:
        self._deadline_cpu_s = _UNLIMITED_S
        self._wall_s = BLOCKED_WALL_S

    def start(self) -> None:
        if hasattr(signal, "setitimer"):
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
        else:
            self._postpone_exit()
            threading.Thread(target=self._poll, daemon=True).start()

    def allow(self, cpu_s: float) -> None:
        if hasattr(signal, "setitimer"):
            signal.setitimer(signal.ITIMER_PROF, min(cpu_s, _UNLIMITED_S))
            return
        self._deadline_cpu_s = time.process_time() + cpu_s
        wall_s = max(BLOCKED_WALL_S, 1.5 * cpu_s if cpu_s < _UNLIMITED_S else 0)
        # Setting the alarm starts a thread, which is too slow for every call.
        if wall_s != self._wall_s:
            self._wall_s = wall_s
            self._postpone_exit()

    def _poll(self) -> None:
        """Windows has no CPU timer. This thread runs while the library waits for the disk."""
        while time.process_time() < self._deadline_cpu_s:
            self._postpone_exit()
            time.sleep(0.2)
        os._exit(1)

    def _postpone_exit(self) -> None:
        faulthandler.dump_traceback_later(self._wall_s, exit=True)


_watchdog = _Watchdog()


def serve() -> None:
    """Answers requests until the parent closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout.flush()
    replies = os.fdopen(os.dup(1), "wb", _BLOCK_BYTES)
    for descriptor in (1, 2):  # Libraries print.
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    try:
        _watchdog.start()
        replies.write(_READY)
        session = _Session(sys.stdin.buffer)
        while True:
            replies.flush()
            for reply in _replies(session.answer(pickle.load(sys.stdin.buffer))):
                _watchdog.allow(_UNLIMITED_S)
                pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
    finally:
        os._exit(2)


def _replies(values: Iterator[Any]) -> Iterator[tuple[bool, Any]]:
    """Whether it is the last, and a value. The last has None, an error, or the library's words."""
    try:
        expect_progress()
        for value in values:
            yield False, value
            expect_progress()
    except BaseException as error:  # A panic in Rust is no Exception.
        is_ours = isinstance(error, InputError) or getattr(error, "errno", 0) == errno.ENOSPC
        yield True, error if is_ours else str(error)[:150] or type(error).__name__
    else:
        yield True, None


class _Session:
    """The file that is open, and its reader."""

    def __init__(self, requests: IO[bytes]) -> None:
        self._requests = requests
        self._open = ExitStack()
        self._reader: Any = None

    def answer(self, request: tuple[Any, ...]) -> Iterator[Any]:
        if not request:
            self._reader = None
            self._open.close()
        elif isinstance(request[0], str):
            yield from getattr(self._reader, request[0])(*request[1:])
        else:
            reader, path, scratch = request
            stream = path.open("rb") if path else self._receive_file(scratch)
            self._open.enter_context(stream)
            expect_progress()
            self._reader = reader(stream)
            self._open.callback(self._reader.close)

    def _receive_file(self, scratch: Path | None) -> IO[bytes]:
        """Takes every block even if the disk is full, so that none is taken for a request."""
        _watchdog.allow(_UNLIMITED_S)
        folder = str(scratch) if scratch else None
        copy = tempfile.SpooledTemporaryFile(_COPY_IN_MEMORY_BYTES, dir=folder)  # noqa: SIM115
        blocks = iter(partial(pickle.load, self._requests), b"")
        try:
            for block in blocks:
                copy.write(block)
        finally:
            for _ in blocks:
                pass
        copy.seek(0)
        return copy
