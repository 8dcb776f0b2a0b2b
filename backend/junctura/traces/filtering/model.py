"""A tunnelling filter, as a safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from junctura.core.arrays import (
    NamedArrays,
)
from junctura.core.model_files import ModelFormat
from junctura.learning.networks import convolutional
from junctura.learning.networks.convolutional import Logits, Weights, initial_weights
from junctura.traces.filtering import inputs as outlines
from junctura.traces.filtering.inputs import InputKind

SHIPPED = Path(__file__).with_name("shipped.safetensors")
# As in the paper, a trace is dropped only if it is at least this likely to be tunnelling.
THRESHOLD = 0.6


_FORMAT = ModelFormat("tunnelling-filter", version=2)
_SHAPES = {
    "outlines": convolutional.outline_shapes(outlines.CELLS, outlines.CHANNELS, outlines.SCALARS),
    "images": convolutional.image_shapes(),
}


@dataclass(frozen=True)
class FilterModel:
    takes: InputKind
    weights: Weights
    # Completes "trained on …".
    trained_on: str = ""
    # The share of tunnelling traces, unseen in training, that it kept.
    false_alarm_share: float = 0.0
    input_version: int = outlines.INPUT_VERSION

    @classmethod
    def untrained(cls, takes: InputKind, seed: int) -> "FilterModel":
        return cls(takes, initial_weights(_SHAPES[takes], seed))

    @property
    def logits(self) -> Logits:
        return (
            convolutional.outline_logits if self.takes == "outlines" else convolutional.image_logits
        )

    def to_bytes(self) -> bytes:
        about = {name: value for name, value in vars(self).items() if name != "weights"}
        return _FORMAT.to_bytes(about, self.weights)

    @classmethod
    def load(cls, path: Path | None = None) -> "FilterModel":
        """With no path, the shipped model."""
        return _FORMAT.load(path or SHIPPED, cls._from_file)

    @classmethod
    def _from_file(cls, about: dict[str, Any], weights: NamedArrays) -> "FilterModel":
        version = about["input_version"] if about["format"] > 1 else 1
        origin, false_alarm_share = str(about["trained_on"]), about["false_alarm_share"]
        model = cls(about["takes"], weights, origin, false_alarm_share, version)
        shaped = _layout(weights) == _layout(cls.untrained(model.takes, 0).weights)
        if not shaped or not 0 <= false_alarm_share <= 1 or not 1 <= version <= about["format"]:
            raise ValueError("the arrays do not form a filter")
        return model


def _layout(weights: Weights) -> dict[str, object]:
    return {name: (each.shape, each.dtype) for name, each in weights.items()}
