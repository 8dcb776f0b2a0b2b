"""What was done, in words for a paper's methods section."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from junctura.analyses.registry import get_analysis
from junctura.engine.conditions import parse_where
from junctura.engine.finished import FinishedRun
from junctura.engine.presentation import exact_text, label
from junctura.traces.options import ReadOptions

# These do not change the result, or are described by a sentence of their own.
_UNSTATED = ("device", "model")


class Methods(BaseModel):
    paragraphs: list[str]
    # In the order of their numbers in the text.
    papers: list[str]

    def text(self) -> str:
        numbered = (f"[{number}] {paper}\n" for number, paper in enumerate(self.papers, 1))
        return "\n\n".join([*self.paragraphs, "".join(numbered)])


def methods_of(runs: Sequence[FinishedRun]) -> Methods:
    """A paragraph for each run. Those that another draws on come before it."""
    papers = [paper for run in runs for paper in get_analysis(run.analysis).papers]
    papers = list(dict.fromkeys(papers))
    return Methods(paragraphs=[" ".join(_sentences(run, papers)) for run in runs], papers=papers)


def _sentences(run: FinishedRun, papers: list[str]) -> Iterator[str]:
    analysis, inputs = get_analysis(run.analysis), run.provenance["inputs"]
    names = ", ".join(f"“{given['dataset']}”" for given in inputs)
    subject = f"The {analysis.takes} of {names} were analysed" if inputs else "The work was done"
    yield f"{subject} with Junctura {run.provenance['versions']['junctura']} ({analysis.name})."
    for given in inputs:
        if read := _listed(given["read"], ReadOptions):
            whose = f" of “{given['dataset']}”" if len(inputs) > 1 else ""
            yield f"The files{whose} were read with {read}."
    if conditions := parse_where(run.provenance["where"]):
        yield f"Only {analysis.takes} with {' and '.join(map(str, conditions))} were taken."
    if isinstance(count := run.result.summary.get(analysis.takes), int):
        yield f"The number of {analysis.takes} was {count:,}."
    if analysis.method:
        numbers = ", ".join(str(papers.index(paper) + 1) for paper in analysis.papers)
        yield f"{analysis.method.removesuffix('.')} [{numbers}]." if numbers else analysis.method
    if sha256 := run.provenance["model_sha256"]:
        yield f"The model was a trained one (SHA-256 {sha256[:12]}…)."
    if parameters := _listed(run.parameters, analysis.parameters):
        yield f"The parameters were {parameters}."
    settings = run.result.summary.get("settings", {})
    chosen = {name: value for name, value in settings.items() if run.parameters.get(name) is None}
    if automatic := _listed(chosen, analysis.parameters):
        yield f"Chosen from the data were {automatic}."


def _listed(values: Mapping[str, Any], model: type[BaseModel]) -> str:
    titles = {name: field.title for name, field in model.model_fields.items()}
    return "; ".join(
        f"{_in_sentence(titles.get(name) or label(name))} = {exact_text(value)}"
        for name, value in values.items()
        if name not in _UNSTATED and value not in (None, "", [], {})
    )


def _in_sentence(title: str) -> str:
    """`Lead coupling` loses its capital; `GC content` and `Fermi energy` do not."""
    is_plain = title[1:2].islower() and not title.startswith(("Fermi", "Gauss"))
    return title[0].lower() + title[1:] if is_plain else title
