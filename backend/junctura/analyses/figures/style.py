"""The look that every figure shares."""

import html
from typing import Any

from junctura.analyses.base import PlotlyFigure

# Okabe and Ito's colour-blind-safe set. The nth class has the nth colour in every figure.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
INK = "#222B35"
MUTED = "#7A8693"
# For counts, from none to many; and for signed values about zero.
DENSITY_SCALE = [
    [0, "#FFFFFF"],
    [0.2, "#BBD9EE"],
    [0.5, "#4A97CC"],
    [0.8, "#14508C"],
    [1, "#071D3B"],
]
DIVERGING_SCALE = [[0, PALETTE[0]], [0.5, "#FFFFFF"], [1, PALETTE[1]]]

LOG_G_TITLE = "log(G/G₀)"


def plain_text(text: str) -> str:
    """A user's text, made safe for a label or hover text, where Plotly would parse markup."""
    return html.escape(text, quote=False).replace("%{", "%&#123;")


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {
        "title": {"text": title, "standoff": 8},
        "automargin": True,
        "showline": True,
        "linecolor": MUTED,
        "ticks": "outside",
        "gridcolor": "#EDF0F3",
        "zeroline": False,
        "exponentformat": "power",
        **settings,
    }


def figure(data: list[dict[str, Any]], **layout: Any) -> PlotlyFigure:
    """A figure without a title: the page and report put that above it, as text."""
    shared = {
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "colorway": list(PALETTE),
        "paper_bgcolor": "#FFFFFF",
        "plot_bgcolor": "#FFFFFF",
        "margin": {"l": 60, "r": 16, "t": 36, "b": 48},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "hovermode": "closest",
    }
    return {"data": data, "layout": shared | layout}
