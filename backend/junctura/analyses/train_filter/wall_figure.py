"""The wall: each group's 2D histogram as a tile, framed in the colour of its label."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.base import Result
from junctura.analyses.shared.figures.filtering import KIND_COLORS
from junctura.plotting import style
from junctura.plotting.style import PlotlyFigure

_COLORS = KIND_COLORS | {"skip": style.PALETTE[4]}
# Empty bins between tiles.
_GAP = 3


def wall_figure(result: Result) -> PlotlyFigure:
    """`layout.meta` says where each tile lies, for the page's own wall."""
    arrays = result.arrays
    images, far = _cropped(arrays["wall_images"], *arrays["wall_ranges"][0])
    count, rows, columns = images.shape
    across = min(max(math.ceil(count**0.5), 6), 12)
    down = math.ceil(count / across)
    mosaic = np.zeros((down * (rows + _GAP), across * (columns + _GAP)), np.int64)
    tiles: list[dict[str, Any]] = []
    for number, image in enumerate(images):
        top, left = number // across * (rows + _GAP), number % across * (columns + _GAP)
        mosaic[top : top + rows, left : left + columns] = 99 * np.sqrt(image[::-1].clip(max=1))
        tiles.append(
            {
                "group": number + 1,
                "traces": int(arrays["wall_sizes"][number]),
                "label": str(arrays["wall_labels"][number]),
                "suggested": str(arrays["wall_suggested"][number]),
                "score": round(float(arrays["wall_scores"][number]), 2),
                "top": top,
                "left": left,
            }
        )
    heatmap = {"type": "heatmap", "z": mosaic, "zmin": 0, "zmax": 99, "hoverinfo": "skip"}
    keys = [
        {"type": "scatter", "mode": "lines", "x": [None], "y": [None], "name": name}
        | {"line": {"color": color, "width": 3}}
        for name, color in _COLORS.items()
    ]
    (near, _), (low, high) = arrays["wall_ranges"]
    unit = result.summary["settings"]["distance_unit"]
    scale = (
        f"Each tile: {near:.3g} to {far:.3g} {unit} across, log(G/G₀) from {low:.0f} to {high:.1f}"
    ).replace("-", "−")
    bare = {"showticklabels": False, "showgrid": False, "showline": False, "ticks": ""}
    return style.figure(
        [heatmap | {"colorscale": style.DENSITY_SCALE, "showscale": False}, *keys],
        xaxis=style.axis(scale, range=[-1, mosaic.shape[1] - _GAP], **bare),
        yaxis=style.axis("", range=[len(mosaic) - _GAP, -1], **bare),
        shapes=[_frame(tile, rows, columns) for tile in tiles],
        annotations=[_title(tile, columns) for tile in tiles],
        height=90 + 88 * down,
        margin={"l": 8, "r": 8, "t": 36, "b": 36},
        meta={"tiles": tiles, "rows": rows, "columns": columns, "colors": _COLORS, "scale": scale},
    )


def _cropped(images: NDArray[Any], near: float, far: float) -> tuple[NDArray[Any], float]:
    """Without the distances that hardly any group reaches."""
    columns = images.shape[2]
    reached = np.flatnonzero(images.sum(axis=1).mean(axis=0) > 0.02)
    kept = int(np.clip(reached.max(initial=0) + 2, columns // 2, columns))
    return images[:, :, :kept], near + (far - near) * kept / columns


def _frame(tile: dict[str, Any], rows: int, columns: int) -> dict[str, Any]:
    x, y = tile["left"] - 0.5, tile["top"] - 0.5
    dash = "dot" if tile["label"] == "skip" else "solid"
    line = {"color": _COLORS[tile["label"]], "width": 2, "dash": dash}
    return {"type": "rect", "x0": x, "x1": x + columns, "y0": y, "y1": y + rows, "line": line}


def _title(tile: dict[str, Any], columns: int) -> dict[str, Any]:
    return {
        "x": tile["left"] + columns - 0.7,
        "y": tile["top"] - 0.3,
        "xanchor": "right",
        "yanchor": "top",
        "text": f"<b>{tile['group']}</b> ({tile['traces']:,})",
        "showarrow": False,
        "font": {"size": 10},
    }
