"""The shipped filter's network: strided convolutions along a trace, then two dense layers.

It uses only what NumPy and torch spell alike, so it trains in torch and runs in either.
"""

from itertools import pairwise
from types import ModuleType
from typing import Any

_WIDTHS = (32, 48, 64, 64)
_DENSE = 64
# Each convolution sees four places, and halves their number.
_KERNEL = 4


def shapes(cells: int, channels: int, scalars: int) -> dict[str, tuple[int, ...]]:
    """Of each layer's weights, with the outputs first."""
    layers = {
        f"convolution{number}": (after, _KERNEL * before)
        for number, (before, after) in enumerate(pairwise((channels, *_WIDTHS)))
    }
    flat = (cells >> len(_WIDTHS)) * _WIDTHS[-1]
    return layers | {
        "scale": (_WIDTHS[0], scalars),
        "dense": (_DENSE, flat + scalars),
        "output": (2, _DENSE),
    }


def logits(library: ModuleType, weights: dict[str, Any], cells: Any, scalars: Any) -> Any:
    """Of tunnelling and molecular, for `cells` of (traces, places, channels)."""

    def layer(name: str, inputs: Any) -> Any:
        outputs = inputs @ weights[name].T
        outputs += weights[f"{name}_bias"]
        return outputs

    count = len(cells)
    for number in range(len(_WIDTHS)):
        padded = library.concatenate([cells[:, :1], cells, cells[:, -1:]], axis=1)
        pairs = padded.reshape(count, -1, 2 * cells.shape[2])
        patches = library.concatenate([pairs[:, :-1], pairs[:, 1:]], axis=2)
        cells = layer(f"convolution{number}", patches.reshape(-1, patches.shape[2]))
        cells = cells.reshape(count, -1, cells.shape[1])
        if number == 0:
            cells = cells + layer("scale", scalars)[:, None]
        cells = _rectified(cells)
    flat = library.concatenate([cells.reshape(count, -1), scalars], axis=1)
    return layer("output", _rectified(layer("dense", flat)))


def _rectified(values: Any) -> Any:
    return values.relu() if hasattr(values, "relu") else values.clip(0, None, out=values)
