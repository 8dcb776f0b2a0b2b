"""Structured logs on stderr: `log.info("Words", extra={"task": …})`."""

import json
import logging
import multiprocessing
import sys
from datetime import UTC, datetime
from typing import Any

_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def configure_logging() -> None:
    """A terminal gets warnings as text; anything else gets every entry as a line of JSON."""
    is_terminal = sys.stderr.isatty()
    handler = logging.StreamHandler()
    handler.setFormatter(_TextLines() if is_terminal else JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    for package in () if is_terminal else ("junctura", "junctura_worker"):
        logging.getLogger(package).setLevel(logging.INFO)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": multiprocessing.current_process().name.replace("MainProcess", "main"),
            "pid": record.process,
            "logger": record.name,
            "message": record.getMessage(),
            **_extras(record),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


class _TextLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        extras = "".join(f" {name}={value!r}" for name, value in _extras(record).items())
        return f"{self.formatTime(record)} {record.levelname} {record.message}{extras}"


def _extras(record: logging.LogRecord) -> dict[str, Any]:
    return {name: value for name, value in vars(record).items() if name not in _NOT_EXTRA}
