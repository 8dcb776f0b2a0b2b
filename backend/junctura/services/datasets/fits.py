"""The step model's fit of one trace, for the trace browser to draw over it."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from junctura.analyses.base import Selection
from junctura.services.caching import cached
from junctura.services.datasets.identities import reading_key
from junctura.services.datasets.opened import OpenReading
from junctura.services.site import Site
from junctura.store.tables import Reading

if TYPE_CHECKING:
    from junctura.traces.histograms.viewing import Fitter


class PlateauView(BaseModel):
    """A plateau's own conductance is a straight line between these ends."""

    level_log_g0: float
    x: tuple[float, float]
    y: tuple[float, float]


class FitView(BaseModel):
    x: list[float] = Field(description="As the trace's `x`, from the rupture to the floor.")
    y: list[float] = Field(description="log(G/G0) of the whole model.")
    tunnelling: list[float] = Field(description="log(G/G0) of its tunnelling alone.")
    plateaus: list[PlateauView] = Field(description="Those with clear evidence, in order.")


def fit_view(opened: OpenReading, trace: int) -> FitView | None:
    """None for a sweep, a hold, or a trace that cannot be fitted."""
    fit = _fitter(opened.site, opened.reading).fit(trace)
    if fit is None:
        return None
    return FitView(
        x=fit.x.tolist(),
        y=fit.y.tolist(),
        tunnelling=fit.tunnelling.tolist(),
        plateaus=[PlateauView(level_log_g0=level, x=x, y=y) for level, x, y in fit.plateaus],
    )


@cached(reading_key)
def _fitter(site: Site, reading: Reading) -> "Fitter":
    from junctura.analyses.shared.sources import source_rows
    from junctura.traces.histograms.viewing import Fitter

    opened = OpenReading(site, reading)
    pulls = np.flatnonzero(opened.viewer.is_pull)
    folders = source_rows(Selection(pl.DataFrame({"trace": pulls}), opened.rows[pulls]))
    return Fitter.of(opened.viewer, [pulls[rows] for rows in folders.values()])
