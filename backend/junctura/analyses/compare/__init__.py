"""Datasets or classes side by side: histograms, levels, decay with length, and agreement."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from junctura.analyses.base import (
    ADVANCED,
    Analysis,
    Context,
    Example,
    Result,
    Role,
    Selection,
    Shortcut,
)
from junctura.analyses.compare.figures import figures
from junctura.analyses.shared.papers import LEVELS_METHOD
from junctura.analyses.shared.parameters import PeakParameters

_LENGTH = re.compile(
    r"(?P<group>[^=;\n]+?)[=:] *+(?P<length>-?\d*+[.,]?\d*+) *+(nm)?([;,\r\n]\s*|$)"
)


class CompareParameters(PeakParameters):
    column: str = Field(
        "dataset",
        min_length=1,
        title="Compare by",
        description="A column of classes or labels. `dataset` compares the datasets, or else the "
        "folders or files of one.",
    )
    against: str | None = Field(
        None,
        title="Agreement with",
        description="A second column of classes, to be set against the first.",
    )
    lengths: dict[str, Annotated[float, Field(ge=0, le=1e4)]] | None = Field(
        None,
        title="Molecular lengths",
        description="For the decay constant, such as `C6=0.9; C8=1.15; C10=1.4`. A blank has none.",
    )
    length_unit: Literal["nm", "unit"] = Field(
        "nm",
        title="Lengths are in",
        description="`unit` counts repeat units, such as methylene groups or rings.",
        json_schema_extra=ADVANCED,
    )

    @field_validator("lengths", mode="before")
    @classmethod
    def _lengths_from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if len(text := value.strip()) > 5000:
            raise ValueError("this is too long for a list of lengths")
        if text.startswith("{"):
            return json.loads(text)
        lengths, place = {}, 0
        while place < len(text):
            if not (match := _LENGTH.match(text, place)):
                raise ValueError(f"cannot read {text[place:][:40]!r}. Write `C6=0.9; C8=1.15`")
            if (group := match["group"].strip()) in lengths:
                raise ValueError(f"{group!r} is given twice")
            lengths[group], place = match["length"].replace(",", "."), match.end()
        return lengths


def compute(selection: Selection, parameters: CompareParameters, context: Context) -> Result:
    from junctura.analyses.compare.result import result_of

    return result_of(selection, parameters, context.progress)


def _method(summary: dict[str, Any]) -> str:
    if "levels" in summary:
        return (
            f"Each group's conductance histogram was normalised per trace. {LEVELS_METHOD} "
            "Of several levels, the same step was taken in each group, by preference the highest "
            "well-populated one. Errors were added in quadrature for "
            "differences. Where molecular lengths were given, its ln G was fitted against length "
            "by weighted least squares, allowing for scatter among the molecules."
        )
    return (
        "Each group's conductance histogram was normalised per trace, and its peaks were fitted "
        "with Gaussians in log G over a tunnelling background. Standard errors came from a "
        "jackknife over batches of consecutive traces, and were added in quadrature for "
        "differences. Where molecular lengths were given, ln G of each main peak was fitted "
        "against length by weighted least squares, allowing for scatter among the molecules."
    )


ANALYSIS = Analysis(
    name="compare",
    title="Compare",
    description="Overlays datasets or classes per trace, and gives the differences of their "
    "levels, the decay with molecular length, and the agreement between two classifications.",
    takes="traces",
    parameters=CompareParameters,
    compute=compute,
    example=Example({"column": "kind"}),
    figures=figures,
    method=_method,
    shortcut=Shortcut(Role.COMPARE_GROUPS, "Compare these classes"),
)
