"""Van Veen et al.'s network: two convolutions with max-pooling, then two dense layers."""

from types import ModuleType
from typing import Any

_WIDTHS = (8, 16)
_DENSE = 32


def shapes() -> dict[str, tuple[int, ...]]:
    """Of each layer's weights, with the outputs first."""
    return {
        "convolution0": (_WIDTHS[0], 1, 3, 3),
        "convolution1": (_WIDTHS[1], _WIDTHS[0], 3, 3),
        "dense": (_DENSE, _WIDTHS[1]),
        "output": (2, _DENSE),
    }


def logits(torch: ModuleType, weights: dict[str, Any], images: Any) -> Any:
    """Of tunnelling and molecular, for `images` of (traces, rows, columns)."""
    layers = torch.nn.functional
    values = images[..., None].permute(0, 3, 1, 2)
    for name, is_last in (("convolution0", False), ("convolution1", True)):
        # With the channels last, pooling is several times as quick.
        kernel = weights[name].to(memory_format=torch.channels_last)
        values = layers.conv2d(values, kernel, weights[f"{name}_bias"], padding=1)
        # Pooled over the whole image, a plateau counts at levels that training never showed.
        values = layers.max_pool2d(values, values.shape[2:] if is_last else 2).relu()
    values = layers.linear(values.flatten(1), weights["dense"], weights["dense_bias"]).relu()
    return layers.linear(values, weights["output"], weights["output_bias"])
