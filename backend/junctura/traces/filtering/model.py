"""A tunnelling filter, as a safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from junctura.core.arrays import NamedArrays
from junctura.core.model_files import ModelFormat
from junctura.learning.networks import convolutional
from junctura.learning.networks.convolutional import Logits, Weights, initial_weights
from junctura.traces.filtering.inputs import CELLS, CHANNELS, INPUT_VERSION, SCALARS, InputKind

SHIPPED = Path(__file__).with_name("shipped.safetensors")
# As in the paper, a trace is dropped only if it is at least this likely to be tunnelling.
THRESHOLD = 0.6

_FORMAT = ModelFormat("tunnelling-filter", version=2)
_SHAPES = {
    "outlines": convolutional.outline_shapes(CELLS, CHANNELS, SCALARS),
    "images": convolutional.image_shapes(),
}


@dataclass(frozen=True)
class FilterModel:
    """A network that tells molecular traces from tunnelling, with what it was trained on."""

    takes: InputKind
    weights: Weights
    trained_on: str = ""  # Completes "trained on …".
    # The share of tunnelling traces, unseen in training, that it kept.
    false_alarm_share: float = 0.0
    input_version: int = INPUT_VERSION

    @classmethod
    def untrained(cls, takes: InputKind, seed: int) -> "FilterModel":
        return cls(takes, initial_weights(_SHAPES[takes], seed))

    @property
    def logits(self) -> Logits:
        takes_images = self.takes == "images"
        return convolutional.image_logits if takes_images else convolutional.outline_logits

    def to_bytes(self) -> bytes:
        metadata = {name: value for name, value in vars(self).items() if name != "weights"}
        return _FORMAT.to_bytes(metadata, self.weights)

    @classmethod
    def load(cls, path: Path | None = None) -> "FilterModel":
        """Reads a filter, such as `train-filter` writes.

        Parameters
        ----------
        path : Path, optional
            A safetensors file. By default, the filter that ships with the package.

        Returns
        -------
        FilterModel

        Examples
        --------
        >>> FilterModel.load().takes
        'outlines'
        """
        return _FORMAT.load(path or SHIPPED, cls._from_file)

    @classmethod
    def _from_file(cls, metadata: dict[str, Any], weights: NamedArrays) -> "FilterModel":
        version = metadata["input_version"] if metadata["format"] > 1 else 1
        origin, false_alarm_share = str(metadata["trained_on"]), metadata["false_alarm_share"]
        model = cls(metadata["takes"], weights, origin, false_alarm_share, version)
        has_layout = _layout(weights) == _layout(cls.untrained(model.takes, 0).weights)
        is_in_range = 0 <= false_alarm_share <= 1 and 1 <= version <= metadata["format"]
        if not (has_layout and is_in_range):
            raise ValueError("the arrays do not form a filter")
        return model


def _layout(weights: Weights) -> dict[str, object]:
    return {name: (each.shape, each.dtype) for name, each in weights.items()}
