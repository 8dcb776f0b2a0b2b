"""Readings and columns that the server keeps open, so that a step to the next trace is quick.

Access is checked on every request, before anything here is looked up.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from sqlalchemy.orm import Session

from junctura.core.errors import InputError
from junctura.engine.dataset import Dataset
from junctura.engine.junctions import kinds_of
from junctura.engine.segments import load_dataset
from junctura.services import readings
from junctura.services.access import NotFoundError, fetch
from junctura.services.column_values import filed_values, with_labels
from junctura.services.identities import identities
from junctura.services.site import Site
from junctura.store.tables import Column, Reading, User

if TYPE_CHECKING:
    from junctura.traces.viewing import Curve, Viewer


@dataclass(frozen=True)
class OpenReading:
    site: Site
    folders: tuple[Path, ...]
    reading_id: str
    reading: Reading = field(compare=False)

    @cached_property
    def dataset(self) -> Dataset:
        return load_dataset("", "traces", self.folders)

    @cached_property
    def viewer(self) -> "Viewer":
        from junctura.traces.viewing import Viewer

        return Viewer.of(self.dataset.traces, (self.kinds == "trace").to_numpy())

    @cached_property
    def kinds(self) -> pl.Series:
        return kinds_of(self.dataset.rows)

    def curve(self, trace: int, start: float | None, stop: float | None) -> "Curve":
        from junctura.traces.viewing import sweep_curve

        is_sweep, samples = (
            self.row(trace).get("measurement") == "sweep",
            self.dataset.traces[trace],
        )
        if is_sweep and samples.bias_v is not None and samples.current_a is not None:
            return sweep_curve(samples.bias_v, samples.current_a)
        return self.viewer.curve(trace, start, stop)

    def row(self, trace: int) -> dict[str, object]:
        if not 0 <= trace < len(self.dataset):
            last = len(self.dataset) - 1
            raise NotFoundError(f"There is no trace {trace}. They are counted from 0 to {last}.")
        return self.dataset.rows.row(trace, named=True)

    def identity(self, trace: int) -> dict[str, object]:
        self.row(trace)
        return self._identities.row(trace, named=True)

    @cached_property
    def _identities(self) -> pl.DataFrame:
        return identities(self.site, self.reading, self.dataset.rows)

    def filed(self, column: Column) -> pl.Series:
        return _filed(self, _Filed(column.folder, column.name, column))[0]

    def values(self, column: Column) -> tuple[pl.Series, list[str]]:
        """As `values_on`."""
        filed = _filed(self, _Filed(column.folder, column.name, column))
        return with_labels(self.site, column, self.reading, self.dataset.rows, *filed)


@dataclass(frozen=True)
class _Filed:
    folder: str | None
    name: str
    column: Column = field(compare=False)


def open_reading(site: Site, db: Session, user: User, reading_id: str) -> OpenReading:
    """`db` only reads: a write that is rolled back would expire the row that is kept."""
    reading = fetch(db, user, Reading, reading_id)
    if reading.dataset.kind != "traces" or reading.is_preview:
        raise InputError("Only a whole reading of traces can be browsed.")
    readings.require_success(reading)
    folders = tuple(readings.segment_folders(site, reading))
    return _first_opened(OpenReading(site, folders, reading.id, reading))


@lru_cache(maxsize=6)
def _first_opened(opened: OpenReading) -> OpenReading:
    return opened


@lru_cache(maxsize=32)
def _filed(opened: OpenReading, filed: _Filed) -> tuple[pl.Series, list[str]]:
    return filed_values(opened.site, filed.column, opened.reading, opened.dataset.rows)


def close_readings() -> None:
    _first_opened.cache_clear()
    _filed.cache_clear()
