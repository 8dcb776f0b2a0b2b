"""The figures of `sort`: first what was found, then why, then the details."""

from collections.abc import Iterator
from functools import partial

from junctura.analyses.base import Figure, PlotlyFigure, Result
from junctura.analyses.figures import style
from junctura.analyses.figures.class_fits import fitted_class_figures
from junctura.analyses.figures.classes import class_histograms, class_names, slugs
from junctura.analyses.figures.cluster import class_scatter, number_figures
from junctura.analyses.figures.drift import yield_figures
from junctura.analyses.figures.explanation import swp_figure
from junctura.analyses.shared.class_names import TUNNELLING


def figures(result: Result) -> list[Figure]:
    names = class_names(result)
    rest = {figure.name: figure for figure in fitted_class_figures(result)}
    listed = [rest.pop("histogram-1d"), *_plateau_figures(result)]
    if len(listed) == 1 and f"histogram-2d-{slugs(names)[0]}" in rest:
        listed.append(rest.pop(f"histogram-2d-{slugs(names)[0]}"))
    listed.append(rest.pop("traces"))
    for number, slug in enumerate(slugs(names)):
        if image := rest.pop(f"histogram-2d-{slug}", None):
            listed += [image, *_swp_figures(result, number, slug)]
    return [*listed, *yield_figures(result), *number_figures(result), *rest.values()]


def _plateau_figures(result: Result) -> Iterator[Figure]:
    unit = next(iter(class_histograms(result).values())).distance_unit
    columns = f"plateau_length_{unit}", "plateau_log_g0"
    titles = [f"Plateau length ({unit})", f"Plateau level, {style.LOG_G_TITLE}"]
    if result.table[columns[0]].count():
        yield Figure(
            "plateaus",
            "Every molecular trace by its plateau",
            "Each point is a trace. Classes that overlap here differ in shape: a second step, a "
            "late jump, or how the plateau starts.",
            lambda _: class_scatter(result, columns, titles),
        )


def _swp_figures(result: Result, number: int, slug: str) -> Iterator[Figure]:
    name = class_names(result)[number]
    if f"class_{number}_swp" in result.arrays:
        yield Figure(
            f"swp-{slug}",
            f"What sets {name} apart",
            "Lingering at a conductance with a bar upwards speaks for this class, and with one "
            "downwards against it; the shaded ranges decide most. These are the summed weight "
            "products (SWP) of a network that tells it from the others by their histograms.",
            partial(_swp, result, number),
        )


def _swp(result: Result, number: int, _: object) -> PlotlyFigure:
    arrays, names = result.arrays, class_names(result)
    return swp_figure(
        arrays["log_g_edges"],
        arrays[f"class_{number}_swp"],
        [TUNNELLING if result.summary["molecular_classes"] == 1 else "the others", names[number]],
        arrays[f"class_{number}_regions"],
        colors=[style.MUTED, style.class_colors(names)[names[number]]],
    )
