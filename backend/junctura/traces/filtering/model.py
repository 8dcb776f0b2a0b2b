"""A tunnelling filter, as a safetensors file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from junctura.core.errors import InputError, check_format
from junctura.learning import image_network, outline_network
from junctura.learning.two_classes import Logits, Weights, first_weights
from junctura.traces.filtering import outlines

SHIPPED = Path(__file__).with_name("shipped.safetensors")
# As in the paper, a trace is dropped only if it is at least this likely to be tunnelling.
THRESHOLD = 0.6

# What a network takes: `outlines` as the shipped one does, or `images` as in the paper.
Takes = Literal["outlines", "images"]

_KIND = "tunnelling-filter"
_FORMAT = 1
_SHAPES = {
    "outlines": outline_network.shapes(outlines.CELLS, outlines.CHANNELS, outlines.SCALARS),
    "images": image_network.shapes(),
}


@dataclass(frozen=True)
class FilterModel:
    takes: Takes
    weights: Weights
    # Completes "trained on …".
    trained_on: str = ""
    # The share of tunnelling traces, unseen in training, that it kept.
    false_alarm_share: float = 0.0

    @classmethod
    def untrained(cls, takes: Takes, seed: int) -> "FilterModel":
        return cls(takes, first_weights(_SHAPES[takes], seed))

    @property
    def logits(self) -> Logits:
        return outline_network.logits if self.takes == "outlines" else image_network.logits

    def to_bytes(self) -> bytes:
        about = {name: value for name, value in vars(self).items() if name != "weights"}
        about |= {"kind": _KIND, "format": _FORMAT}
        return save(self.weights, {"junctura": json.dumps(about)})

    @classmethod
    def load(cls, path: Path | None = None) -> "FilterModel":
        """With no path, the shipped model."""
        path = path or SHIPPED
        refusal = f"{path.name} is not a tunnelling filter. Use the model of a `train-filter` run."
        try:
            with safe_open(path, framework="numpy") as file:
                about, weights = json.loads(file.metadata()["junctura"]), file.get_tensors()
            if about["kind"] != _KIND:
                raise InputError(refusal)
            check_format(path.name, about["format"], _FORMAT)
            model = cls(
                about["takes"], weights, str(about["trained_on"]), about["false_alarm_share"]
            )
            whole = _layout(weights) == _layout(cls.untrained(model.takes, 0).weights)
            whole &= 0 <= model.false_alarm_share <= 1
        except (SafetensorError, json.JSONDecodeError, KeyError, TypeError):
            raise InputError(refusal) from None
        if not whole or not all(np.isfinite(each).all() for each in weights.values()):
            raise InputError(f"{path.name} is damaged. Copy it again, or train it again.")
        return model


def _layout(weights: Weights) -> dict[str, object]:
    return {name: (each.shape, each.dtype) for name, each in weights.items()}
