"""A predictor as a safetensors file."""

import json
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from junctura.core.errors import InputError, check_format
from junctura.dna.model import Condition, LadderModel
from junctura.dna.predictors.calibration import Calibration
from junctura.dna.predictors.descriptors import DescriptorEnsemble
from junctura.dna.predictors.model import Part, Predictor
from junctura.dna.predictors.physics import Physics
from junctura.learning.window_network import WindowNetwork

FORMAT = 1
_KIND = "dna-predictor"
# The shipped model, for 20 conditions, is about 1 MB.
_LARGEST_BYTES = 100_000_000


def to_bytes(predictor: Predictor) -> bytes:
    about = {
        "kind": _KIND,
        "format": FORMAT,
        "architecture": predictor.architecture,
        "from_table": predictor.from_table,
        "probe": predictor.physics.probe,
        "tables": predictor.physics.ladder.tables(),
        "conditions": [[astuple(one) for one in part.conditions] for part in predictor.parts],
    }
    arrays = {
        f"{number}.{field.name}": np.ascontiguousarray(getattr(holder, field.name))
        for number, part in enumerate(predictor.parts)
        for holder in (part.network, part.calibration)
        for field in fields(holder)
    }
    return save(arrays, {"junctura": json.dumps(about)})


def load(path: Path) -> Predictor:
    wrong = "`model` is not a DNA predictor. Use the model.safetensors of a `dna-train` run."
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError(wrong)
    try:
        with safe_open(path, framework="numpy") as file:
            about = json.loads(file.metadata()["junctura"])
            if about["kind"] != _KIND:
                raise InputError(wrong)
            check_format("The model", about["format"], FORMAT)
            return _predictor(about, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except InputError:
        raise
    except (SafetensorError, LookupError, TypeError, ValueError):
        raise InputError(wrong) from None


def _predictor(about: dict[str, Any], arrays: dict[str, Any]) -> Predictor:
    if not about["conditions"] or not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("the model is damaged")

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
