"""What was done, in words for a paper's methods section."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from junctura.analyses.registry import get_analysis
from junctura.core.notes import Severity
from junctura.engine.conditions import parse_where
from junctura.engine.results import FinishedRun
from junctura.reporting.presentation import format_exact, format_key
from junctura.traces.io.options import ReadOptions

# These do not change the result, or are told elsewhere in the paragraph.
_OMITTED_PARAMETERS = ("device", "model", "distance_unit")


class Methods(BaseModel):
    paragraphs: list[str]
    # In the order of their numbers in the text.
    papers: list[str]
    # The runs' routine notes: how their numbers are defined.
    notes: list[str] = []

    def text(self) -> str:
        numbered = (f"[{number}] {paper}\n" for number, paper in enumerate(self.papers, 1))
        notes = ["\n- ".join(["Notes on the method:", *self.notes])] if self.notes else []
        return "\n\n".join([*self.paragraphs, *notes, "".join(numbered)])


def write_methods(runs: Sequence[FinishedRun]) -> Methods:
    """A paragraph for each run. Those that another draws on come before it."""
    papers = [paper for run in runs for paper in get_analysis(run.analysis).papers]
    papers = list(dict.fromkeys(papers))
    notes = [n.text for run in runs for n in run.result.notes if n.severity == Severity.METHOD]
    paragraphs = [" ".join(_sentences(run, papers)) for run in runs]
    return Methods(paragraphs=paragraphs, papers=papers, notes=list(dict.fromkeys(notes)))


def _sentences(run: FinishedRun, papers: list[str]) -> Iterator[str]:
    analysis = get_analysis(run.analysis)
    yield from _input_sentences(run, analysis.takes)
    method = analysis.method(run.result.summary) if callable(analysis.method) else analysis.method
    if method:
        numbers = ", ".join(str(papers.index(paper) + 1) for paper in analysis.papers)
        yield f"{method.removesuffix('.')} [{numbers}]." if numbers else method
    if sha256 := run.provenance["model_sha256"]:
        yield f"The trained model had the SHA-256 {sha256[:12]}…"
    if parameters := _format_settings(run.parameters, analysis.parameters):
        yield f"The parameters were: {parameters}."
    settings = run.result.summary.get("settings", {})
    chosen = {name: value for name, value in settings.items() if run.parameters.get(name) is None}
    if automatic := _format_settings(chosen, analysis.parameters):
        yield f"These were set automatically: {automatic}."


def _input_sentences(run: FinishedRun, kind: str) -> Iterator[str]:
    inputs = run.provenance["inputs"]
    tool = f"Junctura {run.provenance['versions']['junctura']} ({run.analysis})"
    if not inputs:
        yield f"Calculations were made with {tool}."
        return
    count = run.result.summary.get(kind)
    rows = f"{count:,} {kind}" if isinstance(count, int) and count > 1 else kind
    names = ", ".join(f"“{given['dataset']}”" for given in inputs)
    where = " and ".join(map(str, parse_where(run.provenance["where"])))
    yield f"The {rows} of {names}{where and f' that had {where}'} were analysed with {tool}."
    if duplicates := run.result.summary.get("duplicates"):
        yield f"Repeats of a trace ({duplicates:,}) were left out, so that each counted once."
    for given in inputs:
        if read := _format_settings(given["read"], ReadOptions):
            whose = f" of “{given['dataset']}”" if len(inputs) > 1 else ""
            yield f"The files{whose} were read with {read}."


def _format_settings(values: Mapping[str, Any], model: type[BaseModel]) -> str:
    titles = {name: field.title for name, field in model.model_fields.items()}
    return "; ".join(
        _format_setting(titles.get(name) or format_key(name), format_exact(value))
        for name, value in values.items()
        if name not in _OMITTED_PARAMETERS and value not in (None, "", [], {})
    )


def _format_setting(title: str, value: str) -> str:
    """`Lead coupling (meV)` and 50 make "lead coupling = 50 meV"."""
    if title[1:2].islower() and not title.startswith(("Fermi", "Gauss")):
        title = title[0].lower() + title[1:]
    if value[-1].isdigit() and (parts := re.fullmatch(r"(.*) \((\S+)\)", title)):
        title, value = parts[1], f"{value} {parts[2]}"
    return f"{title}{' ' if title.endswith((' at', ' from', ' to')) else ' = '}{value}"
