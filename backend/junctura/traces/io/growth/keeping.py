"""Stores what it takes to extend a reading, beside its last segment."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from junctura.core.reading import ReadReport
from junctura.traces.io.assembly.account import Account
from junctura.traces.io.assembly.reading import TraceReading
from junctura.traces.io.inference.cutting import Signals, Switches

_RECORD_FILE, _ARRAYS_FILE = "trail.json", "trail.npz"
# A seam lies near the end: in the last folder, or in the one before if that has only begun.
_SIGNALS_KEPT = 2
_PLAIN = ("files", "closed_g0", "is_level_given", "layout")


def save_trail(folder: Path, reading: TraceReading) -> None:
    described = []
    arrays: dict[str, Any] = {}
    for number, each in enumerate(reading.signals[-_SIGNALS_KEPT:]):
        plain = {name: getattr(each, name) for name in _PLAIN}
        described.append([plain, each.crossings.starts_closed])
        own = {"edges": each.edges, "alike": each.alike, "at": each.crossings.at}
        arrays |= {f"{name}{number}": values for name, values in own.items()}
    record = {"account": reading.account.model_dump(exclude={"files"}), "signals": described}
    (folder / _RECORD_FILE).write_text(json.dumps(record))
    np.savez(folder / _ARRAYS_FILE, allow_pickle=False, **arrays)


def load_trail(folder: Path, report: ReadReport) -> tuple[Account, list[Signals]]:
    record = json.loads((folder / _RECORD_FILE).read_bytes())
    with np.load(folder / _ARRAYS_FILE, allow_pickle=False) as arrays:
        signals = [
            Signals(
                edges=arrays[f"edges{number}"],
                alike=arrays[f"alike{number}"],
                crossings=Switches(arrays[f"at{number}"], starts_closed),
                **plain,
            )
            for number, (plain, starts_closed) in enumerate(record["signals"])
        ]
    return Account(files=report.files, **record["account"]), signals
