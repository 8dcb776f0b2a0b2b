"""A network trained on per-trace histograms, as a safetensors file."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from junctura.core.errors import InputError, check_format
from junctura.learning.classifier import Classifier
from junctura.learning.components import Floats

_KIND = "trace-histogram-network"
_FORMAT = 1


@dataclass(frozen=True)
class TraceNetwork:
    # Takes a trace's counts between `log_g_edges`, and gives the second class's probability.
    classifier: Classifier
    log_g_edges: Floats
    classes: tuple[str, ...]
    # The distance that one count stands for; None without a distance axis.
    step_nm: float | None
    # Where the traces were ended: the fields of `traces.kernels.Levels`.
    levels: dict[str, float | bool]

    def to_bytes(self) -> bytes:
        about = {"classes": self.classes, "step_nm": self.step_nm, "levels": self.levels}
        # One entry, since safetensors writes several in no fixed order.
        metadata = {"junctura": json.dumps({"kind": _KIND, "format": _FORMAT} | about)}
        arrays = self.classifier.arrays() | {"log_g_edges": self.log_g_edges}
        # safetensors would silently write the wrong numbers for a strided view.
        return save({name: np.ascontiguousarray(each) for name, each in arrays.items()}, metadata)

    @classmethod
    def load(cls, path: Path) -> "TraceNetwork":
        wrong = f"{path.name} is not a trace network. Use the model.safetensors of a `pca-nn` run."
        try:
            with safe_open(path, framework="numpy") as file:
                about, arrays = json.loads(file.metadata()["junctura"]), file.get_tensors()
            if about["kind"] != _KIND:
                raise InputError(wrong)
            check_format(path.name, about["format"], _FORMAT)
            edges, classes = arrays.pop("log_g_edges"), tuple(about["classes"])
            return cls(Classifier(**arrays), edges, classes, about["step_nm"], about["levels"])
        except (SafetensorError, json.JSONDecodeError, KeyError, TypeError):
            raise InputError(wrong) from None
