"""Sets Junctura up in .venv, and starts it.

python run.py [--port N] [--data-dir DIR]   serve the page and the API
python run.py test [PYTEST ARGUMENTS]       run the tests
python run.py install                       only set up, with the development tools
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(with_tools: bool) -> None:
    """Does nothing if the requirements are as they were the last time."""
    requirements = b"".join((ROOT / n).read_bytes() for n in ("pyproject.toml", "constraints.txt"))
    fingerprint = hashlib.sha256(bytes(ROOT) + requirements).hexdigest()
    stamp = ENVIRONMENT / "installed"
    wanted = f"{fingerprint} {'tools' if with_tools else ''}"
    if PYTHON.exists() and stamp.exists() and stamp.read_text().startswith(wanted):
        return
    print("Installing into .venv. The first time, this takes a few minutes.", flush=True)
    if not (PYTHON.parent / ("pip.exe" if os.name == "nt" else "pip")).exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt"]
    if subprocess.call([*pip, "--editable", ".[dev]" if with_tools else "."], cwd=ROOT):
        sys.exit("Installing failed; pip's message is above.")
    stamp.write_text(wanted)


def become(*arguments: str) -> None:
    command = [str(PYTHON), "-m", *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    # In this same process, so that signals reach it.
    os.execv(PYTHON, command)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Junctura needs Python 3.11 or later.")
    command, *rest = sys.argv[1:] or [""]
    install(with_tools=command in ("test", "install"))
    if command == "test":
        os.chdir(ROOT)
        become("pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", *rest)
    elif command != "install":
        become("junctura", "serve", *sys.argv[1:])


if __name__ == "__main__":
    main()
