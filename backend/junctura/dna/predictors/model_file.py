"""A predictor as a safetensors file."""

from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from junctura.core.chunks import Arrays
from junctura.core.errors import InputError
from junctura.core.model_files import ModelFormat
from junctura.dna.model import Condition, LadderModel
from junctura.dna.predictors.calibration import Calibration
from junctura.dna.predictors.descriptors import DescriptorEnsemble
from junctura.dna.predictors.model import Part, Predictor
from junctura.dna.predictors.physics import Physics
from junctura.learning.networks.window_network import WindowNetwork

FORMAT = ModelFormat("dna-predictor", version=1)
# The shipped model, for 20 conditions, is about 1 MB.
_LARGEST_BYTES = 100_000_000


def to_bytes(predictor: Predictor) -> bytes:
    about = {
        "architecture": predictor.architecture,
        "from_table": predictor.from_table,
        "probe": predictor.physics.probe,
        "tables": predictor.physics.ladder.tables(),
        "conditions": [[astuple(one) for one in part.conditions] for part in predictor.parts],
    }
    arrays = {
        f"{number}.{field.name}": getattr(holder, field.name)
        for number, part in enumerate(predictor.parts)
        for holder in (part.network, part.calibration)
        for field in fields(holder)
    }
    return FORMAT.to_bytes(about, arrays)


def load(path: Path) -> Predictor:
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError(f"{path.name} is too large to be the model of a `dna-train` run.")
    return FORMAT.load(path, _predictor)


def _predictor(about: dict[str, Any], arrays: Arrays) -> Predictor:
    if not about["conditions"]:
        raise ValueError("the model has no parts")

    def build(holder: Any, number: int) -> Any:
        return holder(*(arrays[f"{number}.{field.name}"] for field in fields(holder)))

    network = WindowNetwork if about["architecture"] == "series" else DescriptorEnsemble
    parts = tuple(
        Part(
            tuple(Condition(*values) for values in conditions),
            build(network, number),
            build(Calibration, number),
        )
        for number, conditions in enumerate(about["conditions"])
    )
    physics = Physics(LadderModel.from_tables(about["tables"]), about["probe"])
    return Predictor(parts, physics, bool(about["from_table"]))
