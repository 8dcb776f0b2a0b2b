"""Curves for a figure's `data`, and lines and bands for its `shapes`."""

from typing import Any

from junctura.core.arrays import AnyArray, FloatArray
from junctura.plotting import style


def line_curve(x: Any, y: Any, name: str | None = None, **line: Any) -> dict[str, Any]:
    """`line` is Plotly's: `color`, `width`, `dash`. Add other settings with `|`."""
    curve = {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": line}
    return curve if name is None else curve | {"name": name}


def marker_curve(x: Any, y: Any, name: str | None = None, **marker: Any) -> dict[str, Any]:
    """`marker` is Plotly's: `color`, `size`, `opacity`. Add other settings with `|`."""
    points = {"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": marker}
    return points if name is None else points | {"name": name}


def heatmap(x: Any, y: Any, z: Any, **settings: Any) -> dict[str, Any]:
    return {"type": "heatmap", "x": x, "y": y, "z": z, **settings}


def histogram_curve(
    name: str, x: FloatArray, y: FloatArray, color: str, hover_x: str
) -> dict[str, Any]:
    """A histogram as a shaded curve, through which others show."""
    red, green, blue = bytes.fromhex(color.removeprefix("#"))
    name = style.plain_text(name)
    return line_curve(x.round(5), y.round(4), name, shape="hvh", width=1.3, color=color) | {
        "fill": "tozeroy",
        "fillcolor": f"rgba({red},{green},{blue},0.18)",
        "hovertemplate": hover_x + ": %{y:.3g}",
    }


def density_heatmap(z: AnyArray, zmax: float, **settings: Any) -> dict[str, Any]:
    scale = {"zmin": 0, "zmax": zmax, "colorscale": style.DENSITY_SCALE}
    return {"type": "heatmap", "z": z, **scale, **settings}


def colorbar(title: str, **settings: Any) -> dict[str, Any]:
    return {
        "thickness": 12,
        "outlinewidth": 0,
        "title": {"text": title, "side": "right"},
    } | settings


def vertical_line(x: float, **line: Any) -> dict[str, Any]:
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line}


def horizontal_line(y: float, **line: Any) -> dict[str, Any]:
    return {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, "line": line}


def vertical_band(x0: float, x1: float, **shape: Any) -> dict[str, Any]:
    return vertical_line(x0, width=0) | {"type": "rect", "x1": x1, **shape}


def diagonal_line(values: FloatArray, **line: Any) -> dict[str, Any]:
    """y = x, reaching a little beyond all of `values`."""
    low, high = float(values.min()) - 0.2, float(values.max()) + 0.2
    return {"type": "line", "x0": low, "y0": low, "x1": high, "y1": high, "line": line}
