"""The figures of `train-filter`: the wall of groups, learning curves and scores."""

import math
from collections.abc import Iterator
from typing import Any, TypedDict

import numpy as np

from junctura.analyses.base import Figure, Result
from junctura.analyses.shared.figures.filtering import KIND_COLORS, filter_figures
from junctura.analyses.train_filter.schema import BaselineRow, MoleculeRow, TrainSummary
from junctura.core.arrays import AnyArray, Float64Array
from junctura.plotting import style
from junctura.plotting.elements import density_heatmap, line_curve
from junctura.plotting.style import PlotlyFigure

_LABEL_COLORS = KIND_COLORS | {"skip": style.PALETTE[4]}
_TILE_GAP_BINS = 3


class Tile(TypedDict):
    """A group on the wall. The page reads these to draw its own."""

    group: int
    traces: int
    label: str
    suggested: str
    score: float
    top: int
    left: int


def figures(result: Result[TrainSummary]) -> list[Figure]:
    return [*_training_figures(result), *filter_figures(result)]


def _training_figures(result: Result[TrainSummary]) -> Iterator[Figure]:
    if "wall_images" in result.arrays:
        yield Figure(
            "wall",
            "The groups and their labels",
            "Each group's 2D histogram, with its number and size. A plateau is a level band, and "
            "tunnelling a falling one. Mixed groups are skipped. `labels` changes any of them.",
            lambda _: _wall(result),
            wide=True,
            widget="label_wall",
        )
    yield Figure(
        "learning-curves",
        "Learning curves",
        "On balanced samples, after each epoch. A validation loss that rises while the training "
        "loss falls is over-fitting: use fewer epochs.",
        lambda _: _learning_curves(result.arrays["learning_curves"]),
    )
    if molecules := result.summary["leave_one_molecule_out"]:
        yield Figure(
            "leave-one-out",
            "Each molecule, left out of training",
            "Scored by a network that was trained on the other molecules alone.",
            lambda _: _left_out(molecules),
        )
    if ratios := result.summary["comparison"]:
        yield Figure(
            "comparison",
            "Against k-means and a Gaussian mixture",
            "Unseen traces, mixed at each ratio. The score is the mean of both classes' "
            "accuracies, so 50% is chance at any ratio.",
            lambda _: _comparison(ratios),
        )


def _marked_line(name: str, x: Any, y: Any, number: int) -> dict[str, Any]:
    curve = line_curve(x, y, name, color=style.nth_color(number), width=1.5)
    return curve | {"mode": "lines+markers"}


def _learning_curves(curves: Float64Array) -> PlotlyFigure:
    """`curves` is (epochs, training or validation, loss or accuracy)."""
    epochs, lines = np.arange(1, len(curves) + 1), []
    for number, name in enumerate(("training", "validation")):
        losses, accuracies = curves[:, number].T
        group = {"legendgroup": name, "marker": {"size": 5}}
        lines += [
            _marked_line(name, epochs, (100 * accuracies).round(2), number)
            | group
            | {"yaxis": "y2"},
            _marked_line(name, epochs, losses.round(5), number) | group | {"showlegend": False},
        ]
    return style.figure(
        lines,
        xaxis=style.axis("Epoch"),
        yaxis=style.axis("Cross-entropy", domain=[0, 0.46], rangemode="tozero"),
        yaxis2=style.axis("Accuracy (%)", domain=[0.54, 1]),
    )


def _left_out(rows: list[MoleculeRow]) -> PlotlyFigure:
    names = [style.plain_text(row["molecule"]) for row in rows]
    kept = [row["molecular_kept_percent"] for row in rows]
    removed = [row["tunnelling_removed_percent"] for row in rows]
    bars = [
        {"type": "bar", "name": f"{kind} {outcome}", "x": names, "y": y}
        | {"marker": {"color": KIND_COLORS[kind]}, "texttemplate": "%{y:.1f}"}
        for kind, outcome, y in [("molecular", "kept", kept), ("tunnelling", "removed", removed)]
    ]
    return style.figure(
        bars,
        xaxis=style.axis("Molecule left out", type="category"),
        yaxis=style.axis("Traces (%)", range=[0, 100]),
    )


def _comparison(rows: list[BaselineRow]) -> PlotlyFigure:
    ratios = [row["tunnelling_per_molecular"] for row in rows]
    scores = {
        "network": [row["network_percent"] for row in rows],
        "k-means": [row["k_means_percent"] for row in rows],
        "Gaussian mixture": [row["gaussian_mixture_percent"] for row in rows],
    }
    return style.figure(
        [_marked_line(name, ratios, y, number) for number, (name, y) in enumerate(scores.items())],
        xaxis=style.axis(
            "Molecular : tunnelling", tickvals=ratios, ticktext=[f"1:{n}" for n in ratios]
        ),
        yaxis=style.axis("Balanced accuracy (%)", range=[48, 102]),
    )


def _wall(result: Result[TrainSummary]) -> PlotlyFigure:
    """Each group's 2D histogram as a tile, framed in the colour of its label."""
    arrays = result.arrays
    images, far = _crop(arrays["wall_images"], *arrays["wall_ranges"][0])
    count, rows, columns = images.shape
    across = min(max(math.ceil(count**0.5), 6), 12)
    down = math.ceil(count / across)
    mosaic = np.zeros(
        (down * (rows + _TILE_GAP_BINS), across * (columns + _TILE_GAP_BINS)), np.int64
    )
    tiles: list[Tile] = []
    for number, image in enumerate(images):
        top, left = (
            number // across * (rows + _TILE_GAP_BINS),
            number % across * (columns + _TILE_GAP_BINS),
        )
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
    legend_entries = [
        line_curve([None], [None], name, color=color, width=3)
        for name, color in _LABEL_COLORS.items()
    ]
    (near, _), (low, high) = arrays["wall_ranges"]
    unit = result.summary["settings"]["distance_unit"]
    scale = (
        f"Each tile: {near:.3g} to {far:.3g} {unit} across, log(G/G₀) from {low:.0f} to {high:.1f}"
    ).replace("-", "−")
    bare = {"showticklabels": False, "showgrid": False, "showline": False, "ticks": ""}
    return style.figure(
        [density_heatmap(mosaic, 99, hoverinfo="skip", showscale=False), *legend_entries],
        xaxis=style.axis(scale, range=[-1, mosaic.shape[1] - _TILE_GAP_BINS], **bare),
        yaxis=style.axis("", range=[len(mosaic) - _TILE_GAP_BINS, -1], **bare),
        shapes=[_tile_frame(tile, rows, columns) for tile in tiles],
        annotations=[_tile_title(tile, columns) for tile in tiles],
        height=90 + 88 * down,
        margin={"l": 8, "r": 8, "t": 36, "b": 36},
        meta={
            "tiles": tiles,
            "rows": rows,
            "columns": columns,
            "colors": _LABEL_COLORS,
            "scale": scale,
        },
    )


def _crop(images: AnyArray, near: float, far: float) -> tuple[AnyArray, float]:
    """Without the distances that hardly any group reaches."""
    columns = images.shape[2]
    reached = np.flatnonzero(images.sum(axis=1).mean(axis=0) > 0.02)
    kept = int(np.clip(reached.max(initial=0) + 2, columns // 2, columns))
    return images[:, :, :kept], near + (far - near) * kept / columns


def _tile_frame(tile: Tile, rows: int, columns: int) -> dict[str, Any]:
    x, y = tile["left"] - 0.5, tile["top"] - 0.5
    dash = "dot" if tile["label"] == "skip" else "solid"
    line = {"color": _LABEL_COLORS[tile["label"]], "width": 2, "dash": dash}
    return {"type": "rect", "x0": x, "x1": x + columns, "y0": y, "y1": y + rows, "line": line}


def _tile_title(tile: Tile, columns: int) -> dict[str, Any]:
    text = f"<b>{tile['group']}</b> ({tile['traces']:,})"
    x, y = tile["left"] + columns - 0.7, tile["top"] - 0.3
    corner = {"x": x, "y": y, "xanchor": "right", "yanchor": "top"}
    return corner | {"text": text, "showarrow": False, "font": {"size": 10}}
