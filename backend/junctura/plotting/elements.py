from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.plotting import style


def histogram_curve(
    name: str, x: NDArray[np.floating], y: NDArray[np.floating], color: str, hover_x: str
) -> dict[str, Any]:
    """A histogram as a shaded curve, through which others show."""
    red, green, blue = bytes.fromhex(color.removeprefix("#"))
    return {
        "type": "scatter",
        "mode": "lines",
        "name": style.plain_text(name),
        "x": x.round(5),
        "y": y.round(4),
        "line": {"shape": "hvh", "width": 1.3, "color": color},
        "fill": "tozeroy",
        "fillcolor": f"rgba({red},{green},{blue},0.18)",
        "hovertemplate": hover_x + ": %{y:.3g}",
    }
