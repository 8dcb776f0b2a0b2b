"""The figures of `train-filter`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from junctura.analyses.base import Figure, Result
from junctura.analyses.shared.figures.filtering import KIND_COLORS, filter_figures
from junctura.analyses.train_filter.wall_figure import wall_figure
from junctura.plotting import style
from junctura.plotting.style import PlotlyFigure

Rows = list[dict[str, Any]]


def training_figures(result: Result) -> list[Figure]:
    return [*_own_figures(result), *filter_figures(result)]


def _own_figures(result: Result) -> Iterator[Figure]:
    if "wall_images" in result.arrays:
        yield Figure(
            "wall",
            "The groups and their labels",
            "Each group's 2D histogram, with its number and size. A plateau is a level band, and "
            "tunnelling a falling one. Mixed groups are skipped. `labels` changes any of them.",
            lambda _: wall_figure(result),
            wide=True,
            widget="label_wall",
        )
    yield Figure(
        "learning-curves",
        "Learning curves",
        "On balanced samples, after each epoch. A validation loss that rises while the training "
        "loss falls is over-fitting: use fewer epochs.",
        lambda _: _curves(result.arrays["learning_curves"]),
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


def _line(name: str, x: Any, y: Any, number: int) -> dict[str, Any]:
    line = {"color": style.nth_color(number), "width": 1.5}
    return {"type": "scatter", "mode": "lines+markers", "name": name, "x": x, "y": y, "line": line}


def _curves(curves: NDArray[np.float64]) -> PlotlyFigure:
    """`curves` is (epochs, training or validation, loss or accuracy)."""
    epochs, lines = np.arange(1, len(curves) + 1), []
    for number, name in enumerate(("training", "validation")):
        losses, accuracies = curves[:, number].T
        group = {"legendgroup": name, "marker": {"size": 5}}
        lines += [
            _line(name, epochs, (100 * accuracies).round(2), number) | group | {"yaxis": "y2"},
            _line(name, epochs, losses.round(5), number) | group | {"showlegend": False},
        ]
    return style.figure(
        lines,
        xaxis=style.axis("Epoch"),
        yaxis=style.axis("Cross-entropy", domain=[0, 0.46], rangemode="tozero"),
        yaxis2=style.axis("Accuracy (%)", domain=[0.54, 1]),
    )


def _left_out(rows: Rows) -> PlotlyFigure:
    names, bars = [style.plain_text(row["molecule"]) for row in rows], []
    for name, fate in (("molecular", "kept"), ("tunnelling", "removed")):
        bars.append(
            {
                "type": "bar",
                "name": f"{name} {fate}",
                "x": names,
                "y": [row[f"{name}_{fate}_percent"] for row in rows],
                "marker": {"color": KIND_COLORS[name]},
                "texttemplate": "%{y:.1f}",
            }
        )
    return style.figure(
        bars,
        xaxis=style.axis("Molecule left out", type="category"),
        yaxis=style.axis("Traces (%)", range=[0, 100]),
    )


def _comparison(rows: Rows) -> PlotlyFigure:
    ratios = [row["tunnelling_per_molecular"] for row in rows]
    methods = {"network": "network", "k_means": "k-means", "gaussian_mixture": "Gaussian mixture"}
    return style.figure(
        [
            _line(name, ratios, [row[f"{key}_percent"] for row in rows], number)
            for number, (key, name) in enumerate(methods.items())
        ],
        xaxis=style.axis(
            "Molecular : tunnelling", tickvals=ratios, ticktext=[f"1:{n}" for n in ratios]
        ),
        yaxis=style.axis("Balanced accuracy (%)", range=[48, 102]),
    )
