"""Two runs side by side, or two conditions of one."""

from typing import Any

import polars as pl
from pydantic import BaseModel, Field

from junctura.core.errors import InputError
from junctura.core.json_text import plain_json
from junctura.engine.results import FinishedRun
from junctura.reporting import differences, presentation
from junctura.services.access import Request
from junctura.services.datasets.identities import load_fingerprints
from junctura.services.runs import submission as runs
from junctura.services.runs.selections import dataset_rows, input_readings
from junctura.services.site import Site
from junctura.store.tables import User
from junctura.traces.identity.matching import match_traces


class DifferencesRequest(Request):
    other: str = Field(description="The second run. For DNA, it may be the same one.")
    first: str | None = Field(None, description="For DNA, one of the first run's `conditions`.")
    second: str | None = None


class Differences(BaseModel):
    settings: list[tuple[str, str, str]] = Field(description="Those that differ: name and values.")
    conditions: list[list[str]] = Field([], description="For DNA, what each run offers.")
    chosen: list[str] = []
    headline: str = ""
    sections: list[presentation.Section] = []
    figure: dict[str, Any] | None = None
    caption: str = ""


def compare_runs(site: Site, user: User, run_id: str, request: DifferencesRequest) -> Differences:
    ids = run_id, request.other
    first, second = finished = [runs.open_result(site, user, each) for each in ids]
    answer = Differences(settings=differences.differing_settings(first, second))
    offered = [differences.dna_conditions(run.result.table) for run in finished]
    if all(offered):
        answer.conditions = [list(each) for each in offered]
        answer.chosen = _choose_conditions(
            answer.conditions, request, same_run=run_id == request.other
        )
    elif not all({"class", "trace"} <= set(run.result.table.columns) for run in finished):
        return answer
    try:
        if all(offered):
            comparison = _compare_conductances(finished, offered, answer.chosen)
        else:
            one, other = (
                _fingerprinted_classes(site, user, *pair)
                for pair in zip(ids, finished, strict=True)
            )
            partners = pl.Series("partner", match_traces(one, other))
            both = one.with_columns(partners).join(
                other.with_columns(partner=pl.int_range(pl.len())), on="partner", how="full"
            )
            comparison = differences.compare_classes(both["class"], both["class_right"])
    except InputError as error:
        # The settings are still worth seeing.
        return answer.model_copy(update={"headline": str(error)})
    answer.headline, answer.caption = comparison.summary["headline"], comparison.caption
    answer.sections = presentation.sections(comparison.summary, "Agreement")
    answer.figure = plain_json(comparison.figure)
    return answer


def _choose_conditions(
    offered: list[list[str]], request: DifferencesRequest, same_run: bool
) -> list[str]:
    """By default, a condition that two runs share; or the first and last of one run."""
    shared = [] if same_run else [words for words in offered[0] if words in offered[1]]
    usual = [shared[0]] * 2 if shared else [offered[0][0], offered[1][-1]]
    chosen = [request.first or usual[0], request.second or usual[1]]
    for words, known in zip(chosen, offered, strict=True):
        if words not in known:
            raise InputError(f"There is no condition {words[:80]!r}. One is {known[0]!r}.")
    return chosen


def _compare_conductances(
    finished: list[FinishedRun], offered: list[dict[str, dict[str, float]]], chosen: list[str]
) -> differences.Comparison:
    parts = [set(words.split(", ")) for words in chosen]
    sides = {}
    for side, run, conditions, words in zip(
        ("first", "second"), finished, offered, chosen, strict=True
    ):
        own = [part for part in words.split(", ") if part not in parts[0] & parts[1]]
        sides[", ".join([side, *own])] = run.result.table.filter(True, **conditions[words])
    return differences.compare_conductances(sides)


def _fingerprinted_classes(site: Site, user: User, run_id: str, run: FinishedRun) -> pl.DataFrame:
    """With fingerprints, since two readings may number it differently."""
    parts = []
    for label, reading in input_readings(site, user, run_id, "view").items():
        own = dataset_rows(run.result.without_duplicates().table, label)
        own = own.filter(pl.col("trace").is_unique())
        parts.append(load_fingerprints(site, reading)[own["trace"]].with_columns(own["class"]))
    if not parts:
        raise InputError("One of the runs took no dataset, so they share no traces.")
    return pl.concat(parts, how="vertical_relaxed")
