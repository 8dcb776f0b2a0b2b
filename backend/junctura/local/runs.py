"""Runs with no server: what `junctura run` and notebooks call."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from junctura.analyses.base import Analysis, Context, Figure, Result
from junctura.analyses.registry import get_analysis
from junctura.core.errors import InputError, validated
from junctura.core.folders import default_cache_folder
from junctura.core.json_text import plain_json
from junctura.core.progress import Progress, no_progress, subprogress
from junctura.core.sources import PathLike
from junctura.engine.conditions import Where, parse_where
from junctura.engine.dataset import distinct_names
from junctura.engine.execution import execute, run_provenance
from junctura.engine.results import FinishedRun, build_figure
from junctura.local.datasets import Columns, Dataset, FileSnapshot, Paths
from junctura.reporting.output_folder import write_output_folder
from junctura.traces.traceset import TraceSet

if TYPE_CHECKING:
    import plotly.graph_objects

__all__ = ["InputError", "TraceSet", "read_sequences", "read_traces", "run"]

Data = Paths | TraceSet | Dataset | Sequence[Dataset] | None


def read_traces(paths: Paths, **options: Any) -> Dataset:
    """Reads files and folders as one dataset, under read options such as `step_nm=0.005`."""
    return Dataset.read("traces", paths, options)


def read_sequences(paths: Paths) -> Dataset:
    """Reads FASTA files, tables or lists of DNA sequences as one dataset."""
    return Dataset.read("sequences", paths, {})


@dataclass(frozen=True, repr=False)
class Run:
    analysis: str
    parameters: dict[str, Any]
    result: Result
    _circumstances: dict[str, Any]
    _datasets: Sequence[Dataset]
    _model: FileSnapshot | None

    @property
    def summary(self) -> dict[str, Any]:
        return self.result.summary

    @property
    def table(self) -> pl.DataFrame:
        return self.result.table

    @property
    def figure_names(self) -> list[str]:
        return [figure.name for figure in self._figures]

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return {
            "inputs": [dataset.described() for dataset in self._datasets],
            "model_sha256": self._model.sha256() if self._model else None,
            **self._circumstances,
        }

    def figure(self, name: str, **view: Any) -> "plotly.graph_objects.Figure":
        import plotly.graph_objects

        return plotly.graph_objects.Figure(plain_json(build_figure(self._figures, name, view)))

    @cached_property
    def _figures(self) -> list[Figure]:
        return get_analysis(self.analysis).figures(self.result.without_duplicates())

    def save(self, folder: PathLike) -> None:
        """Writes result.json, table.csv, report.html, and the model if one was trained."""
        folder = Path(folder).expanduser()
        files = [file for d in self._datasets for file in (*d.files, *d.column_files)]
        files += [self._model] if self._model else []
        finished = FinishedRun(self.analysis, self.parameters, self.result, self.provenance)
        write_output_folder(finished, folder, [file.source.path for file in files])

    def __repr__(self) -> str:
        return f"<{self.analysis}: {self.summary.get('headline', '')}>"


def run(
    analysis: str,
    data: Data = None,
    /,
    *,
    read: Mapping[str, Any] | None = None,
    columns: Columns | Sequence[Columns] = (),
    where: Where = (),
    progress: Progress = no_progress,
    **parameters: Any,
) -> Run:
    """Runs an analysis here, and raises `InputError` if it is refused.

    `data` is files or folders (read as one dataset, under the options in `read`), a `TraceSet`,
    or one or more results of `read_traces` or `read_sequences`. `columns` attaches values to its
    rows, and `where` keeps some, as in `{"class": "a", "force_nn": "1..2"}`. Other keywords are
    the analysis's parameters.
    """
    return run_analysis(analysis, data, read or {}, columns, where, parameters, progress)


def run_analysis(
    name: str,
    data: Data,
    read: Mapping[str, Any],
    columns: Columns | Sequence[Columns],
    where: Where,
    parameters: Mapping[str, Any],
    progress: Progress,
) -> Run:
    analysis = get_analysis(name)
    typed = {
        key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in parameters.items()
    }
    checked = validated(analysis.parameters, typed, "parameter")
    conditions = parse_where(where)
    model = FileSnapshot.at(path) if (path := getattr(checked, "model", None)) else None

    datasets = _datasets(analysis, data, read, subprogress(progress, 0, 0.2))
    for source in (
        [columns] if isinstance(columns, str | os.PathLike | Mapping | pl.DataFrame) else columns
    ):
        if len(datasets) != 1:
            raise InputError("Columns attach to one dataset; use its `with_columns` if several.")
        datasets = [datasets[0].with_columns(source)]

    context = Context(
        cache_folder=default_cache_folder(),
        progress=subprogress(progress, 0.2 if datasets else 0, 1),
        model_path=model.source.path if model else None,
    )
    names = distinct_names([local.dataset.name for local in datasets])
    named = [replace(local.dataset, name=n) for local, n in zip(datasets, names, strict=True)]
    result = execute(analysis, named, conditions, checked, context)
    used = checked.model_dump(mode="json")
    return Run(name, used, result, run_provenance(conditions), datasets, model)


def _datasets(
    analysis: Analysis[Any], data: Any, read: Mapping[str, Any], progress: Progress
) -> list[Dataset]:
    if isinstance(data, np.ndarray):
        raise InputError("Wrap an array of G/G0 as `TraceSet.from_arrays(array, step_nm)`.")
    if isinstance(data, TraceSet):
        data = Dataset.of_traces(data)
    single = isinstance(data, str | os.PathLike | Dataset)
    items = [] if data is None else [data] if single else list(data)
    if all(isinstance(item, Dataset) for item in items):
        if read:
            raise InputError("Read options apply to files, and none are given.")
        return items
    if analysis.takes == "nothing":
        raise InputError(f"{analysis.name} takes no files.")
    return [Dataset.read(analysis.takes, items, read, progress)]
